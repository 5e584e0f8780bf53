//! `fd`, which reads the same kinds of ignore file as ripgrep.

use super::analyzer::{AccessContext, CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::nested::NestedForm;
use super::path_printers::build_operand_listing;
use super::traversal_options::{
    covers_name_glob, find_last_option_offset, get_literal_value, iter_literal_values, matches_any_glob,
};
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::Match;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::fs::{Environment, FileKind};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::traversal::{
    Glob, IgnoreOptions, IgnoreStack, IgnoreStatus, Selection, TreeEntry, TreeFilter, WalkOptions, get_config_path,
};

pub struct Fd;

impl CommandAnalyzer for Fd {
    fn build_traversal(&self, command: &ParsedCommand, scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command, scope.fs_cache.environment))
    }

    /// `fd --exec` appends the matched paths to its command.
    fn rewrite_nested_command(&self, _arguments: &Arguments, mut fields: Vec<Field>) -> NestedForm {
        fields.push(Field::new_unknown());
        NestedForm::Command(fields)
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        build_operand_listing(command, self, context, "")
    }
}

#[derive(Debug)]
struct FdFilter {
    /// A printed name matches one glob of each list.
    required_globs: Vec<Vec<Glob>>,
    excluded_names: Vec<Glob>,
    includes_hidden: bool,
    lists_only_files: bool,
    insertion_offset: Option<usize>,
}

fn build_traversal(command: &ParsedCommand, environment: &Environment) -> ProgramTraversal {
    let arguments = &command.arguments;
    let list_values = |name: &str| {
        let options = arguments.options.iter().filter(|option| option.has_name(name));
        let values = options.map(|option| get_literal_value(option, &command.fields)).collect::<Option<Vec<_>>>();
        values.filter(|values| !values.is_empty())
    };
    let convert_extension = |extension: &String| Glob::new(&format!("*{extension}"), true);
    let extensions = list_values("--extension").filter(|extensions| extensions.iter().all(|it| is_literal_name(it)));
    let extension_globs = extensions.map(|extensions| extensions.iter().map(convert_extension).collect());
    let is_name = |glob: &String| !glob.contains(['/', '{', '!']) && !glob.ends_with(' ');
    let filter = FdFilter {
        required_globs: extension_globs.into_iter().chain(convert_pattern(command).map(|glob| vec![glob])).collect(),
        excluded_names: iter_literal_values(command, "--exclude")
            .filter(is_name)
            .map(|it| Glob::new(&it, false))
            .collect(),
        includes_hidden: arguments.has_attribute(Attribute::IncludesHidden),
        lists_only_files: list_values("--type").is_some_and(|types| types.iter().all(|it| it == "f" || it == "file")),
        insertion_offset: find_last_option_offset(command),
    };
    let reads_ignore_files = !arguments.has_option("--no-ignore") && !arguments.has_option("--unrestricted");
    let reads_gitignore = reads_ignore_files && !arguments.has_option("--no-ignore-vcs");
    let options = WalkOptions {
        follows_symlinks: arguments.has_attribute(Attribute::FollowsSymlinks),
        max_depth: list_values("--max-depth").and_then(|depths| depths.last()?.parse().ok()),
        ignore: IgnoreOptions {
            custom_file_name: reads_ignore_files.then_some(".fdignore"),
            reads_gitignore,
            reads_repository_excludes: reads_gitignore,
            reads_global_excludes: reads_gitignore,
            reads_ancestors: true,
            applies_without_repository: false,
            additional_files: get_config_path("fd/ignore", environment)
                .filter(|_| reads_ignore_files)
                .into_iter()
                .collect(),
        },
    };
    (options, Box::new(filter))
}

/// A glob that matches every name that the search pattern matches, if the pattern is simple.
fn convert_pattern(command: &ParsedCommand) -> Option<Glob> {
    let operand = command.iter_operands().find(|operand| operand.role == ArgumentRole::NameRegex)?;
    let pattern = operand.field.get_single_text().filter(|_| !command.arguments.has_option("--full-path"))?;
    // With `--glob`, a literal pattern matches only the entire name, which this includes.
    let literal = if command.arguments.has_option("--glob") { pattern.trim_matches('*') } else { pattern };
    is_literal_name(literal).then(|| Glob::new(&format!("*{}*", literal.replace('.', "?")), true))
}

fn is_literal_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl FdFilter {
    fn may_print_name(&self, match_glob: impl Fn(&Glob) -> Match) -> bool {
        self.required_globs.iter().all(|globs| globs.iter().any(|glob| match_glob(glob) != Match::No))
    }
}

impl TreeFilter for FdFilter {
    fn get_entry_cost(&self) -> usize {
        (self.required_globs.iter().map(Vec::len).sum::<usize>() + self.excluded_names.len()) / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, ignore_stack: &IgnoreStack) -> Selection {
        let is_entered = !matches_any_glob(&self.excluded_names, entry.name)
            && match ignore_stack.match_path(entry.path, entry.is_directory()) {
                IgnoreStatus::Unmatched => self.includes_hidden || !entry.is_hidden(),
                status => status == IgnoreStatus::Whitelisted,
            };
        let is_included = is_entered
            && (entry.kind == FileKind::File || !self.lists_only_files)
            && self.may_print_name(|glob| glob.match_text(entry.name));
        Selection { is_included, is_entered }
    }

    fn may_include_symlinks(&self) -> bool {
        !self.lists_only_files
    }

    fn excludes_name(&self, name_glob: &str, is_directory: bool) -> bool {
        covers_name_glob(&self.excluded_names, name_glob)
            || !(is_directory || self.may_print_name(|glob| glob.match_glob(name_glob)))
    }

    fn build_name_arguments(&self, glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        Some(vec![format!("--exclude={glob}")])
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
