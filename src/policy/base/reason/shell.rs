//! Reasons from shell analysis.

use std::fmt;

use compact_str::CompactString;

use super::limit::LimitExceeded;
use super::shell_syntax::{ShellSyntaxError, UnsupportedSyntax};
use crate::policy::base::excerpt::Excerpt;
use crate::policy::base::limits::MAX_REASON_VALUE_BYTES;

/// Text from a script that a reason quotes. Short text is stored inline, without an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShellText(CompactString);

impl From<&str> for ShellText {
    fn from(text: &str) -> Self {
        Self(text[..text.floor_char_boundary(MAX_REASON_VALUE_BYTES)].into())
    }
}

impl fmt::Display for ShellText {
    /// Displays each expansion placeholder as `$…`.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0.contains('\0') {
            true => Excerpt(&self.0.replace('\0', "$…")).fmt(formatter),
            false => Excerpt(&self.0).fmt(formatter),
        }
    }
}

/// The reason that `Bash(read-only)` does not allow a command.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotReadOnlyReason {
    #[error("{0} is not a read-only command")]
    Command(ShellText),
    #[error("{0} is not resolved through `PATH`, so it can be any program")]
    ProgramPath(ShellText),
    #[error("on Windows, {0} can be a different program")]
    WindowsProgram(ShellText),
    #[error("PowerShell can interpret {0} as a provider path or a cmdlet parameter")]
    WindowsArgument(ShellText),
    #[error("{0} can write a file or execute a program")]
    SideEffect(ShellText),
    #[error("{argument} is not a read-only argument of {command}")]
    Argument { argument: ShellText, command: ShellText },
    #[error("{0} reads files that the command does not name")]
    UnnamedFiles(ShellText),
    #[error("{option} is not a known read-only option of {command}")]
    UnknownOption { option: ShellText, command: ShellText },
    #[error("{operand} is not a known read-only operand of {command}")]
    UnknownOperand { operand: ShellText, command: ShellText },
    #[error("{0} can expand to an option or to a different number of arguments")]
    DynamicArgument(ShellText),
    #[error("the assignment {0} can change what a program loads or executes")]
    Assignment(ShellText),
    #[error("{0} can print environment variables")]
    PrintsEnvironment(ShellText),
    #[error("the filter {0} can read environment variables or load a module")]
    JqFilter(ShellText),
    #[error("the expression {0} can read environment variables or other files, or execute code")]
    YqExpression(ShellText),
    #[error("the archive {0} can be on another host, or is only known at run time")]
    UnknownArchive(ShellText),
    #[error("the format {0} can assign a variable with `%n`")]
    PrintfFormat(ShellText),
    #[error("{0} is not a known number, and zsh evaluates it as arithmetic, which can execute a command")]
    ArithmeticOperand(ShellText),
    #[error("{0} has no format operand")]
    MissingFormat(ShellText),
    #[error("{0} can be the operator `-v`, `-R` or `-t`, which evaluates its operand")]
    VariableTest(ShellText),
    #[error("{0} is not a literal variable name")]
    VariableName(ShellText),
    #[error("{0} can name a file of further options")]
    OptionFile(ShellText),
    #[error("{0} can select a different database connection")]
    Connection(ShellText),
}

/// The reason that no allow pattern covers a command.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RejectionReason {
    #[error("{0} can expand to an option that writes a file or executes a program")]
    DynamicOption(ShellText),
    #[error("{0} is not a known number, and zsh evaluates it as arithmetic, which can execute a command")]
    ArithmeticOperand(ShellText),
    #[error("{0} can be inside a bare repository, whose config can name programs to execute")]
    BareRepository(ShellText),
    #[error("its working directory is unknown, and can be a bare repository whose config names programs to execute")]
    UnknownRepository,
    #[error("another command can create a repository at or above {0}, whose config can name programs to execute")]
    CreatedRepository(ShellText),
}

/// A part of a script, outside its commands' arguments, that no allow pattern covers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedConstruct {
    #[error(transparent)]
    Incomplete(ShellIncompleteReason),
    #[error(transparent)]
    Limit(LimitExceeded),
    #[error("no pattern allows {0}")]
    Syntax(UnsupportedSyntax),
    #[error("no pattern allows the control character U+{:04X}", u32::from(*.0))]
    ControlCharacter(char),
    #[error("no pattern allows the variable {0}, which the command line does not set")]
    EnvironmentVariable(ShellText),
    #[error("no pattern allows the brace expansion {0}, which can form a variable name")]
    BracesWithVariable(ShellText),
    #[error("no pattern allows the arithmetic {0}, which has an assignment or an operand that is not a known number")]
    Arithmetic(ShellText),
    #[error("no pattern allows {0}, which assigns to an array element or appends with `+=`")]
    CompoundAssignment(ShellText),
    #[error("no pattern allows an assignment to {0}, which is reserved for the shell or the CLI")]
    ReservedVariable(ShellText),
    #[error("no pattern allows an assignment to the exported variable {0}")]
    ExportedVariable(ShellText),
    #[error("no pattern allows the test operator {0}, which evaluates a variable name")]
    VariableTest(ShellText),
    #[error("no pattern allows a loop over piped paths in which {0} can read the same pipe")]
    SharedLoopInput(ShellText),
    #[error("it writes {0}, whose name can change the behavior of another command in the command line")]
    InterferingWrite(ShellText),
}

/// The reason that the analysis of a script can omit effects, or that a SQL text is unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShellIncompleteReason {
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
    #[error(transparent)]
    Syntax(#[from] ShellSyntaxError),
    #[error("it has the invisible character U+{:04X}", u32::from(*.0))]
    InvisibleCharacter(char),
    #[error("`cmd` and PowerShell parse {0} differently")]
    CmdAmbiguity(ShellText),
    #[error("the argument {0} has quoted code that the shell can execute later")]
    DeferredCode(ShellText),
    #[error("{0} runs a shell that reads its program from stdin")]
    ProgramFromStdin(ShellText),
    #[error("{0} binds a command name to a different program")]
    ProgramAlias(ShellText),
    #[error("{0} starts a shell whose syntax is not supported")]
    UnsupportedShell(ShellText),
    #[error("its SQL depends on {0}, which is only known at run time")]
    DynamicSql(ShellText),
    #[error("{0} reads SQL from stdin, which is only known at run time")]
    SqlFromStdin(ShellText),
    #[error("its SQL comes from the file {0}")]
    SqlFromFile(ShellText),
    #[error("the {0} subcommand of `snow` generates its own SQL")]
    GeneratedSql(ShellText),
    #[error("its SQL has a client command at {0}")]
    SqlClientCommand(ShellText),
    #[error("its SQL has a template variable at {0}")]
    SqlTemplate(ShellText),
}
