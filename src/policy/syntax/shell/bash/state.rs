//! The state of the Bash parser, and the operations on it that consume no input.

use super::cursor::Cursor;
use super::token::Token;
use crate::policy::base::{ShellSyntaxError, SourceExcerpt, UnsupportedSyntax, UnsupportedSyntaxKind};
use crate::policy::syntax::shell::script::{Instruction, Scope, Script, SimpleCommand};
use crate::policy::syntax::shell::word::{ExpansionKind, Word, WordPart, has_deferred_code};

pub struct Parser<'a> {
    pub source: &'a str,
    pub cursor: Cursor<'a>,
    /// The byte offset of the character being parsed. If that character ends a word, it is the word's end.
    pub char_offset: usize,
    pub frame: Frame,
    pub outer_frames: Vec<Frame>,
    /// The sum of `get_depth() + 1` over `outer_frames`.
    pub outer_depth: usize,
    pub is_posix: bool,
    pub substitution_count: usize,
    pub script: Script,
}

/// The state of one command list: the top level, or the body of `$(…)` or `<(…)`.
#[derive(Default)]
pub struct Frame {
    pub token: Option<Token>,
    /// The quotes and expansions that are open in `token`.
    pub quotes: Vec<Quote>,
    /// The completed parts of the current command.
    pub command: SimpleCommand,
    pub loop_variable: Option<String>,
    /// The word list of the current `for`, or the operands of the current `[[ … ]]`.
    pub items: Vec<Word>,
    pub arithmetic_expression: Word,
    /// The number of leading words in `command` that are the `time` keyword and its options.
    pub time_word_count: usize,
    /// `command` starts with an assignment or a redirect, after which keywords are ordinary words.
    pub has_prefix: bool,
    /// A compound command has just ended and occupies the command position.
    pub follows_block: bool,
    /// The last operator was `&&`, `||` or a pipe.
    pub requires_command: bool,
    pub expected: Expected,
    pub blocks: Vec<Block>,
    pub redirect_operator: Option<RedirectOperator>,
    pub pending_here_documents: Vec<PendingHereDocument>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quote {
    Double,
    /// The body of a here-document, which is parsed as a double-quoted string with no closing quote.
    Template,
    /// `${…}`
    Parameter,
    /// The `[…]` of `${name[…]}`.
    Subscript,
    /// `$((…))` or `((…))`
    Arithmetic,
    /// `(…)` inside arithmetic.
    ArithmeticGroup,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    Subshell,
    Group,
    If,
    /// From `for` or `while` to `do`.
    LoopHeader,
    LoopBody,
    Case,
    /// `(…)` inside `[[ … ]]`.
    TestGroup,
}

/// The grammatical role of the next word.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Expected {
    #[default]
    Command,
    FunctionName,
    LoopVariable,
    LoopIn,
    LoopItem,
    CaseSubject,
    CaseIn,
    CaseClause,
    CasePattern,
    TestOperand,
    ArrayItem,
}

#[derive(Clone, Copy)]
pub enum RedirectOperator {
    Read,
    Write,
    /// `>&` or `<&`, whose operand is a file descriptor or a path.
    Duplicate,
    HereString,
    HereDocument {
        strips_tabs: bool,
    },
}

/// A here-document whose body starts after the next newline.
pub struct PendingHereDocument {
    pub delimiter: String,
    pub strips_tabs: bool,
    pub expands: bool,
    /// An index into `Script::here_documents`.
    pub index: usize,
}

impl Frame {
    pub fn get_depth(&self) -> usize {
        self.blocks.len() + self.quotes.len()
    }
}

impl Parser<'_> {
    pub fn emit_instruction(&mut self, instruction: Instruction) {
        self.script.instructions.push(instruction);
    }

    pub fn get_token(&mut self) -> &mut Token {
        self.frame.token.get_or_insert_default()
    }

    fn get_excerpt(&self) -> SourceExcerpt {
        SourceExcerpt::new(self.source, self.source.len() - self.cursor.rest.len())
    }

    /// Removes the completed token from the frame.
    pub fn take_token(&mut self) -> Option<Token> {
        let mut token = self.frame.token.take()?;
        if token.has_parameter_suffix {
            // A subscript is arithmetic, and the suffix can extend to the end of the word.
            self.check_deferred_code(&token.word);
            token.push_expansion(WordPart::Expansion { kind: ExpansionKind::Unknown, is_quoted: true });
        }
        Some(token)
    }

    /// Only the first error is retained.
    pub fn record_error(&mut self, create_error: impl FnOnce(SourceExcerpt) -> ShellSyntaxError) {
        if self.script.incomplete_reason.is_none() {
            self.script.incomplete_reason = Some(create_error(self.get_excerpt()));
        }
    }

    pub fn record_invalid_syntax(&mut self) {
        self.record_error(ShellSyntaxError::Invalid);
    }

    pub fn record_ambiguous_syntax(&mut self) {
        self.record_error(ShellSyntaxError::Ambiguous);
    }

    /// A POSIX shell parses a Bash extension as different syntax, which can be a command.
    pub fn record_bash_extension(&mut self) {
        if self.is_posix {
            self.record_ambiguous_syntax();
        }
    }

    pub fn record_unsupported_syntax(&mut self, kind: UnsupportedSyntaxKind) {
        if self.script.unsupported_construct.is_none() {
            self.script.unsupported_construct = Some(UnsupportedSyntax { kind, excerpt: self.get_excerpt() });
        }
    }

    /// Applies to a word whose text can be stored in a variable.
    pub fn check_deferred_code(&mut self, word: &Word) {
        if has_deferred_code(&word.to_text()) {
            self.record_error(ShellSyntaxError::DeferredCode);
        }
    }

    pub fn emit_pending_assignments(&mut self) {
        if !self.frame.command.assignments.is_empty() && self.frame.command.words.is_empty() {
            self.emit_instruction(Instruction::PendingAssignments);
        }
    }

    pub fn open_substitution(&mut self, scope: Scope) {
        self.emit_pending_assignments();
        self.emit_instruction(Instruction::OpenScope(scope));
        self.outer_depth += self.frame.get_depth() + 1;
        self.outer_frames.push(std::mem::take(&mut self.frame));
    }
}
