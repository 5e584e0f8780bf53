//! Selects the subject of a call that needs a rule, and verifies each suggestion by evaluating it.

use super::cover::{RuleCache, can_cover_call, cover_call, find_first_subject};
use super::path::{select_path_tool, suggest_path_patterns};
use super::shell::suggest_command_patterns;
use super::sql::{SqlSuggestions, suggest_patterns};
use super::suggestions::Suggestions;
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::limits::MAX_SUGGESTION_SUBJECT_BYTES;
use crate::policy::evaluation::Subject;
use crate::policy::evaluation::allow::{ProtectedPaths, match_allow_rules};
use crate::policy::fs::AccessKind;
use crate::policy::rules::normalize::list::{is_single_rule, split_grant_list};
use crate::policy::rules::{Rule, RuleKind, RuleSet};
use crate::policy::tool::{MCP_PREFIX, Tool};

/// Ignores deny and ask rules, which take precedence over any grant.
pub fn suggest_rules(rules: &RuleSet, analysis: &CallAnalysis) -> Suggestions {
    let call = analysis.call;
    if analysis.input_incomplete_reason.is_some() || call.subject.len() > MAX_SUGGESTION_SUBJECT_BYTES {
        return Suggestions::default();
    }
    let mut active_rules: Vec<_> = rules.iter_allow_rules(call).filter(|rule| can_cover_call(rule, analysis)).collect();
    let mut result = match_allow_rules(active_rules.iter().copied(), analysis, ProtectedPaths::RequireOwnRule);
    if result.is_ok() {
        // For a call that is already allowed, suggest a rule that is sufficient alone.
        active_rules.clear();
        result = match_allow_rules([].into_iter(), analysis, ProtectedPaths::RequireOwnRule);
    }
    let is_sufficient = |text: &String| {
        is_single_rule(text)
            && Rule::parse(text, RuleKind::Allow, analysis.fs_cache).is_ok_and(|rule| {
                let extended_rules = active_rules.iter().copied().chain([&rule]);
                match_allow_rules(extended_rules, analysis, ProtectedPaths::RequireOwnRule).is_ok()
            })
    };
    match &call.tool {
        Tool::Mcp(name) => suggest_mcp_rules(name).filter_rules(is_sufficient),
        Tool::Sql => {
            let patterns: Vec<_> = active_rules.iter().filter_map(|rule| rule.as_sql_pattern()).collect();
            let statements: Vec<_> = analysis.iter_statements().collect();
            let SqlSuggestions { narrowest, wider } = suggest_patterns(&statements, &patterns);
            Suggestions { narrowest, wider }.into_rules(&Tool::Sql).filter_rules(is_sufficient)
        }
        // In a later call, the same command can write to a different current database.
        _ if analysis.writes_to_partial_name() => Suggestions::default(),
        _ => {
            let subject = result.err().and_then(|no_match| no_match.get_subject());
            let suggest = |subject| suggest_subject_rules(subject, analysis).filter_rules(is_sufficient);
            let mut candidates = iter_candidate_subjects(analysis, subject).map(suggest);
            let mut suggestions = candidates.find(|suggestions| !suggestions.is_empty()).unwrap_or_default();
            // No rule on one path covers a command that writes several, but the exact command does.
            if let (Some(Subject::Path(write)), None) = (subject, &suggestions.narrowest) {
                let mut writers = analysis.iter_commands().filter(|_| write.kind == AccessKind::Write);
                let writer = writers.find(|command| command.iter_file_accesses().any(|it| std::ptr::eq(it, write)));
                suggestions.narrowest = writer.and_then(|command| suggest(Subject::Command(command)).narrowest);
            }
            if suggestions.narrowest.is_none() && analysis.is_shell() {
                suggestions.narrowest = suggest_rule_list(&active_rules, analysis, |_, rules| rules.narrowest);
                // A wider list has only prefix rules, so it grants no directory together with a program.
                let select_prefix = |subject: Subject, rules: Suggestions| {
                    rules.wider.filter(|_| matches!(subject, Subject::Command(_)))
                };
                suggestions.wider =
                    suggestions.wider.or_else(|| suggest_rule_list(&active_rules, analysis, select_prefix));
            }
            suggestions
        }
    }
}

/// Returns a comma-separated list of the rules that `select_rule` selects for each uncovered subject of a script.
fn suggest_rule_list(
    active_rules: &[&Rule],
    analysis: &CallAnalysis,
    select_rule: impl Fn(Subject, Suggestions) -> Option<String>,
) -> Option<String> {
    let covering_rules = cover_call(active_rules, analysis, &RuleCache::default(), |subject| {
        let rule = select_rule(subject, suggest_subject_rules(subject, analysis));
        Vec::from_iter(rule.map(|rule| vec![(rule, matches!(subject, Subject::Path(_)))]))
    });
    let mut rules: Vec<_> = covering_rules?.into_iter().map(|found| (found.value, found.rule.text.clone())).collect();
    // `split_grant_list` requires the shell rules first.
    rules.sort_by_key(|(is_path_rule, _)| *is_path_rule);
    let rules: Vec<_> = rules.into_iter().map(|(_, text)| text).collect();
    let list = rules.join(", ");
    // Parentheses in an argument must not move the boundaries between the rules.
    (split_grant_list(&list) == rules && rules.iter().all(|rule| is_single_rule(rule))).then_some(list)
}

/// The subjects for which one additional rule can be sufficient, in order of preference.
fn iter_candidate_subjects<'a>(
    analysis: &'a CallAnalysis,
    unmatched_subject: Option<Subject<'a>>,
) -> impl Iterator<Item = Subject<'a>> {
    let sql_client = analysis.iter_commands().find(|command| command.is_sql_client()).map(Subject::Command);
    [unmatched_subject, sql_client, find_first_subject(analysis)].into_iter().flatten()
}

pub fn suggest_subject_rules(subject: Subject, analysis: &CallAnalysis) -> Suggestions {
    let tool = &analysis.call.tool;
    let create_single_rule = |narrowest| Suggestions { narrowest, wider: None }.into_rules(tool);
    match subject {
        Subject::Command(command) => suggest_command_patterns(command, analysis).into_rules(tool),
        Subject::Path(access) => suggest_path_patterns(access, analysis).into_rules(select_path_tool(access, analysis)),
        Subject::Host(host) => create_single_rule((!host.contains('*')).then(|| format!("domain:{host}"))),
        Subject::Name(name) => create_single_rule((!name.contains(['*', '?'])).then(|| name.to_owned())),
        Subject::Tool(_) | Subject::Script | Subject::Statement(_) => Suggestions::default(),
    }
}

pub fn suggest_mcp_rules(name: &str) -> Suggestions {
    // A name without a tool part would parse as a rule on the entire server.
    let parts = name[MCP_PREFIX.len()..].split_once("__").filter(|_| !name.contains(['*', '?']));
    let Some((server, _)) = parts else { return Suggestions::default() };
    Suggestions { narrowest: Some(name.to_owned()), wider: Some(format!("{MCP_PREFIX}{server}__*")) }
}
