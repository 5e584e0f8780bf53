//! The output of Git's read-only subcommands.

use std::rc::Rc;

use super::mutations::{REPOSITORY_VARIABLES, ScriptMutations};
use super::reads::{build_listed_file_set, may_compare_paths_on_disk};
use super::repository::may_leave_repository;
use super::revision::{find_object_id, find_object_name};
use crate::policy::analysis::shell::field::{AbstractValue, Field, ValueSet};
use crate::policy::analysis::shell::listing::{Listing, RepositoryNames};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::Match;
use crate::policy::base::limits::MAX_GIT_SETTINGS_COST;
use crate::policy::fs::{FileSystemCache, Traversal, normalize_path};
use crate::policy::git::{RepositoryLocation, has_file_tag, locate_repository, run_query};
use crate::policy::specs::Attribute;
use crate::policy::traversal::{Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, TreeWalk, WalkOptions};

/// With only these options, `git diff` prints one path for each changed file.
const NAME_ONLY_OPTIONS: [&str; 7] =
    ["--name-only", "--cached", "--diff-filter", "--relative", "-z", "--merge-base", "--no-renames"];

pub fn predict_subcommand_output(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Option<Value> {
    let arguments = &command.arguments;
    let has_only_options = |names: &[&str]| {
        let mut options = arguments.options.iter();
        options.all(|option| option.has_attribute(Attribute::Ignored) || names.iter().any(|name| option.has_name(name)))
    };
    // An object ID can name a blob, whose contents a later command would print.
    let cannot_be_object_id = |operand: &Field| operand.is_literal() && find_object_id(&operand.text).is_none();
    let is_simple_revision = |operand: &Field| {
        cannot_be_object_id(operand) && operand.text.chars().all(|c| c.is_ascii_alphanumeric() || "~^_".contains(c))
    };
    let prints_revision = match arguments.spec.name {
        "merge-base" => true,
        "describe" => {
            has_only_options(&["--tags", "--abbrev", "--always"])
                && command.iter_operand_fields().all(is_simple_revision)
        }
        "rev-list" => has_only_options(&["-n", "--no-merges", "--reverse", "--all"]),
        "branch" => arguments.has_option("--show-current") && has_only_options(&["--show-current"]),
        "rev-parse" if arguments.has_option("--show-toplevel") => {
            let prints_only_root =
                has_only_options(&["--show-toplevel"]) && command.iter_operand_fields().next().is_none();
            return prints_only_root.then(|| find_work_tree_root(command, fs_cache))?;
        }
        "rev-parse" => {
            has_only_options(&["--short", "--verify", "--abbrev-ref"])
                && command
                    .iter_operand_fields()
                    .all(|it| is_simple_revision(it) && !may_be_file_tag(it, command, fs_cache))
        }
        "diff" if arguments.has_option("--name-only") => {
            let prints_only_paths = has_only_options(&NAME_ONLY_OPTIONS);
            let is_relative = arguments.has_option("--relative");
            let has_relative_path = command.find_option_value("--relative").is_some();
            return match prints_only_paths && !has_relative_path {
                true if may_compare_paths_on_disk(command, fs_cache) => build_changed_paths(command),
                true => build_repository_listing(command, is_relative, fs_cache)
                    .map(|listing| Value::Paths(Rc::new(listing)))
                    .or_else(|| build_changed_paths(command)),
                false => None,
            };
        }
        _ => false,
    };
    prints_revision.then_some(Value::Revision)
}

fn may_be_file_tag(revision: &Field, command: &ParsedCommand, fs_cache: &FileSystemCache) -> bool {
    let Some(name) = find_object_name(&revision.text) else { return false };
    command.directories.iter().flatten().any(|directory| {
        run_query(fs_cache, MAX_GIT_SETTINGS_COST, |context| has_file_tag(directory, name, context)) != Ok(false)
    })
}

fn find_work_tree_root(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Option<Value> {
    let ([Some(directory)], false) = (&command.directories[..], fs_cache.environment.is_exported("GIT_DIR")) else {
        return None;
    };
    let RepositoryLocation::WorkTree(root) = locate_repository(directory, fs_cache)? else { return None };
    Some(Value::from_literal(&root))
}

/// The names from the index, which are relative to the working directory if `is_relative`, and else to the root of
/// the work tree. Returns `None` unless every working directory is in a work tree.
pub fn build_repository_listing(
    command: &ParsedCommand,
    is_relative: bool,
    fs_cache: &FileSystemCache,
) -> Option<Listing> {
    let directories: Vec<_> = command.directories.iter().cloned().collect::<Option<_>>()?;
    let is_in_work_tree =
        |directory: &String| matches!(locate_repository(directory, fs_cache), Some(RepositoryLocation::WorkTree(_)));
    if !directories.iter().all(is_in_work_tree)
        || REPOSITORY_VARIABLES.iter().any(|it| fs_cache.environment.is_exported(it))
    {
        return None;
    }
    let files = Rc::new(build_listed_file_set(command, ScriptMutations::default(), fs_cache));
    Some(Listing {
        is_nul_terminated: command.arguments.has_option("-z"),
        file_set: Some(Rc::clone(&files) as _),
        repository_names: Some(RepositoryNames { files, is_relative, directories }),
        ..Listing::default()
    })
}

/// Without an index to read, the result is a partial listing of the working directory.
fn build_changed_paths(command: &ParsedCommand) -> Option<Value> {
    // For a path outside the repository, `git diff` compares files and prints their paths as they are written.
    let is_inside_repository = |operand: &Field| {
        !may_leave_repository(&operand.text)
            && (operand.is_literal() || matches!(operand.abstract_value, Some(AbstractValue::Revision)))
    };
    if !command.iter_operand_fields().all(is_inside_repository) {
        return None;
    }
    let traversal = Traversal { follows_symlinks: true, ..Traversal::default() };
    let roots = command.directories.iter().map(|directory| Some((directory.clone()?, Some(traversal.clone()))));
    let roots = roots.collect::<Option<_>>()?;
    let paths = Rc::new(ValueSet { roots, is_partial: true, is_from_file_system: true, ..ValueSet::default() });
    let is_nul_terminated = command.arguments.has_option("-z");
    Some(Value::Paths(Rc::new(Listing { is_nul_terminated, paths: paths.into(), ..Listing::default() })))
}

/// Converts the roots of `listing` from pathspecs, since `git ls-files` prints normalized relative paths.
pub fn convert_pathspec_roots(listing: Listing) -> Option<Listing> {
    let pathspecs = &listing.walks.first()?.roots;
    if pathspecs.iter().any(|pathspec| pathspec.starts_with(['/', ':']) || pathspec.contains("..")) {
        return None;
    }
    let is_extension = |pathspec: &String| pathspec.starts_with("*.") && pathspec.matches(['*', '?']).count() == 1;
    let globs = if pathspecs.iter().all(is_extension) { &pathspecs[..] } else { &[] };
    let get_root = |pathspec: &String| {
        let wildcard_offset = pathspec.find(['*', '?', '[']);
        let end = wildcard_offset.map_or(pathspec.len(), |offset| pathspec[..offset].rfind('/').unwrap_or(0));
        normalize_path(&pathspec[..end]).trim_start_matches('/').to_owned()
    };
    let convert_walk = |walk: &TreeWalk| TreeWalk {
        directory: walk.directory.clone(),
        roots: pathspecs.iter().map(get_root).collect(),
        options: WalkOptions::default(),
        filter: Box::new(WorkTreeFilter(globs.iter().map(|glob| Glob::new(glob, true)).collect())),
    };
    let traversal = Some(listing.traversal.clone().unwrap_or_default());
    Some(Listing { walks: listing.walks.iter().map(convert_walk).collect(), traversal, ..listing })
}

/// Selects the files and symlinks outside `.git` whose path matches one of the globs, or all if there is no glob.
#[derive(Debug)]
struct WorkTreeFilter(Vec<Glob>);

impl TreeFilter for WorkTreeFilter {
    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let is_matched =
            self.0.is_empty() || self.0.iter().any(|glob| glob.match_text(entry.printed_path) != Match::No);
        Selection { is_included: is_matched && !entry.is_directory(), is_entered: entry.name != ".git" }
    }

    fn may_include_symlinks(&self) -> bool {
        true
    }
}
