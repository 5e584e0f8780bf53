//! Builds the set of files that a Git command prints.

use std::rc::Rc;

use super::config::{is_output_setting, prints_repository_config};
use super::mutations::{REPOSITORY_VARIABLES, ScriptMutations};
use super::operands::{GitOperands, OperandClassifier, ROOT_PATHSPEC, RevisionOperands};
use super::printing::{
    ContentOutput, TAG_OPTIONS, classify_content_output, get_subcommand, has_any_option, has_unlisted_option,
    iter_subcommand_options, selects_untracked_stash,
};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::fs::{FileKind, FileSystemCache, normalize_path, strip_directory_prefix};
use crate::policy::git::{
    Condition, ConfigFileSet, Contents, GitFileSet, GitQuery, PathspecInsertion, RepositoryLocation, SubmoduleMode,
    UntrackedFiles, locate_repository,
};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::traversal::{FileSet, TreeWalk, UnfilteredTree, WalkOptions};

/// With each of these, a patch includes files outside the pathspecs, or the earlier names of a renamed file.
const PATHSPEC_BYPASSING_OPTIONS: [&str; 3] = ["--full-diff", "--follow", "-L"];
/// Each selects commits in addition to the operands.
const COMMIT_OPTIONS: [&str; 8] =
    ["--all", "--branches", "--tags", "--remotes", "--glob", "--reflog", "--walk-reflogs", "--merge"];
/// With these, `git log` lists the same commits as without a pathspec.
const FULL_HISTORY_OPTIONS: &[&str] = &["--full-history", "--sparse"];
/// `git reflog` is read-only with operands only if it names its default subcommand.
const REFLOG_HISTORY_OPTIONS: &[&str] = &["show", "--full-history", "--sparse"];
/// With each of these, `FULL_HISTORY_OPTIONS` does not restore the commits that a pathspec drops.
const SIMPLIFYING_OPTIONS: [&str; 3] = ["--simplify-by-decoration", "--simplify-merges", "--dense"];

/// `has_listing_reader` is `false` if no command of the script opens the paths that another prints.
pub fn find_file_sets(
    command: &ParsedCommand,
    mutations: ScriptMutations,
    has_listing_reader: bool,
    fs_cache: &FileSystemCache,
) -> Vec<Rc<dyn FileSet>> {
    if prints_repository_config(command) {
        return vec![Rc::new(ConfigFileSet { directories: command.directories.iter().flatten().cloned().collect() })];
    }
    let Some(output) = classify_content_output(command) else {
        // The listing of the command was derived from the index as it is before the script runs.
        let lists_names =
            command.arguments.has_attribute(Attribute::PrintsPaths) || has_any_option(command, &["--name-only"]);
        let is_stale = lists_names
            && has_listing_reader
            && mutations.may_change_index()
            && matches!(get_subcommand(command), "diff" | "ls-files");
        return Vec::from_iter(
            is_stale.then(|| Rc::new(build_listed_file_set(command, mutations, fs_cache).without_insertion()) as _),
        );
    };
    let mut file_sets = Vec::new();
    if get_subcommand(command) == "diff" && may_compare_paths_on_disk(command, fs_cache) {
        file_sets.extend(build_disk_comparisons(command, mutations, fs_cache));
        if has_any_option(command, &["--no-index"]) {
            return file_sets;
        }
    }
    file_sets.push(Rc::new(QueryBuilder { command, output, mutations, fs_cache }.build_file_set()));
    file_sets
}

/// `git diff` implies `--no-index` outside a repository, and for two paths of which one is outside the work tree.
pub fn may_compare_paths_on_disk(command: &ParsedCommand, fs_cache: &FileSystemCache) -> bool {
    let is_outside = |directory: &String| {
        let Some(RepositoryLocation::WorkTree(root)) = locate_repository(directory, fs_cache) else { return true };
        let real_directory = fs_cache.resolve_path(directory).unwrap_or_default();
        let mut texts = command.iter_operand_fields().flat_map(|field| field.get_possible_texts().unwrap_or_default());
        texts.any(|text| {
            let path = normalize_path(&fs_cache.environment.join_path(&real_directory, text));
            strip_directory_prefix(&root, &path).is_none()
        })
    };
    has_any_option(command, &["--no-index"])
        || (command.iter_operand_fields().next().is_some() && command.directories.iter().flatten().any(is_outside))
}

