//! Finds the globs and listings to which the script's own writes can add paths.

use super::order::Actor;
use super::symlinks::list_redirected_paths;
use super::write_log::{Change, Observer, WriteLog};
use crate::policy::analysis::shell::directories::Directories;
use crate::policy::analysis::shell::field::Field;
use crate::policy::base::wildcard;
use crate::policy::fs::{AccessKind, FileKind, WriteEffect, strip_directory_prefix};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A field that the shell itself expands from file names, in a redirect or in the header of a loop.
pub struct ShellExpansion {
    /// The index in `ScriptAnalysis::redirects` of the field's first access.
    pub redirect_index: usize,
    pub field: Field,
    pub kind: AccessKind,
    pub directories: Directories,
}

/// The paths that an expansion can have at run time in addition to the analyzed ones, in increasing order of risk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddedPaths {
    #[default]
    None,
    /// Files and directories whose own writes the rules evaluate.
    Written,
    /// Symlinks, or files with any name.
    Unknown,
}

impl ShellExpansion {
    pub fn get_actor(&self) -> Actor {
        Actor::Redirect(self.redirect_index)
    }
}

pub fn is_from_file_system(field: &Field) -> bool {
    field.get_value_set().is_some_and(|values| values.is_from_file_system)
}

/// Returns `None` for a variable, whose value comes from a glob elsewhere in the script.
pub fn find_added_paths(
    log: &WriteLog,
    field: &Field,
    directories: &Directories,
    observer: Observer,
) -> Option<AddedPaths> {
    let (environment, roots) = (log.fs_cache.environment, &field.get_value_set()?.roots);
    let patterns: Vec<_> = if field.is_glob() && roots.is_empty() {
        let bases = directories.iter().map(|directory| directory.as_deref().unwrap_or_default());
        bases.map(|base| environment.join_path(base, &field.text)).collect()
    } else if !roots.is_empty() {
        roots
            .iter()
            .map(|(root, traversal)| [root.as_str(), if traversal.is_some() { "/**/*" } else { "/*" }].concat())
            .collect()
    } else {
        return None;
    };
    // A command cannot change its own arguments.
    let observer = observer.without_own_writes();
    patterns.iter().map(|pattern| match_pattern(log, pattern, observer).unwrap_or(AddedPaths::Unknown)).max()
}

/// `pattern` is an absolute glob without escapes. Returns `None` if the result is unknown.
fn match_pattern(log: &WriteLog, pattern: &str, observer: Observer) -> Option<AddedPaths> {
    let base_length = pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())].rfind('/')?;
    let (base, glob) = pattern.split_at(base_length);
    if log.has_link_changes() && !list_redirected_paths(log, base, true, observer)?.is_empty() {
        return None;
    }
    let base = log.fold_path(&log.fs_cache.resolve_path(base)?);
    let glob = log.fold_path(glob);
    let components: Vec<_> = glob.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
    let changes = log.iter_preceding(observer)?.filter(|change| !change.is_removal());
    Some(changes.map(|change| match_change(log, &base, &components, change)).max().unwrap_or_default())
}

fn match_change(log: &WriteLog, base: &str, components: &[&str], change: &Change) -> AddedPaths {
    let path = log.fold_path(&change.path);
    let is_series = matches!(change.effect.as_deref(), Some(WriteEffect::Series { .. }));
    // `None` means that the change is at or above `base`.
    let names: Option<Vec<_>> = match strip_directory_prefix(base, &path) {
        Some(rest) => Some(rest.split('/').skip(1).collect()),
        // A glob can leave `base` through `..`.
        None if strip_directory_prefix(&path, base).is_some() || components.contains(&"..") => None,
        None => return AddedPaths::None,
    };
    let is_unbounded = components.contains(&"**") || components.contains(&"..");
    let names = names.unwrap_or_default();
    let compared_count = names.len() - usize::from(is_series && !names.is_empty());
    let mut pairs = components.iter().take_while(|it| !matches!(**it, "**" | "..")).zip(&names[..compared_count]);
    if !pairs.all(|(component, name)| can_match_name(component, name)) {
        return AddedPaths::None;
    }
    let is_below_matches = names.len() > components.len() && !is_unbounded;
    if !is_below_matches && log.can_create_tree(change) {
        return AddedPaths::Unknown;
    }
    let matched_length = base.len() + names.iter().take(components.len()).map(|name| name.len() + 1).sum::<usize>();
    let matched_path = change.path.get(..matched_length).filter(|_| is_below_matches).unwrap_or(&change.path);
    let is_new = is_series || log.fs_cache.get_file_kind(matched_path).is_none_or(|kind| kind == FileKind::Missing);
    let is_match = names.len() >= components.len() || (is_unbounded && !names.is_empty());
    match is_new && is_match {
        true if change.is_checkout => AddedPaths::Unknown,
        true => AddedPaths::Written,
        false => AddedPaths::None,
    }
}

/// A bracket expression is assumed to match, since it depends on the locale.
fn can_match_name(component: &str, name: &str) -> bool {
    component.contains(['[', '\\']) || wildcard::matches_text(component, name)
}
