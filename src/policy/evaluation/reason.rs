//! The cause of a verdict, with the values that its message names.

use std::fmt;

use super::allow::{AllowMatch, NoMatch};
use super::restriction::{RestrictionMatch, Uncertainty, sql};
use super::subject::Subject;
use crate::policy::base::Excerpt;
use crate::policy::fs::FileAccess;
use crate::policy::rules::Rule;
use crate::policy::tool::Tool;

pub enum Reason<'a> {
    Denied(&'a Rule, Subject<'a>),
    /// The input keys that give the call different subjects.
    ConflictingInput(&'a str),
    RequiresAnswer(&'a Tool),
    RequiresApproval(&'a Rule, Subject<'a>),
    PossiblyRestricted(&'a Rule, Uncertainty<'a>),
    Allowed {
        first: AllowMatch<'a>,
        has_other_matches: bool,
    },
    NotAllowed(NoMatch<'a>),
}

impl<'a> Reason<'a> {
    pub fn from_ask_match(found: RestrictionMatch<'a>) -> Self {
        match found {
            RestrictionMatch::Certain(rule, subject) => Self::RequiresApproval(rule, subject),
            RestrictionMatch::Possible(rule, uncertainty) => Self::PossiblyRestricted(rule, uncertainty),
        }
    }

    /// The file access that prevents the call from being allowed.
    pub fn get_deciding_access(&self) -> Option<&'a FileAccess> {
        let subject = match self {
            Self::Denied(_, subject)
            | Self::RequiresApproval(_, subject)
            | Self::PossiblyRestricted(_, Uncertainty::Subject(subject)) => Some(*subject),
            Self::NotAllowed(no_match) => no_match.get_subject(),
            _ => None,
        };
        if let Some(Subject::Path(access)) = subject { Some(access) } else { None }
    }
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Denied(rule, subject) => {
                write!(formatter, "{} is denied by {}.", capitalize_subject(subject), Excerpt(&rule.text))
            }
            Self::ConflictingInput(keys) => {
                write!(
                    formatter,
                    "The call has different values in {keys}, so its subject is ambiguous. Pass only one."
                )
            }
            Self::RequiresAnswer(tool) => {
                write!(formatter, "{} needs an answer, which no rule can give.", tool.get_name())
            }
            Self::RequiresApproval(rule, subject) => {
                write!(formatter, "{} needs approval under {}.", capitalize_subject(subject), Excerpt(&rule.text))
            }
            Self::PossiblyRestricted(rule, uncertainty) => format_uncertainty(rule, uncertainty, formatter),
            Self::Allowed { first, has_other_matches } => {
                let suffix = if *has_other_matches { ", and rules allow the rest" } else { "" };
                write!(formatter, "{} allows {}{suffix}.", Excerpt(&first.rule.text), first.subject)
            }
            Self::NotAllowed(no_match) => no_match.fmt(formatter),
        }
    }
}

fn format_uncertainty(rule: &Rule, uncertainty: &Uncertainty, formatter: &mut fmt::Formatter) -> fmt::Result {
    let rule_text = Excerpt(&rule.text);
    match (uncertainty, rule.as_sql_pattern()) {
        (Uncertainty::Incomplete(reason), _) => write!(formatter, "The call may match {rule_text}: {reason}."),
        (Uncertainty::Subject(Subject::Statement(statement)), Some(pattern)) => {
            write!(formatter, "{}", sql::explain_possible_match(pattern, statement, &rule.text))
        }
        (Uncertainty::Subject(Subject::Path(access)), _) => {
            write!(formatter, "The call may access a path that matches {rule_text}, through {access}.")
        }
        (Uncertainty::Subject(subject), _) => {
            write!(formatter, "{} may match {rule_text}.", capitalize_subject(subject))
        }
    }
}

fn capitalize_subject(subject: &Subject) -> String {
    let mut text = subject.to_string();
    if let Some(first_letter) = text.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    text
}