/// Git fails before it reads a file unless two of the operands exist.
fn build_disk_comparisons(
    command: &ParsedCommand,
    mutations: ScriptMutations,
    fs_cache: &FileSystemCache,
) -> Vec<Rc<dyn FileSet>> {
    let texts = command.iter_operand_fields().flat_map(|field| field.get_possible_texts().unwrap_or_default());
    let roots: Vec<_> = texts.cloned().collect();
    let has_dynamic_operand = command.iter_operand_fields().any(|field| !field.is_literal());
    let may_compare_in = |directory: &&String| {
        let may_exist = |root: &&String| {
            *root == "-"
                || fs_cache.get_file_kind(&fs_cache.environment.join_path(directory, root)) != Some(FileKind::Missing)
        };
        mutations.has_mutating_command || has_dynamic_operand || roots.iter().filter(may_exist).count() >= 2
    };
    let create_walk = |directory: &String| -> Rc<dyn FileSet> {
        let (options, filter) = (WalkOptions::default(), Box::new(UnfilteredTree));
        Rc::new(TreeWalk { directory: directory.clone(), roots: roots.clone(), options, filter })
    };
    command.directories.iter().flatten().filter(may_compare_in).map(create_walk).collect()
}

/// The files whose names `git ls-files` or `git diff --name-only` prints, as another program opens them.
pub fn build_listed_file_set(
    command: &ParsedCommand,
    mutations: ScriptMutations,
    fs_cache: &FileSystemCache,
) -> GitFileSet {
    let has_option = |names: &[&str]| has_any_option(command, names);
    let builder = QueryBuilder { command, output: ContentOutput::Diff, mutations, fs_cache };
    if get_subcommand(command) == "diff" {
        let (query, insertion) = builder.build_query(builder.classify_operands(RevisionOperands::UntilPath));
        let submodule_mode = SubmoduleMode::Skip;
        return GitFileSet::new(GitQuery { contents: Contents::ListedPaths, submodule_mode, ..query }, insertion);
    }
    let (query, insertion) = builder.build_query(builder.classify_operands(RevisionOperands::None));
    let untracked_files = match has_option(&["--others"]) {
        true if has_option(&["--exclude-standard"]) && !has_option(&["--ignored", "--exclude"]) => {
            UntrackedFiles::NotIgnored
        }
        true => UntrackedFiles::All,
        false => UntrackedFiles::None,
    };
    let query = GitQuery {
        contents: Contents::ListedPaths,
        defaults_to_directory: true,
        strips_common_directory: true,
        untracked_files: untracked_files.max(query.untracked_files),
        submodule_mode: if has_option(&["--recurse-submodules"]) {
            SubmoduleMode::Recurse { is_explicit: true }
        } else {
            SubmoduleMode::Skip
        },
        ..query
    };
    GitFileSet::new(query, insertion)
}

struct QueryBuilder<'a> {
    command: &'a ParsedCommand,
    output: ContentOutput,
    mutations: ScriptMutations,
    fs_cache: &'a FileSystemCache<'a>,
}

