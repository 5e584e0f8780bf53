//! Finds the deny or ask rule that matches a call.

use std::cell::LazyCell;
use std::sync::Arc;

use super::path::match_access;
use super::shell::match_script;
use super::sql::match_statement;
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::{IncompleteReason, Match};
use crate::policy::evaluation::subject::Subject;
use crate::policy::fs::AccessTarget;
use crate::policy::rules::shell::{ShellPattern, compute_initial_bit};
use crate::policy::rules::{Pattern, Rule};
use crate::policy::tool::{Capability, Tool};

pub enum RestrictionMatch<'a> {
    Certain(&'a Rule, Subject<'a>),
    Possible(&'a Rule, Uncertainty<'a>),
}

pub enum Uncertainty<'a> {
    /// The pattern matches the subject with `Match::Maybe`.
    Subject(Subject<'a>),
    /// The analysis can omit a subject that the pattern matches.
    Incomplete(IncompleteReason),
}

/// Returns the first certain match, or else the first possible one.
pub fn match_restrictions<'a>(rules: &'a [Arc<Rule>], analysis: &'a CallAnalysis) -> Option<RestrictionMatch<'a>> {
    let tool = &analysis.call.tool;
    if let Some(rule) = rules.iter().find(|rule| rule.pattern.is_none() && rule.restricts_tool(tool)) {
        return Some(RestrictionMatch::Certain(rule, Subject::Tool(tool)));
    }
    let mut possible = None;
    let program_bits = LazyCell::new(|| compute_program_bits(analysis));
    let can_match_program = |rule: &Rule| match rule.as_shell_pattern() {
        Some(ShellPattern::Restriction(pattern)) => pattern.program_bits & *program_bits != 0,
        _ => true,
    };
    for rule in rules.iter().filter(|rule| can_match_program(rule) && applies_to_call(rule, analysis)) {
        match match_subjects(rule, analysis) {
            Some((Match::Yes, subject)) => return Some(RestrictionMatch::Certain(rule, subject)),
            found if possible.is_none() => {
                let incomplete = find_incomplete_reason(rule, analysis).map(Uncertainty::Incomplete);
                let uncertainty = incomplete.or_else(|| Some(explain_subject(found?.1, analysis)));
                possible = uncertainty.map(|uncertainty| RestrictionMatch::Possible(rule, uncertainty));
            }
            _ => {}
        }
    }
    possible
}

/// The counterpart of `RestrictionPattern::program_bits`. It is never 0, because a pattern on a script's text needs no
/// command.
fn compute_program_bits(analysis: &CallAnalysis) -> u128 {
    let initial_bits = if analysis.is_incomplete() { u128::MAX } else { compute_initial_bit("") };
    analysis.iter_commands().fold(initial_bits, |bits, command| {
        bits | command.program.as_deref().map_or(u128::MAX, compute_initial_bit)
            | compute_initial_bit(command.spec.name)
    })
}

/// Whether the call can have the kind of subject that `rule` matches.
fn applies_to_call(rule: &Rule, analysis: &CallAnalysis) -> bool {
    let (call, is_shell) = (analysis.call, analysis.is_shell());
    match &rule.pattern {
        // A call that is named only `MCP` can be any MCP tool.
        None => call.incomplete_reason.is_some() && call.is_mcp() && rule.can_select_mcp_tool(),
        Some(Pattern::Shell(_) | Pattern::Name(_)) => rule.restricts_tool(&call.tool),
        Some(Pattern::Path(_)) if is_shell => true,
        Some(Pattern::Path(_)) => {
            let capability = if rule.applies_to_writes() { Capability::WritesFiles } else { Capability::ReadsFiles };
            call.tool.has_capability(capability) || (call.has_paths() && !call.tool.is_known())
        }
        Some(Pattern::Sql(_)) => is_shell || call.tool == Tool::Sql || call.is_mcp(),
        Some(Pattern::Domain(_)) => is_shell || call.tool == Tool::WebFetch,
    }
}

/// Returns the first subject with `Match::Yes`, or else the first with `Match::Maybe`.
fn match_subjects<'a>(rule: &Rule, analysis: &'a CallAnalysis) -> Option<(Match, Subject<'a>)> {
    match rule.pattern.as_ref()? {
        Pattern::Shell(ShellPattern::Restriction(pattern)) => {
            find_best_match(analysis.get_scripts().iter().map(|script| {
                let (result, command) = match_script(pattern, script, analysis.fs_cache);
                (result, command.map_or(Subject::Script, Subject::Command))
            }))
        }
        Pattern::Shell(_) => None,
        Pattern::Path(pattern) => {
            let is_write_rule = rule.applies_to_writes();
            let accesses = analysis.iter_file_accesses();
            find_best_match(
                accesses.map(|access| (match_access(pattern, is_write_rule, access, analysis), Subject::Path(access))),
            )
        }
        Pattern::Sql(pattern) => find_best_match(
            analysis
                .iter_statements()
                .map(|statement| (match_statement(pattern, statement), Subject::Statement(statement))),
        ),
        Pattern::Domain(pattern) => {
            analysis.iter_hosts().find(|host| pattern.matches_host(host)).map(|host| (Match::Yes, Subject::Host(host)))
        }
        Pattern::Name(pattern) => {
            let mut names = analysis.call.started_names.iter();
            names.find(|name| pattern.matches_name(name)).map(|name| (Match::Yes, Subject::Name(name)))
        }
    }
}

fn find_best_match<'a>(results: impl Iterator<Item = (Match, Subject<'a>)>) -> Option<(Match, Subject<'a>)> {
    let mut possible = None;
    for result in results {
        match result.0 {
            Match::Yes => return Some(result),
            Match::Maybe => possible = possible.or(Some(result)),
            Match::No => {}
        }
    }
    possible
}

/// The reason that the analysis can omit a subject of the kind that `rule` matches.
fn find_incomplete_reason(rule: &Rule, analysis: &CallAnalysis) -> Option<IncompleteReason> {
    if analysis.is_incomplete() {
        return analysis.get_incomplete_reason();
    }
    match rule.pattern.as_ref()? {
        Pattern::Shell(_) => None,
        Pattern::Path(_) => analysis.has_dynamic_command().then(|| analysis.find_dynamic_program())?,
        Pattern::Sql(_) => analysis.get_sql_incomplete_reason().cloned().or_else(|| analysis.find_dynamic_program()),
        Pattern::Domain(_) => analysis.find_dynamic_host().or_else(|| analysis.find_dynamic_program()),
        Pattern::Name(_) => analysis.call.started_names.is_empty().then_some(IncompleteReason::MissingStartedName),
    }
}

fn explain_subject<'a>(subject: Subject<'a>, analysis: &CallAnalysis) -> Uncertainty<'a> {
    if let Subject::Path(access) = subject
        && let AccessTarget::Path(path) = &access.target
        && !access.resolve_path(analysis.fs_cache).is_resolved()
    {
        return Uncertainty::Incomplete(IncompleteReason::UnresolvedPath(path.clone()));
    }
    Uncertainty::Subject(subject)
}
