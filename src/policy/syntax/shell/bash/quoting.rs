//! The parts of a word: quotes, escape sequences and expansions.

use super::cursor::Cursor;
use super::state::{Parser, Quote};
use super::zsh;
use crate::policy::base::limits::MAX_SIMPLE_PARAMETER_BYTES;
use crate::policy::base::{ShellSyntaxError, UnsupportedSyntaxKind};
use crate::policy::syntax::shell::script::{Instruction, Scope, SourceText};
use crate::policy::syntax::shell::word::{
    EXPANSION_PLACEHOLDER, ExpansionKind, WordPart, has_command_substitution, is_variable_name, is_variable_name_char,
};

impl<'a> Parser<'a> {
    pub fn parse_word_char(&mut self, c: char) {
        match c {
            '\\' => {
                let escaped = self.cursor.take_raw_char().unwrap_or('\\');
                self.push_quoted_char(escaped);
            }
            '\'' => {
                let text = self.take_single_quoted_text();
                self.push_quoted_text(text);
            }
            '"' => {
                self.push_quoted_text("");
                self.frame.quotes.push(Quote::Double);
            }
            '$' => self.parse_dollar_expansion(),
            '`' => self.parse_backtick_substitution(),
            EXPANSION_PLACEHOLDER => self.push_expansion(ExpansionKind::Unknown),
            _ => {
                if c.is_control() {
                    self.record_error(ShellSyntaxError::ControlCharacter);
                }
                self.get_token().push_unquoted(c);
            }
        }
    }

    pub fn parse_quoted_char(&mut self, quote: Quote, c: char) {
        if self.is_in_arithmetic() && !matches!(c, '$' | '`' | EXPANSION_PLACEHOLDER) {
            self.frame.arithmetic_expression.push_quoted(c.encode_utf8(&mut [0; 4]));
        }
        match (quote, c) {
            (_, '$') => self.parse_dollar_expansion(),
            (_, '`') => self.parse_backtick_substitution(),
            (_, EXPANSION_PLACEHOLDER) => self.push_expansion(ExpansionKind::Unknown),
            // Arithmetic expands a subscript again, after its escapes are removed.
            (_, '\\') if self.is_in_expansion() && starts_with_substitution(self.cursor.rest) => {
                self.record_error(ShellSyntaxError::DeferredCode);
                self.cursor.take_raw_char();
            }
            (_, '\\') => match self.cursor.take_raw_char() {
                Some(escaped @ ('$' | '`' | '"' | '\\')) => self.push_quoted_char(escaped),
                escaped => ['\\'].into_iter().chain(escaped).for_each(|c| self.push_quoted_char(c)),
            },
            (Quote::Double, '"')
            | (Quote::Parameter, '}')
            | (Quote::Subscript, ']')
            | (Quote::ArithmeticGroup, ')') => {
                self.frame.quotes.pop();
            }
            (Quote::Double | Quote::Template, _) => self.push_quoted_char(c),
            (_, '"') => self.frame.quotes.push(Quote::Double),
            (_, '\'') => {
                // The effect of single quotes here depends on the operator, the enclosing quotes and the shell.
                let text = self.take_single_quoted_text();
                if has_command_substitution(text) || text.contains(['}', ')', '"']) || text.ends_with('\\') {
                    self.record_ambiguous_syntax();
                }
            }
            (Quote::Parameter, '<' | '>') if self.cursor.consume_char('(') => {
                // Inside double quotes, `<(` is literal text.
                if self.frame.quotes.iter().any(|&quote| quote != Quote::Parameter) {
                    self.record_ambiguous_syntax();
                }
                self.open_substitution(Scope::Subshell);
            }
            // zsh parses `(…)` in an unquoted `${name:-…}` as glob qualifiers, which can execute a command.
            (Quote::Parameter, '(') if self.frame.quotes.iter().all(|&quote| quote == Quote::Parameter) => {
                self.record_ambiguous_syntax();
            }
            (Quote::Parameter, '@') if self.cursor.consume_char('P') => {
                self.record_error(ShellSyntaxError::DeferredCode);
            }
            (Quote::Parameter | Quote::Subscript, '@') => self.get_token().word.has_list_expansion = true,
            (Quote::Subscript, '[') => self.frame.quotes.push(Quote::Subscript),
            // This brace terminates the expansion in Bash's parser, but not in its expander.
            (Quote::Subscript, '}') => self.record_ambiguous_syntax(),
            (Quote::Parameter | Quote::Subscript, _) => {}
            (_, '(') => self.frame.quotes.push(Quote::ArithmeticGroup),
            (_, ')') => {
                self.frame.quotes.pop();
                let expression = std::mem::take(&mut self.frame.arithmetic_expression);
                self.emit_instruction(Instruction::Arithmetic(expression));
                // Bash backtracks and parses `$((a) )` as a subshell.
                if !self.cursor.consume_char(')') {
                    self.record_ambiguous_syntax();
                }
            }
            // A comment affects whether Bash parses `((` as arithmetic or as nested subshells.
            (_, ' ' | '\t' | '\n') if self.cursor.consume_char('#') => self.record_ambiguous_syntax(),
            _ => {}
        }
    }

