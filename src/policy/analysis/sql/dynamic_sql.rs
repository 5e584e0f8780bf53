//! Detects dynamic SQL, scripting blocks and stored code, whose statements cannot be analyzed.

use super::functions::executes_dynamic_sql;
use crate::policy::base::limits::MAX_DYNAMIC_CALL_LOOKAHEAD_TOKENS;
use crate::policy::syntax::sql::{ObjectType, Statement, Token, has_any_token_at, has_token_at};

/// The first tokens of scripting statements. `<` starts a block label and `!` starts a client command.
#[rustfmt::skip]
const SCRIPTING_TOKENS: [&str; 18] = [
    "DECLARE", "DO", "PREPARE", "EXEC", "IF", "ELSE", "ELSEIF", "CASE", "FOR", "WHILE", "LOOP", "REPEAT", "LET",
    "RETURN", "EXCEPTION", "END", "<", "!",
];

/// The index of the token that starts dynamic SQL or a scripting block.
pub fn find_dynamic_sql(statement: &Statement) -> Option<usize> {
    let tokens = &statement.tokens[..];
    if starts_scripting_block(statement.get_main_tokens()) {
        return Some(statement.start_index);
    }
    let mut start_indices = statement.iter_start_indices();
    start_indices.find(|&index| starts_dynamic_execute(&tokens[index..])).or_else(|| find_dynamic_expression(tokens))
}

fn starts_scripting_block(tokens: &[Token]) -> bool {
    match tokens {
        [first, second, rest @ ..] if first.has_text("BEGIN") => {
            let is_transaction = second.has_any_text(&["TRANSACTION", "WORK", "NAME", "ISOLATION", "READ"]);
            !is_transaction || rest.iter().any(|token| token.has_text(":"))
        }
        _ => has_any_token_at(tokens, 0, &SCRIPTING_TOKENS),
    }
}

/// Matches `EXECUTE IMMEDIATE` and the execution of a prepared statement. `EXECUTE TASK` and the other excluded forms
/// execute a named object, as `CALL` does.
fn starts_dynamic_execute(tokens: &[Token]) -> bool {
    has_token_at(tokens, 0, "EXECUTE") && !has_any_token_at(tokens, 1, &["TASK", "ALERT", "NOTEBOOK", "DBT", "JOB"])
}

/// Finds, at any index, `EXECUTE IMMEDIATE`, a function such as `TO_QUERY(…)` that executes a string, or
/// `IDENTIFIER(text)(…)`, which calls the function that `text` names.
fn find_dynamic_expression(tokens: &[Token]) -> Option<usize> {
    let is_dynamic_call = |index: usize| {
        let is_table_name =
            index > 0 && tokens[index - 1].has_any_text(&["TABLE", "INTO", "VIEW", "EXISTS", "REFERENCES"]);
        let close_distance =
            tokens[index..].iter().take(MAX_DYNAMIC_CALL_LOOKAHEAD_TOKENS).position(|token| token.has_text(")"));
        !is_table_name && close_distance.is_some_and(|distance| has_token_at(tokens, index + distance + 1, "("))
    };
    tokens.windows(2).enumerate().find_map(|(index, pair)| match (pair[0].text, pair[1].text) {
        (".", _) => executes_dynamic_sql(tokens, index + 1).then_some(index + 1),
        (_, "(") => (executes_dynamic_sql(tokens, index) || (pair[0].has_text("IDENTIFIER") && is_dynamic_call(index)))
            .then_some(index),
        _ => (pair[1].has_text("IMMEDIATE") && pair[0].has_text("EXECUTE")).then_some(index),
    })
}

/// Whether `statement` creates or alters a task, an alert or a procedure whose body contains `keyword`, inside or
/// outside a string literal.
pub fn stores_code_with_keyword(statement: &Statement, keyword: &str) -> bool {
    let tokens = statement.get_main_tokens();
    if !has_any_token_at(tokens, 0, &["CREATE", "ALTER"]) {
        return false;
    }
    let contains_keyword = |token: &Token| {
        // The letter in the escape sequence `\n` or `\t` is not part of the following word.
        let text = token.text.replace("\\n", " ").replace("\\t", " ");
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case(keyword))
    };
    let type_index = if has_token_at(tokens, 1, "OR") { 3 } else { 1 };
    ObjectType::parse_tokens(tokens, type_index).is_some_and(|(object_type, end_index)| {
        let mut body = tokens[end_index..].iter().skip_while(|token| !token.has_any_text(&["AS", "IF", "ACTION"]));
        ["TASK", "ALERT", "PROCEDURE"].contains(&object_type.name) && body.any(contains_keyword)
    })
}
