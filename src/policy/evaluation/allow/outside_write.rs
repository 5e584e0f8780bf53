//! Decides whether the pattern of a command covers one of its writes, by the location of that write.

use crate::policy::analysis::shell::CommandAnalysis;
use crate::policy::base::has_drive;
use crate::policy::fs::{FileAccess, FileSystemCache, WriteEffect, contains_path, normalize_path};
use crate::policy::rules::RuleWord;
use crate::policy::rules::shell::AllowPattern;
use crate::policy::specs::ArgumentRole;

/// A pattern covers a write in the workspace, and one at or below a path that the pattern spells out.
pub fn covers_write(
    pattern: &AllowPattern,
    write: &FileAccess,
    command: Option<&CommandAnalysis>,
    fs_cache: &FileSystemCache,
) -> bool {
    let environment = fs_cache.environment;
    let mut path = std::borrow::Cow::Borrowed(write.resolve_path(fs_cache));
    let follows_symlinks = write.traversal.as_ref().is_some_and(|traversal| traversal.follows_symlinks);
    if environment.is_in_workspace(&path) && !follows_symlinks && !replaces_entry(write) {
        return true;
    }
    if let Some(written) = write.target.as_path().filter(|_| replaces_entry(write)) {
        // `rm link` removes the symlink, wherever its target is.
        path.to_mut().real_paths = Vec::from_iter(fs_cache.resolve_entry(written));
    }
    let is_in_workspace = |directory: &Option<String>| {
        directory.as_ref().is_some_and(|directory| environment.is_in_workspace(&fs_cache.locate_path(directory)))
    };
    // The relative paths of an exact pattern denote other files after a `cd` that leaves the workspace.
    let starts_in_workspace = |command: &CommandAnalysis| {
        command.caller_directories.as_ref().unwrap_or(&command.directories).iter().all(is_in_workspace)
    };
    if pattern.is_exact() && command.is_none_or(starts_in_workspace) {
        return true;
    }
    let is_named = |real_path: &String| {
        let mut named_paths = pattern.words[1..].iter().filter_map(|word| find_named_path(word, command?, fs_cache));
        named_paths.any(|named_path| contains_path(&named_path, real_path))
    };
    !follows_symlinks
        && (environment.is_in_workspace(&path) || (path.is_resolved() && path.real_paths.iter().all(is_named)))
}

fn replaces_entry(write: &FileAccess) -> bool {
    write.effect.as_deref().is_some_and(WriteEffect::replaces_entry)
}

/// The real path that `word` spells out, if it matches an argument of `command` that can be written. For a word with
/// a wildcard, such as `/tmp/build/*`, this is its directory.
fn find_named_path(word: &RuleWord, command: &CommandAnalysis, fs_cache: &FileSystemCache) -> Option<String> {
    use ArgumentRole::{Read, ReadWithoutOutput};
    let environment = fs_cache.environment;
    let is_source = |role| matches!(role, Read | ReadWithoutOutput) && command.side_effects.is_empty();
    let mut arguments = command.iter_arguments().filter(|argument| !is_source(argument.role));
    arguments
        .find(|it| word.matches_text(&it.field.text) || word.matches_text(&command.fields[it.field_index].text))?;
    let prefix = word.get_literal_prefix();
    // The path of `--output=x` and `of=x` follows the name.
    let prefix = prefix.split_once('=').filter(|(name, _)| !name.contains('/')).map_or(prefix, |(_, value)| value);
    let text = if word.has_wildcard { &prefix[..=prefix.rfind('/')?] } else { prefix };
    if text.starts_with('/') || has_drive(text) {
        return fs_cache.resolve_path(&environment.join_path(environment.cwd(), text));
    }
    // An untrusted repository controls the symlinks below `cwd`, so a relative path is not resolved.
    Some(normalize_path(&environment.join_path(&environment.cwd.real, text)))
}
