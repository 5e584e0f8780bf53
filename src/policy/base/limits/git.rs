//! Limits and costs of reading a Git repository. A cost is in the unit of `MAX_TRAVERSAL_COST`.

/// An index of this size has about 100,000 entries.
pub const MAX_GIT_INDEX_BYTES: usize = 10 * 1024 * 1024;
/// The total length of an index's paths, which version 4 stores with prefix compression.
pub const MAX_GIT_INDEX_PATH_BYTES: usize = 32 * 1024 * 1024;
pub const MAX_GIT_CONFIG_BYTES: usize = 1024 * 1024;
/// The config files of one repository, with the files that they include.
pub const MAX_GIT_CONFIG_FILES: usize = 64;
/// The size of one object that is read to expand a sparse index.
pub const MAX_GIT_OBJECT_BYTES: usize = 16 * 1024 * 1024;
pub const MAX_SUBMODULE_DEPTH: usize = 8;

/// The cost of opening an object database, or of one lookup in it.
pub const GIT_OBJECT_COST: usize = 100;
/// The bytes of a config file that cost one unit to parse.
pub const GIT_CONFIG_BYTES_PER_COST: usize = 16;
/// The comparisons of a path with a pathspec that cost one unit.
pub const PATHSPEC_MATCHES_PER_COST: usize = 16;
/// The cost of compiling an automaton, in addition to the length of its regular expression.
pub const PATH_AUTOMATON_COST: usize = 100;
/// The cost of computing the transitions of one automaton state.
pub const PATH_AUTOMATON_STATE_COST: usize = 8;
/// The budget for finding the hook directories and included config files that one call can write.
pub const MAX_GIT_WRITE_CHECK_COST: usize = 50_000;
/// The budget for reading the settings, or the refs, that determine what one command does.
pub const MAX_GIT_SETTINGS_COST: usize = 50_000;
/// The steps that one query of a repository costs during the analysis, in addition to its traversal.
pub const GIT_QUERY_COST: usize = 5000;
/// The steps that one unit of such a traversal costs.
pub const STEPS_PER_TRAVERSAL_COST: usize = 16;
/// About 200,000 refs.
pub const MAX_PACKED_REFS_BYTES: usize = 16 * 1024 * 1024;
/// `SYMREF_MAXDEPTH` in Git.
pub const MAX_SYMBOLIC_REF_DEPTH: usize = 5;
/// The files of a checkout that creates more entries are unknown.
pub const MAX_CHECKOUT_ENTRIES: usize = 2000;
/// If one script names more branches to enter, its current branch is unknown.
pub const MAX_ENTERED_BRANCHES: usize = 8;
