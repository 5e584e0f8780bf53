//! Parses pathspecs, and matches them against paths that are relative to the root of the work tree.

use gix_glob::wildmatch;
use gix_glob::wildmatch::Mode;

use crate::policy::base::has_drive;
use crate::policy::fs::strip_directory_prefix;

const WILDCARD_CHARS: [char; 4] = ['*', '?', '[', '\\'];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pathspec {
    /// Normalized, and relative to the root. The empty text matches every path.
    pub text: String,
    /// The length of the prefix of `text` that has no wildcard.
    pub literal_length: usize,
    /// With the `glob` magic, only `**` matches a slash.
    pub is_glob: bool,
    pub ignores_case: bool,
}

/// A path is selected if it matches an inclusion and no exclusion.
#[derive(Debug)]
pub struct PathspecSet {
    /// Never empty.
    pub inclusions: Vec<Pathspec>,
    pub exclusions: Vec<Pathspec>,
}

/// The position of a command in its work tree.
#[derive(Clone, Copy)]
pub struct PathspecBase<'a> {
    pub root: &'a str,
    /// The working directory relative to `root`, which is empty or ends with a slash.
    pub prefix: &'a str,
}

/// Splits `text` into its magic words and its path. Returns `None` if the magic is unterminated.
fn split_magic(text: &str) -> Option<(Vec<&str>, &str)> {
    if let Some(rest) = text.strip_prefix(":(") {
        let (magic, path) = rest.split_once(')')?;
        return Some((magic.split(',').filter(|word| !word.is_empty()).collect(), path));
    }
    let Some(rest) = text.strip_prefix(':') else { return Some((Vec::new(), text)) };
    let path = rest.trim_start_matches(['/', '!', '^']);
    let words = rest[..rest.len() - path.len()].chars().map(|c| if c == '/' { "top" } else { "exclude" });
    Some((words.collect(), path.strip_prefix(':').unwrap_or(path)))
}

impl Pathspec {
    pub fn from_literal(text: &str) -> Self {
        Self { text: text.to_owned(), literal_length: text.len(), ..Self::default() }
    }

    /// Returns `None` for a pathspec whose matches cannot be determined.
    fn parse(magic: &[&str], path: &str, base: PathspecBase) -> Option<Self> {
        if !magic.iter().all(|word| matches!(*word, "top" | "exclude" | "glob" | "literal" | "icase")) {
            return None;
        }
        // Git does not normalize a path with the `top` magic.
        let (text, prefix_length) =
            if magic.contains(&"top") { (path.to_owned(), 0) } else { join_to_prefix(path, base)? };
        let wildcard_offset = text[prefix_length..].find(WILDCARD_CHARS).filter(|_| !magic.contains(&"literal"));
        let literal_length = wildcard_offset.map_or(text.len(), |offset| prefix_length + offset);
        let is_glob = magic.contains(&"glob");
        // Git versions disagree on whether `a**/b` has a `**`.
        let has_partial_globstar = is_glob && text.split('/').any(|name| name.contains("**") && name != "**");
        let ignores_case = magic.contains(&"icase");
        (!has_partial_globstar).then_some(Self { text, literal_length, is_glob, ignores_case })
    }

    pub fn get_literal_prefix(&self) -> &str {
        &self.text[..self.literal_length]
    }

    pub fn get_wildcard_suffix(&self) -> &str {
        &self.text[self.literal_length..]
    }

    /// Whether the pathspec selects only the path `text` and its descendants.
    pub fn is_exact(&self) -> bool {
        self.literal_length == self.text.len() && !self.ignores_case
    }

    fn strip_text<'a>(&self, prefix: &str, path: &'a str) -> Option<&'a str> {
        let (start, rest) = path.split_at_checked(prefix.len())?;
        (start == prefix || (self.ignores_case && start.eq_ignore_ascii_case(prefix))).then_some(rest)
    }

    /// Git first compares the text literally, as a file or a directory, even if it has wildcards.
    pub fn matches_path(&self, path: &str) -> bool {
        let Some(rest) = self.strip_text(self.get_literal_prefix(), path) else { return false };
        let is_directory_text = self.text.is_empty() || self.text.ends_with('/');
        let literal_rest = self.strip_text(self.get_wildcard_suffix(), rest);
        if literal_rest.is_some_and(|rest| is_directory_text || rest.is_empty() || rest.starts_with('/')) {
            return true;
        }
        let mut mode = Mode::empty();
        mode.set(Mode::NO_MATCH_SLASH_LITERAL, self.is_glob);
        mode.set(Mode::IGNORE_CASE, self.ignores_case);
        self.literal_length < self.text.len() && wildmatch(self.get_wildcard_suffix().into(), rest.into(), mode)
    }
}

