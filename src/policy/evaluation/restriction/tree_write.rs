//! Matches the path pattern of a deny or ask rule against the files of a write that its path does not name.

use crate::policy::base::limits::WRITTEN_ENTRY_COST;
use crate::policy::fs::{FileAccess, FileSystemCache, WriteEffect};
use crate::policy::rules::{PathGlob, PathPattern};

/// Whether `write` can create, change or remove a file that `pattern` matches, other than its own path.
pub fn can_write_match(pattern: &PathPattern, write: &FileAccess, fs_cache: &FileSystemCache) -> bool {
    let roots = &write.resolve_path(fs_cache).aliases;
    let pairs = || pattern.globs.iter().flat_map(|glob| roots.iter().map(move |root| (glob, root.as_str())));
    match write.effect.as_deref() {
        Some(effect @ WriteEffect::Series { .. }) => {
            pairs().any(|(glob, path)| can_series_match(glob, effect, path, fs_cache))
        }
        Some(WriteEffect::Unknown) => pairs().any(|(glob, root)| glob.can_match_below(root)),
        // The names that a filter selects are matched through their examples.
        _ if write.traversal.is_none() || write.iter_filters().next().is_some() => false,
        _ => pairs().any(|(glob, root)| matches_descendant(glob, root, write, fs_cache, |_| true)),
    }
}

/// Whether `write` moves a directory with a file that `pattern` matches only at its current path.
pub fn can_move_match(pattern: &PathPattern, write: &FileAccess, fs_cache: &FileSystemCache) -> bool {
    let moves_match = |glob: &PathGlob, root: &String| {
        let is_unanchored = glob.base_directory.is_none();
        let depends_on_root = |relative_path: &str| !is_unanchored || !glob.matches_path(relative_path);
        !glob.matches_only_by_name() && matches_descendant(glob, root, write, fs_cache, depends_on_root)
    };
    let roots = &write.resolve_path(fs_cache).aliases;
    write.effect.as_deref() == Some(&WriteEffect::MoveAway)
        && pattern.globs.iter().any(|glob| roots.iter().any(|root| moves_match(glob, root)))
}

/// It is `true` if the descendants of `write` are unknown.
fn matches_descendant(
    glob: &PathGlob,
    root: &str,
    write: &FileAccess,
    fs_cache: &FileSystemCache,
    is_relevant: impl Fn(&str) -> bool,
) -> bool {
    if !glob.can_match_below(root) {
        return false;
    }
    let Some(descendants) = write.list_written_descendants(fs_cache) else { return true };
    let matches_entry = |relative_path: &String| {
        let relative_path = fs_cache.environment.platform.fold_path(relative_path);
        matches_alias(glob, &[root, &relative_path].concat(), fs_cache) && is_relevant(&relative_path)
    };
    fs_cache.consume_budget(descendants.len() * WRITTEN_ENTRY_COST).is_none() || descendants.iter().any(matches_entry)
}

/// Tests the names of the series that are closest to the glob's own example.
fn can_series_match(glob: &PathGlob, series: &WriteEffect, path: &str, fs_cache: &FileSystemCache) -> bool {
    let (WriteEffect::Series { prefix, suffix }, Some((directory, _))) = (series, path.rsplit_once('/')) else {
        return false;
    };
    let example = glob.example_name.as_str();
    let names = [
        example.to_owned(),
        [prefix, example].concat(),
        [example, suffix].concat(),
        [prefix, example, suffix].concat(),
    ];
    let mut candidates = names.iter().filter(|name| series.can_generate_name(name));
    candidates.any(|name| matches_alias(glob, &format!("{directory}/{name}"), fs_cache))
}

fn matches_alias(glob: &PathGlob, alias: &str, fs_cache: &FileSystemCache) -> bool {
    // An unanchored glob does not match the ancestors of `cwd`.
    let relative_alias = fs_cache.environment.strip_cwd_alias_prefix(alias).filter(|_| glob.base_directory.is_none());
    glob.matches_path(relative_alias.unwrap_or(alias))
}
