//! Parses the text of a `Bash(…)` pattern into commands and words.

use super::error::{NonSimpleConstruct, RuleErrorKind};
use crate::policy::base::limits::MAX_RULE_EXPANSION_BYTES;
use crate::policy::base::{Platform, SourceExcerpt, UnsupportedSyntax, UnsupportedSyntaxKind, wildcard};
use crate::policy::fs::Environment;
use crate::policy::syntax::shell::{
    ExpansionKind, Instruction, Redirect, SimpleCommand, SourceText, Word, WordPart, bash, is_variable_name, powershell,
};

#[derive(Clone, Debug)]
pub struct RuleWord {
    pub text: String,
    /// `text` as a wildcard pattern, in which only unquoted `*` and `?` are special.
    pub pattern: String,
    pub has_wildcard: bool,
    /// `text` starts with a `~` that was not expanded to the agent's home directory.
    pub has_tilde: bool,
}

#[derive(Clone, Debug)]
pub struct RuleCommand {
    pub assignments: Vec<RuleWord>,
    /// Never empty.
    pub words: Vec<RuleWord>,
}

pub enum ParsedPattern {
    Commands(Vec<RuleCommand>),
    NonSimple(NonSimpleConstruct),
}

pub fn parse_pattern(text: &str, environment: &Environment) -> Result<ParsedPattern, RuleErrorKind> {
    let home_pattern = environment.get_home_directory().map(wildcard::escape_literal);
    let commands = if environment.platform == Platform::Windows {
        parse_windows_command(text, home_pattern.as_deref()).map(|command| vec![command])
    } else {
        let script = bash::parse(&SourceText::Bash(text.to_owned()));
        match (script.incomplete_reason, script.unsupported_construct) {
            (Some(error), _) => return Err(RuleErrorKind::ShellSyntax(error)),
            (None, Some(construct)) => Err(NonSimpleConstruct::Unsupported(construct)),
            (None, None) if script.instructions.is_empty() => return Err(RuleErrorKind::MissingCommand),
            (None, None) => convert_instructions(&script.instructions, home_pattern.as_deref()),
        }
    };
    Ok(commands.map_or_else(ParsedPattern::NonSimple, ParsedPattern::Commands))
}

fn parse_windows_command(text: &str, home_pattern: Option<&str>) -> Result<RuleCommand, NonSimpleConstruct> {
    if let Some(offset) = text.find(|c| !powershell::is_literal_char(c) && c != '*' && c != '?') {
        let (kind, excerpt) = (UnsupportedSyntaxKind::NonLiteralWindowsWord, SourceExcerpt::new(text, offset));
        return Err(NonSimpleConstruct::Unsupported(UnsupportedSyntax { kind, excerpt }));
    }
    let convert_word = |word: &str| RuleWord::from_pattern(&word.replace('\\', r"\\"), home_pattern);
    RuleCommand::new(Vec::new(), text.split_whitespace().map(convert_word).collect())
}

fn convert_instructions(
    instructions: &[Instruction],
    home_pattern: Option<&str>,
) -> Result<Vec<RuleCommand>, NonSimpleConstruct> {
    let commands = instructions.iter().filter_map(|instruction| match instruction {
        Instruction::Command(command) => Some(Ok(command)),
        Instruction::Operator(_) => None,
        _ => Some(Err(NonSimpleConstruct::CompoundCommand)),
    });
    let commands: Vec<_> = commands.collect::<Result<_, _>>()?;
    commands.into_iter().map(|command| convert_command(command, home_pattern)).collect()
}

fn convert_command(command: &SimpleCommand, home_pattern: Option<&str>) -> Result<RuleCommand, NonSimpleConstruct> {
    if !command.redirects.iter().all(|redirect| matches!(redirect, Redirect::Duplicate)) {
        return Err(NonSimpleConstruct::Redirect);
    }
    let expand_words = |words: &[Word]| {
        words.iter().map(|word| expand_word(word, home_pattern)).collect::<Result<Vec<_>, _>>().map(|it| it.concat())
    };
    RuleCommand::new(expand_words(&command.assignments)?, expand_words(&command.words)?)
}

