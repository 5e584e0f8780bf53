//! The writes of a script, with their resolved paths and their order.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::order::{Actor, ExecutionOrder};
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::base::limits::CHANGE_COMPARISON_COST;
use crate::policy::fs::{AccessKind, FileAccess, FileKind, FileSystemCache, WriteEffect, contains_path};

/// One write. Its paths have their symlinks resolved, except one in the last segment.
pub struct Change {
    pub actor: Actor,
    phase: usize,
    pub path: String,
    /// The resolved form of `WriteEffect::get_source`.
    pub source: Option<String>,
    pub effect: Option<Rc<WriteEffect>>,
    /// `path` itself is a directory afterwards.
    pub is_directory: bool,
    /// No rule evaluates the write.
    pub is_checkout: bool,
}

/// The command or redirect from whose perspective the file system is examined.
#[derive(Clone, Copy)]
pub struct Observer {
    pub actor: Actor,
    phase: usize,
    /// A loop can run the command with other arguments, so its own writes can precede it.
    is_repeated: bool,
}

pub struct WriteLog<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    order: &'a ExecutionOrder,
    changes: Vec<Change>,
    /// The ranges of consecutive `changes` that have the same actor.
    groups: Vec<Range<usize>>,
    /// The indexes of the changes that can create a symlink at or below each path.
    link_indexes: HashMap<String, Vec<usize>>,
}

impl Change {
    pub fn is_removal(&self) -> bool {
        matches!(self.effect.as_deref(), Some(WriteEffect::Remove | WriteEffect::MoveAway))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.effect.as_deref(), Some(WriteEffect::Unknown))
    }

    /// Whether the change can create a symlink, at `path` or below it.
    fn can_create_symlink(&self) -> bool {
        use WriteEffect::{Copy, Move, Symlink, Unknown};
        matches!(
            self.effect.as_deref(),
            Some(Copy { preserves_symlinks: true, .. } | Move { .. } | Symlink { .. } | Unknown)
        )
    }

    pub fn precedes_observer(&self, observer: Observer) -> bool {
        self.phase <= observer.phase && (self.actor != observer.actor || observer.is_repeated)
    }
}

impl Observer {
    pub fn without_own_writes(self) -> Self {
        Self { is_repeated: false, ..self }
    }

    /// The perspective of the command that makes `change`.
    pub fn from_change(change: &Change) -> Self {
        Self { actor: change.actor, phase: change.phase, is_repeated: false }
    }
}

impl<'a> WriteLog<'a> {
    pub fn new(order: &'a ExecutionOrder, fs_cache: &'a FileSystemCache<'a>) -> Self {
        Self { fs_cache, order, changes: Vec::new(), groups: Vec::new(), link_indexes: HashMap::default() }
    }

    /// Ignores a path that cannot be resolved, since no wildcard allows that write and every restriction matches it.
    pub fn record_write(&mut self, actor: Actor, access: &FileAccess) {
        let Some(written) = access.target.as_path().filter(|_| access.kind == AccessKind::Write) else { return };
        let (fs_cache, effect) = (self.fs_cache, access.effect.as_deref());
        let source = effect.and_then(WriteEffect::get_source);
        let mut paths = Vec::from_iter(fs_cache.resolve_entry(written.trim_end_matches('/')));
        if !effect.is_some_and(WriteEffect::replaces_entry) {
            paths.extend(access.resolve_path(fs_cache).real_paths.iter().cloned());
            paths.dedup();
        }
        for path in paths {
            let change = Change {
                actor,
                phase: self.order.get_phase(actor),
                path,
                source: source.and_then(|source| fs_cache.resolve_entry(source)),
                effect: access.effect.clone(),
                is_directory: written.ends_with("/.") || written.ends_with('/'),
                is_checkout: false,
            };
            if change.can_create_symlink() {
                self.link_indexes.entry(self.fold_path(&change.path)).or_default().push(self.changes.len());
            }
            match self.groups.last_mut().filter(|group| self.changes[group.start].actor == actor) {
                Some(group) => group.end += 1,
                None => self.groups.push(self.changes.len()..self.changes.len() + 1),
            }
            self.changes.push(change);
        }
    }

    pub fn record_checkout(&mut self, actor: Actor, write: &FileAccess) {
        let first_index = self.changes.len();
        self.record_write(actor, write);
        self.changes[first_index..].iter_mut().for_each(|change| change.is_checkout = true);
    }

