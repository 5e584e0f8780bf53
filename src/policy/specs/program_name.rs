//! Converts the first field of a command into the key of the spec table.

use crate::policy::base::Platform;
use crate::policy::syntax::shell::powershell;

const WINDOWS_EXTENSIONS: [&str; 5] = [".exe", ".cmd", ".bat", ".com", ".ps1"];
/// Programs that are installed as `name.variant`, such as `mkfs.ext4`.
const PROGRAMS_WITH_VARIANTS: [&str; 1] = ["mkfs"];
/// Pairs of an alias and its program, in POSIX shells.
const POSIX_ALIASES: [(&str, &str); 1] = [(":", "true")];

/// Removes the directory, and the letter case and extension where `platform` ignores them.
pub fn normalize_program_name(path: &str, platform: Platform) -> String {
    let path = platform.fold_path(path);
    // Zsh expands `=name` to the path of the program `name`.
    let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches('=');
    let is_variant = |program: &&str| name.strip_prefix(program).is_some_and(|suffix| suffix.starts_with('.'));
    let name = PROGRAMS_WITH_VARIANTS.into_iter().find(is_variant).unwrap_or(name);
    if platform != Platform::Windows {
        return POSIX_ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, program)| program).to_owned();
    }
    let name = WINDOWS_EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name);
    powershell::get_canonical_name(name).unwrap_or(name).to_owned()
}
