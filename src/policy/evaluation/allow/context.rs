//! The inputs and the result type of matching allow rules.

use super::no_match::{CallCause, NoMatch};
use super::sql::find_allowing_patterns;
use crate::policy::analysis::{CallAnalysis, SqlAnalysis};
use crate::policy::evaluation::subject::Subject;
use crate::policy::fs::{FileAccess, Protection};
use crate::policy::rules::Rule;
use crate::policy::tool::Tool;

/// A rule and the subject that it allows.
#[derive(Clone, Copy)]
pub struct AllowMatch<'a> {
    pub rule: &'a Rule,
    pub subject: Subject<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProtectedPaths {
    RequireOwnRule,
    /// Protection is disabled, as in bypass mode.
    Ignore,
}

pub struct AllowContext<'a, 'c> {
    pub rules: Vec<&'a Rule>,
    pub analysis: &'a CallAnalysis<'c>,
    pub protected_paths: ProtectedPaths,
}

impl<'a> AllowContext<'a, '_> {
    pub fn iter_tool_rules(&self, tool: &Tool) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().copied().filter(move |rule| rule.selects_tool(tool))
    }

    pub fn get_protection(&self, access: &FileAccess) -> Option<Protection> {
        (self.protected_paths == ProtectedPaths::RequireOwnRule).then(|| self.analysis.get_protection(access))?
    }

    pub fn reject_call(&self, cause: CallCause<'a>) -> NoMatch<'a> {
        NoMatch::Call(&self.analysis.call.tool, cause)
    }

    /// Appends the rules that allow each statement of `sql` to `matches`.
    pub fn match_sql(&self, sql: &'a SqlAnalysis, matches: &mut Vec<AllowMatch<'a>>) -> Result<(), NoMatch<'a>> {
        if let Some(reason) = &sql.incomplete_reason {
            return Err(self.reject_call(CallCause::Incomplete(reason)));
        }
        let tool_rule = self.iter_tool_rules(&Tool::Sql).find(|rule| rule.pattern.is_none());
        let (rules, patterns): (Vec<_>, Vec<_>) =
            self.iter_tool_rules(&Tool::Sql).filter_map(|rule| Some((rule, rule.as_sql_pattern()?))).unzip();
        for statement in &sql.statements {
            let subject = Subject::Statement(statement);
            if let Some(rule) = tool_rule {
                matches.push(AllowMatch { rule, subject });
                continue;
            }
            let indexes =
                find_allowing_patterns(statement, &patterns).map_err(|error| NoMatch::Statement(statement, error))?;
            matches.extend(indexes.into_iter().map(|index| AllowMatch { rule: rules[index], subject }));
        }
        Ok(())
    }
}
