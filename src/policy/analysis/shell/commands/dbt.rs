//! `dbt`, and the SQL on its command line. The SQL in a project's models and macros is not analyzed.

use super::analyzer::{CommandAnalyzer, SqlText};
use super::sql_clients::{TEMPLATE_DELIMITERS, find_dynamic_argument};
use crate::policy::analysis::shell::arguments::Argument;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::ShellIncompleteReason;
use crate::policy::base::limits::MAX_SQL_TEXTS;
use crate::policy::specs::ArgumentRole;

const SUBCOMMANDS_WITH_SQL: [&str; 3] = ["show", "compile", "run-operation"];
/// Built-in macros that execute their argument as SQL.
const SQL_MACROS: [&str; 3] = ["run_query", "statement", "run_sql"];
/// The project's configuration determines the relation that `ref` or `source` returns, so its name is computed.
const COMPUTED_RELATION: &str = " identifier($dbt_relation) ";

pub struct Dbt;

impl CommandAnalyzer for Dbt {
    fn find_sql_texts(&self, command: &ParsedCommand) -> Vec<SqlText> {
        let mut texts = Vec::new();
        for Argument { field, .. } in command.iter_option_values().filter(|value| value.role == ArgumentRole::Sql) {
            match field.get_possible_texts().filter(|values| values.len() <= MAX_SQL_TEXTS) {
                Some(values) => texts.extend(values.iter().flat_map(|value| render_template(value))),
                None => texts.push(Err(ShellIncompleteReason::DynamicSql(field.as_ref().into()))),
            }
        }
        // An operand after an unlisted option can be the subcommand or that option's value.
        let operands = &command.arguments.operands;
        let candidate_count = operands.iter().take_while(|operand| operand.may_be_value).count() + 1;
        let may_run_subcommand = |names: &[&str]| {
            let mut fields = operands.iter().take(candidate_count).map(|operand| &command.fields[operand.field_index]);
            fields.any(|field| field.get_single_text().is_none_or(|text| names.contains(&text)))
        };
        // An expansion can supply `--inline`.
        texts.extend(find_dynamic_argument(command).filter(|_| may_run_subcommand(&SUBCOMMANDS_WITH_SQL)));
        texts.extend(find_macro_sql(command).filter(|_| may_run_subcommand(&["run-operation"])));
        texts
    }
}

/// Matches a macro that executes SQL, or `--args` that can pass SQL to a macro.
fn find_macro_sql(command: &ParsedCommand) -> Option<SqlText> {
    let arguments = command.find_option_value("--args")?;
    let has_sql_key = |text: &str| {
        let text = text.to_ascii_lowercase();
        ["sql", "query", "statement"].iter().any(|key| text.contains(key))
    };
    let runs_sql_macro =
        command.iter_operand_fields().any(|field| SQL_MACROS.iter().any(|name| field.text.ends_with(name)));
    (runs_sql_macro || arguments.get_single_text().is_none_or(has_sql_key))
        .then(|| Err(ShellIncompleteReason::DynamicSql(arguments.as_ref().into())))
}

/// Replaces each `{{ ref(…) }}` and `{{ source(…) }}` with `COMPUTED_RELATION`. Any other Jinja can render or execute
/// arbitrary SQL, so it adds an error after the text, whose statements deny rules can still match.
fn render_template(template: &str) -> Vec<SqlText> {
    let (mut sql, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("{{")
        && let Some((expression, after)) = after.split_once("}}")
        && is_relation_call(expression)
    {
        sql.extend([before, COMPUTED_RELATION]);
        rest = after;
    }
    sql.push_str(rest);
    let jinja_delimiters = TEMPLATE_DELIMITERS.iter().filter(|delimiter| delimiter.starts_with('{'));
    let template_offset = jinja_delimiters.filter_map(|delimiter| sql.find(delimiter)).min();
    let error = template_offset.map(|offset| Err(ShellIncompleteReason::SqlTemplate(sql[offset..].into())));
    [Ok(sql)].into_iter().chain(error).collect()
}

/// Whether `expression` is one call of `ref` or `source`, with no nested call, attribute or filter.
fn is_relation_call(expression: &str) -> bool {
    let call = expression.trim().strip_suffix(')').and_then(|call| call.split_once('('));
    call.is_some_and(|(function, arguments)| {
        matches!(function.trim_end(), "ref" | "source")
            && arguments.chars().all(|c| c.is_alphanumeric() || c.is_whitespace() || "_-'\",=".contains(c))
    })
}
