//! The analysis of Git commands that depends on the other commands of the script.

use crate::policy::analysis::shell::command::CommandAnalysis;
use crate::policy::analysis::shell::commands::git::{
    REPOSITORY_VARIABLES, ScriptMutations, configures_alias, find_alias_index, find_file_sets,
    find_transferred_histories, get_subcommand, list_entered_branches, replaces_tracked_files,
};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::base::limits::MAX_ENTERED_BRANCHES;
use crate::policy::base::{RejectionReason, ShellIncompleteReason};
use crate::policy::fs::{AccessKind, FileAccess, FileKind, FileSystemCache, strip_directory_prefix};
use crate::policy::git::{RepositoryLocation, locate_repository};
use crate::policy::specs::Attribute;

/// The entries that make a directory a repository.
const REPOSITORY_ENTRIES: [&str; 5] = [".git", "head", "objects", "refs", "commondir"];
/// These programs cannot put a file with chosen contents below a directory that they write.
const NON_COPYING_PROGRAMS: [&str; 7] = ["mkdir", "touch", "rm", "rmdir", "chmod", "chown", "find"];

pub fn analyze_git_commands(analysis: &mut ScriptAnalysis, fs_cache: &FileSystemCache) {
    if !analysis.commands.iter().any(is_git) {
        return;
    }
    let mut mutations = ScriptMutations::default();
    if analysis.text.contains("GIT_") {
        mutations.repository_variable = REPOSITORY_VARIABLES.into_iter().find(|name| analysis.text.contains(name));
    }
    for command in analysis.commands.iter().filter(|command| is_mutating(command)) {
        mutations.record_command(command);
    }
    record_configured_alias(analysis);
    record_entered_branches(analysis);
    let may_write =
        mutations.has_mutating_command || analysis.redirects.iter().any(|it| it.value.kind == AccessKind::Write);
    let has_listing_reader = !analysis.file_sets.is_empty();
    let mut results = foldhash::HashMap::default();
    for index in 0..analysis.commands.len() {
        let command = &analysis.commands[index];
        if !is_git(command) {
            continue;
        }
        analysis.file_sets.extend(find_file_sets(command, mutations, has_listing_reader, fs_cache));
        analysis.file_sets.extend(find_transferred_histories(command, fs_cache));
        let created_directory = command.directories.iter().flatten().filter(|_| may_write).find(|&directory| {
            let compute_result = || may_create_repository(analysis, directory, fs_cache);
            results
                .get(directory)
                .copied()
                .unwrap_or_else(|| *results.entry(directory.clone()).or_insert_with(compute_result))
        });
        if let Some(directory) = created_directory {
            let reason = RejectionReason::CreatedRepository(directory.as_str().into());
            analysis.commands[index].rejection_reason.get_or_insert(reason);
        }
    }
}

fn is_git(command: &CommandAnalysis) -> bool {
    command.spec.has_attribute(Attribute::UsesRepository)
}

/// An alias is expanded from the config as it is before the script runs.
fn record_configured_alias(analysis: &mut ScriptAnalysis) {
    let mut commands = analysis.commands.iter().filter(|command| is_git(command) && is_mutating(command));
    let has_alias_call = commands.clone().any(|command| find_alias_index(command).is_some());
    if let Some(command) = commands.find(|command| has_alias_call && configures_alias(command)) {
        analysis.incomplete_reason.get_or_insert(ShellIncompleteReason::ProgramAlias(command.format_name()));
    }
}

fn record_entered_branches(analysis: &mut ScriptAnalysis) {
    let is_push = |command: &CommandAnalysis| is_git(command) && get_subcommand(command) == "push";
    if !analysis.commands.iter().any(is_push) {
        return;
    }
    let commands = analysis.commands.iter().filter(|command| is_git(command) && is_mutating(command));
    let mut branches: Vec<_> = commands.flat_map(|command| list_entered_branches(command)).collect();
    if branches.len() > MAX_ENTERED_BRANCHES {
        branches = vec![Field::new_unknown()];
    }
    for command in analysis.commands.iter_mut().filter(|command| is_push(command)) {
        command.entered_branches.clone_from(&branches);
    }
}

fn is_mutating(command: &CommandAnalysis) -> bool {
    command.not_read_only_reason.is_some() && !command.is_transparent_wrapper()
}

/// Whether the script can create a repository that Git finds from `directory` before the existing one.
fn may_create_repository(analysis: &ScriptAnalysis, directory: &str, fs_cache: &FileSystemCache) -> bool {
    let Some(real_directory) = fs_cache.resolve_path(directory) else { return true };
    let root_length = match locate_repository(directory, fs_cache) {
        Some(RepositoryLocation::WorkTree(root)) if root == real_directory => return false,
        Some(RepositoryLocation::WorkTree(root)) => root.len(),
        _ => 0,
    };
    if fs_cache.consume_budget(analysis.commands.len() + analysis.redirects.len()).is_none() {
        return true;
    }
    let may_create_entry = |access: &FileAccess, copies_files: bool| {
        let path = (access.kind == AccessKind::Write).then(|| access.resolve_path(fs_cache));
        path.is_some_and(|path| {
            !path.is_resolved()
                || path.real_paths.iter().any(|path| {
                    let (parent, name) = path.rsplit_once('/').unwrap_or_default();
                    // A backup suffix extends the name, as in `cp -S it a .g`.
                    let is_entry =
                        || REPOSITORY_ENTRIES.iter().any(|entry| entry.starts_with(&name.to_ascii_lowercase()));
                    (copies_files && strip_directory_prefix(path, &real_directory).is_some())
                        || (parent.len() > root_length
                            && strip_directory_prefix(parent, &real_directory).is_some()
                            && is_entry())
                })
        })
    };
    let is_missing = real_directory != fs_cache.environment.cwd.real
        && fs_cache.get_file_kind(&real_directory) == Some(FileKind::Missing);
    let may_create_with = |command: &CommandAnalysis| {
        let is_git = is_git(command);
        let subcommand = if is_git { get_subcommand(command) } else { "" };
        let copies_files = if is_git { subcommand == "mv" } else { !NON_COPYING_PROGRAMS.contains(&command.spec.name) };
        // A checkout can create a directory that another commit has. `git clone` writes its own config.
        let may_create_directory =
            copies_files || (is_git && replaces_tracked_files(command) && !matches!(subcommand, "clone" | "worktree"));
        let runs_elsewhere = || !command.directories.iter().flatten().any(|it| it == directory);
        (is_missing && may_create_directory && runs_elsewhere())
            || command.iter_file_accesses().any(|access| may_create_entry(access, copies_files))
    };
    analysis.commands.iter().filter(|command| is_mutating(command)).any(may_create_with)
        || analysis.redirects.iter().any(|redirect| may_create_entry(&redirect.value, false))
}
