//! A project file that requires the user's trust, and its description in the `UNTRUSTED_PROJECT` error.

use std::fmt;
use std::path::PathBuf;

pub enum Cause {
    Hooks,
    DisableAllHooks,
    /// A settings key, named by the value, that lists plugins.
    PluginSetting(&'static str),
    /// An entry of a `plugins` directory.
    Plugin,
    /// The path could not be read or parsed, for the given reason, so it may contain hooks or plugins.
    Unverifiable(String),
}

pub struct Finding {
    pub path: PathBuf,
    pub cause: Cause,
    /// The `settingSources` entry that trusts `path`.
    pub setting_source: &'static str,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (description, remedy) = match &self.cause {
            Cause::Hooks => ("defines hooks, which the CLI would run".to_owned(), "remove its \"hooks\" key"),
            Cause::DisableAllHooks => (
                "sets \"disableAllHooks\", which may disable the SDK's permission checks".to_owned(),
                "remove that key",
            ),
            Cause::PluginSetting(key) => (
                format!("lists plugins under {key:?}, which the CLI would load"),
                "set onlyExplicitPlugins: true, or remove that key",
            ),
            Cause::Plugin => (
                "is a plugin, which the CLI would load".to_owned(),
                "set onlyExplicitPlugins: true, or remove the plugin",
            ),
            Cause::Unverifiable(reason) => {
                (format!("cannot be checked for hooks and plugins: {reason}"), "repair or remove it")
            }
        };
        let line = format!(
            "{} {description}. To trust it, add {:?} to settingSources. Otherwise {remedy}.",
            self.path.display(),
            self.setting_source
        );
        // The repository controls the file names, and the message may be printed to a terminal.
        line.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => write!(formatter, "{c}"),
            _ => write!(formatter, "{}", c.escape_debug()),
        })
    }
}
