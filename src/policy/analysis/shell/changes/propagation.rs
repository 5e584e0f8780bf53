//! Adds to each command and redirect the accesses that the preceding writes of its script make possible.

use std::rc::Rc;

use super::checkouts::find_checkout_writes;
use super::expansions::{AddedPaths, ShellExpansion, find_added_paths, is_from_file_system};
use super::order::{Actor, ExecutionOrder};
use super::symlinks::list_redirected_paths;
use super::write_log::{Change, Observer, WriteLog};
use crate::policy::analysis::shell::command::CommandAnalysis;
use crate::policy::analysis::shell::field::{Field, format_placeholders};
use crate::policy::analysis::shell::script::{Attributed, ScriptAnalysis};
use crate::policy::analysis::shell::writes::list_base_directories;
use crate::policy::base::RejectionReason;
use crate::policy::base::limits::{FILE_ACCESS_COST, MAX_CHANGE_DEPTH};
use crate::policy::fs::{
    AccessKind, AccessTarget, FileAccess, FileKind, FileSystemCache, Traversal, WriteEffect, contains_path,
    get_file_name,
};
use crate::policy::specs::{ArgumentRole, Attribute};

type AccessKey = (Actor, AccessTarget, AccessKind, Option<Rc<WriteEffect>>);

pub fn propagate_changes(
    analysis: &mut ScriptAnalysis,
    order: &ExecutionOrder,
    expansions: &[ShellExpansion],
    fs_cache: &FileSystemCache,
) {
    let is_alone = analysis.commands.len() + analysis.redirects.len() < 2 && expansions.is_empty();
    if is_alone {
        return;
    }
    let checkout_writes = find_checkout_writes(analysis, order, fs_cache);
    if checkout_writes.is_empty() && !analysis.iter_file_accesses().any(|access| access.kind == AccessKind::Write) {
        return;
    }
    let actors: Vec<_> = (0..analysis.commands.len())
        .map(Actor::Command)
        .chain((0..analysis.redirects.len()).map(Actor::Redirect))
        .collect();
    let mut log = WriteLog::new(order, fs_cache);
    for &actor in &actors {
        iter_accesses(analysis, actor).for_each(|access| log.record_write(actor, access));
    }
    checkout_writes.iter().for_each(|(actor, write)| log.record_checkout(*actor, write));
    // An added write can itself affect other commands, so the rounds continue until one adds no write.
    let (mut additions, mut seen_keys) = (Vec::<(Actor, FileAccess)>::new(), foldhash::HashSet::<AccessKey>::default());
    let mut rejections = Vec::new();
    for round in 1.. {
        let (first_index, change_count) = (additions.len(), log.get_change_count());
        let stage = Propagation::new(analysis, &log, expansions);
        let mut found = stage.find_redirect_accesses();
        let mut added_writes = foldhash::HashMap::<Actor, Vec<&FileAccess>>::default();
        for (actor, write) in additions.iter().filter(|(_, access)| access.kind == AccessKind::Write) {
            added_writes.entry(*actor).or_default().push(write);
        }
        for &actor in &actors {
            let added_writes = added_writes.get(&actor).map_or(&[][..], Vec::as_slice);
            found.extend(
                stage.find_accesses(actor, added_writes, &mut rejections).into_iter().map(|access| (actor, access)),
            );
        }
        additions.extend(
            found
                .into_iter()
                .filter(|(actor, it)| seen_keys.insert((*actor, it.target.clone(), it.kind, it.effect.clone()))),
        );
        additions[first_index..].iter().for_each(|(actor, access)| log.record_write(*actor, access));
        if log.get_change_count() == change_count {
            break;
        }
        if round == MAX_CHANGE_DEPTH {
            additions.extend(
                [AccessKind::Read, AccessKind::Write].map(|kind| (actors[0], create_unknown_access(kind, "…"))),
            );
            break;
        }
    }
    for (index, reason) in rejections {
        analysis.commands[index].rejection_reason.get_or_insert(reason);
    }
    for (actor, access) in additions {
        match actor {
            Actor::Command(index) => append_access(&mut analysis.commands[index], access),
            Actor::Redirect(index) => {
                let owner_index = analysis.redirects.get(index).and_then(|redirect| redirect.owner_index);
                analysis.redirects.push(Attributed { owner_index, value: access });
            }
        }
    }
}

