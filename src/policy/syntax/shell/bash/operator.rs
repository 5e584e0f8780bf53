//! Control operators, parentheses and redirect operators.

use super::state::{Block, Expected, Parser, Quote, RedirectOperator};
use super::token::Token;
use crate::policy::base::{ShellSyntaxError, UnsupportedSyntaxKind};
use crate::policy::syntax::shell::script::{ControlOperator, Instruction, Scope};
use crate::policy::syntax::shell::word::is_variable_name;

impl Parser<'_> {
    pub fn parse_operator(&mut self, c: char) {
        let is_empty_assignment = |token: &Token| token.is_assignment && token.word.get_last_char() == Some('=');
        let expects_command = self.frame.expected == Expected::Command;
        if c == '(' && expects_command && self.frame.token.as_ref().is_some_and(is_empty_assignment) {
            self.finish_word();
            self.record_unsupported_syntax(UnsupportedSyntaxKind::Array);
            self.frame.expected = Expected::ArrayItem;
            return;
        }
        if matches!(c, '<' | '>') && expects_command {
            return self.parse_redirect_operator(c);
        }
        self.finish_word();
        if c == '\n' && !self.frame.pending_here_documents.is_empty() {
            if self.frame.expected != Expected::Command {
                self.record_ambiguous_syntax();
            }
            self.parse_here_documents();
        }
        match (self.frame.expected, c) {
            (Expected::Command, _) => self.parse_command_operator(c),
            (Expected::TestOperand, '(') => self.frame.blocks.push(Block::TestGroup),
            (Expected::TestOperand, ')') => self.pop_block(Block::TestGroup),
            (Expected::TestOperand, '\n' | '&' | '|' | '<' | '>')
            | (Expected::ArrayItem | Expected::LoopIn | Expected::CaseIn | Expected::CaseClause, '\n')
            | (Expected::CasePattern, '|') => {}
            (Expected::CaseClause, '(') => self.frame.expected = Expected::CasePattern,
            (Expected::ArrayItem, ')') => {
                // In `a=(x)#y`, the word continues after the parenthesis.
                if self.cursor.peek_char().is_some_and(|c| !" \t\n;&|)".contains(c)) {
                    self.record_ambiguous_syntax();
                }
                self.frame.expected = Expected::Command;
            }
            (Expected::CasePattern, ')') => {
                self.emit_instruction(Instruction::Branch);
                self.frame.expected = Expected::Command;
            }
            (Expected::LoopIn | Expected::LoopItem, ';' | '\n') => self.frame.expected = Expected::Command,
            (Expected::LoopVariable, '(') if self.cursor.consume_char('(') => self.open_arithmetic_command(),
            _ => {
                self.record_invalid_syntax();
                self.frame.expected = Expected::Command;
            }
        }
    }

    fn parse_command_operator(&mut self, c: char) {
        match c {
            '<' | '>' => self.parse_redirect_operator(c),
            '&' if self.cursor.consume_char('>') => {
                self.record_bash_extension();
                if self.cursor.peek_char() == Some('&') {
                    self.record_invalid_syntax();
                }
                self.parse_redirect_operator('>');
            }
            '(' => self.open_parenthesis(),
            ')' if self.frame.blocks.is_empty() => self.close_substitution(),
            ')' => {
                self.finish_command();
                self.close_block(Block::Subshell);
            }
            '\n' => self.finish_list_item(),
            ';' if self.cursor.consume_char_if(|c| c == ';' || c == '&') => {
                self.cursor.consume_char('&');
                self.finish_list_item();
                self.require_block(Block::Case);
                self.frame.expected = Expected::CaseClause;
            }
            _ => {
                if !self.finish_command() {
                    self.record_invalid_syntax();
                }
                // `&!` is one operator in zsh.
                if c == '&' && self.cursor.peek_char() == Some('!') {
                    self.record_ambiguous_syntax();
                }
                let operator = match c {
                    '&' if self.cursor.consume_char('&') => ControlOperator::And,
                    '&' => ControlOperator::Background,
                    '|' if self.cursor.consume_char('|') => ControlOperator::Or,
                    '|' if self.cursor.consume_char('&') => ControlOperator::PipeWithErrors,
                    '|' => ControlOperator::Pipe,
                    _ => ControlOperator::Sequence,
                };
                self.frame.requires_command =
                    !matches!(operator, ControlOperator::Sequence | ControlOperator::Background);
                self.emit_instruction(Instruction::Operator(operator));
            }
        }
    }

    fn open_parenthesis(&mut self) {
        let is_at_start = self.is_at_command_start() && !self.frame.has_prefix;
        if is_at_start && self.cursor.consume_char('(') {
            self.finish_command();
            return self.open_arithmetic_command();
        }
        self.cursor.skip_blanks();
        if self.frame.command.words.len() <= 1 && self.cursor.consume_char(')') {
            // `name()` defines a function, whose body is the next command.
            self.record_function();
            self.frame.command.words.clear();
            self.frame.time_word_count = 0;
            self.frame.requires_command = true;
            return;
        }
        if !is_at_start {
            self.record_invalid_syntax();
        }
        self.finish_list_item();
        self.frame.blocks.push(Block::Subshell);
        self.emit_instruction(Instruction::OpenScope(Scope::Subshell));
    }

    fn open_arithmetic_command(&mut self) {
        self.record_bash_extension();
        self.frame.quotes.push(Quote::Arithmetic);
        self.frame.expected = Expected::Command;
        self.frame.follows_block = true;
    }

    pub fn close_substitution(&mut self) {
        self.finish_frame();
        match self.outer_frames.pop() {
            Some(frame) => {
                self.outer_depth -= frame.get_depth() + 1;
                self.frame = frame;
                self.emit_instruction(Instruction::CloseScope);
            }
            None => self.record_invalid_syntax(),
        }
    }

    pub fn finish_frame(&mut self) {
        self.finish_word();
        self.finish_command();
        let frame = &self.frame;
        if frame.get_depth() > 0 || frame.expected != Expected::Command || !frame.pending_here_documents.is_empty() {
            self.record_error(ShellSyntaxError::Unclosed);
        } else if frame.requires_command {
            self.record_invalid_syntax();
        }
    }

    /// `first_char` is the `<` or `>` that has already been consumed.
    fn parse_redirect_operator(&mut self, first_char: char) {
        let descriptor = self.take_descriptor();
        if descriptor.is_some() && self.is_descriptor_argument_in_zsh(first_char) {
            self.record_ambiguous_syntax();
        }
        let is_duplication = self.cursor.peek_char() == Some('&');
        self.script.uses_nonstandard_descriptor |= match first_char {
            '<' => is_duplication || descriptor.is_some_and(|number| number != 0),
            _ => descriptor == Some(0),
        };
        self.finish_word();
        let cursor = &mut self.cursor;
        let operator = if cursor.consume_char('&') {
            cursor.skip_blanks();
            // In Bash, `>&-rm x` closes a descriptor and runs `rm`. In zsh, it writes the file `-rm` and runs `x`.
            let closes_descriptor = cursor.consume_char('-');
            if closes_descriptor && cursor.peek_char().is_some_and(|c| !" \t\n;&|)".contains(c)) {
                self.record_ambiguous_syntax();
            }
            (!closes_descriptor).then_some(RedirectOperator::Duplicate)
        } else if first_char == '<' && cursor.consume_char('<') {
            Some(if cursor.consume_char('<') {
                RedirectOperator::HereString
            } else {
                RedirectOperator::HereDocument { strips_tabs: cursor.consume_char('-') }
            })
        } else {
            let is_output = first_char == '>';
            let is_writable = cursor.consume_char_if(|c| c == '>' || (is_output && c == '|')) || is_output;
            self.script.uses_nonstandard_descriptor |= !is_output && is_writable;
            Some(if is_writable { RedirectOperator::Write } else { RedirectOperator::Read })
        };
        // `>!` is one operator in zsh.
        if first_char == '>' && self.cursor.peek_char() == Some('!') {
            self.record_ambiguous_syntax();
        }
        if std::mem::replace(&mut self.frame.redirect_operator, operator).is_some() {
            self.record_invalid_syntax();
        }
        self.frame.has_prefix = true;
    }

    /// zsh parses a descriptor as an argument unless it is one digit directly before `operator`, the last consumed
    /// character. That is an error after a compound command, and a missing program after `exec`.
    fn is_descriptor_argument_in_zsh(&self, operator: char) -> bool {
        let consumed = &self.source[..self.source.len() - self.cursor.rest.len()];
        let before_operator = consumed.rsplit_once(operator).map_or(consumed, |(text, _)| text);
        let before_digit = before_operator.strip_suffix(|c: char| c.is_ascii_digit());
        let is_single_digit =
            before_digit.is_some_and(|text| !text.ends_with(|c: char| c.is_ascii_digit()) && !text.ends_with("\\\n"));
        let is_bare_exec = matches!(&self.frame.command.words[..], [word] if word.to_text() == "exec");
        !is_single_digit && !is_bare_exec && !self.frame.follows_block
    }

    /// Removes the current token if it is the `2` of `2>` or the `{name}` of `{name}>`.
    fn take_descriptor(&mut self) -> Option<i32> {
        let token = self.frame.token.as_ref()?;
        let text = token.get_unquoted_text();
        let number = text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
        let is_variable = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).is_some_and(is_variable_name);
        if is_variable {
            self.record_unsupported_syntax(UnsupportedSyntaxKind::DescriptorVariable);
        } else if token.word.get_first_char() == Some('{') {
            self.record_ambiguous_syntax();
        }
        if (number.is_some() || is_variable) && self.frame.redirect_operator.is_none() {
            self.frame.token = None;
        }
        number
    }
}
