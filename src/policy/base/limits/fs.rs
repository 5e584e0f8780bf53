//! Limits and costs of path resolution, directory listing and path extraction.

use super::call::MAX_LOOKUPS;

/// `PATH_MAX` on Linux.
pub const MAX_PATH_BYTES: usize = 4096;
/// `NAME_MAX` on Linux.
pub const MAX_NAME_BYTES: usize = 255;
/// The symlinks that Linux follows in one path before it fails with `ELOOP`.
pub const MAX_SYMLINKS: usize = 40;

/// The cost of a path is linear in its length, so each additional block of this size counts as one lookup.
pub const BYTES_PER_LOOKUP: usize = 256;
/// The lookups that opening a directory costs.
pub const DIRECTORY_OPEN_COST: usize = 6;
/// The number of listed directory entries that cost one lookup.
pub const ENTRIES_PER_LOOKUP: usize = 4;
/// Directory listings cannot use these lookups, so paths still resolve after a listing exceeds the budget.
pub const RESERVED_LOOKUPS: usize = MAX_LOOKUPS / 10;
/// The entries of a larger directory are not cached, because most of them are never looked up.
pub const MAX_CACHED_DIRECTORY_ENTRIES: usize = 32;

/// Bounds one evaluation's work that grows with both the rules and the call. A step is about one word comparison.
pub const MAX_STEPS: usize = 3_000_000;
/// The steps that one query of the file kind cache costs.
pub const CACHE_QUERY_COST: usize = 4;
/// The steps that comparing one search filter with the protected names costs, in addition to its length.
pub const PROTECTED_FILTER_COST: usize = 100;
/// The total size of one search filter after brace expansion.
pub const MAX_EXPANDED_FILTER_BYTES: usize = 4096;

/// The depth to which a tool's arguments are searched for paths. Each level parses its JSON text again.
pub const MAX_ARGUMENT_DEPTH: usize = 8;
/// The characters of a value that a message quotes.
pub const MAX_EXCERPT_CHARS: usize = 100;

/// The directory entries among which the other hard links to a named file are searched.
pub const MAX_HARD_LINK_SEARCH_ENTRIES: usize = 20_000;
/// The other hard links to one file that rules are matched against.
pub const MAX_HARD_LINK_ALIASES: usize = 64;
