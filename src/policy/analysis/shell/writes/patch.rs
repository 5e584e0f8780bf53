//! The targets of a patch. They are read from its text if that is known, and are otherwise any file in the directory.

use std::iter::Peekable;
use std::rc::Rc;
use std::str::Lines;

use super::targets::resolve_with_effect;
use crate::policy::analysis::shell::directories::Directories;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::base::limits::{MAX_PATCH_BYTES, PATCH_BYTES_PER_COST};
use crate::policy::fs::{AccessKind, FileAccess, FileKind, FileSystemCache, Traversal, WriteEffect};
use crate::policy::specs::{ArgumentRole, Attribute};

/// The header lines that name a file, in the unified, context and Git formats.
const PATH_HEADERS: [&str; 4] = ["--- ", "+++ ", "*** ", "diff --git "];
/// The header lines with which a patch can move or copy a file or a blob, or name one in a way that is not parsed.
const UNSUPPORTED_HEADERS: [&str; 6] = ["rename ", "copy ", "Index:", "GIT binary patch", "Binary files ", "Files "];
/// Any other file mode in Git's format can denote a symlink.
const REGULAR_FILE_MODES: [&str; 2] = ["100644", "100755"];
/// `patch` writes the original and the rejected hunks next to a file that does not match.
const SIDE_FILE_SUFFIXES: [&str; 2] = [".orig", ".rej"];

pub fn find_patch_accesses(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let Some(paths) = list_patched_paths(command, resolver.fs_cache) else {
        return resolve_patch_directories(command, resolver);
    };
    let directories = list_base_directories(command, resolver.fs_cache);
    let mut resolver = resolver.with_directories(&directories);
    let mut accesses = Vec::new();
    for path in &paths {
        resolver.push_accesses(path, AccessKind::Write, None, false, &mut accesses);
        if !command.spec.has_attribute(Attribute::UsesRepository) {
            resolver.push_accesses(path, AccessKind::ReadWithoutOutput, None, false, &mut accesses);
            for suffix in SIDE_FILE_SUFFIXES {
                let side_files = resolver.resolve_text(&[path, suffix].concat(), AccessKind::Write, None, false);
                accesses.extend(side_files.into_iter().map(|mut access| {
                    access.is_implied = true;
                    access
                }));
            }
        }
    }
    accesses
}

/// The reads of a dry run whose patch is known.
pub fn find_checked_files(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let paths = list_patched_paths(command, resolver.fs_cache).unwrap_or_default();
    let directories = list_base_directories(command, resolver.fs_cache);
    let mut resolver = resolver.with_directories(&directories);
    paths.iter().flat_map(|path| resolver.resolve_text(path, AccessKind::ReadWithoutOutput, None, false)).collect()
}

/// The writes of `command` if its patch is unknown. Neither `patch` nor Git follows a symlink out of its directory.
fn resolve_patch_directories(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let directories = list_base_directories(command, resolver.fs_cache);
    let (root, traversal) = (Field::from_literal("."), Traversal::default());
    let mut accesses = resolve_with_effect(
        &root,
        WriteEffect::Unknown,
        Some(&traversal),
        &mut resolver.with_directories(&directories),
    );
    accesses.iter_mut().for_each(|access| access.is_certain = false);
    accesses
}

