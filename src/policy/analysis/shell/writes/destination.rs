//! The writes of programs that copy, move or link their sources to a destination.

use std::rc::Rc;

use super::targets::{find_exposed_entries, iter_local_sources, resolve_unknown_tree, resolve_with_effect};
use crate::policy::analysis::shell::directories::{Directories, enter_directory, join_to_directory};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::analysis::shell::urls::find_remote_host;
use crate::policy::base::limits::MAX_COPY_PAIRS;
use crate::policy::fs::{AccessKind, FileAccess, FileKind, Traversal, WriteEffect};
use crate::policy::specs::{ArgumentRole, Attribute};

const DEFAULT_BACKUP_SUFFIX: &str = "~";

/// `cp a b` writes `b`, or `b/a` if `b` is a directory.
pub fn resolve_destination(command: &ParsedCommand, field: &Field, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    let mut accesses = Vec::new();
    match field.get_possible_texts().filter(|_| !field.has_tilde) {
        // With several matches of a glob, all but the last are sources.
        Some(texts) if field.may_split() && texts.len() > 1 => accesses = resolve_unknown_tree(field, resolver),
        Some(texts) if texts.len() > 1 && texts.len() * count_sources(command) > MAX_COPY_PAIRS => {
            accesses = match copies_only_regular_files(command, texts, resolver) {
                true => resolver.resolve_field(field, AccessKind::Write, None),
                false => resolve_unknown_tree(field, resolver),
            }
        }
        Some(texts) => {
            for (directory, text) in resolver.directories.iter().flat_map(|it| texts.iter().map(move |text| (it, text)))
            {
                let directories: Directories = Rc::new([directory.clone()]);
                push_destination_writes(command, text, &mut resolver.with_directories(&directories), &mut accesses);
            }
            let is_certain = texts.len() == 1 && (resolver.directories.len() == 1 || texts[0].starts_with('/'));
            accesses.iter_mut().for_each(|access| access.is_certain &= is_certain);
        }
        None => return resolve_unknown_tree(field, resolver),
    }
    if arguments.has_attribute(Attribute::BacksUp) {
        // An assignment can set `SIMPLE_BACKUP_SUFFIX`.
        let suffix = command.find_option_value("--suffix");
        let default_suffix = command.find_significant_assignment().is_none().then_some(DEFAULT_BACKUP_SUFFIX);
        let suffix = suffix.as_deref().map_or(default_suffix, Field::get_single_text);
        let backups = find_backup_accesses(&accesses, suffix, resolver);
        accesses.extend(backups);
    }
    accesses
}

fn count_sources(command: &ParsedCommand) -> usize {
    iter_local_sources(command).map(|source| source.get_possible_texts().map_or(1, <[String]>::len)).sum()
}

/// Whether each source is a regular file, and none of `destinations` is a directory.
fn copies_only_regular_files(command: &ParsedCommand, destinations: &[String], resolver: &PathResolver) -> bool {
    let fs_cache = resolver.fs_cache;
    let has_kind = |path: &String, kinds: &[FileKind]| {
        let get_kind = |directory: &Option<String>| {
            fs_cache.get_file_kind(&join_to_directory(directory.as_deref(), path, fs_cache.environment)?)
        };
        resolver.directories.iter().all(|directory| get_kind(directory).is_some_and(|kind| kinds.contains(&kind)))
    };
    let is_regular = |source: &Field| {
        source.get_possible_texts().is_some_and(|paths| paths.iter().all(|path| has_kind(path, &[FileKind::File])))
    };
    !command.arguments.attributes.contains_any(&[Attribute::Symlinks, Attribute::RemoteOperands])
        && iter_local_sources(command).all(is_regular)
        && destinations.iter().all(|path| !path.ends_with('/') && has_kind(path, &[FileKind::File, FileKind::Missing]))
}

