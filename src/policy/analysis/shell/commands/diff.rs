//! `diff` of directories. A file counts even if the other directory lacks it, since `-N` then prints it.

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope, TreeRoots};
use super::traversal_options::{covers_name_glob, iter_literal_values, matches_any_glob};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::fs::{FileKind, FileSystemCache};
use crate::policy::specs::ArgumentRole;
use crate::policy::traversal::{Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions};

pub struct Diff;

impl CommandAnalyzer for Diff {
    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        let reads = command.iter_arguments().filter(|argument| argument.role == ArgumentRole::Read);
        Some(Ok(reads.map(|argument| argument.field).collect()))
    }

    fn build_traversal(&self, command: &ParsedCommand, scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command, scope.directory, scope.roots, scope.fs_cache))
    }
}

/// Compares the directories' files of the same name. `--exclude` matches the base names of files and directories.
#[derive(Debug)]
struct DirectoryComparison {
    excluded_names: Vec<Glob>,
    insertion_offset: Option<usize>,
}

/// Compares a file with the file of this name in a directory. `--exclude` does not apply.
#[derive(Debug)]
struct FileComparison(String);

fn build_traversal(
    command: &ParsedCommand,
    directory: &str,
    roots: &[String],
    fs_cache: &FileSystemCache,
) -> ProgramTraversal {
    let arguments = &command.arguments;
    let is_recursive = arguments.has_option("-r") || !arguments.is_fully_parsed();
    let options =
        WalkOptions { follows_symlinks: true, max_depth: (!is_recursive).then_some(1), ..WalkOptions::default() };
    let get_kind = |root: &String| fs_cache.get_target_kind(&fs_cache.environment.join_path(directory, root));
    let is_file = |root: &&String| get_kind(root) == Some(FileKind::File);
    if let Some(file) = roots.iter().find(is_file).filter(|_| roots.len() == 2) {
        return (options, Box::new(FileComparison(file.rsplit('/').next().unwrap_or(file).to_owned())));
    }
    let excluded_names = iter_literal_values(command, "--exclude").map(|glob| Glob::new(&glob, false));
    let filter = DirectoryComparison {
        excluded_names: excluded_names.filter(|_| !roots.iter().any(|root| is_file(&root))).collect(),
        // BSD `diff` accepts no option after an operand.
        insertion_offset: command.find_source_end(0),
    };
    (options, Box::new(filter))
}

impl TreeFilter for DirectoryComparison {
    fn get_entry_cost(&self) -> usize {
        self.excluded_names.len() / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        Selection::from_entry(entry, !matches_any_glob(&self.excluded_names, entry.name))
    }

    fn excludes_name(&self, glob: &str, _is_directory: bool) -> bool {
        covers_name_glob(&self.excluded_names, glob)
    }

    fn build_name_arguments(&self, glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        Some(vec![format!("--exclude={glob}")])
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}

impl TreeFilter for FileComparison {
    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        Selection::from_entry(entry, !entry.is_directory() && entry.name.eq_ignore_ascii_case(&self.0))
    }
}