/// Returns the normalized path, and the length of the part of `base.prefix` that remains in it.
fn join_to_prefix(path: &str, base: PathspecBase) -> Option<(String, usize)> {
    let is_absolute = path.starts_with('/') || has_drive(path);
    let (prefix, path) = if is_absolute { ("", strip_directory_prefix(base.root, path)?) } else { (base.prefix, path) };
    let (mut text, mut prefix_length) = (prefix.to_owned(), prefix.len());
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => text.truncate(text.strip_suffix('/')?.rfind('/').map_or(0, |offset| offset + 1)),
            _ => text.extend([name, "/"]),
        }
        prefix_length = prefix_length.min(text.len());
    }
    if !matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
        text.pop();
    }
    Some((text, prefix_length))
}

impl PathspecSet {
    /// Selects each path below `directory`, which is empty or ends with a slash.
    pub fn from_directory(directory: &str) -> Self {
        Self { inclusions: vec![Pathspec::from_literal(directory)], exclusions: Vec::new() }
    }

    /// Without an inclusion, `default_directory` is selected. An inclusion that cannot be parsed selects every path,
    /// and such an exclusion is ignored.
    pub fn parse(texts: &[String], default_directory: &str, base: PathspecBase) -> Self {
        let (mut inclusions, mut exclusions) = (Vec::new(), Vec::new());
        for text in texts {
            match split_magic(text) {
                Some((magic, path)) if magic.contains(&"exclude") => {
                    exclusions.extend(Pathspec::parse(&magic, path, base));
                }
                parts => inclusions
                    .push(parts.and_then(|(magic, path)| Pathspec::parse(&magic, path, base)).unwrap_or_default()),
            }
        }
        if inclusions.is_empty() {
            inclusions.push(Pathspec::from_literal(default_directory));
        }
        Self { inclusions, exclusions }
    }

    /// The longest directory that contains every inclusion. It is empty or ends with a slash.
    pub fn get_common_directory(&self) -> &str {
        let mut prefixes = self.inclusions.iter().map(|it| if it.ignores_case { "" } else { it.get_literal_prefix() });
        let first = prefixes.next().unwrap_or_default();
        let count_common_bytes = |other: &str| first.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let common_length = prefixes.map(count_common_bytes).min().unwrap_or(first.len());
        &first[..memchr::memrchr(b'/', &first.as_bytes()[..common_length]).map_or(0, |offset| offset + 1)]
    }

    /// `git ls-files` and `git add` skip as many bytes of each exclusion as the common directory has, so an exclusion
    /// that does not start with that directory has no reliable effect.
    pub fn drop_exclusions_outside_common_directory(&mut self) {
        let directory = self.get_common_directory().to_owned();
        self.exclusions.retain(|exclusion| exclusion.get_literal_prefix().starts_with(&directory));
    }

    pub fn count_pathspecs(&self) -> usize {
        self.inclusions.len() + self.exclusions.len()
    }

    pub fn selects_path(&self, path: &str) -> bool {
        self.inclusions.iter().any(|inclusion| inclusion.matches_path(path))
            && !self.exclusions.iter().any(|exclusion| exclusion.matches_path(path))
    }

    /// Whether a path below `directory`, which has no trailing slash, can be selected.
    pub fn may_select_below(&self, directory: &str) -> bool {
        let directory = format!("{directory}/");
        let may_include = |inclusion: &Pathspec| {
            let prefix = inclusion.get_literal_prefix();
            inclusion.strip_text(prefix, &directory).is_some() || inclusion.strip_text(&directory, prefix).is_some()
        };
        let excludes_directory = |it: &Pathspec| it.get_wildcard_suffix().is_empty() && it.matches_path(&directory);
        self.inclusions.iter().any(may_include) && !self.exclusions.iter().any(excludes_directory)
    }
}
