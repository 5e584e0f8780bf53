//! Suggested `Bash(…)` patterns: the exact command, and the prefix of its program and subcommands.

use std::borrow::Cow;

use super::prefix_table::find_prefix_length;
use super::suggestions::Suggestions;
use crate::policy::analysis::CallAnalysis;
use crate::policy::analysis::shell::{CommandAnalysis, Field, variables};
use crate::policy::base::Platform;
use crate::policy::evaluation::allow::list_unselected_fields;
use crate::policy::fs::{FileAccess, FileSystemCache};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::syntax::shell::is_variable_name;
use crate::secrets::{has_secret_name, has_secret_value};

pub fn suggest_command_patterns(command: &CommandAnalysis, analysis: &CallAnalysis) -> Suggestions {
    let platform = analysis.fs_cache.environment.platform;
    let narrowest = format_exact_pattern(command, platform).filter(|_| !can_execute_stdin(command, analysis));
    Suggestions { narrowest, wider: format_prefix_pattern(command, analysis.fs_cache) }
}

fn format_field(field: &Field, platform: Platform) -> Option<String> {
    match (platform, variables::split_assignment(field)) {
        _ if !field.is_literal() => None,
        (Platform::Windows, _) => Some(field.text.clone()),
        (_, Some((name, value))) if is_variable_name(name) && !value.text.is_empty() => {
            Some(format!("{name}={}", value.to_shell_source()))
        }
        _ => Some(field.to_shell_source()),
    }
}

fn join_pattern<'f>(fields: impl Iterator<Item = &'f Field>, platform: Platform) -> Option<String> {
    Some(fields.map(|field| format_field(field, platform)).collect::<Option<Vec<_>>>()?.join(" "))
}

fn format_exact_pattern(command: &CommandAnalysis, platform: Platform) -> Option<String> {
    let assignments = command.assignments.iter().filter(|assignment| !variables::is_side_effect_free(assignment));
    join_pattern(assignments.chain(&command.fields), platform)
}

/// Returns `None` unless the operands after the prefix only select what the command acts on.
fn format_prefix_pattern(command: &CommandAnalysis, fs_cache: &FileSystemCache) -> Option<String> {
    // `bin/test` is not the program that the spec of `test` describes.
    if !command.is_found_on_path() || has_opaque_side_effect(command) || has_sensitive_assignment(command) {
        return None;
    }
    let arguments: Cow<[Field]> = match command.arguments.has_attribute(Attribute::SelectsPackages) {
        true => list_unselected_fields(command)?.into_iter().skip(1).cloned().collect(),
        false => command.fields[command.arguments.find_last_ignored_index().unwrap_or(0) + 1..].into(),
    };
    let length = find_prefix_length(command.spec.name, &arguments).or_else(|| count_read_only_subcommands(command))?;
    // A prefix rule covers a cache directory in the workspace without naming it.
    let is_workspace_cache = |index: usize| {
        let mut caches = command.cache_directories.iter().filter(|cache| cache.assignment_index == index);
        let is_in_workspace = |write: &FileAccess| fs_cache.environment.is_in_workspace(write.resolve_path(fs_cache));
        caches.any(|cache| cache.writes.iter().all(is_in_workspace))
    };
    let assignments = (command.assignments.iter().enumerate())
        .filter(|&(index, assignment)| !variables::is_side_effect_free(assignment) && !is_workspace_cache(index))
        .map(|(_, assignment)| assignment);
    let fields = assignments.chain([&command.fields[0]]).chain(arguments.get(..length)?);
    Some(join_pattern(fields, fs_cache.environment.platform)? + ":*")
}

/// Returns `None` unless `command` is read-only, and its spec has neither subcommands nor operands that mutate or run.
fn count_read_only_subcommands(command: &CommandAnalysis) -> Option<usize> {
    let (arguments, spec) = (&command.arguments, command.arguments.spec);
    let is_active_role = |role: &ArgumentRole| *role == ArgumentRole::Mutation || role.starts_command();
    let is_read_only = spec.has_attribute(Attribute::ReadOnly)
        && !spec.attributes.contains_any(&[Attribute::NoWiderRule, Attribute::SqlClient, Attribute::Interpreter])
        && !spec.has_subcommands()
        && !spec.roles().iter().any(is_active_role)
        && arguments.nested_ranges.is_empty()
        && command.not_read_only_reason.is_none();
    let first_index = arguments.find_last_ignored_index().unwrap_or(0) + 1;
    let subcommands = || arguments.operands.iter().filter(|operand| operand.subcommand.is_some());
    let is_contiguous = subcommands().zip(first_index..).all(|(operand, index)| operand.field_index == index);
    (is_read_only && is_contiguous).then(|| subcommands().count())
}

/// Whether an argument executes a program or writes a file that no argument names.
pub fn has_opaque_side_effect(command: &CommandAnalysis) -> bool {
    command.side_effects.iter().any(|side_effect| side_effect.writes.is_empty())
}

/// Whether an assignment holds a secret, or can select the code that runs, as `PATH` and `NODE_OPTIONS` do.
pub fn has_sensitive_assignment(command: &CommandAnalysis) -> bool {
    const CODE_SUFFIXES: [&str; 9] =
        ["PATH", "OPTIONS", "OPTS", "OPT", "FLAGS", "CONFIG", "WRAPPER", "PAGER", "EDITOR"];
    command.assignments.iter().filter(|assignment| !variables::is_side_effect_free(assignment)).any(|assignment| {
        variables::split_assignment(assignment).is_none_or(|(name, value)| {
            variables::is_reserved_variable(name)
                || CODE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
                || has_secret_name(name)
                || has_secret_value(&value.text)
        })
    })
}

/// Whether `command`, or a command that it starts, takes its program or its SQL from stdin. No pattern constrains
/// stdin, so even the exact pattern would allow arbitrary code.
fn can_execute_stdin(command: &CommandAnalysis, analysis: &CallAnalysis) -> bool {
    let has_role = |roles: &[ArgumentRole]| {
        command.iter_arguments().any(|argument| roles.contains(&argument.role) && !is_stdin_name(&argument.field))
    };
    if command.is_sql_client() {
        return !has_role(&[ArgumentRole::Sql, ArgumentRole::SqlFile]);
    }
    if !command.arguments.nested_ranges.is_empty() {
        return analysis.get_scripts().iter().any(|script| {
            let is_child = |child: &&CommandAnalysis| {
                child.parent_index.is_some_and(|index| std::ptr::eq(&script.commands[index], command))
            };
            script.commands.iter().filter(is_child).any(|child| can_execute_stdin(child, analysis))
        });
    }
    if command.not_read_only_reason.is_none() {
        return false;
    }
    if !command.arguments.has_attribute(Attribute::Interpreter) {
        // `make -f -` reads its rules from stdin.
        let mut values = command.iter_option_values();
        return values.any(|value| value.role == ArgumentRole::ReadWithoutOutput && is_stdin_name(&value.field));
    }
    if command.spec.has_attribute(Attribute::ReadsStdin) {
        return true;
    }
    let has_program = has_role(&[ArgumentRole::Code, ArgumentRole::ShellSource, ArgumentRole::ReadWithoutOutput])
        || (command.stdin.is_none() && command.iter_operand_fields().next().is_some_and(|field| !is_stdin_name(field)));
    !has_program
}

fn is_stdin_name(field: &Field) -> bool {
    matches!(field.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0")
}
