//! Matches allow rules against every subject of a call.

use super::context::{AllowContext, AllowMatch, ProtectedPaths};
use super::no_match::{CallCause, NoMatch};
use super::path::match_access;
use super::shell::match_script;
use crate::policy::analysis::CallAnalysis;
use crate::policy::evaluation::subject::Subject;
use crate::policy::rules::{Pattern, Rule};
use crate::policy::tool::Tool;

/// On success, returns the rules that allow the call. The list is never empty.
pub fn match_allow_rules<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    analysis: &'a CallAnalysis,
    protected_paths: ProtectedPaths,
) -> Result<Vec<AllowMatch<'a>>, NoMatch<'a>> {
    let context = AllowContext { rules: rules.collect(), analysis, protected_paths };
    let (call, incomplete_reason) = (analysis.call, analysis.input_incomplete_reason.as_ref());
    let is_unidentified_mcp_call = call.is_mcp() && call.incomplete_reason.is_some();
    let mut tool_rules = context.rules.clone();
    tool_rules.retain(|rule| rule.selects_tool(&call.tool));
    if tool_rules.is_empty() || is_unidentified_mcp_call {
        return Err(NoMatch::Subject(Subject::Tool(&call.tool)));
    }
    // A malformed patch can modify a protected path that the analysis does not list.
    let can_hide_protected_path = incomplete_reason.is_some()
        && call.tool == Tool::ApplyPatch
        && protected_paths == ProtectedPaths::RequireOwnRule;
    match (tool_rules.iter().find(|rule| rule.pattern.is_none()), incomplete_reason) {
        (Some(rule), _) if !can_hide_protected_path => match_tool_rule(&context, rule),
        (_, Some(reason)) => Err(context.reject_call(CallCause::Incomplete(reason))),
        (_, None) => match_patterns(&context, &tool_rules),
    }
}

/// A rule without a pattern covers everything except the protected paths of a file tool.
fn match_tool_rule<'a>(context: &AllowContext<'a, '_>, rule: &'a Rule) -> Result<Vec<AllowMatch<'a>>, NoMatch<'a>> {
    let tool = &context.analysis.call.tool;
    let mut matches = vec![AllowMatch { rule, subject: Subject::Tool(tool) }];
    for access in context.analysis.get_tool_accesses().iter().filter(|access| context.get_protection(access).is_some())
    {
        matches.push(match_access(context, tool, access)?);
    }
    Ok(matches)
}

fn match_patterns<'a>(
    context: &AllowContext<'a, '_>,
    tool_rules: &[&'a Rule],
) -> Result<Vec<AllowMatch<'a>>, NoMatch<'a>> {
    let analysis = context.analysis;
    let find_rule = |subject: Subject<'a>, is_match: &dyn Fn(&Pattern) -> bool| {
        let rule = tool_rules.iter().find(|rule| rule.pattern.as_ref().is_some_and(is_match));
        rule.map(|rule| AllowMatch { rule, subject }).ok_or(NoMatch::Subject(subject))
    };
    let mut matches = Vec::new();
    for script_index in 0..analysis.get_scripts().len() {
        match_script(context, script_index, tool_rules, &mut matches)?;
    }
    for sql in analysis.iter_sql_from(None) {
        context.match_sql(sql, &mut matches)?;
    }
    for access in analysis.get_tool_accesses() {
        matches.push(match_access(context, &analysis.call.tool, access)?);
    }
    for url in analysis.get_urls() {
        if let Some(reason) = &url.incomplete_reason {
            return Err(context.reject_call(CallCause::Incomplete(reason)));
        }
        let host = url.host.as_deref().ok_or_else(|| context.reject_call(CallCause::NoHost))?;
        matches.push(find_rule(Subject::Host(host), &|it| matches!(it, Pattern::Domain(it) if it.matches_host(host)))?);
    }
    for name in &analysis.call.started_names {
        matches.push(find_rule(Subject::Name(name), &|it| matches!(it, Pattern::Name(it) if it.matches_name(name)))?);
    }
    if matches.is_empty() { Err(context.reject_call(CallCause::NoSubject)) } else { Ok(matches) }
}