/// The write of a program with the `reader` attribute joins the side effect that has its other writes.
fn append_access(command: &mut CommandAnalysis, access: FileAccess) {
    let side_effect = command.side_effects.iter_mut().find(|side_effect| !side_effect.writes.is_empty());
    match side_effect.filter(|_| access.kind == AccessKind::Write) {
        Some(side_effect) => side_effect.writes.push(access),
        None => command.file_accesses.push(access),
    }
}

fn iter_accesses(analysis: &ScriptAnalysis, actor: Actor) -> impl Iterator<Item = &FileAccess> {
    let (command, redirect) = match actor {
        Actor::Command(index) => (Some(&analysis.commands[index]), None),
        Actor::Redirect(index) => (None, Some(&analysis.redirects[index].value)),
    };
    command.into_iter().flat_map(CommandAnalysis::iter_file_accesses).chain(redirect)
}

fn create_unknown_access(kind: AccessKind, description: &str) -> FileAccess {
    FileAccess::new(kind, AccessTarget::Dynamic(format_placeholders(description)))
}

/// The kinds of the unknown accesses that replace `access`. A moved file is readable at its new path.
fn list_exposed_kinds(access: &FileAccess) -> &'static [AccessKind] {
    match (access.kind, access.effect.as_deref()) {
        (_, Some(WriteEffect::MoveAway)) => &[AccessKind::Read, AccessKind::Write],
        (AccessKind::Read, _) => &[AccessKind::Read],
        (AccessKind::Write, _) => &[AccessKind::Write],
        _ => &[],
    }
}

/// The operands of `tar` and `jar` are only possible paths, which these programs read when they write an archive.
fn list_archived_reads(command: &CommandAnalysis, fs_cache: &FileSystemCache) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    let roots = arguments.has_attribute(Attribute::WritesArchive).then(|| command.analyzer.list_tree_roots(command));
    let roots = roots.flatten().and_then(Result::ok).unwrap_or_default();
    let follows_symlinks = command.spec.name == "jar" || arguments.has_attribute(Attribute::FollowsSymlinks);
    let mut reads = Vec::new();
    for text in roots.iter().flat_map(|root| root.get_possible_texts().unwrap_or_default()) {
        for directory in command.directories.iter().flatten() {
            if fs_cache.consume_budget(FILE_ACCESS_COST + text.len()).is_none() {
                return vec![create_unknown_access(AccessKind::Read, text)];
            }
            let target = AccessTarget::Path(fs_cache.environment.join_path(directory, text));
            let mut read = FileAccess::new(AccessKind::Read, target);
            read.traversal = Some(Traversal { follows_symlinks, ..Traversal::default() });
            reads.push(read);
        }
    }
    reads
}

fn derive_access(original: &FileAccess, path: String) -> FileAccess {
    let mut access = FileAccess::new(original.kind, AccessTarget::Path(path));
    (access.traversal, access.effect) = (original.traversal.clone(), original.effect.clone());
    (access.is_certain, access.is_implied) = (false, original.is_implied && original.kind != AccessKind::Write);
    access
}

fn create_unknown_tree(path: &str) -> FileAccess {
    let mut access = FileAccess::new(AccessKind::Write, AccessTarget::Path(path.to_owned()));
    (access.traversal, access.effect) = (Some(Traversal::default()), Some(Rc::new(WriteEffect::Unknown)));
    access.is_certain = false;
    access
}

struct Propagation<'a> {
    analysis: &'a ScriptAnalysis,
    log: &'a WriteLog<'a>,
    expansions: &'a [ShellExpansion],
    /// The maximum over all globs, any of which can be the source of a variable's value.
    variable_paths: std::cell::OnceCell<AddedPaths>,
}

impl<'a> Propagation<'a> {
    fn new(analysis: &'a ScriptAnalysis, log: &'a WriteLog<'a>, expansions: &'a [ShellExpansion]) -> Self {
        Self { analysis, log, expansions, variable_paths: std::cell::OnceCell::new() }
    }

