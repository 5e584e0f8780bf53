//! Limits and costs of the analysis of writes.

/// The steps that visiting one entry below a recursive write costs, or matching it against one glob.
pub const WRITTEN_ENTRY_COST: usize = 4;
/// The steps that comparing one write with one path or glob of a later command costs.
pub const CHANGE_COMPARISON_COST: usize = 2;
/// The successive copies, moves and new symlinks through which one path is followed.
pub const MAX_CHANGE_DEPTH: usize = 8;
/// The paths that one access can denote through the symlinks that its script creates.
pub const MAX_REDIRECTED_PATHS: usize = 16;
/// The targets of a larger patch are unknown.
pub const MAX_PATCH_BYTES: usize = 1 << 20;
/// The bytes of a patch that one step parses.
pub const PATCH_BYTES_PER_COST: usize = 4;
/// The pairs of a source and a possible destination of one command that are resolved individually.
pub const MAX_COPY_PAIRS: usize = 256;
/// The steps that comparing the writes of one command with the path of an extracted archive costs.
pub const ARCHIVE_COMPARISON_COST: usize = 16;
