//! Derives from the options which of the project's hooks and plugins the user trusts.

use std::path::{Path, PathBuf};

use super::flags::iter_flag_values;
use crate::name_matching::normalize_name;
use crate::trust::ProjectTrust;

/// Plugin flags are read from the final `args`, so that `extraArgs` has the same effect as the dedicated options.
pub fn build_project_trust(
    setting_sources: &[&str],
    args: &[String],
    cwd: &Path,
    home_directories: Vec<PathBuf>,
) -> ProjectTrust {
    ProjectTrust {
        trusts_project_source: setting_sources.contains(&"project"),
        trusts_local_source: setting_sources.contains(&"local"),
        loads_only_explicit_plugins: has_only_explicit_plugins_flag(args),
        explicit_plugins: iter_flag_values(args, "--plugin-dir").map(|path| cwd.join(path)).collect(),
        home_directories,
    }
}

/// A variant such as `--no-only-explicit-plugins` or `--only-explicit-plugins false` may cancel the flag.
fn has_only_explicit_plugins_flag(args: &[String]) -> bool {
    const FLAG: &str = "--only-explicit-plugins";
    let normalized_flag = normalize_name(FLAG);
    let may_cancel_flag = |(index, arg): (usize, &String)| {
        let has_value = args.get(index + 1).is_some_and(|next| !next.starts_with("--"));
        arg.starts_with("--") && normalize_name(arg).ends_with(&normalized_flag) && (arg != FLAG || has_value)
    };
    args.iter().any(|arg| arg == FLAG) && !args.iter().enumerate().any(may_cancel_flag)
}
