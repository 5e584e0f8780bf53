//! The `Bash(…)` pattern of a deny or ask rule, with all its interpretations.

use super::command_pattern::CommandPattern;
use crate::policy::base::{Match, wildcard};
use crate::policy::fs::Environment;
use crate::policy::rules::error::RuleErrorKind;
use crate::policy::rules::kind::split_trailing_wildcard;
use crate::policy::rules::normalize::shell_command::normalize_command;
use crate::policy::rules::normalize::shell_text::normalize_pattern_text;
use crate::policy::rules::shell_word::{ParsedPattern, RuleCommand, parse_pattern};

#[derive(Debug)]
pub struct RestrictionPattern {
    /// The pattern as written, then its normalized forms. A script matches if it matches any of them.
    pub interpretations: Vec<Interpretation>,
    /// The `compute_initial_bit` of each program that can match. All bits are set if the name does not decide.
    pub program_bits: u128,
}

#[derive(Debug)]
pub struct Interpretation {
    /// For each command of the rule, its alternative patterns. A script must match one alternative of every command.
    pub commands: Vec<Vec<CommandPattern>>,
    /// A wildcard pattern for the `compact_text` of a script, with the result that a match produces.
    pub text_pattern: Option<(String, Match)>,
}

impl RestrictionPattern {
    pub(super) fn parse(text: &str, environment: &Environment) -> Result<Self, RuleErrorKind> {
        let parse_text = |text: &String| Interpretation::parse(text, environment).ok();
        let normalized: Vec<_> = normalize_pattern_text(text).iter().filter_map(parse_text).collect();
        let interpretations: Vec<_> = match Interpretation::parse(text, environment) {
            Err(error) if normalized.is_empty() => return Err(error),
            original => original.into_iter().chain(normalized).collect(),
        };
        let program_bits = interpretations.iter().fold(0, |bits, it| bits | it.compute_program_bits());
        Ok(Self { interpretations, program_bits })
    }
}

/// Sets one bit for the first byte of `program_name`, so that most rules are rejected without a string comparison.
pub fn compute_initial_bit(program_name: &str) -> u128 {
    1 << program_name.bytes().next().map_or(0, |byte| byte % 128)
}

impl Interpretation {
    fn compute_program_bits(&self) -> u128 {
        let compute_bits = |pattern: &CommandPattern| {
            if pattern.program.has_wildcard || pattern.program_directory.is_some() {
                return u128::MAX;
            }
            let spec_bit = if pattern.spec.is_unknown() { 0 } else { compute_initial_bit(pattern.spec.name) };
            compute_initial_bit(&pattern.program.text) | spec_bit
        };
        let text_bits = if self.text_pattern.is_some() { u128::MAX } else { 0 };
        self.commands.iter().flatten().fold(text_bits, |bits, pattern| bits | compute_bits(pattern))
    }

    fn parse(text: &str, environment: &Environment) -> Result<Self, RuleErrorKind> {
        let (text, is_prefix) = split_trailing_wildcard(text);
        let build_text_pattern = || format!("*{}*", wildcard::escape_except_asterisks(&compact_text(text)));
        let has_only_operators =
            !text.contains(char::is_alphanumeric) && text.contains([';', '&', '|', '<', '>', '`', '(']);
        let parsed = if has_only_operators { None } else { Some(parse_pattern(text, environment)?) };
        // A pattern that is not a list of simple commands, such as `*&&*` or `> /etc/*`, is matched as text.
        let Some(ParsedPattern::Commands(commands)) = parsed else {
            return Ok(Self { commands: Vec::new(), text_pattern: Some((build_text_pattern(), Match::Yes)) });
        };
        // `*DROP TABLE*` and `*/dev/tcp/*` also apply to here-documents and redirects, ignoring case.
        let is_substring_pattern = commands.len() == 1
            && text.starts_with('*')
            && !text.starts_with("* ")
            && !text.contains(['\'', '"'])
            && (text.contains(' ') || text.ends_with("/*"));
        let is_prefix = is_prefix || commands.len() > 1;
        let build_alternatives = |command: &RuleCommand| {
            (normalize_command(command, environment).iter())
                .flat_map(|variant| CommandPattern::build_patterns(variant, is_prefix, environment))
                .chain(CommandPattern::build_nested_patterns(command, is_prefix, environment))
                .collect()
        };
        Ok(Self {
            commands: commands.iter().map(build_alternatives).collect(),
            text_pattern: is_substring_pattern.then(|| (build_text_pattern(), Match::Maybe)),
        })
    }
}

/// Lowercases `text` and removes its whitespace and quotes.
pub fn compact_text(text: &str) -> String {
    text.chars().filter(|&c| !c.is_whitespace() && c != '"' && c != '\'').flat_map(char::to_lowercase).collect()
}