/// `resolver` has one directory.
fn push_destination_writes(
    command: &ParsedCommand,
    destination: &str,
    resolver: &mut PathResolver,
    accesses: &mut Vec<FileAccess>,
) {
    let (arguments, fs_cache) = (&command.arguments, resolver.fs_cache);
    let directory = resolver.directories.first().cloned().flatten();
    let make_absolute = |path: &str| join_to_directory(directory.as_deref(), path, fs_cache.environment);
    let absolute_destination = make_absolute(destination);
    let is_replaced = arguments.has_attribute(Attribute::NoTargetDirectory)
        || (arguments.has_attribute(Attribute::ReplacesSymlink)
            && absolute_destination.as_ref().and_then(|path| fs_cache.get_file_kind(path)) == Some(FileKind::Symlink));
    let is_directory =
        absolute_destination.as_ref().and_then(|path| fs_cache.get_target_kind(path)) == Some(FileKind::Directory);
    let is_parent = !is_replaced && (is_directory || destination.ends_with('/'));
    let traversal = arguments.has_attribute(Attribute::Recursive).then(Traversal::default);
    let push_write =
        |path: &str, source: &str, is_expected: bool, resolver: &mut PathResolver, accesses: &mut Vec<_>| {
            let effect = build_effect(command, source, path, make_absolute).unwrap_or(WriteEffect::Unknown);
            for mut write in resolve_with_effect(&Field::from_literal(path), effect, traversal.as_ref(), resolver) {
                (write.is_certain, write.is_implied) = (write.is_certain && is_expected, !is_expected);
                let exposed = find_exposed_entries(&write, resolver);
                accesses.extend([write].into_iter().chain(exposed));
            }
        };
    let may_copy_contents = traversal.is_some() && !command.spec.has_attribute(Attribute::MovesDirectories);
    let mut has_unknown_source =
        arguments.attributes.contains_any(&[Attribute::UnnamedMembers, Attribute::DeletesExtraneous]);
    let mut has_source = false;
    for source in command.iter_operands().filter(|operand| operand.role != ArgumentRole::Destination) {
        let is_remote = arguments.has_attribute(Attribute::RemoteOperands) && find_remote_host(&source.field).is_some();
        let paths = source.field.get_possible_texts();
        // A remote host expands globs, and its directories cannot be listed.
        has_unknown_source |=
            paths.is_none() || (is_remote && (traversal.is_some() || source.field.text.contains(['*', '?', '['])));
        for path in paths.unwrap_or_default().iter().take_while(|_| fs_cache.consume_budget(1).is_some()) {
            if !resolver.has_budget() {
                return;
            }
            has_source = true;
            let path = if is_remote { path.split_once(':').map_or(path.as_str(), |(_, path)| path) } else { path };
            // `cp -r a b/` creates a missing `b` as the copy of `a`.
            if !is_parent || (!is_directory && traversal.is_some() && !arguments.has_attribute(Attribute::KeepsParents))
            {
                push_write(destination, path, !is_parent, resolver, accesses);
            }
            if arguments.has_attribute(Attribute::NoTargetDirectory) {
                continue;
            }
            // An earlier command can create the directory, so the write inside it is always recorded.
            let name = get_copied_name(path, arguments.has_attribute(Attribute::KeepsParents));
            push_write(&format!("{destination}/{name}"), path, is_parent, resolver, accesses);
            // `cp -r a/ b` and `rsync a/ b` can copy the entries of `a` directly into `b`.
            if may_copy_contents && is_parent && path.ends_with('/') {
                push_write(&format!("{destination}/."), path, true, resolver, accesses);
            }
        }
    }
    if has_unknown_source || fs_cache.consume_budget(1).is_none() {
        // `rsync --delete a b` removes files only below `b/a`.
        let roots: Vec<_> = match arguments.has_attribute(Attribute::DeletesExtraneous)
            && is_parent
            && !arguments.has_attribute(Attribute::UnnamedMembers)
        {
            true => list_copied_roots(command, destination).unwrap_or_else(|| vec![destination.to_owned()]),
            false => vec![destination.to_owned()],
        };
        accesses.extend(roots.iter().flat_map(|root| resolve_unknown_tree(&Field::from_literal(root), resolver)));
    } else if !has_source && !is_parent {
        resolver.push_accesses(destination, AccessKind::Write, traversal.as_ref(), true, accesses);
    }
}

/// The path below `destination` of each source, or `None` if a source can be copied to `destination` itself.
fn list_copied_roots(command: &ParsedCommand, destination: &str) -> Option<Vec<String>> {
    let sources = command.iter_operands().filter(|operand| operand.role != ArgumentRole::Destination);
    let keeps_parents = command.arguments.has_attribute(Attribute::KeepsParents);
    sources
        .map(|source| {
            let path = source.field.get_single_text().filter(|path| !path.ends_with('/') && !path.contains(':'))?;
            Some(format!("{destination}/{}", get_copied_name(path, keeps_parents)))
        })
        .collect()
}

/// The path of the copy of `source`, relative to the destination directory.
fn get_copied_name(source: &str, keeps_parents: bool) -> &str {
    match source.trim_end_matches('/').rsplit('/').next() {
        // `rsync --relative` omits the part before `/./`.
        _ if keeps_parents => source.split_once("/./").map_or(source, |(_, rest)| rest),
        // The entries of `a/..` are copied directly into the destination.
        Some("..") | None => ".",
        Some(name) => name,
    }
}

/// Returns `None` if the working directory is unknown.
fn build_effect(
    command: &ParsedCommand,
    source: &str,
    written_path: &str,
    make_absolute: impl Fn(&str) -> Option<String>,
) -> Option<WriteEffect> {
    let has_attribute = |attribute| command.arguments.has_attribute(attribute);
    if has_attribute(Attribute::Symlinks) {
        // The target of a symlink is relative to the directory of the link.
        let is_verbatim = !has_attribute(Attribute::RelativeSymlinks) && !source.starts_with('/');
        let parent = written_path.trim_end_matches('/').rsplit_once('/').filter(|_| is_verbatim);
        let target = parent.map_or_else(|| source.to_owned(), |(parent, _)| format!("{parent}/{source}"));
        return Some(WriteEffect::Symlink { target: make_absolute(&target)? });
    }
    let source = make_absolute(source)?;
    if command.arguments.spec.roles().contains(&ArgumentRole::Move) {
        return Some(WriteEffect::Move { source });
    }
    let preserves_symlinks =
        [Attribute::Recursive, Attribute::PreservesSymlinks, Attribute::HardLinks].into_iter().any(has_attribute);
    Some(WriteEffect::Copy { source, preserves_symlinks })
}

