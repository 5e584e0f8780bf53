//! The reason that allow rules do not cover a call.

use std::fmt::{self, Display};

use crate::policy::analysis::shell::CommandAnalysis;
use crate::policy::analysis::sql::StatementAnalysis;
use crate::policy::base::{
    Excerpt, IncompleteReason, NotReadOnlyReason, RejectionReason, ShellText, SqlNoMatch, UnsupportedConstruct,
};
use crate::policy::evaluation::subject::Subject;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, Protection};
use crate::policy::tool::Tool;

pub enum NoMatch<'a> {
    /// No rule matches the subject.
    Subject(Subject<'a>),
    /// No pattern can allow this call of the tool.
    Call(&'a Tool, CallCause<'a>),
    Command(&'a CommandAnalysis, CommandCause<'a>),
    Path(&'a FileAccess, PathCause),
    Statement(&'a StatementAnalysis<'a>, SqlNoMatch<'a>),
}

pub enum CallCause<'a> {
    Incomplete(&'a IncompleteReason),
    UnsupportedConstruct(&'a UnsupportedConstruct),
    NoCommand,
    NoHost,
    NoSubject,
}

pub enum CommandCause<'a> {
    NotReadOnly(&'a NotReadOnlyReason),
    Rejected(&'a RejectionReason),
    /// The assignment changes the command's behavior, and no matching rule includes it.
    Assignment(String),
    /// The field at this index has a side effect, and the matching rule does not include it.
    SideEffect(usize),
    /// The rule's program is a wildcard, and the command executes code from its arguments.
    ArbitraryCode,
    /// No rule allows this `cd` command, which an option such as `git -C` is equivalent to.
    ImpliedCd(String),
    /// This value of a `selects-packages` option can denote a package outside the workspace.
    Selection(ShellText),
    /// The command selects among the packages of this directory, which is outside the workspace.
    SelectionRoot(ShellText),
    /// This nested command accesses files from the directory of a selected package.
    UnknownPackageDirectory(ShellText),
}

pub enum PathCause {
    Protected(Protection),
    FollowsSymlinks,
    /// A command writes the path, and its pattern does not spell it out.
    OutsideWorkspace,
    /// A shell command needs a rule on this file tool.
    MissingRule(Tool),
}

impl<'a> NoMatch<'a> {
    /// The subject that one additional rule could allow.
    pub fn get_subject(&self) -> Option<Subject<'a>> {
        match *self {
            Self::Subject(subject) => Some(subject),
            Self::Call(..) => None,
            Self::Command(command, _) => Some(Subject::Command(command)),
            Self::Path(access, _) => Some(Subject::Path(access)),
            Self::Statement(statement, _) => Some(Subject::Statement(statement)),
        }
    }
}

impl Display for NoMatch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Subject(subject) => write!(formatter, "No rule allows {subject}."),
            Self::Call(tool, cause) => write!(formatter, "No rule allows this {} call: {cause}.", tool.get_name()),
            Self::Command(command, cause) => format_command_cause(command, cause, formatter),
            Self::Path(access, cause) => format_path_cause(access, cause, formatter),
            Self::Statement(_, no_match) => no_match.fmt(formatter),
        }
    }
}

impl Display for CallCause<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Incomplete(reason) => reason.fmt(formatter),
            Self::UnsupportedConstruct(construct) => construct.fmt(formatter),
            Self::NoCommand => formatter.write_str("it has no command"),
            Self::NoHost => formatter.write_str("its URL has no host"),
            Self::NoSubject => {
                formatter.write_str("it has no command, statement, path, host or name for a pattern to match")
            }
        }
    }
}

fn format_command_cause(
    command: &CommandAnalysis,
    cause: &CommandCause,
    formatter: &mut fmt::Formatter,
) -> fmt::Result {
    write!(formatter, "No rule allows {}: ", Subject::Command(command))?;
    match cause {
        CommandCause::NotReadOnly(reason) => write!(formatter, "{reason}."),
        CommandCause::Rejected(reason) => write!(formatter, "{reason}."),
        CommandCause::Assignment(text) => {
            write!(formatter, "it runs with {}, and a rule must include that assignment.", Excerpt(text))
        }
        CommandCause::SideEffect(field_index) => write!(
            formatter,
            "{} writes a file or starts a program, so a rule must include it.",
            Excerpt(&command.format_field(*field_index))
        ),
        CommandCause::ArbitraryCode => {
            write!(formatter, "{} executes arbitrary code, so a rule must name it.", Excerpt(&command.format_field(0)))
        }
        CommandCause::ImpliedCd(text) => write!(formatter, "it implies {}, which no rule allows.", Excerpt(text)),
        CommandCause::Selection(value) => {
            write!(formatter, "{value} can select a package outside `cwd` and `additionalDirectories`.")
        }
        CommandCause::SelectionRoot(directory) => {
            write!(formatter, "it selects packages of {directory}, which is outside `cwd` and `additionalDirectories`.")
        }
        CommandCause::UnknownPackageDirectory(name) => {
            write!(formatter, "the paths of {name} are relative to a package whose directory is unknown.")
        }
    }
}

fn format_path_cause(access: &FileAccess, cause: &PathCause, formatter: &mut fmt::Formatter) -> fmt::Result {
    let clause = match cause {
        PathCause::MissingRule(tool) => {
            let operation = if access.kind == AccessKind::Write { "writing to" } else { "reading" };
            return write!(formatter, "No `{}` rule allows {operation} {access}.", tool.get_name());
        }
        PathCause::Protected(Protection::Name(name)) => {
            &format!("{} is protected, so it needs a rule that names it", Excerpt(name))
        }
        PathCause::Protected(Protection::Directory) => "it contains protected paths",
        PathCause::Protected(Protection::Unknown) if matches!(access.target, AccessTarget::Replaced(_)) => {
            "an earlier command in the line can replace it or add files below it, so run that command separately"
        }
        PathCause::Protected(Protection::Unknown) if access.target.is_dynamic() => "it is computed at run time",
        PathCause::Protected(Protection::Unknown) => "it cannot be resolved",
        PathCause::OutsideWorkspace => {
            "the command can write outside `cwd` and `additionalDirectories`, which needs a `Write` rule or a rule with that path"
        }
        PathCause::FollowsSymlinks => "the command follows symlinks below it, which can point to any path",
    };
    write!(formatter, "No rule allows {}: {clause}.", Subject::Path(access))
}
