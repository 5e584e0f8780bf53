//! The files that the CLI's `Grep` and `tgrep` tools open. Their filters are undocumented, so few are relied on.

use crate::policy::base::limits::{GLOB_MATCHES_PER_COST, MAX_EXPANDED_FILTER_BYTES};
use crate::policy::base::{Match, wildcard};
use crate::policy::fs::Environment;
use crate::policy::tool::{Call, Tool};
use crate::policy::traversal::{
    Glob, IgnoreOptions, IgnoreStack, IgnoreStatus, Selection, TreeEntry, TreeFilter, TreeWalk, UnfilteredTree,
    WalkOptions,
};

/// `Grep` is reported to skip this directory, as it does hidden names.
const DEPENDENCY_DIRECTORY: &str = "node_modules";

/// A path counts as skipped only if `Grep` is reported to skip it and Git also ignores it. An implementation on
/// ripgrep would then skip it too, unless a glob selects it.
#[derive(Debug)]
struct GrepToolFilter {
    /// The name globs of `include`. Empty if it is absent.
    included_names: Vec<Glob>,
    /// Those of `include` and `glob`. `Grep` is reported to ignore `glob`, so it never narrows the search.
    selected_names: Vec<Glob>,
}

/// Returns `None` for a tool that does not search file contents.
pub fn create_search_walk(call: &Call, environment: &Environment) -> Option<TreeWalk> {
    let (options, filter): (_, Box<dyn TreeFilter>) = match call.tool.get_name() {
        _ if call.tool == Tool::Grep => {
            let ignore = IgnoreOptions {
                reads_gitignore: true,
                reads_repository_excludes: true,
                reads_global_excludes: true,
                reads_ancestors: true,
                ..IgnoreOptions::default()
            };
            let included_names = call.include_filter.as_deref().map(convert_filter).unwrap_or_default();
            let selected_names = call.targets.iter().skip(1).flat_map(|target| convert_filter(target)).collect();
            (
                WalkOptions { ignore, ..WalkOptions::default() },
                Box::new(GrepToolFilter { included_names, selected_names }),
            )
        }
        "tgrep" => (WalkOptions::default(), Box::new(UnfilteredTree)),
        _ => return None,
    };
    let root = call.targets.first()?;
    let roots = [root.clone()].into_iter().chain(environment.get_tilde_path(root));
    let roots = roots.map(|root| environment.make_absolute(&root)).collect();
    Some(TreeWalk { directory: environment.cwd().to_owned(), roots, options, filter })
}

/// Globs that match the name of every file that `filter` can select, whichever glob dialect the CLI uses.
fn convert_filter(filter: &str) -> Vec<Glob> {
    let is_portable =
        !filter.is_empty() && !filter.contains(['!', '(', '|', '\\']) && !filter.contains(char::is_whitespace);
    let alternatives = is_portable.then(|| wildcard::expand_lists(filter, MAX_EXPANDED_FILTER_BYTES)).flatten();
    let alternatives = alternatives.unwrap_or_else(|| vec!["*".to_owned()]);
    // A comma can separate globs, and a glob without a wildcard can name a directory.
    let names =
        alternatives.iter().flat_map(|glob| glob.split(',')).map(|glob| glob.rsplit('/').next().unwrap_or(glob));
    names.map(|name| Glob::new(if name.contains(['*', '.']) { name } else { "*" }, true)).collect()
}

impl TreeFilter for GrepToolFilter {
    fn get_entry_cost(&self) -> usize {
        (self.included_names.len() + self.selected_names.len()) / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, ignore_stack: &IgnoreStack) -> Selection {
        let matches_name = |globs: &[Glob]| globs.iter().any(|glob| glob.match_text(entry.name) != Match::No);
        let is_included = entry.is_directory() || self.included_names.is_empty() || matches_name(&self.included_names);
        let is_reported_skipped = |name: &str| name.starts_with('.') || name == DEPENDENCY_DIRECTORY;
        let is_ignored = || {
            let ancestors =
                entry.path.rmatch_indices('/').take(entry.depth - 1).map(|(length, _)| &entry.path[..length]);
            let mut paths = [(entry.path, entry.is_directory())].into_iter().chain(ancestors.map(|path| (path, true)));
            entry.name == ".git"
                || paths
                    .any(|(path, is_directory)| ignore_stack.match_path(path, is_directory) == IgnoreStatus::Ignored)
        };
        let is_skipped = || {
            entry.path.rsplit('/').take(entry.depth).any(is_reported_skipped)
                && !matches_name(&self.selected_names)
                && is_ignored()
        };
        Selection::from_entry(entry, is_included && !is_skipped())
    }

    fn excludes_name(&self, name_glob: &str, is_directory: bool) -> bool {
        let is_disjoint = |glob: &Glob| glob.match_glob(name_glob) == Match::No;
        !is_directory && !self.included_names.is_empty() && self.included_names.iter().all(is_disjoint)
    }
}