    pub fn open_process_substitution(&mut self) {
        self.get_token().push_expansion(WordPart::Expansion { kind: ExpansionKind::Pipe, is_quoted: true });
        self.open_substitution(Scope::Subshell);
    }

    /// Text inside `${…}` or arithmetic belongs to a `WordPart::Expansion` that the token already has.
    fn is_in_expansion(&self) -> bool {
        !matches!(self.frame.quotes[..], [] | [Quote::Double | Quote::Template])
    }

    fn is_in_arithmetic(&self) -> bool {
        matches!(self.frame.quotes.last(), Some(Quote::Arithmetic | Quote::ArithmeticGroup))
    }

    fn push_quoted_text(&mut self, text: &str) {
        if !self.is_in_expansion() {
            self.get_token().push_quoted(text);
        }
    }

    fn push_quoted_char(&mut self, c: char) {
        self.push_quoted_text(c.encode_utf8(&mut [0; 4]));
    }

    fn push_expansion(&mut self, kind: ExpansionKind) {
        if kind == ExpansionKind::Unknown {
            self.record_unsupported_syntax(UnsupportedSyntaxKind::Expansion);
        }
        let part = WordPart::Expansion { kind, is_quoted: !self.frame.quotes.is_empty() };
        if !self.is_in_expansion() {
            self.get_token().push_expansion(part);
        } else if self.is_in_arithmetic() {
            self.frame.arithmetic_expression.push_part(part);
        }
    }

