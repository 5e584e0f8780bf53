//! Pathname expansion. The result is a superset of the shell's matches.

use crate::policy::base::limits::{
    GLOB_APPEND_BYTES_PER_COST, GLOB_APPEND_COST, GLOB_MATCH_BYTES_PER_COST, GLOB_MATCH_COST, MAX_GLOB_MATCHES,
};
use crate::policy::base::wildcard;
use crate::policy::fs::{FileKind, FileSystemCache};

/// The matches of `pattern` in `directory`, or the pattern's text if it has none. Returns `None` if they are unknown.
pub fn expand_glob(pattern: &str, directory: &str, fs_cache: &FileSystemCache) -> Option<Vec<String>> {
    let make_absolute = |path: &str| fs_cache.environment.join_path(directory, path);
    let components: Vec<_> = pattern.split('/').collect();
    // Before the last component, each match is empty or ends with a slash.
    let mut matches = vec![String::new()];
    let mut is_exact = true;
    for (index, component) in components.iter().enumerate() {
        let separator = if index + 1 < components.len() { "/" } else { "" };
        if !wildcard::has_wildcard(component) {
            let name = wildcard::unescape_pattern(component);
            fs_cache.consume_budget(matches.len() * (GLOB_APPEND_COST + name.len() / GLOB_APPEND_BYTES_PER_COST))?;
            matches.iter_mut().for_each(|path| path.extend([&name, separator]));
            continue;
        }
        // In Zsh, `***/` follows symlinks to any depth.
        if *component == "***" && !separator.is_empty() {
            return None;
        }
        let widened = widen_character_classes(component);
        // `**/` matches any number of directories in Zsh, and one in Bash.
        let is_recursive = *component == "**" && !separator.is_empty();
        is_exact &= widened == *component && !is_recursive;
        let mut pending = std::mem::take(&mut matches);
        if is_recursive {
            matches.clone_from(&pending);
        }
        while let Some(path) = pending.pop() {
            let entries = fs_cache.read_directory(&fs_cache.resolve_path(&make_absolute(&path))?)?;
            // `.*` also matches `..` before Bash 5.2.
            for (name, kind) in entries.into_iter().chain([("..".to_owned(), FileKind::Directory)]) {
                fs_cache.consume_budget(GLOB_MATCH_COST + widened.len() * name.len() / GLOB_MATCH_BYTES_PER_COST)?;
                let is_hidden = name.starts_with('.') && !widened.starts_with('.');
                if is_hidden
                    || (kind == FileKind::File && !separator.is_empty())
                    || !wildcard::matches_text(&widened, &name)
                {
                    continue;
                }
                matches.push([&path, &name, separator].concat());
                pending.extend(matches.last().filter(|_| is_recursive && kind == FileKind::Directory).cloned());
            }
            if matches.len() > MAX_GLOB_MATCHES {
                return None;
            }
        }
    }
    if components.last().is_some_and(|component| !wildcard::has_wildcard(component)) {
        matches.retain(|path| fs_cache.get_file_kind(&make_absolute(path)) != Some(FileKind::Missing));
    }
    if matches.is_empty() || !is_exact {
        matches.push(wildcard::unescape_pattern(pattern));
    }
    Some(matches)
}

/// Replaces the text from the first `[` to the last `]` with `?*`, since a class such as `[a-z]` depends on the locale.
fn widen_character_classes(component: &str) -> String {
    let find_offsets = |bracket| {
        let characters = wildcard::iter_characters(component);
        characters.filter(move |&(_, c, is_escaped)| c == bracket && !is_escaped).map(|(offset, ..)| offset)
    };
    match (find_offsets('[').next(), find_offsets(']').last()) {
        (Some(start), Some(end)) if start < end => [&component[..start], "?*", &component[end + 1..]].concat(),
        _ => component.to_owned(),
    }
}
