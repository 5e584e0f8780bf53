//! Limits and costs of directory traversal and of suggested commands. One unit of cost is one directory entry.

/// The budget for all recursive reads of one command line.
pub const MAX_TRAVERSAL_COST: usize = 120_000;
/// The cost of opening a directory or a file.
pub const TRAVERSAL_DIRECTORY_COST: usize = 8;
/// The bytes of a path or of a file's contents that cost one unit.
pub const TRAVERSAL_BYTES_PER_COST: usize = 512;
/// The cost of resolving a symlink.
pub const TRAVERSAL_SYMLINK_COST: usize = 8;
/// The comparisons of a name with a glob that cost one unit.
pub const GLOB_MATCHES_PER_COST: usize = 16;
/// The number of components by which the cost of matching a glob against each suffix of a path is estimated.
pub const TYPICAL_PATH_DEPTH: usize = 4;

pub const MAX_RIPGREP_CONFIG_BYTES: usize = 16 * 1024;
/// The steps that reading and parsing that file costs, for each `rg` command.
pub const RIPGREP_CONFIG_COST: usize = 20_000;
/// Also applies to the Git configuration files that can name an ignore file.
pub const MAX_IGNORE_FILE_BYTES: usize = 256 * 1024;
/// The cost of compiling each byte of an ignore pattern or a ripgrep glob.
pub const IGNORE_BYTE_COST: usize = 1;
/// The additional cost of each wildcard in it, which can require a regular expression.
pub const IGNORE_WILDCARD_COST: usize = 20;

/// The restricted files of one command that are recorded. With more, its files are treated as unknown.
pub const MAX_RESTRICTED_FILES: usize = 1000;
/// The files that are recorded below one restricted directory before the traversal skips the rest of it.
pub const MAX_FILES_PER_RESTRICTED_DIRECTORY: usize = 16;
/// The restricted files that a reason names.
pub const MAX_NAMED_RESTRICTED_FILES: usize = 3;
/// With more restricted files, a suggestion prefers names and globs to paths.
pub const MAX_PATH_EXCLUSIONS: usize = 4;
/// The text that a suggested command adds to the original.
pub const MAX_EXCLUSION_BYTES: usize = 2048;
/// A longer command line gets no suggestion, since each round analyses it again.
pub const MAX_SUGGESTED_COMMAND_BYTES: usize = 16 * 1024;
/// Excluding patterns lets the next traversal go further, where it can find more restricted files.
pub const MAX_SUGGESTION_ROUNDS: usize = 3;
/// The directories, and the file name extensions, that the reason for a search tool proposes.
pub const MAX_PROPOSED_SEARCH_ARGUMENTS: usize = 8;
/// The cost of recording a restricted file, which includes matching its ancestors and the allow rules.
pub const RESTRICTED_FILE_COST: usize = 16;
/// The name globs that are compared with every unrestricted name, for one command.
pub const MAX_NAME_CHECKS: usize = 32;
/// A command line in which more commands reach restricted files gets no suggestion.
pub const MAX_EXCLUDED_FILE_SETS: usize = 32;
