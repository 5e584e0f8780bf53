//! `kubectl`, whose resource types have plural and short names.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::arguments::Operand;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess};

/// Subcommands whose first operand is the name of a pod or a node, not a resource type.
const NAME_SUBCOMMANDS: [&str; 10] =
    ["attach", "cordon", "cp", "debug", "drain", "exec", "logs", "port-forward", "run", "uncordon"];
/// Subcommands that have a second subcommand before the resource type.
const GROUP_SUBCOMMANDS: [&str; 4] = ["apply", "auth", "rollout", "set"];

pub struct Kubectl;

impl CommandAnalyzer for Kubectl {
    /// An output format such as `go-template-file=PATH` prints the text of that file.
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        for value in command.iter_option_values() {
            let format_name = value.field.get_literal_prefix().split_inclusive('=').next().unwrap_or_default();
            if format_name.ends_with("file=") {
                accesses.extend(resolver.resolve_field(
                    &value.field.skip_bytes(format_name.len()),
                    AccessKind::Read,
                    None,
                ));
            }
        }
        accesses
    }

    fn compare_operand(
        &self,
        command: &ParsedCommand,
        operand: &Operand,
        rule_text: &str,
        _matches_rule: &dyn Fn(&str) -> bool,
    ) -> Option<bool> {
        let text = &command.fields[operand.field_index].text;
        let is_same_type = get_resource_type(text) == get_resource_type(rule_text)
            && (text.contains('/') || !is_resource_name(command, operand));
        is_same_type.then(|| !rule_text.contains('/') || text.rsplit('/').next() == rule_text.rsplit('/').next())
    }
}

/// Whether `operand` is certainly after the position of the resource type.
fn is_resource_name(command: &ParsedCommand, operand: &Operand) -> bool {
    let mut preceding_fields = (command.arguments.operands.iter())
        .take_while(|other| other.field_index < operand.field_index)
        .filter(|other| !other.may_be_value)
        .map(|other| &command.fields[other.field_index]);
    match preceding_fields.next().filter(|field| field.is_literal()).map(|field| field.text.as_str()) {
        Some(subcommand) if NAME_SUBCOMMANDS.contains(&subcommand) => true,
        Some(subcommand) if !GROUP_SUBCOMMANDS.contains(&subcommand) => {
            preceding_fields.next().is_some_and(|field| field.is_literal())
        }
        // `auth can-i VERB TYPE` has the most operands before its type.
        Some(subcommand) => {
            preceding_fields.take_while(|field| field.is_literal()).nth(1 + usize::from(subcommand == "auth")).is_some()
        }
        None => false,
    }
}

/// Returns `namespace` for `ns`, `namespaces` and `namespace/a`.
fn get_resource_type(operand: &str) -> &str {
    match operand.split('/').next().unwrap_or(operand) {
        "ns" => "namespace",
        "po" => "pod",
        "no" => "node",
        "svc" => "service",
        "deploy" => "deployment",
        "sts" => "statefulset",
        "cm" => "configmap",
        "pvc" => "persistentvolumeclaim",
        name => name.strip_suffix('s').unwrap_or(name),
    }
}
