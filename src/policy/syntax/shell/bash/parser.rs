//! The main loop of the Bash parser.

use super::cursor::Cursor;
use super::state::{Expected, Frame, Parser, Quote};
use super::zsh;
use crate::policy::base::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use crate::policy::base::{LimitExceeded, ShellSyntaxError};
use crate::policy::syntax::shell::script::{Instruction, Script, SourceText};

pub fn parse(source: &SourceText) -> Script {
    let mut parser = Parser {
        source: source.as_str(),
        cursor: Cursor { rest: source.as_str() },
        char_offset: 0,
        frame: Frame::default(),
        outer_frames: Vec::new(),
        outer_depth: 0,
        is_posix: matches!(source, SourceText::Posix(_)),
        substitution_count: 0,
        script: Script::default(),
    };
    if let SourceText::Template(_) = source {
        parser.frame.quotes.push(Quote::Template);
    }
    if let Err(limit) = parser.parse_source() {
        parser.record_error(|_| ShellSyntaxError::Limit(limit));
    }
    parser.script
}

impl Parser<'_> {
    fn parse_source(&mut self) -> Result<(), LimitExceeded> {
        while let Some(c) = self.cursor.take_char() {
            match self.frame.quotes.last() {
                Some(&quote) => self.parse_quoted_char(quote, c),
                None => self.parse_unquoted_char(c),
            }
            self.char_offset = self.source.len() - self.cursor.rest.len();
            if self.outer_depth + self.frame.get_depth() > MAX_DEPTH {
                return Err(LimitExceeded::Depth);
            }
            if self.script.instructions.len() > MAX_INSTRUCTIONS {
                return Err(LimitExceeded::CommandCount);
            }
        }
        while !self.outer_frames.is_empty() {
            self.record_error(ShellSyntaxError::Unclosed);
            self.close_substitution();
        }
        if self.frame.quotes != [Quote::Template] {
            self.finish_frame();
        } else if let Some(token) = self.take_token() {
            self.emit_instruction(Instruction::Expand(token.word));
        }
        Ok(())
    }

    fn parse_unquoted_char(&mut self, c: char) {
        match c {
            ' ' | '\t' => self.finish_word(),
            '#' if self.frame.token.is_none() => self.skip_comment(),
            '<' | '>' if self.cursor.consume_char('(') => self.open_process_substitution(),
            '<' if zsh::starts_with_numeric_range(self.cursor.rest) => {
                self.record_ambiguous_syntax();
                self.parse_operator(c);
            }
            '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>' => self.parse_operator(c),
            _ => self.parse_word_char(c),
        }
    }

    fn skip_comment(&mut self) {
        // Inside the parentheses of a `[[ … =~ … ]]` regular expression, `#` does not start a comment.
        if self.frame.expected == Expected::TestOperand {
            self.record_ambiguous_syntax();
        }
        self.cursor.take_raw_text_until(|c| c == '\n');
    }
}
