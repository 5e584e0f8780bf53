//! The part of a call that a rule matches, and that a reason names.

use std::fmt;

use crate::policy::analysis::shell::CommandAnalysis;
use crate::policy::analysis::sql::StatementAnalysis;
use crate::policy::base::Excerpt;
use crate::policy::fs::FileAccess;
use crate::policy::tool::Tool;

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Tool(&'a Tool),
    Script,
    Command(&'a CommandAnalysis),
    Statement(&'a StatementAnalysis<'a>),
    Path(&'a FileAccess),
    Host(&'a str),
    /// The name of an agent or a skill.
    Name(&'a str),
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tool(tool) => write!(formatter, "the tool {}", Excerpt(tool.get_name())),
            Self::Script => formatter.write_str("the command line"),
            Self::Command(command) => write!(formatter, "the command {}", Excerpt(&command.to_string())),
            Self::Statement(statement) => write!(formatter, "the statement {}", Excerpt(statement.text)),
            Self::Path(access) => write!(formatter, "the path {access}"),
            Self::Host(host) => write!(formatter, "the host {}", Excerpt(host)),
            Self::Name(name) => write!(formatter, "the name {}", Excerpt(name)),
        }
    }
}
