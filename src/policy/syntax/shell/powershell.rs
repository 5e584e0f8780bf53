//! A partial PowerShell parser, sufficient to find commands. Allow patterns accept only literal words.

use std::iter::Peekable;
use std::str::Chars;

use super::script::{ControlOperator, Instruction, Redirect, Script, SimpleCommand, SourceText};
use super::word::{EXPANSION_PLACEHOLDER, Word, WordPart};
use crate::policy::base::{ShellSyntaxError, SourceExcerpt, UnsupportedSyntax, UnsupportedSyntaxKind};

/// Cmdlets with their built-in aliases, so that a rule on one name covers all of them.
const ALIASES: [(&str, &[&str]); 11] = [
    ("remove-item", &["rm", "ri", "del", "erase", "rd", "rmdir"]),
    ("move-item", &["mv", "mi", "move"]),
    ("copy-item", &["cp", "cpi", "copy"]),
    ("rename-item", &["ren", "rni"]),
    ("get-content", &["cat", "gc", "type"]),
    ("get-childitem", &["ls", "dir", "gci"]),
    ("set-location", &["cd", "chdir", "sl"]),
    ("stop-process", &["kill", "spps"]),
    ("start-process", &["start", "saps"]),
    ("invoke-webrequest", &["curl", "wget", "iwr"]),
    ("invoke-expression", &["iex"]),
];

/// The first alias of the cmdlet that `name` refers to.
pub fn get_canonical_name(name: &str) -> Option<&'static str> {
    ALIASES.iter().find(|(cmdlet, aliases)| *cmdlet == name || aliases.contains(&name)).map(|(_, aliases)| aliases[0])
}

pub fn is_literal_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || " \t-_./\\:=+~".contains(c)
}

/// Whether `cmd` would split `text` into different commands or words than PowerShell does.
pub fn differs_in_cmd(text: &str) -> bool {
    // `cmd` has no single quotes or comments, escapes with `^`, and expands `%name%` and `!name!`.
    let has_metacharacter = |text: &str| text.contains(['&', '|', '<', '>', '"']);
    let has_variable = |delimiter: char| {
        let mut names = text.split(delimiter).skip(1).take(text.matches(delimiter).count().saturating_sub(1));
        names.any(|name| name.len() > 1 && name.starts_with(char::is_alphabetic) && !name.contains(' '))
    };
    text.contains('^')
        || has_variable('%')
        || has_variable('!')
        || text.split('\'').skip(1).step_by(2).any(has_metacharacter)
        || text.lines().filter_map(|line| line.split_once('#')).any(|(_, comment)| has_metacharacter(comment))
}

pub fn parse(text: &str) -> Script {
    let mut parser = Parser::default();
    if let Some(offset) = text.find(|c| !is_literal_char(c)) {
        let (kind, excerpt) = (UnsupportedSyntaxKind::NonLiteralWindowsWord, SourceExcerpt::new(text, offset));
        parser.script.unsupported_construct = Some(UnsupportedSyntax { kind, excerpt });
    }
    // PowerShell treats typographic dashes and quotes as their ASCII equivalents.
    let is_typographic = |c| matches!(c, '\u{2013}'..='\u{2015}' | '\u{2018}'..='\u{201e}');
    let find_unsupported_token = || ["<#", "@'", "@\"", "--%", "${"].iter().find_map(|token| text.find(token));
    if let Some(offset) = text.find(is_typographic).or_else(find_unsupported_token) {
        parser.record_error(ShellSyntaxError::UnsupportedPowerShell, text, offset);
    }
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        parser.parse_char(c, &mut chars);
    }
    parser.finish_command();
    parser.script
}

#[derive(Default)]
struct Parser {
    script: Script,
    words: Vec<Word>,
    redirects: Vec<Redirect>,
    word: Option<Word>,
    is_redirect_target: bool,
    /// The command follows the call operator `&`, so a string or a variable can be its program.
    follows_call_operator: bool,
}

