//! `rg`. In decreasing order of precedence, its filters are globs, ignore files, file types and hidden files.

use super::analyzer::{AccessContext, CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::path_printers::build_operand_listing;
use super::ripgrep_globs::{FileTypes, GlobOverrides};
use super::traversal_options::{find_last_option_offset, get_literal_value};
use crate::policy::analysis::shell::argument_parser::AfterUnknownOption;
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{MAX_RIPGREP_CONFIG_BYTES, MAX_TRAVERSAL_COST, RIPGREP_CONFIG_COST};
use crate::policy::fs::FileSystemCache;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{
    DirectoryCache, ExcludedPath, IgnoreOptions, IgnoreStack, IgnoreStatus, Selection, TraversalContext, TreeEntry,
    TreeFilter, WalkOptions, escape_glob,
};

pub struct Ripgrep;

impl CommandAnalyzer for Ripgrep {
    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_attribute(Attribute::Recursive) && !skips_search(command)
    }

    fn build_traversal(&self, command: &ParsedCommand, scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command, scope.directory, scope.fs_cache))
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        (!command.has_conflicting_modes()).then(|| build_operand_listing(command, self, context, ""))?
    }
}

#[derive(Debug)]
struct RipgrepFilter {
    overrides: GlobOverrides,
    types: FileTypes,
    includes_hidden: bool,
    /// The real path of the working directory, to which a glob is relative.
    real_directory: Option<String>,
    insertion_offset: Option<usize>,
}

/// Whether the command only prints its version, its help or its file types.
fn skips_search(command: &ParsedCommand) -> bool {
    let arguments = &command.arguments;
    ["--version", "--help", "--type-list"].iter().any(|name| arguments.has_option(name))
        && arguments.is_fully_parsed()
        && !arguments.has_attribute(Attribute::SelectsSearch)
}

fn build_traversal(command: &ParsedCommand, directory: &str, fs_cache: &FileSystemCache) -> ProgramTraversal {
    let config = read_config(command, directory, fs_cache);
    let merged = config.as_ref().filter(|config| !config.is_empty()).map(|config| {
        let fields = [&command.fields[..1], config, &command.fields[1..]].concat();
        (Arguments::parse(&fields, command.spec, AfterUnknownOption::Operand), fields)
    });
    let (arguments, fields) =
        merged.as_ref().map_or((&command.arguments, &command.fields), |(it, fields)| (it, fields));
    let ignore = build_ignore_options(arguments, fields, directory, fs_cache);
    // An unknown option or variable can widen the search, so then only the exclusion globs apply.
    let is_understood = config.is_some()
        && ignore.is_some()
        && arguments.is_fully_parsed()
        && command.find_significant_assignment().is_none();
    let overrides = GlobOverrides::from_options(arguments, fields, is_understood);
    let types = FileTypes::from_options(arguments, fields).filter(|_| is_understood);
    let unrestricted_level = arguments.options.iter().filter(|option| option.has_name("-u")).count();
    let max_depth = arguments.find_option("--max-depth").and_then(|option| get_literal_value(option, fields));
    let options = WalkOptions {
        follows_symlinks: arguments.has_attribute(Attribute::FollowsSymlinks),
        max_depth: max_depth.and_then(|depth| depth.parse().ok()).filter(|_| is_understood),
        ignore: ignore.filter(|_| is_understood && !overrides.has_unknown_inclusion).unwrap_or_default(),
    };
    let filter = RipgrepFilter {
        includes_hidden: types.is_none()
            || overrides.has_unknown_inclusion
            || unrestricted_level > 1
            || arguments.has_option("--hidden"),
        types: types.filter(|_| !overrides.has_unknown_inclusion).unwrap_or_default(),
        overrides,
        real_directory: fs_cache.resolve_path(directory),
        insertion_offset: find_last_option_offset(command),
    };
    (options, Box::new(filter))
}

/// The arguments in the file that `RIPGREP_CONFIG_PATH` names. Returns `None` if it cannot be read.
fn read_config(command: &ParsedCommand, directory: &str, fs_cache: &FileSystemCache) -> Option<Vec<Field>> {
    let path = fs_cache.environment.get_variable("RIPGREP_CONFIG_PATH");
    let Some(path) = path.filter(|_| !command.arguments.has_option("--no-config")) else { return Some(Vec::new()) };
    fs_cache.consume_budget(RIPGREP_CONFIG_COST)?;
    let directory_cache = DirectoryCache::default();
    let context = TraversalContext::new(fs_cache, &directory_cache, MAX_TRAVERSAL_COST);
    let bytes = context.read_file(&fs_cache.environment.join_path(directory, path), MAX_RIPGREP_CONFIG_BYTES).ok()?;
    let text = String::from_utf8(bytes.unwrap_or_default()).ok()?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let fields: Vec<_> = lines.map(Field::from_literal).collect();
    // An operand in the file would become the pattern, and shift the command's own operands.
    let arguments =
        Arguments::parse(&[&command.fields[..1], &fields].concat(), command.spec, AfterUnknownOption::Operand);
    (arguments.operands.is_empty() && arguments.separator_index.is_none()).then_some(fields)
}

