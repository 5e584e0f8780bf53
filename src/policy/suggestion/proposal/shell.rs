//! The rules that can be proposed for a command.

use super::clause::{Breadth, Clause};
use crate::policy::analysis::CallAnalysis;
use crate::policy::analysis::shell::{CommandAnalysis, Field, get_program_name};
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::specs::{Attribute, CommandSpec, find_spec};
use crate::policy::suggestion::cover::Candidate;
use crate::policy::suggestion::prefix_table::is_executing_subcommand;
use crate::policy::suggestion::shell::{has_opaque_side_effect, has_sensitive_assignment, suggest_command_patterns};
use crate::policy::suggestion::suggestions::Suggestions;

const EXECUTING_ATTRIBUTES: [Attribute; 4] =
    [Attribute::Interpreter, Attribute::Wrapper, Attribute::SqlClient, Attribute::NoWiderRule];

/// In order of preference: `Bash(read-only)`, the prefix, and the exact command.
pub fn list_candidates(command: &CommandAnalysis, analysis: &CallAnalysis) -> Vec<Candidate<Clause>> {
    let tool = &analysis.call.tool;
    let Suggestions { narrowest, wider } = suggest_command_patterns(command, analysis).into_rules(tool);
    let exact_rule = narrowest.filter(|_| can_propose_exact_rule(command, wider.is_some(), analysis));
    let mut clauses = Vec::new();
    if command.not_read_only_reason.is_none() {
        let mut clause = Clause::from_rule(exact_rule.clone(), Breadth::Exact);
        // A prefix does not cover the `cd` that `git -C` implies.
        let has_ignored_options = command.arguments.find_last_ignored_index().is_some();
        clause.add_rule(wider.clone().filter(|_| !has_ignored_options), Breadth::General);
        clause.mark_narrower_rules();
        clause.add_rule(format!("{}(read-only)", tool.get_name()), Breadth::General);
        clauses.push(clause);
    }
    let mut prefix_clause = Clause::from_rule(exact_rule.clone(), Breadth::Exact);
    prefix_clause.mark_narrower_rules();
    prefix_clause.add_rule(wider, Breadth::General);
    clauses.extend([prefix_clause, Clause::from_rule(exact_rule, Breadth::Exact)]);
    clauses.into_iter().filter_map(Clause::into_candidate).collect()
}

/// An exact pattern constrains neither stdin nor the contents of a script, and it lifts the protection of its operands.
fn can_propose_exact_rule(command: &CommandAnalysis, has_prefix_rule: bool, analysis: &CallAnalysis) -> bool {
    let is_protected = |access: &FileAccess| {
        !(access.is_implied && access.kind == AccessKind::Metadata) && analysis.get_protection(access).is_some()
    };
    command.arguments.nested_ranges.is_empty()
        && !command.arguments.attributes.contains_any(&EXECUTING_ATTRIBUTES)
        && !has_opaque_side_effect(command)
        && !has_sensitive_assignment(command)
        && (has_prefix_rule || !may_start_interpreter(command, analysis))
        && !command.iter_file_accesses().any(is_protected)
}

/// Whether the arguments or the stdin of a command that has no prefix rule suggest that it runs another program.
fn may_start_interpreter(command: &CommandAnalysis, analysis: &CallAnalysis) -> bool {
    let is_interpreter = |spec: &CommandSpec| spec.attributes.contains_any(&EXECUTING_ATTRIBUTES);
    let names_interpreter = |field: &Field| {
        let program = get_program_name(field, analysis.fs_cache.environment.platform);
        field.text != "." && program.as_deref().and_then(find_spec).is_some_and(is_interpreter)
    };
    let is_unknown = command.spec.is_unknown();
    command.stdin.is_some()
        || command.iter_operand_fields().any(|field| {
            is_executing_subcommand(field) || if is_unknown { names_interpreter(field) } else { field.text == "run" }
        })
}