    fn take_single_quoted_text(&mut self) -> &'a str {
        let text = self.cursor.take_raw_text_until(|c| c == '\'');
        if self.cursor.take_raw_char().is_none() {
            self.record_error(ShellSyntaxError::Unclosed);
        }
        text
    }

    fn parse_dollar_expansion(&mut self) {
        let is_unquoted = self.frame.quotes.is_empty();
        // Bash removes a line continuation after `$` before it parses the expansion, and zsh does not.
        if self.cursor.rest.starts_with("\\\n") {
            self.record_ambiguous_syntax();
        }
        match self.cursor.peek_char() {
            Some('\'') if is_unquoted => return self.parse_ansi_c_string(),
            Some('"') if is_unquoted => return self.record_unsupported_syntax(UnsupportedSyntaxKind::TranslatedString),
            Some(c) if is_variable_name_char(c) || "({[@*#?-$!".contains(c) => {}
            Some('=' | '~' | '^' | '+') => return self.parse_zsh_flags(),
            Some(c) if zsh::is_name_char(c) => return self.push_zsh_expansion(),
            _ if self.is_in_expansion() => return self.record_unsupported_syntax(UnsupportedSyntaxKind::Expansion),
            _ => return self.push_quoted_text("$"),
        }
        match self.cursor.take_char() {
            Some('(') if self.cursor.consume_char('(') => {
                self.push_expansion(ExpansionKind::Number);
                self.frame.quotes.push(Quote::Arithmetic);
            }
            Some('(') => {
                self.substitution_count += 1;
                self.push_expansion(ExpansionKind::CommandOutput(self.substitution_count));
                self.open_substitution(Scope::Substitution(self.substitution_count));
            }
            Some('{') => self.parse_braced_parameter(),
            Some(first_char) if first_char.is_ascii_alphabetic() || first_char == '_' => {
                let mut name = first_char.to_string();
                while let Some(c) = self.cursor.peek_char().filter(|&c| is_variable_name_char(c)) {
                    name.push(c);
                    self.cursor.take_raw_char();
                }
                match self.cursor.peek_char().is_some_and(zsh::is_name_char) {
                    true => self.push_zsh_expansion(),
                    false => self.push_unbraced_parameter(ExpansionKind::Variable(name)),
                }
            }
            Some(c) => {
                // When it scans for a closing quote, Bash treats `$$(` and `$${` as the start of an expansion.
                if c == '[' || (c == '$' && matches!(self.cursor.peek_char(), Some('(' | '{'))) {
                    self.record_ambiguous_syntax();
                }
                match (c, self.cursor.peek_char()) {
                    // `$#name` is the length of `name` in zsh.
                    ('#', Some(next)) if zsh::is_name_char(next) || "@*#?-$=~^+".contains(next) => {
                        self.push_zsh_expansion();
                    }
                    ('0'..='9', Some('0'..='9')) => self.push_zsh_expansion(),
                    ('?' | '#' | '$' | '!', _) => self.push_unbraced_parameter(ExpansionKind::Number),
                    _ => self.push_unbraced_parameter(ExpansionKind::Unknown),
                }
                if c == '@' {
                    self.get_token().word.has_list_expansion = true;
                }
            }
            None => {}
        }
    }

    fn push_unbraced_parameter(&mut self, kind: ExpansionKind) {
        if zsh::starts_with_parameter_suffix(self.cursor.rest) {
            self.push_zsh_expansion();
        } else {
            self.push_expansion(kind);
        }
    }

    /// Pushes an expansion that in zsh includes some of the following text.
    fn push_zsh_expansion(&mut self) {
        self.record_unsupported_syntax(UnsupportedSyntaxKind::ZshExpansion);
        self.push_expansion(ExpansionKind::Unknown);
        self.get_token().has_parameter_suffix = true;
        self.get_token().word.has_list_expansion = true;
    }

    /// Handles `$=name`, `$^name`, `$+name` and `$~name`, which are literal text in Bash. The cursor is at the flag.
    fn parse_zsh_flags(&mut self) {
        let after_plus = self.cursor.rest.strip_prefix('+');
        if after_plus.is_some_and(|rest| !rest.starts_with(|c| zsh::is_name_char(c) || c == '\\')) {
            return self.push_quoted_text("$");
        }
        self.check_glob_flag();
        self.push_zsh_expansion();
    }

    /// With the flag `~`, zsh expands a value as a glob, whose qualifiers can execute a command.
    fn check_glob_flag(&mut self) {
        let mut cursor = Cursor { rest: self.cursor.rest };
        while cursor.consume_char_if(|c| "=^#+".contains(c)) {}
        if cursor.consume_char('~') {
            self.record_ambiguous_syntax();
        }
    }

    fn parse_braced_parameter(&mut self) {
        if let Some(kind) = self.take_simple_parameter() {
            return self.push_expansion(kind);
        }
        self.push_expansion(ExpansionKind::Unknown);
        // Bash 5.3 executes `${ command; }`, and zsh evaluates `${(e)x}`.
        if self.cursor.peek_char().is_some_and(|c| c.is_whitespace() || c == '|' || c == '(') {
            self.record_ambiguous_syntax();
        }
        self.check_glob_flag();
        self.frame.quotes.push(Quote::Parameter);
        self.cursor.consume_char_if(|c| c == '#' || c == '!');
        while self.cursor.consume_char_if(is_variable_name_char) {}
        if self.cursor.consume_char('[') {
            self.frame.quotes.push(Quote::Subscript);
        }
    }

    /// Consumes the rest of a `${…}` that has no assignment or evaluation, such as `${name%.ts}`.
    fn take_simple_parameter(&mut self) -> Option<ExpansionKind> {
        let end = self.cursor.rest.bytes().take(MAX_SIMPLE_PARAMETER_BYTES).position(|byte| byte == b'}')?;
        let body = &self.cursor.rest[..end];
        let parameter = body.strip_prefix('#').unwrap_or(body);
        let name_length = parameter.find(|c| !is_variable_name_char(c)).unwrap_or(parameter.len());
        let (name, operation) = parameter.split_at(name_length);
        let is_literal_char = |c: char| c.is_alphanumeric() || " _-+=.,:/%#^*?".contains(c);
        let is_slice = operation.starts_with(':') && operation.chars().all(|c| c.is_ascii_digit() || c == ':');
        let is_edit = ["%", "#", "/", "^", ",", "-", ":-", ":+"].iter().any(|operator| operation.starts_with(operator));
        let kind = match (name, operation) {
            ("PIPESTATUS", "[0]" | "[1]" | "[2]") => ExpansionKind::Variable(name.to_owned()),
            _ if !is_variable_name(name) || !operation.chars().all(is_literal_char) => return None,
            _ if name == body => ExpansionKind::Variable(name.to_owned()),
            _ if operation.is_empty() || is_slice || is_edit => ExpansionKind::ModifiedVariable(name.to_owned()),
            _ => return None,
        };
        self.cursor.rest = &self.cursor.rest[end + 1..];
        Some(kind)
    }

    /// Parses `$'…'`.
    fn parse_ansi_c_string(&mut self) {
        self.record_bash_extension();
        self.cursor.take_raw_char();
        let mut is_decoded = true;
        loop {
            let text = self.cursor.take_raw_text_until(|c| c == '\'' || c == '\\');
            self.push_quoted_text(text);
            match self.cursor.take_raw_char() {
                // zsh removes the backslash before a backtick, and Bash keeps it.
                Some('\\') if self.cursor.rest.starts_with('`') => is_decoded = false,
                Some('\\') => match self.take_escape_sequence() {
                    Some(c) => self.push_quoted_char(c),
                    None => is_decoded = false,
                },
                Some(_) => break,
                None => break self.record_error(ShellSyntaxError::Unclosed),
            }
        }
        if !is_decoded {
            self.record_unsupported_syntax(UnsupportedSyntaxKind::Expansion);
            self.get_token().push_expansion(WordPart::UndecodedString);
        }
    }

    /// Decodes only common escapes, and numeric ones in the ASCII range.
    fn take_escape_sequence(&mut self) -> Option<char> {
        let sequence = self.cursor.rest;
        let (digits, radix, max_digit_count) = match self.cursor.take_raw_char()? {
            'n' => return Some('\n'),
            't' => return Some('\t'),
            'r' => return Some('\r'),
            c @ ('\\' | '\'' | '"') => return Some(c),
            'x' => (self.cursor.rest, 16, 2),
            '0'..='7' => (sequence, 8, 3),
            _ => return None,
        };
        let digit_count = digits.chars().take(max_digit_count).take_while(|c| c.is_digit(radix)).count();
        let (number, rest) = digits.split_at(digit_count);
        self.cursor.rest = rest;
        u8::from_str_radix(number, radix).ok().filter(|byte| (1..128).contains(byte)).map(char::from)
    }

    /// The shell scans for the closing backtick first, and parses the enclosed text at run time.
    fn parse_backtick_substitution(&mut self) {
        self.push_expansion(ExpansionKind::Text);
        self.emit_pending_assignments();
        let is_in_double_quotes = self.frame.quotes == [Quote::Double];
        let mut text = String::new();
        loop {
            match self.cursor.take_char() {
                Some('`') => break,
                Some('\\') => match self.cursor.take_raw_char() {
                    Some(c @ ('$' | '`' | '\\')) => text.push(c),
                    Some('"') if is_in_double_quotes => text.push('"'),
                    Some('"') if !self.frame.quotes.is_empty() => self.record_ambiguous_syntax(),
                    escaped => text.extend(['\\'].into_iter().chain(escaped)),
                },
                Some(c) => text.push(c),
                None => break self.record_error(ShellSyntaxError::Unclosed),
            }
        }
        let source = if self.is_posix { SourceText::Posix(text) } else { SourceText::Bash(text) };
        self.emit_instruction(Instruction::NestedSource(source));
    }
}

/// Whether `text`, which follows a backslash, starts with an escaped command substitution.
fn starts_with_substitution(text: &str) -> bool {
    ["$(", "$\\", "${(", "`"].iter().any(|prefix| text.starts_with(prefix))
}
