//! Limits and costs of shell analysis.
//!
//! A cost is charged to one of three budgets: the expansion budget of a script (in bytes), its path budget (in paths,
//! up to `MAX_PATHS`), or the step budget of the verdict's `FileSystemCache`. A `*_BYTES_PER_COST` constant is the
//! text length that costs one unit.

// The expansion budget, in bytes

/// The budget is this multiple of the script's length, plus `MAX_EXPANSION_BASE_BYTES`.
pub const MAX_EXPANSION_FACTOR: usize = 2;
/// Large enough for a short script to nest `MAX_DEPTH` levels, each of which is parsed and expanded again.
pub const MAX_EXPANSION_BASE_BYTES: usize = 2 * 1024 * 1024;
/// Bytes for each word that has an expansion.
pub const WORD_EXPANSION_COST: usize = 128;
/// Bytes for each field that an expansion produces, in addition to its text.
pub const FIELD_COST: usize = 112;
/// Bytes for each field that is copied to a nested command, in addition to its text.
pub const FIELD_COPY_COST: usize = 32;
/// Bytes for each byte of nested source.
pub const NESTED_SOURCE_BYTE_COST: usize = 3;
/// Bytes for each SQL text that a command sends.
pub const SQL_TEXT_COST: usize = 512;
/// The combined size of the patterns that a substitution produces, for each byte charged.
pub const SUBSTITUTED_BYTES_PER_COST: usize = 2;

// The path budget, in paths

/// Paths for each file access, in addition to the cost of its length.
pub const FILE_ACCESS_COST: usize = 1;
pub const FILE_ACCESS_BYTES_PER_COST: usize = 96;

// The step budget, in steps

/// Steps for each text or root of a value that is substituted into a word.
pub const SUBSTITUTED_VALUE_COST: usize = 8;
/// Applies to the first text of a substituted value.
pub const SUBSTITUTED_VALUE_BYTES_PER_COST: usize = 8;
/// Steps for each path of a listing that is checked for control characters.
pub const LISTED_PATH_SCAN_COST: usize = 1;
/// Steps for each path or root of a listing that is passed to a nested command.
pub const LISTED_PATH_COPY_COST: usize = 16;
/// Steps for each unit of traversal cost that a listing uses.
pub const LISTING_ENTRY_COST: usize = 10;
/// Steps for each listing root that a path is compared with.
pub const ROOT_COMPARISON_COST: usize = 16;
/// Steps for appending a literal component to one glob match.
pub const GLOB_APPEND_COST: usize = 1;
pub const GLOB_APPEND_BYTES_PER_COST: usize = 16;
/// Steps for matching one directory entry against a glob component.
pub const GLOB_MATCH_COST: usize = 2;
/// Applies to the product of the lengths of the component and the entry's name.
pub const GLOB_MATCH_BYTES_PER_COST: usize = 64;
/// A fixed overhead in bytes for each possible directory of a `cd`, added to the length of its path.
pub const CD_DIRECTORY_COST: usize = 64;
pub const CD_DIRECTORY_BYTES_PER_COST: usize = 2;
/// Steps for testing whether the step budget is empty.
pub const BUDGET_PROBE_COST: usize = 1;

// Arguments

/// A longer cluster of short options is treated as dynamic.
pub const MAX_OPTION_CLUSTER_LENGTH: usize = 24;
/// Duplicate operands are skipped only after this field index, since shorter commands gain nothing from the check.
pub const MAX_UNDEDUPLICATED_FIELD_INDEX: usize = 64;
/// The last field index at which a common subcommand name, such as `build`, is not considered a path.
pub const MAX_SUBCOMMAND_FIELD_INDEX: usize = 2;
/// With more name filters, a traversal is assumed to select hidden files.
pub const MAX_NAME_FILTERS: usize = 32;
/// A URL argument with more possible texts has a dynamic host.
pub const MAX_URL_TEXTS: usize = 64;
/// A SQL argument with more possible texts is dynamic.
pub const MAX_SQL_TEXTS: usize = 64;
/// An `awk` script with more `print` statements is assumed to have side effects.
pub const MAX_AWK_PRINT_STATEMENTS: usize = 32;
/// The text that a reason stores of a value. It covers the characters that `Excerpt` displays.
pub const MAX_REASON_VALUE_BYTES: usize = 512;