impl QueryBuilder<'_> {
    fn has_option(&self, names: &[&str]) -> bool {
        has_any_option(self.command, names)
    }

    fn build_file_set(&self) -> GitFileSet {
        let operands = self.classify_operands(match (self.output, get_subcommand(self.command)) {
            (ContentOutput::Archive, _) => RevisionOperands::First,
            (ContentOutput::Interactive, "add" | "commit" | "restore" | "stash") => RevisionOperands::None,
            _ => RevisionOperands::UntilPath,
        });
        let (query, insertion) = self.build_query(operands);
        GitFileSet::new(query, insertion)
    }

    fn classify_operands(&self, revision_operands: RevisionOperands) -> GitOperands {
        let Self { command, mutations, fs_cache, .. } = *self;
        let reads_trees = !matches!(self.output, ContentOutput::Show | ContentOutput::Object);
        OperandClassifier { command, revision_operands, reads_trees, mutations, fs_cache }.classify_operands()
    }

    fn build_query(&self, operands: GitOperands) -> (GitQuery, Option<PathspecInsertion>) {
        let Self { command, output, mutations, .. } = *self;
        let has_revision = operands.has_commit || !operands.tree_pathspecs.is_empty();
        let reads_revision = match output {
            ContentOutput::Diff => has_revision || self.has_option(&["--cached", "--merge-base"]),
            ContentOutput::Grep => has_revision,
            ContentOutput::Interactive => get_subcommand(command) != "add",
            _ => true,
        };
        let mut insertion = self.find_insertion(&operands);
        let has_directories = command.directories.iter().all(Option::is_some) && !self.has_repository_option();
        let mut query = GitQuery {
            directories: command.directories.iter().flatten().filter(|_| has_directories).cloned().collect(),
            defaults_to_directory: matches!(output, ContentOutput::Grep | ContentOutput::Archive),
            includes_history: reads_revision || mutations.replaces_tracked_files,
            untracked_files: mutations.staged_files,
            submodule_mode: self.get_submodule_mode(),
            honors_follow_setting: matches!(get_subcommand(command), "log"),
            follows_mutation: mutations.mutates_repository,
            follows_tag_creation: mutations.creates_tag,
            unsupported_argument: self.find_unsupported_argument(&operands),
            ..GitQuery::default()
        };
        let GitOperands { mut pathspecs, tree_pathspecs, has_commit, object_names, shadowing_entries, .. } = operands;
        (query.shadowing_entries, query.object_names) = (shadowing_entries, object_names);
        if command.arguments.has_option("--literal-pathspecs") {
            pathspecs.iter_mut().filter(|it| *it != ROOT_PATHSPEC).for_each(|it| it.insert_str(0, ":(literal)"));
            insertion = None;
        }
        // An option such as `--all` adds commits.
        let shows_only_paths = has_revision
            && !has_commit
            && pathspecs.is_empty()
            && !self.has_option(&COMMIT_OPTIONS)
            && !has_unlisted_option(command);
        match output {
            ContentOutput::Log => query.object_names.clear(),
            ContentOutput::Object => query.condition = Condition::NamesFileObject,
            ContentOutput::Show if shows_only_paths => query.condition = Condition::NamesFileObject,
            ContentOutput::ConfiguredStash => query.condition = Condition::StashShowsPatch,
            ContentOutput::Grep => self.apply_grep_options(has_revision, &mut query),
            _ => {}
        }
        // An unlisted option can add pathspecs, as `--stdin` does, or ignore them, as `--interdiff` does.
        let ignores_pathspecs = matches!(output, ContentOutput::Unrestricted | ContentOutput::ConfiguredStash)
            || has_unlisted_option(command)
            || (output == ContentOutput::Show && self.has_option(&TAG_OPTIONS))
            || (output != ContentOutput::Grep && self.has_option(&PATHSPEC_BYPASSING_OPTIONS));
        if ignores_pathspecs {
            (pathspecs, insertion) = (vec![ROOT_PATHSPEC.to_owned()], None);
        } else if !tree_pathspecs.is_empty() && !matches!(output, ContentOutput::Log | ContentOutput::Show) {
            // Pathspecs are relative to the subtree of `revision:path`, and the other side of a diff is the full tree.
            let has_full_tree = has_commit || (tree_pathspecs.len() == 1 && !query.defaults_to_directory);
            let has_inclusion = pathspecs.iter().any(|pathspec| !pathspec.starts_with(':'));
            pathspecs.extend((has_full_tree && !has_inclusion).then(|| ROOT_PATHSPEC.to_owned()));
            pathspecs.extend(tree_pathspecs);
            (query.ignores_exclusions, insertion) = (true, None);
        }
        query.pathspecs = pathspecs;
        (query, insertion)
    }

    fn apply_grep_options(&self, has_revision: bool, query: &mut GitQuery) {
        if !has_revision && !self.has_option(&["--cached"]) {
            query.contents = Contents::WorkTree;
        }
        query.ignores_index = self.has_option(&["--no-index"]);
        let skips_ignored_files = !self.has_option(&["--no-exclude-standard"])
            && (!query.ignores_index || self.has_option(&["--exclude-standard"]));
        let untracked_files = match () {
            _ if has_unlisted_option(self.command) => UntrackedFiles::All,
            _ if !query.ignores_index && !self.has_option(&["--untracked"]) => return,
            _ if skips_ignored_files => UntrackedFiles::NotIgnored,
            _ => UntrackedFiles::All,
        };
        query.untracked_files = query.untracked_files.max(untracked_files);
        query.strips_common_directory = true;
    }

    fn get_submodule_mode(&self) -> SubmoduleMode {
        let prints_diffs = || {
            let formats = iter_subcommand_options(self.command).filter(|option| option.has_name("--submodule"));
            formats
                .filter_map(|option| option.get_value(&self.command.fields))
                .any(|format| !format.equals_literal("log") && !format.equals_literal("short"))
        };
        match self.output {
            ContentOutput::Archive | ContentOutput::Object => SubmoduleMode::Skip,
            ContentOutput::Grep => SubmoduleMode::Recurse { is_explicit: self.has_option(&["--recurse-submodules"]) },
            _ => SubmoduleMode::Diff { is_explicit: prints_diffs() },
        }
    }

    fn has_repository_option(&self) -> bool {
        ["--git-dir", "--work-tree", "--bare"].iter().any(|name| self.command.arguments.has_option(name))
            || self.find_repository_variable().is_some()
    }

    fn find_repository_variable(&self) -> Option<&'static str> {
        let is_exported = |name: &&str| self.fs_cache.environment.is_exported(name);
        self.mutations.repository_variable.or_else(|| REPOSITORY_VARIABLES.into_iter().find(is_exported))
    }

    fn find_unsupported_argument(&self, operands: &GitOperands) -> Option<String> {
        let (command, arguments) = (self.command, &self.command.arguments);
        let subcommand_index = arguments.operands.first().map_or(usize::MAX, |operand| operand.field_index);
        let mut global_options = arguments.options.iter().filter(|option| option.field_index < subcommand_index);
        let global_option = global_options.find(|option| {
            let mut values = option.iter_values(&command.fields);
            !option.has_attribute(Attribute::Ignored)
                && !option.has_name("--paginate")
                && !values.any(|(role, value)| role == ArgumentRole::Setting && is_output_setting(&value))
        });
        // The untracked files of a stash are neither in the index nor on disk.
        let is_stash_patch = get_subcommand(command) == "stash" && self.output == ContentOutput::Unrestricted;
        let stash_option = iter_subcommand_options(command).find(|it| is_stash_patch && selects_untracked_stash(it));
        let unknown_index = arguments.first_dynamic_index.or(operands.unknown_index);
        let option_index = global_option.or(stash_option).map(|option| option.field_index);
        let index = option_index.or(unknown_index.filter(|_| self.output != ContentOutput::Interactive));
        (self.find_repository_variable().map(str::to_owned))
            .or_else(|| index.map(|index| command.format_field(index)))
            .or_else(|| command.directories.contains(&None).then(|| command.to_string()))
    }

    fn find_insertion(&self, operands: &GitOperands) -> Option<PathspecInsertion> {
        let command = self.command;
        let lists_commits = matches!(self.output, ContentOutput::Log | ContentOutput::Show);
        let keeps_all_commits = lists_commits && operands.pathspecs.is_empty() && !operands.has_unseparated_path;
        if self.output == ContentOutput::Interactive || (keeps_all_commits && self.has_option(&SIMPLIFYING_OPTIONS)) {
            return None;
        }
        let subcommand = command.arguments.operands.iter().rfind(|operand| operand.subcommand.is_some())?;
        let history_offset = command.fields[subcommand.field_index].source_end?;
        // Another command can create a file, whose name `--` would then turn into a revision.
        let may_have_path =
            operands.has_unseparated_path || (operands.has_commit && self.mutations.has_mutating_command);
        let options =
            if command.arguments.spec.name == "reflog" { REFLOG_HISTORY_OPTIONS } else { FULL_HISTORY_OPTIONS };
        Some(PathspecInsertion {
            end_offset: command.fields.last()?.source_end?,
            needs_separator: !operands.has_separator && !may_have_path && command.arguments.separator_index.is_none(),
            history_options: keeps_all_commits.then_some((history_offset, options)),
        })
    }
}
