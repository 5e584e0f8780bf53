//! The directories in which the CLI's shell can be.
//!
//! The shell may keep its directory between calls, may return to `cwd` at any time, and may be shared with subagents.
//! So `cwd` is always possible and is not stored, and a `cd` adds its targets without removing any directory. A `cd`
//! counts from its first evaluation, because a call that is allowed meanwhile can run after it.

use std::collections::BTreeMap;

use super::open_calls::CallId;
use crate::policy::{Call, Capability, DirectoryChange};

/// Each directory multiplies the cost of a shell verdict. Those past this count become one unknown directory.
const MAX_SHELL_DIRECTORIES: usize = 12;
/// The CLI need not report the end of a call, so past this count the oldest open call is treated as ended.
const MAX_OPEN_CHANGES: usize = 64;

/// `None` is an unknown directory.
#[derive(Clone, Default)]
struct DirectorySet(Vec<Option<String>>);

impl DirectorySet {
    fn insert_all(&mut self, directories: &[Option<String>]) {
        for directory in directories {
            if !self.0.contains(directory) {
                let directory = directory.as_ref().filter(|_| self.0.len() < MAX_SHELL_DIRECTORIES);
                self.0.extend((directory.is_some() || !self.0.contains(&None)).then(|| directory.cloned()));
            }
        }
    }
}

/// The `cd` of a call that has not ended.
#[derive(Default)]
struct OpenChange {
    directories: DirectorySet,
    /// See `DirectoryChange::missing_directories`.
    missing_directories: DirectorySet,
    /// If the call succeeds, the main agent's shell is in `directories` or `cwd`.
    replaces_directories: bool,
    /// The call has been allowed, or deferred to the CLI.
    may_run: bool,
    /// Another call, which can create or enter a directory, was open at the same time.
    has_concurrent_call: bool,
}

#[derive(Default)]
pub struct ShellDirectories {
    /// The directories from calls that have ended.
    committed: DirectorySet,
    /// The directories in which the shell of an ended subagent can remain, if that subagent is resumed.
    subagent_directories: DirectorySet,
    open_changes: BTreeMap<CallId, OpenChange>,
    /// A subagent can have its own shell, and its permission requests can lack `agent_id`.
    may_have_running_subagent: bool,
}

/// Whether `call` can create a directory or change the shell's directory.
pub fn can_affect_directories(call: &Call) -> bool {
    call.tool.has_capability(Capability::RunsCode)
        || call.tool.has_capability(Capability::WritesFiles)
        || call.is_mcp()
        || !call.tool.is_known()
}

impl ShellDirectories {
    /// Lists the directories other than `cwd` in which the call `id` can start. Its own `cd` is excluded.
    pub fn list_directories(&self, id: CallId, call: &Call, agent: Option<&str>) -> Vec<Option<String>> {
        if !call.is_shell() {
            return Vec::new();
        }
        let mut directories = self.committed.clone();
        if agent.is_some() || self.may_have_running_subagent {
            directories.insert_all(&self.subagent_directories.0);
        }
        for (_, change) in self.open_changes.iter().filter(|(other_id, _)| **other_id != id) {
            directories.insert_all(&change.directories.0);
            directories.insert_all(&change.missing_directories.0);
        }
        directories.0
    }

    pub fn has_change(&self, id: CallId) -> bool {
        self.open_changes.contains_key(&id)
    }

    /// `is_in_main_shell` is true if the call is known to run in the foreground of the main agent's shell.
    pub fn add_change(
        &mut self,
        id: CallId,
        change: &DirectoryChange,
        is_in_main_shell: bool,
        has_concurrent_call: bool,
    ) {
        let has_other_change = self.open_changes.keys().any(|other_id| *other_id != id);
        self.mark_other_changes_concurrent(id);
        let open_change = self.open_changes.entry(id).or_default();
        open_change.directories.insert_all(&change.directories);
        open_change.missing_directories.insert_all(&change.missing_directories);
        open_change.replaces_directories = change.is_absolute && is_in_main_shell;
        open_change.has_concurrent_call |= has_concurrent_call || has_other_change;
        if self.open_changes.len() > MAX_OPEN_CHANGES
            && let Some(&oldest_id) = self.open_changes.keys().next()
        {
            self.end_call(oldest_id, false);
        }
    }

    /// Records that the call `id` has been allowed, or deferred to the CLI.
    pub fn record_runnable_call(&mut self, id: CallId, call: &Call, agent: Option<&str>, is_absolute: bool) {
        self.may_have_running_subagent |= agent.is_some() || call.tool.has_capability(Capability::StartsAgent);
        if can_affect_directories(call) {
            self.mark_other_changes_concurrent(id);
        }
        if let Some(change) = self.open_changes.get_mut(&id) {
            // A hook can have rewritten the call since `add_change`.
            (change.may_run, change.replaces_directories) = (true, change.replaces_directories && is_absolute);
        }
    }

    fn mark_other_changes_concurrent(&mut self, id: CallId) {
        for (_, change) in self.open_changes.iter_mut().filter(|(other_id, _)| **other_id != id) {
            change.has_concurrent_call = true;
        }
    }

    /// Unless `is_id_exact`, the denial can be of another call with the same command.
    pub fn record_denial(&mut self, id: CallId, is_id_exact: bool) {
        // A denial can cancel the other calls of its batch.
        self.mark_other_changes_concurrent(id);
        if self.open_changes.get(&id).is_some_and(|change| is_id_exact || !change.may_run) {
            self.open_changes.remove(&id);
        }
    }

    pub fn end_call(&mut self, id: CallId, has_succeeded: bool) {
        let Some(change) = self.open_changes.remove(&id) else { return };
        let has_run_alone = has_succeeded && change.may_run && !change.has_concurrent_call;
        if change.replaces_directories && has_run_alone && !self.may_have_running_subagent {
            self.committed = DirectorySet::default();
        }
        self.committed.insert_all(&change.directories.0);
        if change.has_concurrent_call {
            self.committed.insert_all(&change.missing_directories.0);
        }
    }

    /// `is_still_open` is true for a call that continues in a background task.
    pub fn end_turn(&mut self, is_still_open: impl Fn(CallId) -> bool, has_background_tasks: bool) {
        self.open_changes.retain(|id, change| change.may_run || is_still_open(*id));
        let ended_ids: Vec<_> = self.open_changes.keys().copied().filter(|id| !is_still_open(*id)).collect();
        ended_ids.into_iter().for_each(|id| self.end_call(id, false));
        if self.may_have_running_subagent && !has_background_tasks {
            self.subagent_directories.insert_all(&self.committed.0);
            self.may_have_running_subagent = false;
        }
    }
}