    pub fn create_observer(&self, actor: Actor, analysis: &ScriptAnalysis) -> Observer {
        let is_repeated = match actor {
            Actor::Command(index) => analysis.commands[index].fields.iter().any(|it| !it.is_literal() && !it.is_glob()),
            Actor::Redirect(_) => false,
        };
        Observer { actor, phase: self.order.get_phase(actor), is_repeated }
    }

    pub fn precedes_observer(&self, actor: Actor, observer: Observer) -> bool {
        self.order.get_phase(actor) <= observer.phase && actor != observer.actor
    }

    pub fn get_change_count(&self) -> usize {
        self.changes.len()
    }

    pub fn has_link_changes(&self) -> bool {
        !self.link_indexes.is_empty()
    }

    /// The changes that can precede `observer`. Returns `None` if the step budget does not cover examining them.
    pub fn iter_preceding(&self, observer: Observer) -> Option<impl Iterator<Item = &Change>> {
        self.fs_cache.consume_budget(self.groups.len())?;
        let groups = self.groups.iter().map(|group| &self.changes[group.clone()]);
        let groups = groups.filter(move |changes| changes[0].precedes_observer(observer));
        self.fs_cache.consume_budget(groups.clone().map(<[Change]>::len).sum::<usize>() * CHANGE_COMPARISON_COST)?;
        Some(groups.flatten())
    }

    /// The changes that can create a symlink at `real_path`, each with the part of `real_path` below its own path.
    pub fn list_link_changes<'p>(&self, real_path: &'p str, observer: Observer) -> Option<Vec<(&Change, &'p str)>> {
        let mut changes = Vec::new();
        for offset in real_path.match_indices('/').map(|(offset, _)| offset).chain([real_path.len()]) {
            let indexes = self.link_indexes.get(&self.fold_path(&real_path[..offset])).map_or(&[][..], Vec::as_slice);
            self.fs_cache.consume_budget(1 + indexes.len() * CHANGE_COMPARISON_COST)?;
            let candidates = indexes.iter().map(|&index| &self.changes[index]);
            changes.extend(candidates.filter(|it| it.precedes_observer(observer)).map(|it| (it, &real_path[offset..])));
        }
        Some(changes)
    }

    /// Whether `change` can create a symlink or a directory with contents, as opposed to one regular file.
    pub fn can_create_tree(&self, change: &Change) -> bool {
        if !change.can_create_symlink() {
            return false;
        }
        let is_copy = matches!(change.effect.as_deref(), Some(WriteEffect::Copy { .. } | WriteEffect::Move { .. }));
        let Some(source) = change.source.as_deref().filter(|_| is_copy) else { return true };
        let observer = Observer::from_change(change);
        let is_directory_write =
            |earlier: &Change| earlier.path.strip_prefix(source).is_some_and(|rest| rest.starts_with('/'));
        !matches!(self.fs_cache.get_file_kind(source), Some(FileKind::File | FileKind::Missing))
            || self.list_link_changes(source, observer).is_none_or(|changes| !changes.is_empty())
            || self.iter_preceding(observer).is_none_or(|mut changes| changes.any(is_directory_write))
    }

    /// Whether `change` can create a symlink below its path.
    pub fn can_contain_symlink(&self, change: &Change) -> bool {
        let is_copy = matches!(change.effect.as_deref(), Some(WriteEffect::Copy { .. } | WriteEffect::Move { .. }));
        let Some(source) = change.source.as_deref().filter(|_| is_copy && change.can_create_symlink()) else {
            return change.can_create_symlink();
        };
        let mut has_symlink = self.fs_cache.get_file_kind(source) == Some(FileKind::Symlink);
        let result = self.fs_cache.visit_descendants(source, |_, kind| {
            has_symlink |= kind == FileKind::Symlink;
            !has_symlink
        });
        let changes_source = |it: &Change| {
            it.can_create_symlink() && (contains_path(source, &it.path) || contains_path(&it.path, source))
        };
        result.is_none()
            || has_symlink
            || self.iter_preceding(Observer::from_change(change)).is_none_or(|mut it| it.any(changes_source))
    }

    pub fn fold_path(&self, path: &str) -> String {
        self.fs_cache.environment.platform.fold_path(path).into_owned()
    }
}
