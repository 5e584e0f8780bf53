//! Scans the table references of a query: tables, stages and table functions.

use super::calls::{scan_table_function_call, skip_method};
use super::cte::find_binding;
use super::frame::{CteBinding, TableListState};
use super::locations::parse_location;
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::{AccessOrigin, SqlObject};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::syntax::sql::{ObjectType, Token, TokenKind, has_any_token_at};

/// Functions that use `FROM` as an argument separator.
const FUNCTIONS_WITH_FROM: [&str; 6] = ["EXTRACT", "DATE_PART", "TRIM", "SUBSTRING", "SUBSTR", "OVERLAY"];

/// Whether the `FROM` at the cursor is an argument separator, or part of `IS DISTINCT FROM` or
/// `NTH_VALUE(…) FROM FIRST`.
pub fn is_from_in_expression(scanner: &Scanner) -> bool {
    let Scanner { cursor, frame, .. } = scanner;
    let is_any_function =
        |index: Option<usize>, names| index.is_some_and(|index| has_any_token_at(cursor.tokens, index, names));
    let is_argument_separator = is_any_function(frame.function_index, &FUNCTIONS_WITH_FROM) && !frame.has_select;
    let is_comparison =
        cursor.follows_sequence(&["IS", "DISTINCT"]) || cursor.follows_sequence(&["IS", "NOT", "DISTINCT"]);
    let is_window_modifier = cursor.follows_any_token(&[")"])
        && is_any_function(scanner.closed_function_index, &["NTH_VALUE"])
        && cursor.has_any_token(1, &["FIRST", "LAST"])
        && cursor.has_any_token(2, &["OVER", "IGNORE", "RESPECT"]);
    is_argument_separator || is_comparison || is_window_modifier
}

/// Consumes the table reference that starts with `token`. Does not consume the leading keyword of a subquery.
pub fn scan_table_reference(scanner: &mut Scanner, token: &Token) {
    let cursor = scanner.cursor;
    scanner.frame.table_list = TableListState::AfterTable;
    if token.has_any_text(&["SELECT", "WITH"]) {
        scanner.frame.table_list = TableListState::Outside;
    } else if token.kind == TokenKind::Word && cursor.follows_any_token(&[","]) && cursor.has_token(1, "=") {
        // `token` is the name of a `COPY` option, not a table.
    } else if token.has_text("(") {
        scanner.push_frame();
        scanner.frame.table_list = TableListState::BeforeTable;
    } else if scanner.cursor.consume_sequence(&["LATERAL"]) {
        scanner.frame.table_list = TableListState::BeforeTable;
    } else if token.has_text("VALUES") {
        scanner.cursor.index += 1;
        scanner.frame.table_list = TableListState::InValues;
    } else if token.has_text("TABLE") {
        scan_table_keyword(scanner);
    } else if (is_piped_result(token) || token.has_text("DUAL")) && !cursor.has_any_token(1, &[".", "(", "!"]) {
        scanner.cursor.index += 1;
    } else if let Some(location) = parse_location(scanner) {
        scanner.record_access(Operation::Read, location);
    } else if token.is_identifier() || token.is_string() {
        scan_table_or_function(scanner);
    } else {
        scanner.mark_unsupported_syntax();
    }
}

/// Scans `TABLE('name')`, `TABLE(function(…))`, `TABLE(name)`, or the Postgres form `TABLE name`.
pub fn scan_table_keyword(scanner: &mut Scanner) {
    let is_return_type = scanner.cursor.follows_any_token(&["RETURNS"]) && scanner.is_in_definition();
    let starts_query = scanner.cursor.follows_any_token(&["AS", "("]);
    scanner.cursor.index += 1;
    if is_return_type {
        return;
    }
    if !scanner.cursor.has_token(0, "(") {
        if (scanner.frame.is_in_query || starts_query) && scanner.cursor.has_identifier(0) {
            scan_table_or_function(scanner);
        }
        return;
    }
    scanner.push_frame();
    scanner.frame.is_in_query = true;
    let is_only_argument = scanner.cursor.has_token(1, ")");
    match scanner.cursor.peek_token(0) {
        Some(token) if token.has_any_text(&["SELECT", "WITH", "("]) || (token.is_string() && is_only_argument) => {
            scanner.frame.table_list = TableListState::BeforeTable;
        }
        Some(token) if token.is_identifier() && !token.text.starts_with('$') => scan_table_or_function(scanner),
        _ => scanner.record_access(Operation::Read, SqlObject::with_computed_name(ObjectType::TABLE)),
    }
}

fn scan_table_or_function(scanner: &mut Scanner) {
    let cursor = &mut scanner.cursor;
    let start_index = cursor.index;
    cursor.skip_only_keyword();
    let starts_with_identifier = cursor.index == start_index && cursor.has_identifier(0);
    let table = cursor.parse_object(ObjectType::TABLE);
    let uses_identifier_function = cursor.follows_any_token(&[")", "IDENTIFIER"]);
    if cursor.has_token(0, "(") && !uses_identifier_function {
        return scan_table_function_call(scanner, table.name);
    }
    let can_be_cte = starts_with_identifier && cursor.index == start_index + 1 && !cursor.has_token(0, "!");
    match find_binding(scanner, &table.name).filter(|_| can_be_cte) {
        Some(CteBinding::BothDialects) => {}
        Some(CteBinding::SnowflakeOnly) => {
            scanner.record_access_with_origin(Operation::Read, AccessOrigin::Potential, table);
        }
        None => scanner.record_access(Operation::Read, table),
    }
    skip_method(scanner);
}

/// Whether `token` has the form `$1`, which after `->>` refers to the result of a previous statement.
fn is_piped_result(token: &Token) -> bool {
    let digits = token.text.strip_prefix('$');
    digits.is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}