    /// `added_writes` are the results of earlier rounds.
    fn find_accesses(
        &self,
        actor: Actor,
        added_writes: &[&FileAccess],
        rejections: &mut Vec<(usize, RejectionReason)>,
    ) -> Vec<FileAccess> {
        let observer = self.log.create_observer(actor, self.analysis);
        let command =
            if let Actor::Command(index) = actor { Some((index, &self.analysis.commands[index])) } else { None };
        let mut accesses = Vec::new();
        let archived_reads =
            command.map(|(_, command)| list_archived_reads(command, self.log.fs_cache)).unwrap_or_default();
        for access in iter_accesses(self.analysis, actor).chain(added_writes.iter().copied()).chain(&archived_reads) {
            let Some(path) = access.target.as_path() else { continue };
            let command = command.map(|(_, command)| command);
            let followed = (self.follow_symlinks(access, path, command, observer, &mut accesses))
                .and_then(|()| self.follow_copy(access, path, observer, &mut accesses))
                .and_then(|()| self.validate_tree_write(access, command, observer))
                .and_then(|()| self.validate_tree_read(access, observer));
            if followed.is_none() {
                accesses.extend(
                    list_exposed_kinds(access)
                        .iter()
                        .map(|&kind| FileAccess::new(kind, AccessTarget::Replaced(path.to_owned()))),
                );
            }
        }
        accesses.extend(archived_reads.into_iter().filter(|read| read.target.is_dynamic()));
        let Some((index, command)) = command else { return accesses };
        accesses.extend(self.find_optional_path_read(command, observer));
        if !accesses.is_empty() && command.arguments.spec.roles().contains(&ArgumentRole::Destination) {
            // A write without an effect assumes that each source is a regular file.
            let copies = command.file_accesses.iter().filter(|it| it.kind == AccessKind::Write && it.effect.is_none());
            accesses.extend(copies.filter_map(|copy| copy.target.as_path()).map(create_unknown_tree));
        }
        if command.arguments.has_attribute(Attribute::AppliesPatch) && self.can_change_patch(command, observer) {
            accesses.extend(list_base_directories(command, self.log.fs_cache).iter().map(
                |directory| match directory {
                    Some(directory) => create_unknown_tree(directory),
                    None => create_unknown_access(AccessKind::Write, "."),
                },
            ));
        }
        for field in command.fields.iter().filter(|field| is_from_file_system(field) && !command.accepts_any_argument())
        {
            let added_paths = find_added_paths(self.log, field, &command.directories, observer)
                .unwrap_or_else(|| self.get_variable_paths());
            accesses.extend(find_expansion_accesses(command, field, added_paths));
            if added_paths == AddedPaths::Unknown
                && command.arguments.spec.has_side_effect_option
                && field.get_literal_prefix().is_empty()
            {
                rejections.push((index, RejectionReason::DynamicOption(field.into())));
            }
        }
        accesses
    }

    /// An unknown read, if an earlier command can create a symlink at one of the optional paths of `command`.
    fn find_optional_path_read(&self, command: &CommandAnalysis, observer: Observer) -> Option<FileAccess> {
        let can_be_redirected = |path: &&str| {
            command.directories.iter().flatten().any(|directory| {
                let path = self.log.fs_cache.environment.join_path(directory, path);
                list_redirected_paths(self.log, &path, true, observer).is_none_or(|paths| !paths.is_empty())
            })
        };
        let paths = self.log.has_link_changes().then(|| command.analyzer.list_optional_paths(command))?;
        paths.into_iter().find(can_be_redirected).map(|path| create_unknown_access(AccessKind::Read, path))
    }

    /// Appends the accesses through new symlinks. Returns `None` if their paths are unknown.
    fn follow_symlinks(
        &self,
        access: &FileAccess,
        path: &str,
        command: Option<&CommandAnalysis>,
        observer: Observer,
        accesses: &mut Vec<FileAccess>,
    ) -> Option<()> {
        // Git follows no symlink in a work tree.
        let is_work_tree_access = command.is_some_and(|it| it.spec.has_attribute(Attribute::UsesRepository))
            && (access.traversal.is_some()
                || command.is_some_and(|it| it.arguments.has_attribute(Attribute::AppliesPatch)));
        if !self.log.has_link_changes() || is_work_tree_access {
            return Some(());
        }
        let follows_last_segment = !access.effect.as_deref().is_some_and(WriteEffect::replaces_entry);
        let paths = list_redirected_paths(self.log, path, follows_last_segment, observer);
        // `cd` resolves `..` during the analysis, so the later working directories are wrong.
        let is_directory_change =
            access.kind == AccessKind::Metadata && !access.is_implied && self.analysis.changes_directory;
        if is_directory_change && path.contains("..") && paths.as_ref().is_none_or(|paths| !paths.is_empty()) {
            accesses.extend([AccessKind::Read, AccessKind::Write].map(|kind| create_unknown_access(kind, path)));
        }
        let paths = paths?;
        // The traversal of a tree starts only from the analyzed path.
        let can_be_directory = |path: &String| self.log.fs_cache.get_target_kind(path) != Some(FileKind::File);
        let is_tree_read =
            access.kind == AccessKind::Read && access.traversal.is_some() && paths.iter().any(can_be_directory);
        accesses.extend(paths.into_iter().map(|path| derive_access(access, path)));
        (!is_tree_read).then_some(())
    }

