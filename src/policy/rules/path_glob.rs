//! One glob of a path pattern, with its braces expanded and its base directory resolved.

use crate::policy::base::wildcard;
use crate::policy::fs::{compute_bigram_bits, strip_directory_prefix};

pub use crate::policy::traversal::GLOBSTAR;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathGlob {
    /// `None` if the glob matches at any depth in any directory.
    pub base_directory: Option<String>,
    /// One pattern for each path component below `base_directory`.
    pub components: Vec<String>,
    /// The bigram bits of the literal text that every matching path contains.
    pub bigram_bits: u128,
    /// The shortest file name that the last significant component matches, in lowercase.
    pub example_name: String,
}

impl PathGlob {
    pub fn new(base_directory: Option<String>, pattern: &str) -> Self {
        let mut components: Vec<_> =
            pattern.split('/').filter(|component| !matches!(*component, "" | ".")).map(str::to_owned).collect();
        components.dedup_by(|left, right| left == GLOBSTAR && right == GLOBSTAR);
        let literals = components.iter().map(|component| wildcard::find_longest_literal(component));
        let bigram_bits =
            literals.chain(base_directory.as_deref()).fold(0, |bits, text| bits | compute_bigram_bits(text));
        let last_name = components.iter().rfind(|component| *component != GLOBSTAR).map(|name| name.replace('*', ""));
        let example_name = last_name.or_else(|| Some(base_directory.as_ref()?.rsplit('/').next()?.to_owned()));
        let example_name = example_name.unwrap_or_default().to_ascii_lowercase();
        Self { base_directory, components, bigram_bits, example_name }
    }

    /// Whether the glob matches every path below `directory`.
    pub fn matches_subtree(&self, directory: &str) -> bool {
        // No rule contains a NUL, so only a wildcard can match that name.
        self.components.last().is_some_and(|last| last == GLOBSTAR) && self.matches_path(&format!("{directory}/\0"))
    }

    /// Whether the glob matches some path below `directory`, which need not exist.
    pub fn can_match_below(&self, directory: &str) -> bool {
        let Some(base) = &self.base_directory else { return true };
        let Some(relative) = strip_directory_prefix(base, directory) else {
            return strip_directory_prefix(directory, base).is_some();
        };
        let mut pairs = self.components.iter().take_while(|it| *it != GLOBSTAR).zip(relative.split('/').skip(1));
        pairs.all(|(pattern, name)| wildcard::matches_text(pattern, name))
    }

    /// Whether the glob matches one name in any directory.
    pub fn matches_only_by_name(&self) -> bool {
        self.base_directory.is_none() && self.components.iter().filter(|it| *it != GLOBSTAR).count() == 1
    }

    pub fn matches_path(&self, path: &str) -> bool {
        self.strip_base_directory(path).is_some_and(|relative| matches_components(&self.components, relative))
    }

    /// Whether the glob matches `path` such that the component `depth` levels above the file name is part of
    /// `base_directory`, or is matched by a pattern that satisfies `is_explicit`.
    pub fn matches_with_explicit_component(
        &self,
        path: &str,
        depth: usize,
        is_explicit: impl Fn(&str) -> bool,
    ) -> bool {
        let Some(relative) = self.strip_base_directory(path) else { return false };
        let Some((slash_offset, _)) = relative.rmatch_indices('/').nth(depth) else {
            return matches_components(&self.components, relative);
        };
        let (ancestors, rest) = (&relative[..slash_offset], &relative[slash_offset + 1..]);
        let (name, descendants) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        self.components.iter().enumerate().any(|(index, component)| {
            is_explicit(component)
                && wildcard::matches_text(component, name)
                && matches_components(&self.components[..index], ancestors)
                && matches_components(&self.components[index + 1..], descendants)
        })
    }

    fn strip_base_directory<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.base_directory.as_ref().map_or(Some(path), |base| strip_directory_prefix(base, path))
    }
}

/// `relative_path` is empty or starts with `/`.
fn matches_components(components: &[String], relative_path: &str) -> bool {
    let (mut patterns, mut names) = (components, relative_path.split('/').skip(1));
    // The patterns after the last `**`, and the names at which they were last tried.
    let mut backtrack_point = None;
    loop {
        match patterns {
            [only] if only == GLOBSTAR => return true,
            [first, rest @ ..] if first == GLOBSTAR => {
                (patterns, backtrack_point) = (rest, Some((rest, names.clone())));
            }
            _ => match (patterns.split_first(), names.next(), &mut backtrack_point) {
                (_, None, _) => return patterns.is_empty(),
                (Some((pattern, rest)), Some(name), _) if wildcard::matches_text(pattern, name) => patterns = rest,
                (.., Some((saved_patterns, saved_names))) => {
                    saved_names.next();
                    (patterns, names) = (*saved_patterns, saved_names.clone());
                }
                (.., None) => return false,
            },
        }
    }
}
