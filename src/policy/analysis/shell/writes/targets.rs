//! Resolves the targets of writes that have a `WriteEffect`.

use std::rc::Rc;

use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::analysis::shell::urls::find_remote_host;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, FileKind, Traversal, WriteEffect, contains_path};
use crate::policy::git::ExecutedPathCache;
use crate::policy::specs::{ArgumentRole, Attribute};

/// The operands that a command copies, links or archives from this host.
pub(super) fn iter_local_sources(command: &ParsedCommand) -> impl Iterator<Item = &Field> {
    let allows_remote = command.arguments.has_attribute(Attribute::RemoteOperands);
    (command.arguments.iter_positionals())
        .filter(|operand| !matches!(operand.role, ArgumentRole::Destination | ArgumentRole::Write))
        .map(|operand| &command.fields[operand.field_index])
        .filter(move |field| !allows_remote || find_remote_host(field).is_none())
}

/// The writes of `field`, each with `effect`.
pub fn resolve_with_effect(
    field: &Field,
    effect: WriteEffect,
    traversal: Option<&Traversal>,
    resolver: &mut PathResolver,
) -> Vec<FileAccess> {
    let mut accesses = resolver.resolve_field(field, AccessKind::Write, traversal);
    let effect = Rc::new(effect);
    for write in accesses.iter_mut().filter(|access| access.kind == AccessKind::Write) {
        write.effect = Some(Rc::clone(&effect));
    }
    accesses
}

/// The writes of a command that can create any path below `directory`.
pub fn resolve_unknown_tree(directory: &Field, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let mut accesses = resolve_with_effect(directory, WriteEffect::Unknown, Some(&Traversal::default()), resolver);
    accesses.iter_mut().for_each(|access| access.is_certain = false);
    let exposed: Vec<_> = accesses.iter().flat_map(|write| find_exposed_entries(write, resolver)).collect();
    accesses.extend(exposed);
    accesses
}

/// The existing entries that the recursive `write` can overwrite, and that need their own access: the symlinks that
/// leave its directory, and the protected paths. The program opens these symlinks, or creates files through them.
pub(super) fn find_exposed_entries(write: &FileAccess, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let fs_cache = resolver.fs_cache;
    let (Some(effect), Some(_)) = (write.effect.as_deref(), &write.traversal) else { return Vec::new() };
    let root = write.resolve_path(fs_cache).real_paths.first();
    let Some(root) = root.filter(|_| write.kind == AccessKind::Write && !effect.replaces_entry()) else {
        return Vec::new();
    };
    let executed_paths = ExecutedPathCache::default();
    let is_protected = |access: &FileAccess| {
        access.get_protection(fs_cache).or_else(|| executed_paths.get_protection(access, fs_cache)).is_some()
    };
    let is_root_protected = is_protected(write);
    let (mut accesses, mut repositories) = (Vec::new(), Vec::<String>::new());
    let result = fs_cache.visit_descendants(root, |relative_path, kind| {
        let source = effect.get_source().map(|source| [source, relative_path].concat());
        if source.as_ref().is_some_and(|source| fs_cache.get_file_kind(source) == Some(FileKind::Missing)) {
            return false;
        }
        let is_hidden = relative_path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        let path = [root, relative_path].concat();
        // The config of a repository below `root` can protect any name in it. Without a source, its `.git` is exposed.
        let has_git_entry = || fs_cache.get_file_kind(&format!("{path}/.git")) != Some(FileKind::Missing);
        if kind == FileKind::Directory && source.is_some() && has_git_entry() {
            repositories.push(path.clone());
        }
        if kind != FileKind::Symlink && !is_hidden && !repositories.iter().any(|it| contains_path(it, &path)) {
            return true;
        }
        let is_exposed = match kind {
            // A copy writes only some of the paths below `root`, so a symlink that stays inside it matters too.
            FileKind::Symlink if source.is_some() => true,
            FileKind::Symlink => fs_cache.resolve_path(&path).is_none_or(|target| !contains_path(root, &target)),
            _ => is_protected(&FileAccess::new(AccessKind::Write, AccessTarget::Path(path.clone()))),
        };
        if is_exposed && (kind == FileKind::Symlink || !is_root_protected) {
            let effect =
                source.map_or(WriteEffect::Unknown, |source| WriteEffect::Copy { source, preserves_symlinks: true });
            let is_file = fs_cache.get_target_kind(&path) == Some(FileKind::File);
            let traversal = (!is_file).then(Traversal::default);
            accesses.extend(resolve_with_effect(&Field::from_literal(&path), effect, traversal.as_ref(), resolver));
        }
        !is_exposed
    });
    accesses.iter_mut().for_each(|access| access.is_certain = false);
    accesses.extend(result.is_none().then(|| create_unnamed_access(AccessKind::Write)));
    accesses
}
