//! `snow`, `snowsql` and `psql`, and the SQL that they send.

use super::analyzer::{CommandAnalyzer, SqlText};
use super::psql_commands::convert_describe_commands;
use super::snow_subcommands::find_generated_sql;
use crate::policy::analysis::shell::arguments::Argument;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::MAX_SQL_TEXTS;
use crate::policy::base::{NotReadOnlyReason, ShellIncompleteReason};
use crate::policy::specs::ArgumentRole;

/// Client settings that affect only the output format or error handling.
#[rustfmt::skip]
const OUTPUT_SETTINGS: [&str; 11] = [
    "on_error_stop=", "pager=off", "format=", "footer=", "border=", "output_format=", "friendly=", "header=", "timing=",
    "quiet=", "exit_on_error=",
];
pub(super) const TEMPLATE_DELIMITERS: [&str; 4] = ["<%", "{{", "{%", "{#"];

pub struct Psql;

impl CommandAnalyzer for Psql {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        validate_client_arguments(command)
    }

    fn find_sql_texts(&self, command: &ParsedCommand) -> Vec<SqlText> {
        let mut texts = collect_sql_texts(command);
        texts.extend(command.arguments.has_option("--list").then(|| Ok(r"\l".to_owned())));
        let convert_text = |text: SqlText| match text.as_deref().ok().and_then(convert_describe_commands) {
            Some(statements) => statements.into_iter().map(Ok).collect(),
            None => vec![text],
        };
        append_client_reasons(texts.into_iter().flat_map(convert_text), |sql| {
            find_psql_syntax(sql, command.stdin.is_some())
        })
    }
}

pub struct SnowSql;

impl CommandAnalyzer for SnowSql {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        validate_client_arguments(command)
    }

    fn find_sql_texts(&self, command: &ParsedCommand) -> Vec<SqlText> {
        append_client_reasons(collect_sql_texts(command), find_snowflake_client_syntax)
    }
}

pub struct Snow;

impl CommandAnalyzer for Snow {
    fn find_sql_texts(&self, command: &ParsedCommand) -> Vec<SqlText> {
        if command.is_sql_client() {
            return append_client_reasons(collect_sql_texts(command), find_snowflake_client_syntax);
        }
        // `snow "$x"` can expand to `snow sql`.
        find_dynamic_argument(command).into_iter().chain(find_generated_sql(command)).collect()
    }
}

fn validate_client_arguments(command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
    command.iter_arguments().try_for_each(|Argument { role, field, .. }| match role {
        ArgumentRole::Setting if !field.is_literal() || !field.starts_with_any(&OUTPUT_SETTINGS) => {
            Err(NotReadOnlyReason::Argument { argument: field.as_ref().into(), command: command.format_name() })
        }
        ArgumentRole::Database if !field.is_literal() || field.text.contains(['=', ':']) => {
            Err(NotReadOnlyReason::Connection(field.as_ref().into()))
        }
        _ => Ok(()),
    })
}

fn collect_sql_texts(command: &ParsedCommand) -> Vec<SqlText> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let mut texts = Vec::new();
    let mut reads_stdin = arguments.has_option("--stdin");
    for Argument { role, field, .. } in command.iter_option_values() {
        match (role, field.get_possible_texts()) {
            (ArgumentRole::Sql, Some(values)) if values.len() <= MAX_SQL_TEXTS => {
                texts.extend(values.iter().cloned().map(Ok))
            }
            (ArgumentRole::Sql, _) => texts.push(Err(ShellIncompleteReason::DynamicSql(field.as_ref().into()))),
            (ArgumentRole::SqlFile, _) if field.equals_literal("-") || field.equals_literal("/dev/stdin") => {
                reads_stdin = true
            }
            (ArgumentRole::SqlFile, _) => texts.push(Err(ShellIncompleteReason::SqlFromFile(field.as_ref().into()))),
            _ => {}
        }
    }
    let is_help_query = matches!(fields.len(), 2 | 3)
        && fields[1..].iter().any(|field| field.equals_literal("--help") || field.equals_literal("--version"));
    if reads_stdin || (texts.is_empty() && !is_help_query && !arguments.has_option("--list")) {
        let sql = command.stdin.as_ref().and_then(Value::get_single_text);
        texts.push(sql.map(str::to_owned).ok_or_else(|| ShellIncompleteReason::SqlFromStdin(command.format_name())));
    }
    texts.extend(find_dynamic_argument(command));
    texts
}

/// `find_client_syntax` returns the reason that the client can send something other than the given SQL.
fn append_client_reasons(
    texts: impl IntoIterator<Item = SqlText>,
    find_client_syntax: impl Fn(&str) -> Option<ShellIncompleteReason>,
) -> Vec<SqlText> {
    // SQL with client syntax is kept alongside its reason, so that deny rules still match its statements.
    let append_reason = |text: SqlText| {
        let reason = text.as_deref().ok().and_then(&find_client_syntax);
        [text].into_iter().chain(reason.map(Err))
    };
    texts.into_iter().flat_map(append_reason).collect()
}

pub(super) fn find_dynamic_argument(command: &ParsedCommand) -> Option<SqlText> {
    Some(Err(ShellIncompleteReason::DynamicSql((&command.fields[command.arguments.first_dynamic_index?]).into())))
}

fn find_psql_syntax(sql: &str, has_stdin: bool) -> Option<ShellIncompleteReason> {
    if let Some(offset) = sql.find('\\') {
        return Some(ShellIncompleteReason::SqlClientCommand(sql[offset..].into()));
    }
    // `a::int` is a cast. `:name` is a variable in stdin, but not in the value of `-c`.
    let without_casts = has_stdin.then(|| sql.replace("::", ""))?;
    find_marker(&without_casts, ':', starts_with_variable_name)
        .map(|text| ShellIncompleteReason::SqlTemplate(text.into()))
}

fn find_snowflake_client_syntax(sql: &str) -> Option<ShellIncompleteReason> {
    if let Some(text) = find_marker(sql, '!', |suffix| suffix.trim_start().starts_with(char::is_alphabetic)) {
        return Some(ShellIncompleteReason::SqlClientCommand(text.into()));
    }
    let template = TEMPLATE_DELIMITERS.iter().find_map(|delimiter| sql.find(delimiter)).map(|offset| &sql[offset..]);
    let template = template.or_else(|| find_marker(sql, '&', starts_with_variable_name));
    template.map(|text| ShellIncompleteReason::SqlTemplate(text.into()))
}

/// The rest of `sql` from the first ASCII `marker` whose following text satisfies `predicate`.
fn find_marker(sql: &str, marker: char, predicate: impl Fn(&str) -> bool) -> Option<&str> {
    sql.match_indices(marker).map(|(offset, _)| &sql[offset..]).find(|text| predicate(&text[1..]))
}

fn starts_with_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || "_{'\"".contains(c))
}
