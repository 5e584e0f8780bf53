//! Resolves the paths in a settings file against the directory that the file's location implies.

use std::path::Path;

use super::error::EntryError;
use crate::policy::base::limits::MAX_EXPANDED_DIRECTORY_BYTES;
use crate::policy::base::{Platform, has_drive, wildcard};
use crate::policy::fs::{Environment, FileSystemCache, normalize_path};
use crate::policy::rules::RuleKind;
use crate::policy::rules::normalize::settings::has_system_directory_prefix;

/// The directories that contain settings files, relative to a project or a home directory.
const SETTINGS_DIRECTORIES: [&str; 3] = ["/.cortex", "/.claude", "/.snowflake/cortex"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScopeKind {
    /// The file is in one of a project's `SETTINGS_DIRECTORIES`.
    Project,
    /// The file is in one of the home directory's `SETTINGS_DIRECTORIES`, or in `CORTEX_HOME`.
    User,
    /// The file is anywhere else.
    Standalone,
}

pub struct Scope<'a> {
    environment: &'a Environment,
    kind: ScopeKind,
    /// The project's directory for `ScopeKind::Project`, otherwise the file's directory.
    base_directory: String,
}

impl<'a> Scope<'a> {
    pub fn new(file: &Path, environment: &'a Environment) -> Self {
        let platform = environment.platform;
        let file = normalize_path(&platform.normalize_separators(&file.to_string_lossy()));
        let scope = Self::from_file_path(&file, environment);
        // A symlink outside every settings directory can point into one.
        let real_scope = (scope.kind == ScopeKind::Standalone)
            .then(|| Some(Self::from_file_path(&FileSystemCache::new(environment).resolve_path(&file)?, environment)));
        real_scope.flatten().filter(|real_scope| real_scope.kind != ScopeKind::Standalone).unwrap_or(scope)
    }

    fn from_file_path(file: &str, environment: &'a Environment) -> Self {
        let directory = file.rsplit_once('/').map_or("", |(directory, _)| directory);
        let parent = SETTINGS_DIRECTORIES.iter().find_map(|name| {
            let (parent, suffix) = directory.split_at_checked(directory.len().checked_sub(name.len())?)?;
            (environment.platform.fold_path(suffix) == *name).then_some(parent)
        });
        let fs_cache = FileSystemCache::new(environment);
        let is_same_directory = |left, right| {
            left == right || resolve_path_or_keep(left, &fs_cache) == resolve_path_or_keep(right, &fs_cache)
        };
        let is_home = |parent| environment.get_home_directory().is_some_and(|home| is_same_directory(home, parent));
        let is_cortex_home = environment.cortex_homes().any(|home| is_same_directory(home, directory));
        let (kind, base_directory) = match parent {
            Some(parent) if !is_home(parent) => (ScopeKind::Project, parent),
            None if !is_cortex_home => (ScopeKind::Standalone, directory),
            _ => (ScopeKind::User, directory),
        };
        Self { environment, kind, base_directory: base_directory.to_owned() }
    }

    /// Translates the pattern of a file rule, in which `//x` is absolute and `/x` is relative to the settings source.
    /// A deny or ask pattern also keeps its meaning relative to `cwd`.
    pub fn translate_pattern(&self, pattern: &str, rule_kind: RuleKind) -> Result<Vec<String>, EntryError> {
        Ok(match (pattern.strip_prefix('/'), rule_kind) {
            (Some(absolute), _) if absolute.starts_with('/') => vec![self.convert_posix_drive(absolute)],
            (Some(relative), RuleKind::Allow) if self.kind == ScopeKind::Standalone => vec![format!("./{relative}")],
            (Some(relative), RuleKind::Allow) => vec![self.anchor_allow_pattern(relative)?],
            (Some(relative), RuleKind::Restriction) => {
                let absolute = has_system_directory_prefix(pattern).then(|| pattern.to_owned());
                self.anchor_restriction_pattern(relative).into_iter().chain(absolute).collect()
            }
            (None, RuleKind::Restriction) if self.kind == ScopeKind::Project && is_relative_to_cwd(pattern) => {
                vec![pattern.to_owned(), join_pattern(&self.base_directory, pattern, rule_kind)]
            }
            (None, _) => vec![pattern.to_owned()],
        })
    }

    /// Translates a denied path of the sandbox, in which `/x` is absolute and `x` is relative to the settings source.
    pub fn translate_sandbox_path(&self, path: &str) -> Vec<String> {
        match path.strip_prefix('/') {
            Some(absolute) if absolute.starts_with('/') => vec![self.convert_posix_drive(absolute)],
            _ if !is_relative(path) => vec![path.to_owned()],
            _ => self.anchor_restriction_pattern(path.trim_start_matches("./")).into(),
        }
    }

    /// Translates an element of `additionalDirectories`.
    pub fn translate_directory(&self, directory: &str) -> String {
        if self.kind != ScopeKind::Project
            || directory == "~"
            || directory.starts_with(['/', '\\'])
            || directory.starts_with("~/")
            || directory.starts_with("~\\")
        {
            return directory.to_owned();
        }
        let joined = normalize_path(&self.environment.join_path(&self.base_directory, directory));
        if joined.is_empty() || (joined.len() == 2 && has_drive(&joined)) { joined + "/" } else { joined }
    }

