//! An operand or option value in the `Bash(…)` pattern of a deny or ask rule.

use crate::policy::base::wildcard;
use crate::policy::fs::{FileSystemCache, normalize_path};
use crate::policy::rules::shell_word::RuleWord;

#[derive(Debug)]
pub struct OperandPattern {
    pub word: RuleWord,
    /// The canonical name, if `word` is a known subcommand.
    pub subcommand: Option<&'static str>,
    /// In the rule, `word` follows an unknown option. It then does not match the value of a different option.
    pub follows_unknown_option: bool,
    /// `word` as a wildcard pattern on absolute paths.
    pub absolute_pattern: String,
    /// `word` as a path with symlinks resolved. `None` for a wildcard or a subcommand.
    pub real_path: Option<String>,
}

impl OperandPattern {
    pub(super) fn new(mut word: RuleWord, subcommand: Option<&'static str>, fs_cache: &FileSystemCache) -> Self {
        // `dd if=` matches any value.
        if word.text.ends_with('=') {
            word.pattern.push('*');
            word.has_wildcard = true;
        }
        let environment = fs_cache.environment;
        let path = normalize_path(&environment.join_path(environment.cwd(), &word.text));
        let absolute_pattern =
            if word.has_wildcard { wildcard::escape_except_asterisks(&path) } else { wildcard::escape_literal(&path) };
        let real_path = (!word.has_wildcard && subcommand.is_none()).then(|| fs_cache.resolve_path(&path)).flatten();
        Self { word, subcommand, follows_unknown_option: false, absolute_pattern, real_path }
    }
}
