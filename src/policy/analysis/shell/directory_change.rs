//! The directories in which a command line starts and ends, for a shell that keeps its directory between calls.

use super::script::ScriptAnalysis;
use crate::policy::fs::FileSystemCache;

/// The directories other than `cwd` in which a call can leave the shell.
#[derive(Clone, Debug, Default)]
pub struct DirectoryChange {
    /// `None` is an unknown directory.
    pub directories: Vec<Option<String>>,
    /// The directories that the call can enter only if a concurrent call creates them.
    pub missing_directories: Vec<Option<String>>,
    /// The call begins with a `cd` to an existing absolute path, so the shell leaves its previous directory.
    pub is_absolute: bool,
}

impl DirectoryChange {
    pub(crate) fn from_scripts(scripts: &[ScriptAnalysis], has_unanalyzed_text: bool, cwd: &str) -> Option<Self> {
        let mut change = Self { is_absolute: matches!(scripts, [script] if script.is_absolute), ..Self::default() };
        let can_hide_cd = |script: &ScriptAnalysis| script.incomplete_reason.is_some() || script.has_dynamic_command;
        change.directories.extend((has_unanalyzed_text || scripts.iter().any(can_hide_cd)).then_some(None));
        let entered_directories = scripts.iter().flat_map(|script| &script.entered_directories);
        for entered in entered_directories.filter(|entered| entered.path.as_deref() != Some(cwd)) {
            let list = if entered.is_missing { &mut change.missing_directories } else { &mut change.directories };
            list.push(entered.path.clone());
        }
        (change.is_absolute || !change.directories.is_empty() || !change.missing_directories.is_empty())
            .then_some(change)
    }
}

impl ScriptAnalysis {
    /// Analyzes `text` separately in `cwd` and in each of `other_directories`, so that an access in any one is certain.
    /// If `text` begins with a `cd` that makes the start directory irrelevant, it is analyzed once.
    pub fn analyze_in_directories(
        text: &str,
        other_directories: &[Option<String>],
        fs_cache: &FileSystemCache,
    ) -> Vec<Self> {
        if !other_directories.is_empty() && text.trim_ascii_start().starts_with("cd ") {
            let script = Self::from_text(text, None, fs_cache);
            if !script.depends_on_start_directory() {
                return vec![Self { is_absolute: true, ..script }];
            }
        }
        let directories =
            [Some(fs_cache.environment.cwd())].into_iter().chain(other_directories.iter().map(Option::as_deref));
        directories.map(|directory| Self::from_text(text, directory, fs_cache)).collect()
    }

    /// `self` must be the analysis, in an unknown start directory, of a text whose first command is `cd`.
    fn depends_on_start_directory(&self) -> bool {
        self.can_end_in_unknown_directory
            || self.incomplete_reason.is_some()
            || self.commands.iter().skip(1).any(|command| command.directories.contains(&None))
            || self.redirects.iter().any(|redirect| redirect.value.target.is_dynamic())
    }
}
