//! Limits and costs of rule parsing, evaluation and suggestion.
//!
//! A cost is in the steps of `FileSystemCache::consume_budget`. One step is about one comparison of two words.

pub const MAX_RULE_BYTES: usize = 8 * 1024;
/// The total size of the brace expansions of one pattern or word.
pub const MAX_RULE_EXPANSION_BYTES: usize = 64 * 1024;
/// The total size of the patterns that one list, such as `git {push,pull}`, is normalized to.
pub const MAX_NORMALIZED_LIST_BYTES: usize = 8 * 1024;
/// In a rule, a longer word with one dash, such as `-delete`, is one option and not a cluster of short options.
pub const MAX_RULE_CLUSTER_BYTES: usize = 4;
/// The number of separators in an agent or skill name at which a prefix of the name is compared.
pub const MAX_NAME_PREFIXES: usize = 4;
/// The number of nested commands of one command that an allow pattern can name.
pub const MAX_NAMED_NESTED_COMMANDS: usize = 16;
/// The number of possible values of a field that are compared with a path in a rule.
pub const MAX_COMPARED_VALUES: usize = 1000;

pub const COMMAND_MATCH_COST: usize = 8;
pub const JOINED_TEXT_BYTES_PER_STEP: usize = 16;
pub const FIELDS_PER_STEP: usize = 8;
pub const OPERAND_MATCH_COST: usize = 2;
pub const OPTION_MATCH_COST: usize = 4;
pub const OPERAND_PATH_COST: usize = 20;
pub const OPERAND_PATH_BYTES_PER_STEP: usize = 8;
pub const PATH_MATCH_BYTES_PER_STEP: usize = 128;
pub const TRAVERSAL_MATCH_COST: usize = 4;
pub const FILTER_MATCH_COST: usize = 8;

/// The number of listed commands, and separately of listed files. A glob can expand to thousands of paths.
pub const MAX_LISTED_EFFECTS: usize = 1000;
/// The number of file filters of one search tool call that are analyzed.
pub const MAX_SEARCH_FILTERS: usize = 4;
/// A call with a longer subject gets no suggestion, since an approver cannot review the rule.
pub const MAX_SUGGESTION_SUBJECT_BYTES: usize = 16 * 1024;
/// A call that needs more new rules gets no suggestion.
pub const MAX_SUGGESTED_RULES: usize = 12;
/// The number of parsed candidate rules that are retained for one working directory.
pub const MAX_CACHED_SUGGESTED_RULES: usize = 32;