impl Parser {
    fn parse_char(&mut self, c: char, chars: &mut Peekable<Chars>) {
        match c {
            '\'' | '"' => self.parse_string(c, chars),
            '`' => {
                self.record_error(ShellSyntaxError::UnsupportedPowerShell, "`", 0);
                self.get_word().push_quoted(&String::from_iter(chars.next()));
            }
            // In an expression, `#` does not always start a comment, so a later separator can be active.
            '#' if self.word.is_none() => {
                let comment: String = std::iter::from_fn(|| chars.next_if(|&c| c != '\n' && c != '\r')).collect();
                if let Some(offset) = comment.find([';', '|']) {
                    self.record_error(ShellSyntaxError::UnsupportedPowerShell, &format!("#{comment}"), offset);
                }
            }
            '$' | '@' | EXPANSION_PLACEHOLDER if c != '@' || self.word.is_none() => {
                self.get_word().push_part(WordPart::Opaque);
                while chars.next_if(|&c| c.is_alphanumeric() || c == '_' || c == ':').is_some() {}
            }
            '>' => {
                self.word.take_if(|word| word.to_text().parse::<u8>().is_ok() || word.to_text() == "*");
                self.finish_word();
                chars.next_if_eq(&'&');
                self.is_redirect_target = true;
            }
            '=' if self.starts_with_variable() => {
                self.finish_word();
                self.script.instructions.extend(self.words.drain(..).map(Instruction::Expand));
            }
            '(' | '{' => {
                // The bracketed expression is an argument or, after `&`, the program.
                if self.follows_call_operator || self.word.is_some() || !self.words.is_empty() {
                    self.finish_word();
                    self.words.push(Word::new_opaque());
                }
                self.finish_command();
            }
            ';' | '|' | '&' | ')' | '}' | '\n' | '\r' => {
                self.finish_command();
                self.follows_call_operator = c == '&' && chars.next_if_eq(&'&').is_none();
            }
            _ if c.is_whitespace() || c == ',' => self.finish_word(),
            _ => self.push_unquoted(c),
        }
    }

    fn record_error(&mut self, create_error: fn(SourceExcerpt) -> ShellSyntaxError, text: &str, offset: usize) {
        self.script.incomplete_reason.get_or_insert_with(|| create_error(SourceExcerpt::new(text, offset)));
    }

    fn get_word(&mut self) -> &mut Word {
        self.word.get_or_insert_default()
    }

    fn push_unquoted(&mut self, c: char) {
        let word = self.get_word();
        match (c, word.get_last_char()) {
            ('*' | '?', Some(_)) => word.push_unquoted(c),
            ('~', None) => word.push_part(WordPart::Tilde),
            _ => word.push_quoted(c.encode_utf8(&mut [0; 4])),
        }
    }

    fn starts_with_variable(&self) -> bool {
        let first_char = self.words.first().or(self.word.as_ref()).and_then(Word::get_first_char);
        !self.follows_call_operator && matches!(first_char, Some(EXPANSION_PLACEHOLDER | '['))
    }

    fn parse_string(&mut self, quote: char, chars: &mut impl Iterator<Item = char>) {
        let mut text = String::new();
        loop {
            match chars.next() {
                Some(c) if c == quote => break,
                Some(c) => text.push(c),
                None => break self.record_error(ShellSyntaxError::Unclosed, &format!("{quote}{text}"), 0),
            }
        }
        if quote == '\'' || !text.contains(['$', '`']) {
            return self.get_word().push_quoted(&text);
        }
        self.get_word().push_part(WordPart::InterpolatedString(text.as_str().into()));
        if let Some(offset) = text.find("$(").or_else(|| text.find('`')) {
            self.record_error(ShellSyntaxError::UnsupportedPowerShell, &text, offset);
            self.script.instructions.push(Instruction::NestedSource(SourceText::PowerShell(text)));
        }
    }

    fn finish_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        if std::mem::take(&mut self.is_redirect_target) {
            // `2>&1` and `> $null` write no file.
            if !matches!(&*word.to_text(), "1" | "2" | "\0") {
                self.redirects.push(Redirect::Write(word));
            }
        } else if !self.words.is_empty()
            || !matches!(word.to_text().to_ascii_lowercase().as_str(), "return" | "throw" | "exit")
        {
            self.words.push(word);
        }
    }

    fn finish_command(&mut self) {
        self.finish_word();
        // `$_.Length -gt 1` is only an expression. In `foreach ($x in command)`, a command follows `in`.
        if self.starts_with_variable() {
            let keyword_index = self.words.iter().position(|word| word.to_text().eq_ignore_ascii_case("in"));
            let expression_length = keyword_index.map_or(self.words.len(), |index| index + 1);
            self.script.instructions.extend(self.words.drain(..expression_length).map(Instruction::Expand));
        }
        if !self.words.is_empty() || !self.redirects.is_empty() {
            let (words, redirects) = (std::mem::take(&mut self.words), std::mem::take(&mut self.redirects));
            let command = Instruction::Command(SimpleCommand { assignments: Vec::new(), words, redirects });
            self.script.instructions.extend([command, Instruction::Operator(ControlOperator::Sequence)]);
        }
        self.follows_call_operator = false;
        self.is_redirect_target = false;
    }
}
