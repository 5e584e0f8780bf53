//! The `Bash(…)` pattern of an allow rule: one command, compared word by word.

use crate::policy::base::Platform;
use crate::policy::rules::shell_word::{RuleCommand, RuleWord};

/// Separates the words of `AllowPattern::joined_pattern`, so that a word boundary cannot match a quoted space.
pub const WORD_SEPARATOR: &str = "\u{1}";

#[derive(Debug)]
pub struct AllowPattern {
    pub assignments: Vec<RuleWord>,
    pub words: Vec<RuleWord>,
    /// The rule ends with `:*` or ` *`.
    pub is_prefix: bool,
    /// `words` as one wildcard pattern. `None` if no word has a wildcard.
    pub joined_pattern: Option<String>,
    pub ignores_program_case: bool,
    /// The first byte of every matching program, if it is fixed.
    pub first_byte: Option<u8>,
}

impl AllowPattern {
    pub(super) fn new(RuleCommand { assignments, words }: RuleCommand, is_prefix: bool, platform: Platform) -> Self {
        let patterns: Vec<_> = words.iter().map(|word| word.pattern.as_str()).collect();
        let joined_pattern = words.iter().any(|word| word.has_wildcard).then(|| patterns.join(WORD_SEPARATOR));
        let ignores_program_case = platform == Platform::Windows;
        let first_byte = words[0].get_literal_prefix().bytes().next().filter(|_| !ignores_program_case);
        Self { assignments, words, is_prefix, joined_pattern, ignores_program_case, first_byte }
    }

    /// Whether the pattern has no wildcard, so that it matches one command only.
    pub fn is_exact(&self) -> bool {
        !self.is_prefix && self.joined_pattern.is_none()
    }
}
