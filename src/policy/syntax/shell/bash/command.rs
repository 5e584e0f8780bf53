//! Assembles completed words into simple commands, keywords and compound commands.

use super::state::{Block, Expected, Parser};
use super::token::Token;
use super::zsh;
use crate::policy::base::UnsupportedSyntaxKind;
use crate::policy::syntax::shell::script::{ControlOperator, Instruction, Redirect, Scope};
use crate::policy::syntax::shell::word::{Word, is_variable_name};

impl Parser<'_> {
    pub fn finish_word(&mut self) {
        let Some(token) = self.take_token() else { return };
        let is_closing_keyword = token.get_unquoted_text() == "}" && self.is_at_command_start();
        if zsh::closes_group(&token) && !is_closing_keyword && self.frame.blocks.contains(&Block::Group) {
            self.record_ambiguous_syntax();
        }
        if let Some(operator) = self.frame.redirect_operator.take() {
            return self.finish_redirect(operator, token);
        }
        self.frame.expected = match (self.frame.expected, token.get_unquoted_text()) {
            (Expected::Command, _) => return self.push_command_word(token),
            (Expected::FunctionName, _) => Expected::Command,
            (Expected::LoopVariable, name) => {
                if !is_variable_name(name) {
                    self.record_invalid_syntax();
                }
                self.frame.loop_variable = Some(name.to_owned());
                // Without `in`, the loop iterates over the positional parameters.
                self.frame.items = vec![Word::new_opaque()];
                Expected::LoopIn
            }
            (Expected::LoopIn, "in") => {
                self.frame.items.clear();
                Expected::LoopItem
            }
            (Expected::CaseSubject, _) => {
                self.emit_instruction(Instruction::Expand(token.word));
                Expected::CaseIn
            }
            (Expected::CaseIn, "in") => Expected::CaseClause,
            (Expected::LoopIn, "do") | (Expected::CaseClause, "esac") => {
                self.frame.expected = Expected::Command;
                return self.push_command_word(token);
            }
            (Expected::CaseClause | Expected::CasePattern, _) => {
                self.emit_instruction(Instruction::Expand(token.word));
                Expected::CasePattern
            }
            (Expected::TestOperand, "]]") => {
                if self.frame.blocks.last() == Some(&Block::TestGroup) {
                    self.record_ambiguous_syntax();
                }
                self.frame.follows_block = true;
                let operands = std::mem::take(&mut self.frame.items);
                self.emit_instruction(Instruction::Test(operands));
                Expected::Command
            }
            (Expected::ArrayItem, _) => {
                if token.word.get_first_char() == Some('[') && token.has_open_bracket() {
                    self.record_ambiguous_syntax();
                }
                self.check_deferred_code(&token.word);
                self.emit_instruction(Instruction::Expand(token.word));
                Expected::ArrayItem
            }
            (expected @ (Expected::LoopItem | Expected::TestOperand), _) => {
                self.check_deferred_code(&token.word);
                self.frame.items.push(token.word);
                expected
            }
            (Expected::LoopIn | Expected::CaseIn, _) => {
                self.record_invalid_syntax();
                Expected::Command
            }
        };
    }

    /// The `time` keyword can precede any token that starts a command.
    pub fn is_at_command_start(&self) -> bool {
        self.frame.command.words.len() == self.frame.time_word_count
    }

    fn push_command_word(&mut self, token: Token) {
        if self.is_at_command_start() {
            if token.has_open_subscript() {
                self.record_ambiguous_syntax();
            }
            if token.is_assignment {
                self.frame.has_prefix = true;
                self.check_deferred_code(&token.word);
                return self.frame.command.assignments.push(token.word);
            }
            let text = token.get_unquoted_text();
            if (!self.frame.has_prefix || self.frame.follows_block) && self.parse_keyword(text) {
                return;
            }
            if zsh::is_command_syntax(&token, self.frame.has_prefix) {
                self.record_ambiguous_syntax();
            }
            let is_time_option = self.frame.time_word_count > 0 && matches!(text, "-p" | "--");
            self.frame.time_word_count += usize::from(text == "time" || is_time_option);
        }
        if self.frame.follows_block {
            self.record_invalid_syntax();
        }
        self.frame.command.words.push(Word { source_end: Some(self.char_offset), ..token.word });
    }

    /// Returns `false` if `text` is not a keyword.
    fn parse_keyword(&mut self, text: &str) -> bool {
        let (opened_block, expected) = match text {
            "!" => (None, Expected::Command),
            "{" => (Some(Block::Group), Expected::Command),
            "if" => (Some(Block::If), Expected::Command),
            "while" | "until" => (Some(Block::LoopHeader), Expected::Command),
            "for" | "select" => (Some(Block::LoopHeader), Expected::LoopVariable),
            "case" => (Some(Block::Case), Expected::CaseSubject),
            "function" => {
                self.record_function();
                (None, Expected::FunctionName)
            }
            "[[" => {
                self.record_bash_extension();
                (None, Expected::TestOperand)
            }
            "coproc" => {
                // The next word is a command or the coprocess name, depending on the token after it.
                self.record_ambiguous_syntax();
                (None, Expected::Command)
            }
            "then" | "elif" | "else" => {
                self.require_block(Block::If);
                (None, Expected::Command)
            }
            "do" => {
                self.pop_block(Block::LoopHeader);
                (Some(Block::LoopBody), Expected::Command)
            }
            _ => return self.parse_closing_keyword(text),
        };
        // After a pipe, `time` is a program, and the word after it is not a keyword.
        if !self.frame.command.words.is_empty() && !matches!(expected, Expected::Command | Expected::LoopVariable) {
            self.record_ambiguous_syntax();
        }
        self.finish_list_item();
        self.frame.requires_command = false;
        self.frame.blocks.extend(opened_block);
        self.frame.expected = expected;
        self.emit_keyword_instruction(text);
        true
    }

    fn emit_keyword_instruction(&mut self, keyword: &str) {
        if keyword == "select" {
            self.record_unsupported_syntax(UnsupportedSyntaxKind::SelectLoop);
        }
        match keyword {
            "!" => self.emit_instruction(Instruction::Negate),
            "{" | "if" | "case" => self.emit_instruction(Instruction::OpenScope(Scope::Block)),
            "while" | "until" | "for" | "select" => self.emit_instruction(Instruction::OpenScope(Scope::Loop)),
            "elif" | "else" => self.emit_instruction(Instruction::Branch),
            "do" => {
                if let Some(variable) = self.frame.loop_variable.take() {
                    let items = std::mem::take(&mut self.frame.items);
                    self.emit_instruction(Instruction::For { variable, items });
                }
            }
            _ => {}
        }
    }

    fn parse_closing_keyword(&mut self, text: &str) -> bool {
        let block = match text {
            "}" => Block::Group,
            "fi" => Block::If,
            "done" => Block::LoopBody,
            "esac" => Block::Case,
            _ => return false,
        };
        self.finish_command();
        self.close_block(block);
        true
    }

    pub fn record_function(&mut self) {
        self.record_unsupported_syntax(UnsupportedSyntaxKind::Function);
        self.script.defines_function = true;
    }

    pub fn require_block(&mut self, block: Block) {
        if self.frame.blocks.last() != Some(&block) {
            self.record_invalid_syntax();
        }
    }

    pub fn pop_block(&mut self, block: Block) {
        self.require_block(block);
        self.frame.blocks.pop();
        self.frame.follows_block = true;
    }

    pub fn close_block(&mut self, block: Block) {
        self.pop_block(block);
        self.emit_instruction(Instruction::CloseScope);
    }

    pub fn finish_list_item(&mut self) {
        if self.finish_command() {
            self.emit_instruction(Instruction::Operator(ControlOperator::Sequence));
        }
    }

    /// Returns `false` if the command position is empty.
    pub fn finish_command(&mut self) -> bool {
        if self.frame.redirect_operator.take().is_some() {
            self.record_invalid_syntax();
        }
        let has_prefix = std::mem::take(&mut self.frame.has_prefix);
        let follows_block = std::mem::take(&mut self.frame.follows_block);
        self.frame.time_word_count = 0;
        let command = std::mem::take(&mut self.frame.command);
        let has_words = !command.words.is_empty();
        if has_prefix && !has_words && !follows_block && command.assignments.is_empty() {
            self.record_unsupported_syntax(UnsupportedSyntaxKind::RedirectWithoutCommand);
        }
        self.script.redirects_block_input |= follows_block && command.redirects.iter().any(Redirect::is_input);
        if has_words || !command.assignments.is_empty() || !command.redirects.is_empty() {
            self.emit_instruction(Instruction::Command(command));
        }
        let has_command = has_words || has_prefix || follows_block;
        self.frame.requires_command &= !has_command;
        has_command
    }
}
