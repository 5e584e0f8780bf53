//! The SQL that the subcommands of `snow` other than `snow sql` generate.
//!
//! A subcommand that lists or describes objects, and `snow object drop`, are translated to the equivalent statement.
//! The SQL of any other subcommand that uses the account is unknown.

use super::analyzer::SqlText;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::ShellIncompleteReason;

/// Command groups that access no database object.
const GROUPS_WITHOUT_OBJECTS: [&str; 10] =
    ["connection", "auth", "helpers", "init", "plugin", "ai", "feedback", "upgrade", "custom-image", "postgres"];
/// Subcommands of any group that access no database object.
#[rustfmt::skip]
const VERBS_WITHOUT_OBJECTS: [&str; 11] = [
    "build", "bundle", "validate", "lookup", "login", "token", "complete", "extract-answer", "sentiment", "summarize",
    "translate",
];
/// Subcommands that read the object in their first operand. Every `list-*` subcommand also does.
const DESCRIBE_VERBS: [&str; 9] =
    ["describe", "status", "get-url", "url", "open", "logs", "events", "metrics", "history"];
/// Groups inside another group, as in `snow app version list`.
const NESTED_GROUPS: [&str; 4] = ["version", "release-channel", "release-directive", "package"];
/// Groups whose name differs from the type of their objects.
const GROUP_TYPES: [(&str, &str); 5] = [
    ("git", "git repository"),
    ("dbt", "dbt project"),
    ("dcm", "dcm project"),
    ("bundle", "code bundle"),
    ("app", "application"),
];

pub fn find_generated_sql(command: &ParsedCommand) -> Option<SqlText> {
    let operands = &command.arguments.operands;
    let words: Vec<_> = operands.iter().map(|operand| command.fields[operand.field_index].text.as_str()).collect();
    let (group, verb, arguments) = split_subcommand(&words)?;
    // After an unlisted option, the operands can have other positions.
    let is_ambiguous_before = |count: usize| operands.iter().take(count).any(|operand| operand.may_be_value);
    let is_without_objects = (GROUPS_WITHOUT_OBJECTS.contains(&group) && !is_ambiguous_before(1))
        || (VERBS_WITHOUT_OBJECTS.contains(&verb) && !is_ambiguous_before(words.len() - arguments.len()));
    let is_help_query = command.arguments.has_option("--help") && command.arguments.is_fully_parsed();
    if is_without_objects || is_help_query {
        return None;
    }
    let dynamic_field = command.iter_operand_fields().find(|field| !field.is_literal());
    if let Some(field) = dynamic_field {
        return Some(Err(ShellIncompleteReason::DynamicSql(field.into())));
    }
    let create_unknown_sql = || Err(ShellIncompleteReason::GeneratedSql(verb.into()));
    if is_ambiguous_before(words.len()) {
        return Some(create_unknown_sql());
    }
    let (object_type, arguments) = match (group, arguments) {
        ("object" | "snowpark" | "logs", [object_type, rest @ ..]) => (*object_type, rest),
        _ => (
            GROUP_TYPES.iter().find(|(name, _)| *name == group).map_or(group, |(_, object_type)| object_type),
            arguments,
        ),
    };
    let object_type = object_type.replace('-', " ");
    let is_describe_verb = DESCRIBE_VERBS.contains(&verb) || verb.starts_with("list-");
    Some(match (verb, arguments) {
        ("drop", [name]) if group == "object" => Ok(format!("drop {object_type} {name}")),
        ("list", []) => build_show_statement(command, &object_type),
        ("list-files", [path]) if path.contains("://") || path.starts_with('@') => Ok(format!("list '{path}'")),
        ("list-files", [path]) => Ok(format!("list '@{path}'")),
        (_, [name]) if is_describe_verb => Ok(format!("describe {object_type} {name}")),
        // The project's `snowflake.yml` names the object, and project files are not analyzed.
        (_, []) if is_describe_verb => return None,
        _ => create_unknown_sql(),
    })
}

/// Returns the command group, the subcommand and its operands, or `None` if `words` has no subcommand.
fn split_subcommand<'w, 'a>(words: &'w [&'a str]) -> Option<(&'a str, &'a str, &'w [&'a str])> {
    match words {
        ["logs", arguments @ ..] => Some(("logs", "logs", arguments)),
        ["spcs", "image-registry", "url", ..] => None,
        ["spcs", rest @ ..] if rest.first() != Some(&"spcs") => split_subcommand(rest),
        [group, nested_group, verb, arguments @ ..] if NESTED_GROUPS.contains(nested_group) => {
            Some((group, verb, arguments))
        }
        [group, verb, arguments @ ..] => Some((group, verb, arguments)),
        _ => None,
    }
}

/// Without `--in`, the command lists the schema or the database that its connection options select.
fn build_show_statement(command: &ParsedCommand, object_type: &str) -> SqlText {
    let get_values = |name: &str| -> Result<Vec<String>, ShellIncompleteReason> {
        let values =
            command.arguments.find_option(name).into_iter().flat_map(|option| option.iter_values(&command.fields));
        values
            .map(|(_, field)| {
                field
                    .get_single_text()
                    .map(str::to_owned)
                    .ok_or_else(|| ShellIncompleteReason::DynamicSql(field.as_ref().into()))
            })
            .collect()
    };
    let filter: String = get_values("--like")?.iter().map(|pattern| format!(" like '{pattern}'")).collect();
    let scope = match (&get_values("--in")?[..], &get_values("--database")?[..], &get_values("--schema")?[..]) {
        ([scope_type, name], ..) => format!(" in {} {name}", scope_type.replace('-', " ")),
        (_, [database], [schema]) => format!(" in schema {database}.{schema}"),
        (_, [database], _) => format!(" in database {database}"),
        (_, _, [schema]) => format!(" in schema {schema}"),
        _ => String::new(),
    };
    Ok(format!("show {object_type}s{filter}{scope}"))
}
