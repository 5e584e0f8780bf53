//! How the other commands of a script change what a Git command reads.

use super::printing::{get_subcommand, has_any_option};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::git::UntrackedFiles;

/// These mutating subcommands put no file of another commit into the index or the work tree.
#[rustfmt::skip]
const WORK_TREE_PRESERVING_SUBCOMMANDS: [&str; 10] =
    ["add", "commit", "push", "fetch", "branch", "tag", "remote", "config", "init", "notes"];
const REMOVING_PROGRAMS: [&str; 5] = ["rm", "rmdir", "mv", "unlink", "find"];
/// These variables select another repository, index or config, or change the meaning of pathspecs.
#[rustfmt::skip]
pub const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
];

/// The order of the commands is ignored, since a loop or a pipeline can run them in any order.
#[derive(Clone, Copy, Default)]
pub struct ScriptMutations {
    pub has_mutating_command: bool,
    pub mutates_repository: bool,
    /// A tag or another ref can be pointed at any object.
    pub creates_tag: bool,
    /// The index or the work tree can receive any file of the history.
    pub replaces_tracked_files: bool,
    pub may_remove_files: bool,
    /// The files that can be added to the index or to a stash.
    pub staged_files: UntrackedFiles,
    /// One of `REPOSITORY_VARIABLES` that the script can set.
    pub repository_variable: Option<&'static str>,
}

impl ScriptMutations {
    pub fn may_change_index(&self) -> bool {
        self.replaces_tracked_files || self.staged_files != UntrackedFiles::None || self.repository_variable.is_some()
    }

    /// `command` is not read-only.
    pub fn record_command(&mut self, command: &ParsedCommand) {
        self.has_mutating_command = true;
        self.may_remove_files |= REMOVING_PROGRAMS.contains(&command.spec.name);
        if command.spec.name != "git" {
            return;
        }
        let subcommand = get_subcommand(command);
        self.creates_tag |= matches!(subcommand, "tag" | "update-ref") && command.iter_operand_fields().count() > 1;
        if command.arguments.spec.is_reader() {
            return;
        }
        self.mutates_repository = true;
        self.replaces_tracked_files |= replaces_tracked_files(command);
        self.may_remove_files |= matches!(subcommand, "rm" | "mv" | "clean");
        let has_option = |names: &[&str]| has_any_option(command, names);
        self.staged_files = self.staged_files.max(match subcommand {
            "add" if has_option(&["--force"]) || command.arguments.first_dynamic_index.is_some() => UntrackedFiles::All,
            "add" if has_option(&["--update"]) => UntrackedFiles::None,
            "add" => UntrackedFiles::NotIgnored,
            "update-index" => UntrackedFiles::All,
            "stash" if has_option(&["--all"]) => UntrackedFiles::All,
            "stash" if has_option(&["--include-untracked"]) => UntrackedFiles::NotIgnored,
            _ => UntrackedFiles::None,
        });
    }
}

/// `command` is a mutating Git command.
pub fn replaces_tracked_files(command: &ParsedCommand) -> bool {
    !WORK_TREE_PRESERVING_SUBCOMMANDS.contains(&get_subcommand(command))
}