    /// Appends the writes of a copy or a move whose source or destination an earlier command changes.
    fn follow_copy(
        &self,
        write: &FileAccess,
        path: &str,
        observer: Observer,
        accesses: &mut Vec<FileAccess>,
    ) -> Option<()> {
        let (log, fs_cache) = (self.log, self.log.fs_cache);
        let Some(source) = write.effect.as_deref().and_then(WriteEffect::get_source) else { return Some(()) };
        let is_symlink = matches!(write.effect.as_deref(), Some(WriteEffect::Symlink { .. }));
        if !is_symlink
            && log.has_link_changes()
            && list_redirected_paths(log, source, false, observer).is_none_or(|it| !it.is_empty())
        {
            accesses.push(create_unknown_tree(path));
        }
        let observer = observer.without_own_writes();
        let parent = path.rsplit_once('/')?.0;
        let (real_source, real_parent) =
            (fs_cache.resolve_path(source)?, fs_cache.resolve_entry(parent.trim_end_matches('/'))?);
        for change in log.iter_preceding(observer)? {
            if change.is_removal() {
                // Once `b` is removed, `cp -r a b` writes `b` and not `b/a`.
                let is_child = get_file_name(path) == get_file_name(source.trim_end_matches('/'));
                if is_child && contains_path(&change.path, &real_parent) {
                    accesses.push(derive_access(write, parent.to_owned()));
                }
            } else if write.traversal.is_some() && !is_symlink {
                let relative_path = change.path.strip_prefix(&real_source).filter(|rest| rest.starts_with('/'));
                if relative_path.is_none() && !contains_path(&change.path, &real_source) {
                    continue;
                }
                let is_series = matches!(change.effect.as_deref(), Some(WriteEffect::Series { .. }));
                let mut access = match relative_path {
                    _ if is_series || log.can_create_tree(change) => create_unknown_tree(path),
                    Some(relative_path) => {
                        FileAccess::new(AccessKind::Write, AccessTarget::Path([path, relative_path].concat()))
                    }
                    None => continue,
                };
                (access.is_certain, access.is_implied) = (false, write.is_implied);
                accesses.push(access);
            }
        }
        Some(())
    }

    /// Returns `None` if a recursive copy or an extraction can write through a new symlink below its destination.
    fn validate_tree_write(
        &self,
        write: &FileAccess,
        command: Option<&CommandAnalysis>,
        observer: Observer,
    ) -> Option<()> {
        let is_patch = command.is_some_and(|command| command.arguments.has_attribute(Attribute::AppliesPatch));
        if is_patch || write.traversal.is_none() || write.effect.as_deref().is_none_or(WriteEffect::replaces_entry) {
            return Some(());
        }
        let root = write.resolve_path(self.log.fs_cache).real_paths.first()?;
        let mut changes = self.log.iter_preceding(observer)?;
        let overlaps_root = |change: &Change| contains_path(root, &change.path) || contains_path(&change.path, root);
        (!changes.any(|change| overlaps_root(change) && self.log.can_contain_symlink(change))).then_some(())
    }

    /// Returns `None` if a recursive read can reach a restricted file that its traversal does not find.
    fn validate_tree_read(&self, read: &FileAccess, observer: Observer) -> Option<()> {
        let (log, fs_cache) = (self.log, self.log.fs_cache);
        let traversal = read.traversal.as_ref().filter(|it| read.kind == AccessKind::Read && !it.skips_git_directory);
        let Some(traversal) = traversal else { return Some(()) };
        let root = read.resolve_path(fs_cache).real_paths.first()?;
        let root_kind = fs_cache.get_file_kind(root);
        if root_kind == Some(FileKind::File) {
            return Some(());
        }
        let overlaps_root = |path: &str| contains_path(root, path) || contains_path(path, root);
        let exposes_files = |change: &Change| {
            // A copy reads its source, so it contains no restricted file. A moved directory can contain one, as
            // can the files of an archive or a patch.
            let is_move = matches!(change.effect.as_deref(), Some(WriteEffect::Move { .. }));
            let is_relevant = traversal.follows_symlinks || is_move || change.is_unknown();
            // A traversal includes the entries of a checkout only below a root that exists.
            let creates_root = change.is_checkout
                && change.is_directory
                && change.path == *root
                && root_kind != Some(FileKind::Directory);
            creates_root || (is_relevant && overlaps_root(&change.path) && log.can_create_tree(change))
        };
        (!log.iter_preceding(observer.without_own_writes())?.any(exposes_files)).then_some(())
    }

