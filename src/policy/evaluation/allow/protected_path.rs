//! Decides whether a path pattern names a protected path. A rule lifts the protection only from the path that it names.

use crate::policy::base::Platform;
use crate::policy::fs::{Environment, ResolvedPath, find_protected_name_depth, mentions_protected_name};
use crate::policy::rules::{PathGlob, PathPattern};

/// Whether `pattern` spells out `protected_name` at its position in `path`. `.claude/worktrees/**` does not name the
/// `.claude` directory of a worktree, although it matches that directory and contains its name.
pub fn path_pattern_names_path(
    pattern: &PathPattern,
    protected_name: &str,
    path: &ResolvedPath,
    environment: &Environment,
) -> bool {
    let platform = environment.platform;
    let last_component = protected_name.rsplit('/').next().unwrap_or(protected_name);
    let is_explicit = |component: &str| match platform {
        Platform::Linux => mentions_protected_name(component, last_component),
        _ => mentions_protected_name(&component.to_lowercase(), last_component),
    };
    let is_named = |real_path: &String| {
        // Without the name in `real_path`, the protection comes from a symlink's own path or from a search filter.
        let Some(depth) = find_protected_name_depth(&platform.fold_path(real_path), protected_name) else {
            return true;
        };
        let lowercase_path = (platform == Platform::Windows).then(|| real_path.to_ascii_lowercase());
        let real_path = lowercase_path.as_ref().unwrap_or(real_path);
        let names_component = |glob: &PathGlob| glob.matches_with_explicit_component(real_path, depth, is_explicit);
        pattern.globs.iter().any(names_component)
    };
    pattern.mentions_protected_name(protected_name) && path.real_paths.iter().all(is_named)
}