/// Returns `None` if the path of an `--ignore-file` is computed at run time.
fn build_ignore_options(
    arguments: &Arguments,
    fields: &[Field],
    directory: &str,
    fs_cache: &FileSystemCache,
) -> Option<IgnoreOptions> {
    let is_enabled = |negation: &str| ["-u", "--no-ignore", negation].iter().all(|name| !arguments.has_option(name));
    let reads_gitignore = is_enabled("--no-ignore-vcs");
    let file_options = (arguments.options.iter())
        .filter(|option| option.has_name("--ignore-file") && !arguments.has_option("--no-ignore-files"));
    let resolve_value = |option| Some(fs_cache.environment.join_path(directory, &get_literal_value(option, fields)?));
    Some(IgnoreOptions {
        custom_file_name: is_enabled("--no-ignore-dot").then_some(".rgignore"),
        reads_gitignore,
        reads_repository_excludes: reads_gitignore && is_enabled("--no-ignore-exclude"),
        reads_global_excludes: reads_gitignore && is_enabled("--no-ignore-global"),
        reads_ancestors: is_enabled("--no-ignore-parent"),
        applies_without_repository: arguments.has_option("--no-require-git"),
        additional_files: file_options.map(resolve_value).collect::<Option<_>>()?,
    })
}

/// ripgrep removes `./` from such a path in more than one stage, so only a filter on names has a known effect.
fn has_repeated_dot_prefix(printed_path: &str) -> bool {
    printed_path.starts_with("././")
}

impl RipgrepFilter {
    fn may_search_entry(&self, entry: &TreeEntry, ignore_stack: &IgnoreStack) -> bool {
        if has_repeated_dot_prefix(entry.printed_path) {
            return !escape_glob(entry.name).is_some_and(|glob| self.excludes_name(&glob, entry.is_directory()));
        }
        match self.overrides.match_path(entry.printed_path, entry.is_directory()) {
            IgnoreStatus::Unmatched => {}
            status => return status == IgnoreStatus::Whitelisted,
        }
        let type_status =
            if entry.is_directory() { IgnoreStatus::Unmatched } else { self.types.match_name(entry.name) };
        if type_status == IgnoreStatus::Ignored {
            return false;
        }
        match ignore_stack.match_path(entry.path, entry.is_directory()) {
            IgnoreStatus::Ignored => false,
            IgnoreStatus::Whitelisted => true,
            IgnoreStatus::Unmatched => {
                type_status == IgnoreStatus::Whitelisted || self.includes_hidden || !entry.is_hidden()
            }
        }
    }
}

impl TreeFilter for RipgrepFilter {
    fn prepare_matchers(&self, directory: &str, context: &TraversalContext) -> Result<(), TraversalError> {
        self.overrides.compile_globs(&context.resolve_path(directory)?, context)
    }

    fn get_entry_cost(&self) -> usize {
        self.overrides.get_match_cost() + self.types.get_match_cost()
    }

    fn select_entry(&self, entry: &TreeEntry, ignore_stack: &IgnoreStack) -> Selection {
        Selection::from_entry(entry, self.may_search_entry(entry, ignore_stack))
    }

    fn excludes_name(&self, glob: &str, is_directory: bool) -> bool {
        match self.overrides.match_name_glob(glob, is_directory) {
            IgnoreStatus::Unmatched => !is_directory && self.types.excludes_name(glob),
            status => status == IgnoreStatus::Ignored,
        }
    }

    fn build_name_arguments(&self, glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        Some(self.overrides.build_exclusion(glob))
    }

    fn build_path_arguments(&self, path: &ExcludedPath) -> Option<Vec<String>> {
        if has_repeated_dot_prefix(path.printed_path) {
            return None;
        }
        let printed_path = path.printed_path.strip_prefix("./").unwrap_or(path.printed_path);
        // ripgrep removes the working directory from an absolute path before it matches the globs.
        let glob = match printed_path.strip_prefix(self.real_directory.as_deref()?) {
            Some(rest) if rest.starts_with('/') => escape_glob(rest)?,
            _ if printed_path.starts_with('/') => format!("**{}", escape_glob(printed_path)?),
            _ => format!("/{}", escape_glob(printed_path)?),
        };
        Some(self.overrides.build_exclusion(&glob))
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
