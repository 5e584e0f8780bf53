//! What a suggested command excludes, and where its added arguments go.

use crate::policy::base::wildcard;

pub const GLOBSTAR: &str = "**";

/// The paths that one restriction matches. On macOS and Windows its text is folded to lowercase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExclusionPattern {
    /// `None` if the pattern matches in any directory. `components` then starts with `**`.
    pub base_directory: Option<String>,
    /// One `wildcard` pattern, or `**`, for each path component below `base_directory`. A final `**` also matches zero
    /// components: `["**", "a", "**"]` matches each file or directory named `a`, and `["**", "a"]` only each file.
    pub components: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion<'a> {
    /// Exactly one `VisitedPath::path`, with its descendants if it is a directory.
    Path { path: &'a str, is_directory: bool },
    /// Each file, or each directory with its descendants, whose name matches this `wildcard` pattern.
    Name { glob: &'a str, is_directory: bool },
    /// Every path that the pattern matches.
    Pattern(&'a ExclusionPattern),
}

/// Arguments to insert into the source of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Insertion {
    /// The `Field::source_end` of the word that `arguments` follow.
    pub byte_offset: usize,
    /// Unquoted.
    pub arguments: Vec<String>,
}

impl ExclusionPattern {
    /// Each component that constrains a name, last first, with the kinds of entry that it can match. Excluding all
    /// those kinds for any one component excludes the pattern.
    pub fn iter_name_components(&self) -> impl Iterator<Item = (&str, &'static [bool])> {
        let last_index = self.components.iter().rposition(|component| component != GLOBSTAR);
        let includes_descendants = self.components.last().is_some_and(|last| last == GLOBSTAR);
        let names = self.components.iter().enumerate().rev().filter(|(_, component)| !is_universal(component));
        names.map(move |(index, component)| {
            let directory_flags: &[bool] = match (Some(index) == last_index, includes_descendants) {
                (true, true) => &[false, true],
                (true, false) => &[false],
                (false, _) => &[true],
            };
            (component.as_str(), directory_flags)
        })
    }
}

fn is_universal(glob: &str) -> bool {
    glob.chars().all(|c| c == '*')
}

/// Whether `outer` provably matches every name that `inner` matches.
pub fn contains_glob(outer: &str, inner: &str) -> bool {
    if !wildcard::has_wildcard(inner) {
        return wildcard::matches_text(outer, &wildcard::unescape_pattern(inner));
    }
    // Only a `*` in `outer` can match the text `*`, and it then matches any replacement of that text.
    outer == inner
        || (!outer.contains(['?', '[', '\\']) && !inner.contains(['[', '\\']) && wildcard::matches_text(outer, inner))
}

/// Whether provably no name matches both globs.
pub fn are_globs_disjoint(left: &str, right: &str) -> bool {
    const SPECIAL_CHARS: [char; 5] = ['*', '?', '[', ']', '\\'];
    match (wildcard::has_wildcard(left), wildcard::has_wildcard(right)) {
        (false, _) => return !wildcard::matches_text(right, &wildcard::unescape_pattern(left)),
        (_, false) => return !wildcard::matches_text(left, &wildcard::unescape_pattern(right)),
        _ => {}
    }
    let [left_prefix, right_prefix] = [left, right].map(|glob| glob.split(SPECIAL_CHARS).next().unwrap_or_default());
    let [left_suffix, right_suffix] = [left, right].map(|glob| glob.rsplit(SPECIAL_CHARS).next().unwrap_or_default());
    !(left_prefix.starts_with(right_prefix) || right_prefix.starts_with(left_prefix))
        || !(left_suffix.ends_with(right_suffix) || right_suffix.ends_with(left_suffix))
}
