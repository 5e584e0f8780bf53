//! The pattern in `Read(…)`, `Write(…)` and the rules of other file tools.

use globset::{ErrorKind, GlobBuilder};

use super::error::RuleErrorKind;
use super::kind::RuleKind;
use super::normalize::path::{is_project_relative, normalize_path_pattern};
use super::path_glob::{GLOBSTAR, PathGlob};
use crate::policy::base::limits::{MAX_PATH_BYTES, MAX_RULE_EXPANSION_BYTES};
use crate::policy::base::{Platform, has_drive, wildcard};
use crate::policy::fs::{
    Environment, FileSystemCache, mentions_protected_name, normalize_path, strip_directory_prefix,
};

const WILDCARD_CHARS: [char; 4] = ['*', '?', '[', '\\'];
/// A pattern without these characters is valid and has one interpretation.
const AMBIGUOUS_CHARS: [char; 5] = ['[', ']', '{', '}', '\\'];

#[derive(Debug)]
pub struct PathPattern {
    /// A path matches the pattern if it matches any glob.
    pub globs: Vec<PathGlob>,
    /// The case-folded pattern, without a `cwd` prefix.
    relative_text: String,
}

impl PathPattern {
    /// With `includes_base_directory`, as for a search tool, the allow pattern `src/**` also matches `src`.
    pub fn parse(
        text: &str,
        rule_kind: RuleKind,
        includes_base_directory: bool,
        fs_cache: &FileSystemCache,
    ) -> Result<Self, RuleErrorKind> {
        let environment = fs_cache.environment;
        let text = environment.platform.normalize_separators(text);
        let normalized = if rule_kind == RuleKind::Restriction { normalize_path_pattern(&text) } else { Vec::new() };
        let mut globs = Vec::new();
        for pattern in [&*text].into_iter().chain(normalized.iter().map(String::as_str)) {
            validate_pattern(pattern, environment)?;
            for pattern in expand_brackets(pattern)?.iter().flat_map(|pattern| expand_tilde(pattern, environment)) {
                match rule_kind {
                    RuleKind::Allow => globs.push(build_allow_glob(&pattern, includes_base_directory, fs_cache)),
                    RuleKind::Restriction => globs.extend(build_restriction_globs(&pattern, fs_cache)),
                }
            }
        }
        globs.sort();
        globs.dedup();
        let folded = environment.platform.fold_path(&text);
        let relative_text = environment.strip_cwd_alias_prefix(&folded).unwrap_or(&folded).to_owned();
        Ok(Self { globs, relative_text })
    }

    /// Returns the pattern text that matches only `path`.
    pub fn escape_path(path: &str) -> String {
        globset::escape(path).replace('\\', r"\\")
    }

    pub fn mentions_protected_name(&self, protected_name: &str) -> bool {
        mentions_protected_name(&self.relative_text, protected_name)
    }
}

fn validate_pattern(text: &str, environment: &Environment) -> Result<(), RuleErrorKind> {
    let is_argument_name =
        |name: &&str| text.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(['=', ':']));
    let is_variable = |name: &str| name.starts_with(|c: char| c == '{' || c.is_ascii_uppercase());
    let is_in_home = strip_directory_prefix("~", text).is_some();
    Err(if text.starts_with('!') {
        RuleErrorKind::NegatedPath
    } else if text.starts_with(['"', '\'']) {
        RuleErrorKind::QuotedPath
    } else if text.starts_with('^') || text.ends_with('$') || text.starts_with(".*\\.") {
        RuleErrorKind::RegularExpression
    } else if let Some(name) = ["file_path", "path", "pattern", "notebook_path"].into_iter().find(is_argument_name) {
        RuleErrorKind::ArgumentName(name)
    } else if text.starts_with('%') || text.strip_prefix('$').is_some_and(is_variable) {
        RuleErrorKind::VariableInPath
    } else if text.ends_with(":*") {
        RuleErrorKind::PrefixWildcardInPath
    } else if is_in_home && environment.home_directories.is_empty() {
        RuleErrorKind::UnknownHomeDirectory
    } else if text.starts_with('~') && text.contains('/') && !is_in_home {
        RuleErrorKind::UserHomeDirectory
    } else if split_literal_prefix(text).1.split('/').any(|component| component == "..") {
        RuleErrorKind::ParentAfterWildcard
    } else if text.len() > MAX_PATH_BYTES {
        RuleErrorKind::PathTooLong
    } else if !text.contains(AMBIGUOUS_CHARS) {
        return Ok(());
    } else {
        match GlobBuilder::new(text).backslash_escape(true).build() {
            // `[[...sign-in]]` is an invalid range, but a valid directory name.
            Err(error) if !matches!(error.kind(), ErrorKind::InvalidRange(..)) => {
                RuleErrorKind::InvalidGlob(error.kind().clone())
            }
            _ => return Ok(()),
        }
    })
}