/// Expands braces, `~` and `$HOME` as the shell does in a command.
fn expand_word(word: &Word, home_pattern: Option<&str>) -> Result<Vec<RuleWord>, NonSimpleConstruct> {
    let mut pattern = String::new();
    for part in &word.parts {
        match (part, home_pattern) {
            (WordPart::Unquoted(text), _) => pattern.push_str(&text.replace('~', r"\~")),
            (WordPart::Quoted(text), _) => pattern.push_str(&wildcard::escape_literal(text)),
            (WordPart::Tilde, _) => pattern.push('~'),
            (WordPart::Expansion { kind: ExpansionKind::Variable(name), .. }, Some(home)) if name == "HOME" => {
                pattern.push_str(home);
            }
            _ => return Err(NonSimpleConstruct::Expansion),
        }
    }
    let get_alternatives =
        |items: &[&str]| (items.len() > 1).then(|| items.iter().map(|&item| item.to_owned()).collect());
    let patterns = wildcard::expand_braces(&pattern, &mut { MAX_RULE_EXPANSION_BYTES }, get_alternatives);
    let patterns = patterns.ok_or(NonSimpleConstruct::ExpansionTooLarge)?;
    Ok(patterns.iter().map(|pattern| RuleWord::from_pattern(pattern, home_pattern)).collect())
}

impl RuleCommand {
    fn new(assignments: Vec<RuleWord>, words: Vec<RuleWord>) -> Result<Self, NonSimpleConstruct> {
        if words.is_empty() { Err(NonSimpleConstruct::StandaloneAssignment) } else { Ok(Self { assignments, words }) }
    }
}

impl RuleWord {
    pub fn from_literal(text: &str) -> Self {
        Self { text: text.to_owned(), pattern: wildcard::escape_literal(text), has_wildcard: false, has_tilde: false }
    }

    pub fn new_wildcard() -> Self {
        Self::from_pattern("*", None)
    }

    fn from_pattern(pattern: &str, home_pattern: Option<&str>) -> Self {
        let equals_offset = pattern.find("=~").filter(|&offset| is_variable_name(&pattern[..offset]));
        let (name, value) = pattern.split_at(equals_offset.map_or(0, |offset| offset + 1));
        let rest = value.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\', '*']));
        let expanded =
            rest.zip(home_pattern).map_or_else(|| pattern.to_owned(), |(rest, home)| [name, home, rest].concat());
        let mut word = Self { has_tilde: expanded.starts_with('~'), ..Self::from_literal("") };
        for (_, c, is_escaped) in wildcard::iter_characters(&expanded) {
            word.text.push(c);
            if !is_escaped && matches!(c, '*' | '?') {
                word.has_wildcard = true;
                word.pattern.push(c);
            } else {
                wildcard::push_literal(&mut word.pattern, c);
            }
        }
        word
    }

    /// Returns the word without the first `byte_count` bytes of `text`.
    pub fn skip_bytes(&self, byte_count: usize) -> Self {
        let first_char = wildcard::iter_characters(&self.pattern).nth(self.text[..byte_count].chars().count());
        let pattern_offset = first_char.map_or(self.pattern.len(), |(offset, ..)| offset);
        Self { text: self.text[byte_count..].to_owned(), pattern: self.pattern[pattern_offset..].to_owned(), ..*self }
    }

    /// The text before the first wildcard.
    pub fn get_literal_prefix(&self) -> &str {
        if self.has_wildcard { self.text.split(['*', '?']).next().unwrap_or_default() } else { &self.text }
    }

    pub fn matches_text(&self, text: &str) -> bool {
        if self.has_wildcard { wildcard::matches_text(&self.pattern, text) } else { self.text == text }
    }
}