    /// Whether an earlier command can write a file from which `command` reads its patch.
    fn can_change_patch(&self, command: &CommandAnalysis, observer: Observer) -> bool {
        let has_write = command.file_accesses.iter().any(|access| access.kind == AccessKind::Write);
        let has_file = command.iter_arguments().any(|it| it.role == ArgumentRole::Read && it.field.text != "-");
        // A program that the table lacks can write any file. A dry run has no writes.
        let is_earlier_mutation = |(index, other): (usize, &CommandAnalysis)| {
            let is_dry_run = other.arguments.has_attribute(Attribute::DryRun)
                && other.iter_file_accesses().all(|it| it.kind != AccessKind::Write);
            other.not_read_only_reason.is_some()
                && !other.is_transparent_wrapper()
                && !is_dry_run
                && self.log.precedes_observer(Actor::Command(index), observer)
        };
        let is_unchanged = || {
            self.log.fs_cache.consume_budget(self.analysis.commands.len())?;
            let has_change = self.log.iter_preceding(observer)?.next().is_some();
            (!has_change && !self.analysis.commands.iter().enumerate().any(is_earlier_mutation)).then_some(())
        };
        has_write && has_file && is_unchanged().is_none()
    }

    fn find_redirect_accesses(&self) -> Vec<(Actor, FileAccess)> {
        let is_stale = |expansion: &&ShellExpansion| {
            let added_paths = self.find_expansion_paths(expansion).unwrap_or_else(|| self.get_variable_paths());
            added_paths == AddedPaths::Unknown || (added_paths == AddedPaths::Written && !is_verbatim(&expansion.field))
        };
        let expansions =
            self.expansions.iter().filter(|expansion| expansion.kind != AccessKind::Metadata).filter(is_stale);
        expansions.map(|it| (it.get_actor(), create_unknown_access(it.kind, &it.field.text))).collect()
    }

    fn find_expansion_paths(&self, expansion: &ShellExpansion) -> Option<AddedPaths> {
        let observer = self.log.create_observer(expansion.get_actor(), self.analysis);
        find_added_paths(self.log, &expansion.field, &expansion.directories, observer)
    }

    fn get_variable_paths(&self) -> AddedPaths {
        *self.variable_paths.get_or_init(|| {
            let header_paths = self.expansions.iter().filter_map(|expansion| self.find_expansion_paths(expansion));
            // `echo` and `printf` can pass a glob's matches to a substitution.
            let printers = self.analysis.commands.iter().enumerate().filter(|(_, it)| it.accepts_any_argument());
            let printed_paths = printers.flat_map(|(index, command)| {
                let observer = self.log.create_observer(Actor::Command(index), self.analysis);
                let globs = command.fields.iter().filter(|field| field.is_glob());
                globs.filter_map(move |field| find_added_paths(self.log, field, &command.directories, observer))
            });
            header_paths.chain(printed_paths).max().unwrap_or_default()
        })
    }
}

/// Whether the field is a file name without other text, unlike `"../$name"`.
fn is_verbatim(field: &Field) -> bool {
    field.is_glob() || field.text.len() == 1
}

/// The accesses of `command` for the `added_paths` of its `field`.
fn find_expansion_accesses(command: &CommandAnalysis, field: &Field, added_paths: AddedPaths) -> Vec<FileAccess> {
    let mut accesses = Vec::new();
    if added_paths == AddedPaths::None {
        return accesses;
    }
    for kind in [AccessKind::Read, AccessKind::Write] {
        let is_followed = added_paths == AddedPaths::Written && is_verbatim(field);
        if !is_followed && command.iter_file_accesses().any(|access| list_exposed_kinds(access).contains(&kind)) {
            accesses.push(create_unknown_access(kind, &field.text));
        }
    }
    // Each added source is copied to a new name in the destination directory.
    let copies =
        command.iter_file_accesses().filter(|it| it.effect.as_deref().and_then(WriteEffect::get_source).is_some());
    for copy in copies {
        let path = copy.target.as_path().unwrap_or_default();
        let source = copy.effect.as_deref().and_then(WriteEffect::get_source).unwrap_or_default();
        let child = path.rsplit_once('/').filter(|(_, name)| *name == get_file_name(source.trim_end_matches('/')));
        accesses.extend(child.map(|(directory, _)| create_unknown_tree(directory)));
    }
    accesses
}