/// Returns each interpretation of brackets and braces: as glob syntax, and as literal text, as in `app/[id]`.
fn expand_brackets(text: &str) -> Result<Vec<String>, RuleErrorKind> {
    if !text.contains(AMBIGUOUS_CHARS) {
        return Ok(vec![text.to_owned()]);
    }
    // `[*]` is the glob syntax for a literal `*`.
    let escaped = ['[', ']', '*', '?', '{', '}']
        .iter()
        .fold(text.to_owned(), |text, c| text.replace(&format!("[{c}]"), &format!("\\{c}")));
    let escape_chars = |literal_chars: &[char]| {
        let mut pattern = String::new();
        for (_, c, is_escaped) in wildcard::iter_characters(&escaped) {
            pattern.extend((is_escaped || literal_chars.contains(&c)).then_some('\\').into_iter().chain([c]));
        }
        pattern
    };
    let mut patterns = vec![escape_chars(&['[', ']', '{', '}'])];
    for pattern in [escape_chars(&[]), escape_chars(&['[', ']'])] {
        let expanded = wildcard::expand_lists(&pattern, MAX_RULE_EXPANSION_BYTES);
        patterns.extend(expanded.ok_or(RuleErrorKind::ExpansionTooLarge)?);
    }
    patterns.sort();
    patterns.dedup();
    Ok(patterns)
}

/// In a rule, `~` matches both the agent's and the host's home directory.
fn expand_tilde(text: &str, environment: &Environment) -> Vec<String> {
    let Some(rest) = strip_directory_prefix("~", text) else { return vec![text.to_owned()] };
    environment
        .home_directories
        .iter()
        .map(|home| format!("{}{rest}", wildcard::escape_literal(&home.written)))
        .collect()
}

fn is_bare_name(text: &str) -> bool {
    !text.contains('/') && !matches!(text, "" | "." | "..") && !has_drive(text)
}

/// Splits `text` before the first component that has a wildcard, and unescapes the first part.
fn split_literal_prefix(text: &str) -> (String, &str) {
    let first_wildcard =
        wildcard::iter_characters(text).find(|&(_, c, is_escaped)| !is_escaped && WILDCARD_CHARS.contains(&c));
    let get_component_start = |offset: usize| text[..offset].rfind('/').map_or(0, |slash| slash + 1);
    let split_offset = first_wildcard.map_or(text.len(), |(offset, ..)| get_component_start(offset));
    (wildcard::unescape_pattern(&text[..split_offset]), &text[split_offset..])
}

fn build_allow_glob(text: &str, includes_base_directory: bool, fs_cache: &FileSystemCache) -> PathGlob {
    let environment = fs_cache.environment;
    let text = match text {
        _ if is_bare_name(text) => format!("**/{text}"),
        _ if text.ends_with('/') => format!("{text}**"),
        _ => text.to_owned(),
    };
    let (prefix, pattern) = split_literal_prefix(&text);
    // An untrusted repository controls the symlinks below `cwd`, so a relative prefix is not resolved.
    let mut base = normalize_path(&environment.join_path(&environment.cwd.real, &prefix));
    if prefix.starts_with('/') || has_drive(&prefix) {
        let (parent, name) = base.split_at(base.rfind('/').filter(|_| pattern.is_empty()).unwrap_or(base.len()));
        base = fs_cache.resolve_path(parent).unwrap_or_else(|| parent.to_owned()) + name;
    }
    let mut pattern = pattern.to_owned();
    if !includes_base_directory && (pattern == GLOBSTAR || pattern.ends_with("/**")) {
        pattern.insert_str(pattern.len() - GLOBSTAR.len(), "*/");
    }
    if environment.platform == Platform::Windows {
        base.make_ascii_lowercase();
        pattern.make_ascii_lowercase();
    }
    PathGlob::new(Some(base), &pattern)
}

/// A restriction that matches a directory also matches every path below it.
fn build_restriction_globs(text: &str, fs_cache: &FileSystemCache) -> Vec<PathGlob> {
    let environment = fs_cache.environment;
    // `fold_path` would convert an escaping backslash to a slash on Windows.
    let fold_pattern = |pattern: &str| {
        pattern.split('\\').map(|segment| environment.platform.fold_path(segment)).collect::<Vec<_>>().join("\\")
    };
    let text = if text == "/" { text } else { text.trim_end_matches('/') };
    let mut globs = Vec::new();
    if is_bare_name(text) || text.starts_with("**/") {
        globs.push(PathGlob::new(None, &format!("**/{}/**", fold_pattern(text))));
    }
    let (prefix, pattern) = split_literal_prefix(text);
    // A literal bare name continues below, since it can be a symlink in `cwd` whose target is restricted too.
    if text.starts_with("**/") || (prefix.is_empty() && is_bare_name(text)) {
        return globs;
    }
    let mut bases = vec![environment.join_path(environment.cwd(), &prefix)];
    if is_project_relative(text, fs_cache) {
        bases.push(format!("{}{prefix}", environment.cwd()));
    }
    let aliases = bases.iter().flat_map(|base| fs_cache.locate_path(base).aliases);
    globs.extend(aliases.map(|base| PathGlob::new(Some(base), &format!("{}/**", fold_pattern(pattern)))));
    globs
}