/// The writes of a destination that has no operand with the role `destination`, or possibly another one.
pub fn resolve_implicit_destination(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let operands: Vec<_> = arguments.iter_positionals().collect();
    // A file name such as `-t..` is an option.
    let expands_to_option =
        |field: &Field| !field.is_literal() && field.get_possible_texts().is_some() && field.may_be_option();
    if operands.iter().any(|operand| !operand.follows_separator && expands_to_option(&fields[operand.field_index])) {
        return vec![create_unnamed_access(AccessKind::Write)];
    }
    match operands[..] {
        _ if arguments.has_attribute(Attribute::ReplacesDestination) => Vec::new(),
        [only] if fields[only.field_index].get_single_text().is_none() && fields[only.field_index].may_split() => {
            resolve_unknown_tree(&fields[only.field_index], resolver)
        }
        [_] if command.spec.has_attribute(Attribute::HardLinks) => {
            resolve_destination(command, &Field::from_literal("."), resolver)
        }
        // The last operand can be the value of an unlisted option.
        [_, .., previous, last] if last.may_be_value => resolve_unknown_tree(&fields[previous.field_index], resolver),
        _ => Vec::new(),
    }
}

/// A hard link is another name for its source, through which any later call can read and write that file.
pub fn find_hard_link_accesses(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    if arguments.has_attribute(Attribute::Symlinks) {
        return Vec::new();
    }
    let follows_symlinks = arguments.has_attribute(Attribute::FollowsSymlinks);
    let traversal =
        arguments.has_attribute(Attribute::Recursive).then(|| Traversal { follows_symlinks, ..Traversal::default() });
    let resolve_source = |source: &Field, resolver: &mut PathResolver| {
        let mut accesses = resolver.resolve_field(source, AccessKind::Read, traversal.as_ref());
        accesses.extend(resolver.resolve_field(source, AccessKind::Write, traversal.as_ref()));
        accesses
    };
    let options = arguments.options.iter().filter(|option| option.has_attribute(Attribute::HardLinks));
    let link_directories: Vec<_> = options.filter_map(|option| option.get_value(&command.fields)).collect();
    if link_directories.is_empty() {
        return iter_local_sources(command).flat_map(|source| resolve_source(source, resolver)).collect();
    }
    // `rsync --link-dest` links the files of a directory whose path is relative to the destination.
    let Some(destination) = command.iter_operands().find(|operand| operand.role == ArgumentRole::Destination) else {
        return Vec::new();
    };
    let directories = enter_directory(resolver.directories, &destination.field, resolver.fs_cache.environment);
    let mut resolver = resolver.with_directories(&directories);
    let traversal = Traversal::default();
    let kinds = [AccessKind::Read, AccessKind::Write];
    let pairs = link_directories.iter().flat_map(|directory| kinds.map(|kind| (directory, kind)));
    pairs.flat_map(|(directory, kind)| resolver.resolve_field(directory, kind, Some(&traversal))).collect()
}

/// The accesses that move each file that `writes` replace to its name plus `suffix`. `None` is an unknown suffix.
pub fn find_backup_accesses(
    writes: &[FileAccess],
    suffix: Option<&str>,
    resolver: &mut PathResolver,
) -> Vec<FileAccess> {
    let Some(suffix) = suffix.filter(|suffix| !suffix.contains(['/', '*'])) else {
        return vec![create_unnamed_access(AccessKind::Write)];
    };
    let mut accesses = Vec::new();
    for write in writes.iter().filter(|write| write.kind == AccessKind::Write && !suffix.is_empty()) {
        let Some(path) = write.target.as_path().map(|path| path.trim_end_matches('/')) else { continue };
        let first_index = accesses.len();
        let (file, traversal) = (Field::from_literal(path), write.traversal.as_ref());
        // The backup has a name that the rules on the original do not match.
        accesses.extend(resolver.resolve_field(&file, AccessKind::ReadWithoutOutput, traversal));
        let effect = WriteEffect::Move { source: path.to_owned() };
        accesses.extend(resolve_with_effect(
            &Field::from_literal(&[path, suffix].concat()),
            effect,
            traversal,
            resolver,
        ));
        let is_merged = write.effect.as_ref().is_some_and(|effect| !effect.replaces_entry());
        if is_merged && traversal.is_some() && resolver.fs_cache.get_target_kind(path) == Some(FileKind::Directory) {
            // Each file below the directory can get a backup, so the files that are moved are unknown.
            accesses.extend([AccessKind::Read, AccessKind::Write].map(create_unnamed_access));
        }
        for access in &mut accesses[first_index..] {
            (access.is_certain, access.is_implied) = (false, write.is_implied);
        }
    }
    accesses
}
