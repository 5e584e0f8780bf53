//! Path conventions by operating system. `Platform` is a value, so tests can cover every platform on any host.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Platform {
    pub const HOST: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::MacOs
    } else {
        Self::Linux
    };

    /// Returns `path` with `/` as its separator and without a `\\?\` or `\\.\` prefix.
    pub fn normalize_separators(self, path: &str) -> Cow<'_, str> {
        if self != Self::Windows {
            return Cow::Borrowed(path);
        }
        let path = path.replace('\\', "/");
        let unprefixed = path.strip_prefix("//?/").or_else(|| path.strip_prefix("//./"));
        match unprefixed {
            Some(rest) if rest.starts_with("UNC/") => rest.replacen("UNC", "/", 1).into(),
            Some(rest) if has_drive(rest) => rest.to_owned().into(),
            _ => path.into(),
        }
    }

    /// Maps all paths that can denote the same file on this platform to one string.
    pub fn fold_path(self, path: &str) -> Cow<'_, str> {
        // Converting to upper case first maps letters such as `ſ` to their ASCII equivalents.
        let fold_case =
            |path: &str| path.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>();
        match self {
            Self::Linux => Cow::Borrowed(path),
            Self::MacOs if path.is_ascii() => path.to_ascii_lowercase().into(),
            Self::MacOs => fold_case(path).into(),
            Self::Windows => {
                let path = fold_case(&self.normalize_separators(path));
                path.split('/').map(strip_windows_suffixes).collect::<Vec<_>>().join("/").into()
            }
        }
    }
}

pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/', ..] if letter.is_ascii_alphabetic())
}

/// Windows ignores trailing dots and spaces in `name`, and `name:stream` is an alternate data stream of `name`.
fn strip_windows_suffixes(name: &str) -> &str {
    if has_drive(name) || name == "." || name == ".." {
        return name;
    }
    name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' '])
}