    fn anchor_restriction_pattern(&self, relative_pattern: &str) -> [String; 2] {
        [format!("./{relative_pattern}"), join_pattern(&self.base_directory, relative_pattern, RuleKind::Restriction)]
    }

    /// An absolute allow pattern follows the symlinks in its leading directories. The repository controls those
    /// below `base_directory`, so a pattern that contains one is an error.
    fn anchor_allow_pattern(&self, relative_pattern: &str) -> Result<String, EntryError> {
        let fs_cache = FileSystemCache::new(self.environment);
        let real_base = resolve_path_or_keep(&self.base_directory, &fs_cache);
        let platform = self.environment.platform;
        let expansions = wildcard::expand_lists(relative_pattern, MAX_EXPANDED_DIRECTORY_BYTES).unwrap_or_default();
        for pattern in expansions.iter().map(String::as_str).chain([relative_pattern]) {
            let literal_prefix = pattern.split(['*', '?']).next().unwrap_or_default();
            let Some((relative_directory, _)) = literal_prefix.rsplit_once('/') else { continue };
            let directory = normalize_path(&format!("{real_base}/{}", wildcard::unescape_pattern(relative_directory)));
            if platform.fold_path(&resolve_path_or_keep(&directory, &fs_cache)) != platform.fold_path(&directory) {
                return Err(EntryError::SymlinkInProject(directory));
            }
        }
        Ok(join_pattern(&real_base, relative_pattern, RuleKind::Allow))
    }

    /// On Windows, Claude Code writes `C:\Users` as `/c/Users`.
    fn convert_posix_drive(&self, path: &str) -> String {
        match path.as_bytes() {
            [b'/', drive, b'/', ..]
                if self.environment.platform == Platform::Windows && drive.is_ascii_alphabetic() =>
            {
                format!("{}:{}", char::from(*drive), &path[2..])
            }
            _ => path.to_owned(),
        }
    }
}

fn resolve_path_or_keep(path: &str, fs_cache: &FileSystemCache) -> String {
    fs_cache.resolve_path(path).unwrap_or_else(|| path.to_owned())
}

/// Whether `path` starts with neither a root, a drive, `~`, a variable nor a quote.
fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '\\', '~', '$', '%', '"', '\'']) && !path.get(..2).is_some_and(has_drive)
}

/// A deny or ask pattern without a separator, or with a leading `**/`, already matches in every directory.
fn is_relative_to_cwd(pattern: &str) -> bool {
    is_relative(pattern) && pattern.trim_end_matches('/').contains(['/', '\\']) && !pattern.starts_with("**/")
}

/// Returns an absolute pattern in which `directory` is a literal. Leading `..` segments are applied to `directory`,
/// because they cannot follow the character classes that escape it.
fn join_pattern(mut directory: &str, mut relative_pattern: &str, rule_kind: RuleKind) -> String {
    while let Some((segment @ ("." | ".."), rest)) = relative_pattern.split_once('/') {
        if segment == ".." {
            directory = directory.rsplit_once('/').map_or(directory, |(parent, _)| parent);
        }
        relative_pattern = rest;
    }
    let segments: Vec<_> = directory.split('/').map(|segment| escape_segment(segment, rule_kind)).collect();
    format!("{}/{relative_pattern}", segments.join("/"))
}

/// Escapes with character classes, because a backslash is a separator on Windows.
fn escape_segment(segment: &str, rule_kind: RuleKind) -> String {
    // An allow rule that contains `.claude` or `.git` would also allow the protected paths of that name.
    let escapes_dots = rule_kind == RuleKind::Allow
        && (segment.starts_with('.') || segment.contains(".git") || segment.contains(".env"));
    let has_balanced_parentheses =
        segment.matches('(').count() == segment.matches(')').count() && segment.find('(') <= segment.find(')');
    let escape_character = |c: char| match c {
        '*' | '?' | '[' | ']' | '{' | '}' | ',' | ';' | '|' | '$' => format!("[{c}]"),
        '.' if escapes_dots => "[.]".to_owned(),
        // A rule cannot contain an unbalanced parenthesis, a literal backslash or a control character.
        '(' | ')' if !has_balanced_parentheses => "[()]".to_owned(),
        _ if c == '\\' || c.is_control() => "?".to_owned(),
        _ => c.to_string(),
    };
    segment.chars().map(escape_character).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::fs::{EnvironmentConfig, HostFileSystem};

    #[test]
    fn anchors_patterns_at_a_windows_project() {
        let environment = Environment::new(&EnvironmentConfig::default(), Platform::Windows, &HostFileSystem);
        let scope = Scope::new(Path::new(r"Q:\app[1]\.Claude\settings.json"), &environment);
        let translate_denial = |pattern| scope.translate_pattern(pattern, RuleKind::Restriction).unwrap();
        assert_eq!(translate_denial("/keys/**"), ["./keys/**", "Q:/app[[]1[]]/keys/**"]);
        assert_eq!(translate_denial("//c/Users/**"), ["c:/Users/**"]);
        assert_eq!(scope.translate_sandbox_path(r"R:\keys"), [r"R:\keys"]);
        assert_eq!([r"..\docs", r"R:\"].map(|path| scope.translate_directory(path)), ["Q:/docs", "R:/"]);
    }
}
