//! Limits of loading a settings file.

/// Intersecting `onlyAllow` with an allow list compares every pair of their rules.
pub const MAX_RULE_COMPARISONS: usize = 10_000_000;
/// The total size of one path pattern after brace expansion, when its directories are checked for symlinks.
pub const MAX_EXPANDED_DIRECTORY_BYTES: usize = 64 * 1024;
/// Outside `permissions`, a shorter key is not reported as a misspelling, because `task` is one edit from `ask`.
pub const MIN_MISSPELLED_KEY_BYTES: usize = 5;