// Expansion

/// A glob with more matches is dynamic.
pub const MAX_GLOB_MATCHES: usize = 10_000;
/// A brace sequence such as `{1..5}` with a larger bound is dynamic.
pub const MAX_BRACE_SEQUENCE_BOUND: u16 = 1000;
/// A field with several values is dynamic if its size exceeds the remaining expansion budget divided by this.
pub const MAX_BUDGET_SHARE_DIVISOR: usize = 2;
/// A field is dynamic if replacing its `{}` token with each listed path would produce more text.
pub const MAX_REPLACED_TEXT_BYTES: usize = 256 * 1024;
/// A field with more `{}` tokens is dynamic.
pub const MAX_REPLACEMENT_TOKENS: usize = 2;

// Listings

/// A listing with more paths is partial, and counts as a traversal of its roots.
pub const MAX_LISTING_PATHS: usize = 5_000;
/// A listing with a higher traversal cost is partial.
pub const MAX_LISTING_COST: usize = 60_000;
/// A `find` expression with more fields, or deeper parentheses, is assumed to select every path.
pub const MAX_FIND_EXPRESSION_FIELDS: usize = 512;
pub const MAX_FIND_EXPRESSION_DEPTH: usize = 16;
/// Comparing a path with fewer roots only adds accesses that the listing's traversal already covers.
pub const MAX_COMPARED_ROOTS: usize = 8;

// Nested commands

/// A `find` with more `-exec` actions runs an unknown command.
pub const MAX_FIND_ACTIONS: usize = 256;
/// Past this count or length, a nested command inherits one dynamic assignment in place of its parent's assignments.
pub const MAX_INHERITED_ASSIGNMENTS: usize = 16;
pub const MAX_INHERITED_ASSIGNMENT_BYTES: usize = 1024;

// Shell state

/// Possible working directories past this count or total length are replaced by one unknown directory.
pub const MAX_WORKING_DIRECTORIES: usize = 8;
pub const MAX_WORKING_DIRECTORIES_BYTES: usize = 4096;
/// The directories that one command line enters past this count are recorded as one unknown directory.
pub const MAX_ENTERED_DIRECTORIES: usize = 16;
/// A directory option, such as `-C`, with more possible texts selects an unknown directory.
pub const MAX_DIRECTORY_OPTION_TEXTS: usize = 16;
/// Pairs of a working directory and a target that are followed for one `cd`. The rest are unknown.
pub const MAX_CD_TARGETS: usize = 64;
/// Further variables are treated as unset by the script.
pub const MAX_TRACKED_VARIABLES: usize = 48;
/// Values from two branches that reach this count or length are merged into an unknown value.
pub const MAX_MERGED_TEXTS: usize = 16;
pub const MAX_MERGED_TEXT_BYTES: usize = 256;
/// A longer run of digits can overflow in shell arithmetic.
pub const MAX_NUMBER_DIGITS: usize = 19;
/// The variable of a `for` loop over more numbers is an abstract number, not a set of texts.
pub const MAX_ENUMERATED_LOOP_NUMBERS: usize = 16;
/// A loop that assigns more variables is assumed to modify all of them.
pub const MAX_LOOP_VARIABLES: usize = 32;
/// Words that are scanned for a builtin's name: the program, and enough after it to reach the `-v` of `printf`.
pub const MAX_BUILTIN_SCAN_WORDS: usize = 3;

/// The number of here-documents that can end at `EOF)`, each of which needs a scan of the remaining source.
pub const MAX_SCANNED_HERE_DOCUMENTS: usize = 16;