/// The directories that the paths of a patch can be relative to. For Git they include the root of the work tree.
pub fn list_base_directories(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Directories {
    if !command.spec.has_attribute(Attribute::UsesRepository) {
        return Rc::clone(&command.directories);
    }
    let find_root = |directory: &String| {
        let real_path = fs_cache.resolve_path(directory)?;
        let mut ancestors = std::iter::successors(Some(real_path.as_str()), |path| Some(path.rsplit_once('/')?.0));
        let root = ancestors.find(|path| fs_cache.get_file_kind(&format!("{path}/.git")) != Some(FileKind::Missing))?;
        (root != real_path).then(|| Some(root.to_owned()))
    };
    command.directories.iter().cloned().chain(command.directories.iter().flatten().filter_map(find_root)).collect()
}

/// A superset of the paths that `command` patches, or `None` if they are unknown.
pub fn list_patched_paths(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Option<Vec<String>> {
    let arguments = &command.arguments;
    if !arguments.is_fully_parsed()
        || arguments.has_attribute(Attribute::UnnamedMembers)
        || command.find_significant_assignment().is_some()
    {
        return None;
    }
    let strip_count = match command.find_option_value("-p") {
        Some(count) => Some(count.get_single_text()?.parse().ok()?),
        None => None,
    };
    let mut texts = Vec::new();
    for file in command.iter_arguments().filter(|argument| argument.role == ArgumentRole::Read) {
        let ([Some(directory)], path) = (&command.directories[..], file.field.get_single_text()?) else { return None };
        if path == "-" {
            texts.push(command.stdin.as_ref()?.get_single_text()?.to_owned());
            continue;
        }
        // A path such as `/dev/stdin` denotes another file in the CLI's process.
        let real_path = fs_cache.resolve_path(&fs_cache.environment.join_path(directory, path))?;
        let real_path =
            Some(real_path).filter(|real_path| !real_path.starts_with("/proc/") && !path.starts_with("/dev/"))?;
        fs_cache.consume_budget(1)?;
        let text = String::from_utf8_lossy(&fs_cache.read_file(&real_path, MAX_PATCH_BYTES)?).into_owned();
        fs_cache.consume_budget(text.len() / PATCH_BYTES_PER_COST)?;
        texts.push(text);
    }
    if texts.is_empty() {
        texts.push(command.stdin.as_ref()?.get_single_text()?.to_owned());
    }
    let mut paths = Vec::new();
    for text in &texts {
        parse_patch_paths(text, strip_count, &mut paths)?;
    }
    paths.sort_unstable();
    paths.dedup();
    Some(paths)
}

/// Appends each path that a line of `text` names outside its unified hunks. Without `strip_count`, any number of
/// leading components can be removed. Returns `None` if the patch can write another path, or create a symlink.
fn parse_patch_paths(text: &str, strip_count: Option<usize>, paths: &mut Vec<String>) -> Option<()> {
    let first_index = paths.len();
    let (mut lines, mut previous_lines, mut follows_hunk) = (text.lines().peekable(), ["", ""], false);
    while let Some(line) = lines.next() {
        let follows_header = previous_lines[0].starts_with("--- ") && previous_lines[1].starts_with("+++ ");
        previous_lines = [previous_lines[1], line];
        let line_counts = parse_hunk_header(line).filter(|_| follows_header || follows_hunk);
        follows_hunk = line_counts.is_some();
        if let Some(line_counts) = line_counts {
            skip_hunk(&mut lines, line_counts)?;
            continue;
        }
        // `patch` accepts a patch that is indented with whitespace or `X`, or quoted as in RFC 934.
        let mut header = line.trim_start_matches([' ', '\t', 'X']);
        while let Some(rest) = header.strip_prefix("- ").filter(|rest| rest.starts_with('-')) {
            header = rest;
        }
        let has_mode = ["new ", "old ", "index "].iter().any(|prefix| header.starts_with(prefix));
        let is_symlink_mode = |word: &str| {
            word.contains(|c: char| c.is_ascii_digit()) && !word.contains("..") && !REGULAR_FILE_MODES.contains(&word)
        };
        if UNSUPPORTED_HEADERS.iter().any(|prefix| header.starts_with(prefix))
            || (has_mode && header.split_whitespace().any(is_symlink_mode))
        {
            return None;
        }
        let Some(names) = PATH_HEADERS.iter().find_map(|prefix| header.strip_prefix(prefix)) else { continue };
        let names = names.split('\t').next().unwrap_or_default().trim();
        let words: Vec<_> = names.split(' ').collect();
        let is_range = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit() || b",-*".contains(&byte));
        // Git moves the file if the two names differ. A quoted name has escapes, and one with a space is ambiguous.
        let has_one_name = match words[..] {
            [old, new] if header.starts_with("diff") => {
                old.split_once('/').map_or(old, |it| it.1) == new.split_once('/').map_or(new, |it| it.1)
            }
            [_, "----" | "****"] => words.iter().all(is_range),
            _ => words.len() == 1,
        };
        if !has_one_name || names.is_empty() || names.contains(['"', '\\', '\0']) || names.contains("//") {
            return None;
        }
        for name in words.into_iter().filter(|&name| name != "/dev/null") {
            let suffixes = [name].into_iter().chain(name.match_indices('/').map(|(offset, _)| &name[offset + 1..]));
            let is_selected = |(count, _): &(usize, &str)| strip_count.is_none_or(|expected| expected == *count);
            paths.extend(suffixes.enumerate().filter(is_selected).map(|(_, path)| path.to_owned()));
        }
    }
    (paths.len() > first_index).then_some(())
}

/// The numbers of old and new lines in `@@ -1,2 +1,3 @@`.
fn parse_hunk_header(line: &str) -> Option<(usize, usize)> {
    let (old_range, new_range) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let parse_count = |range: &str| {
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        start.parse::<usize>().and(count.parse()).ok().filter(|_| !range.contains('+'))
    };
    parse_count(old_range).zip(parse_count(new_range))
}

/// Returns `None` if the hunk does not have the numbers of lines that its header declares.
fn skip_hunk(lines: &mut Peekable<Lines>, (mut old_count, mut new_count): (usize, usize)) -> Option<()> {
    while old_count > 0 || new_count > 0 {
        let (old_length, new_length) = match lines.next()?.bytes().next() {
            None | Some(b' ') => (1, 1),
            Some(b'-') => (1, 0),
            Some(b'+') => (0, 1),
            Some(b'\\') => (0, 0),
            Some(_) => return None,
        };
        (old_count, new_count) = (old_count.checked_sub(old_length)?, new_count.checked_sub(new_length)?);
    }
    lines.next_if(|line| line.starts_with('\\'));
    Some(())
}
