//! What the patterns of every tool have in common.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    /// Matches only the calls that it certainly covers.
    Allow,
    /// A deny or ask rule, which also matches equivalent forms of a call.
    Restriction,
}

/// Returns `pattern` without a trailing `:*` or ` *`, and whether it had one.
pub fn split_trailing_wildcard(pattern: &str) -> (&str, bool) {
    let stem = pattern
        .strip_suffix('*')
        .and_then(|stem| stem.trim_end().strip_suffix(':').or_else(|| stem.strip_suffix(char::is_whitespace)));
    (stem.unwrap_or(pattern).trim_end(), stem.is_some())
}
