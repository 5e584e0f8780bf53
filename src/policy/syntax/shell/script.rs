//! The output of the shell parsers: a flat list of instructions in execution order.

use super::word::Word;
use crate::policy::base::{ShellSyntaxError, UnsupportedSyntax};

/// Shell source with its dialect.
#[derive(Clone, Debug)]
pub enum SourceText {
    Bash(String),
    /// Source for `sh`, which is not necessarily Bash.
    Posix(String),
    /// The body of a here-document, in which only expansions are syntax.
    Template(String),
    PowerShell(String),
}

impl SourceText {
    pub fn as_str(&self) -> &str {
        let (Self::Bash(text) | Self::Posix(text) | Self::Template(text) | Self::PowerShell(text)) = self;
        text
    }
}

/// `W` is the representation of a word. The analysis stage replaces it with `Script::map_words`.
#[derive(Debug, Default)]
pub struct Script<W = Word> {
    pub instructions: Vec<Instruction<W>>,
    pub here_documents: Vec<HereDocument>,
    /// A function body runs at its call sites, so `instructions` is not in execution order.
    pub defines_function: bool,
    /// A compound command has an input redirect, whose instruction follows those that read the input.
    pub redirects_block_input: bool,
    /// A redirect reads on a descriptor other than 0, or duplicates one other than 1 and 2.
    pub uses_nonstandard_descriptor: bool,
    /// The first construct that no allow pattern covers.
    pub unsupported_construct: Option<UnsupportedSyntax>,
    /// The first error after which `instructions` can be incomplete.
    pub incomplete_reason: Option<ShellSyntaxError>,
}

#[derive(Debug)]
pub enum Instruction<W = Word> {
    Command(SimpleCommand<W>),
    Operator(ControlOperator),
    OpenScope(Scope),
    CloseScope,
    /// `else`, `elif` or a `case` pattern. Any earlier part of the scope can have run before it.
    Branch,
    /// The following instructions observe assignments that have no instruction yet, as in `a=x b=$(cat $a)`.
    PendingAssignments,
    /// `!`
    Negate,
    For {
        variable: String,
        items: Vec<W>,
    },
    /// The operands of `[[ … ]]`.
    Test(Vec<W>),
    Arithmetic(W),
    /// A word that is expanded but is not an argument, such as the subject of `case`.
    Expand(W),
    /// Source that the shell parses at run time and executes in a subshell.
    NestedSource(SourceText),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlOperator {
    Sequence,
    And,
    Or,
    Pipe,
    /// `|&`
    PipeWithErrors,
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `(…)` or `<(…)`
    Subshell,
    /// `$(…)`, with the number that `ExpansionKind::CommandOutput` refers to.
    Substitution(usize),
    /// A brace group, `if` or `case`.
    Block,
    Loop,
}

/// With empty `words`, it represents standalone assignments or the redirects of the preceding compound command.
#[derive(Debug, Default)]
pub struct SimpleCommand<W = Word> {
    pub assignments: Vec<W>,
    pub words: Vec<W>,
    /// Writes to `/dev/null` are omitted.
    pub redirects: Vec<Redirect<W>>,
}

#[derive(Debug)]
pub enum Redirect<W = Word> {
    Read(W),
    Write(W),
    HereString(W),
    /// An index into `Script::here_documents`.
    HereDocument(usize),
    /// A descriptor duplication, such as `2>&1`.
    Duplicate,
}

#[derive(Debug, Default)]
pub struct HereDocument {
    pub body: String,
    /// The delimiter is unquoted, so the shell expands `body`.
    pub expands: bool,
}

impl<W> Script<W> {
    pub fn map_words<T>(self, convert: impl Fn(W) -> T) -> Script<T> {
        Script {
            instructions: self.instructions.into_iter().map(|instruction| instruction.map_words(&convert)).collect(),
            here_documents: self.here_documents,
            defines_function: self.defines_function,
            redirects_block_input: self.redirects_block_input,
            uses_nonstandard_descriptor: self.uses_nonstandard_descriptor,
            unsupported_construct: self.unsupported_construct,
            incomplete_reason: self.incomplete_reason,
        }
    }
}

impl<W> Instruction<W> {
    fn map_words<T>(self, convert: &impl Fn(W) -> T) -> Instruction<T> {
        let convert_words = |words: Vec<W>| words.into_iter().map(convert).collect();
        match self {
            Self::Command(SimpleCommand { assignments, words, redirects }) => Instruction::Command(SimpleCommand {
                assignments: convert_words(assignments),
                words: convert_words(words),
                redirects: redirects.into_iter().map(|redirect| redirect.map_word(convert)).collect(),
            }),
            Self::Operator(operator) => Instruction::Operator(operator),
            Self::OpenScope(scope) => Instruction::OpenScope(scope),
            Self::CloseScope => Instruction::CloseScope,
            Self::Branch => Instruction::Branch,
            Self::PendingAssignments => Instruction::PendingAssignments,
            Self::Negate => Instruction::Negate,
            Self::For { variable, items } => Instruction::For { variable, items: convert_words(items) },
            Self::Test(words) => Instruction::Test(convert_words(words)),
            Self::Arithmetic(word) => Instruction::Arithmetic(convert(word)),
            Self::Expand(word) => Instruction::Expand(convert(word)),
            Self::NestedSource(source) => Instruction::NestedSource(source),
        }
    }
}

impl<W> Redirect<W> {
    pub fn is_input(&self) -> bool {
        !matches!(self, Self::Write(_) | Self::Duplicate)
    }

    fn map_word<T>(self, convert: &impl Fn(W) -> T) -> Redirect<T> {
        match self {
            Self::Read(word) => Redirect::Read(convert(word)),
            Self::Write(word) => Redirect::Write(convert(word)),
            Self::HereString(word) => Redirect::HereString(convert(word)),
            Self::HereDocument(index) => Redirect::HereDocument(index),
            Self::Duplicate => Redirect::Duplicate,
        }
    }
}
