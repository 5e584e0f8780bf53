//! Decides whether a `Bash(…)` pattern names a protected path that its command accesses.

use super::path::allows_path;
use super::protected_path::path_pattern_names_path;
use crate::policy::analysis::shell::CommandAnalysis;
use crate::policy::fs::{
    FileAccess, FileSystemCache, find_protected_name_depth, mentions_protected_name, strip_directory_prefix,
};
use crate::policy::rules::shell::AllowPattern;
use crate::policy::rules::{PathPattern, RuleKind, RuleWord};

/// Characters that delimit a path inside a word, as in `--env-file=x`, `HEAD:x` and `open('x')`.
const PATH_DELIMITERS: [char; 14] = ['=', ':', ',', '@', '\'', '"', '(', ')', '<', '>', ';', '&', '|', ' '];

/// Whether a word of `pattern` denotes the path of `access`, or a protected directory that contains it. A relative word
/// is resolved against `cwd`, and against each working directory of `command` that is in the workspace.
pub fn shell_pattern_names_path(
    pattern: &AllowPattern,
    protected_name: &str,
    access: &FileAccess,
    command: Option<&CommandAnalysis>,
    fs_cache: &FileSystemCache,
) -> bool {
    let environment = fs_cache.environment;
    let mentions_name = |text: &str| mentions_protected_name(&environment.platform.fold_path(text), protected_name);
    let command_directories = command.into_iter().flat_map(|command| command.directories.iter().flatten());
    let is_in_workspace = |directory: &&String| environment.is_in_workspace(&fs_cache.locate_path(directory));
    let directories = command_directories.filter(is_in_workspace).map(String::as_str).chain([environment.cwd()]);
    let names_path = |word: &RuleWord, text: &str| {
        access.iter_filters().any(|filter| filter == text && is_protected_filter(filter, protected_name))
            || directories.clone().any(|directory| match word.has_wildcard {
                true => wildcard_names_path(text, directory, protected_name, access, fs_cache),
                false => literal_names_path(&environment.join_path(directory, text), protected_name, access, fs_cache),
            })
    };
    let mut words = pattern.words.iter().filter(|word| mentions_name(&word.text));
    words.any(|word| split_word(&word.text).any(|text| mentions_name(text) && names_path(word, text)))
}

/// Yields each substring of `word` that can be a path.
fn split_word(word: &str) -> impl Iterator<Item = &str> {
    let attached_value = word.strip_prefix('-').and_then(|option| option.get(1..));
    [word].into_iter().chain(attached_value).chain(word.split(PATH_DELIMITERS))
}

fn is_protected_filter(filter: &str, protected_name: &str) -> bool {
    find_protected_name_depth(&format!("/{}", filter.replace('*', "")), protected_name).is_some()
}

fn literal_names_path(word_path: &str, protected_name: &str, access: &FileAccess, fs_cache: &FileSystemCache) -> bool {
    let (named_path, path) = (fs_cache.locate_path(word_path), access.resolve_path(fs_cache));
    let platform = fs_cache.environment.platform;
    let has_name = |path: &str| find_protected_name_depth(&platform.fold_path(path), protected_name).is_some();
    let is_inside_named_path = |real_path: &String| {
        let mut suffixes = named_path.real_paths.iter().filter_map(|named| strip_directory_prefix(named, real_path));
        suffixes.any(|suffix| !has_name(suffix))
    };
    // The last alias is the path as written. A `.env.example` that is a symlink to `.env` does not name its target.
    named_path.aliases.last().is_some_and(|written| has_name(written))
        && path.real_paths.iter().all(is_inside_named_path)
}

/// A `*` in a shell pattern also matches `/`, so a leading or trailing one spans directories.
fn wildcard_names_path(
    text: &str,
    directory: &str,
    protected_name: &str,
    access: &FileAccess,
    fs_cache: &FileSystemCache,
) -> bool {
    let environment = fs_cache.environment;
    let prefix = if text.starts_with('*') { "**/" } else { "" };
    let suffix = if text.ends_with("/*") { "/**" } else { "" };
    let glob = environment.join_path(&PathPattern::escape_path(directory), &[prefix, text, suffix].concat());
    let path = access.resolve_path(fs_cache);
    PathPattern::parse(&glob, RuleKind::Allow, true, fs_cache).is_ok_and(|pattern| {
        allows_path(&pattern, path, environment) && path_pattern_names_path(&pattern, protected_name, path, environment)
    })
}
