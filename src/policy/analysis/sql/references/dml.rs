//! Scans the statements that modify rows: `INSERT`, `UPDATE`, `DELETE`, `MERGE`, `TRUNCATE` and `COPY`.

use super::cursor::Cursor;
use super::frame::TableListState;
use super::locations::{parse_location, parse_location_string};
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::{AccessOrigin, SqlObject};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::syntax::sql::{ObjectType, Token, has_any_token_at, has_token_at};

/// The cursor must be after the keyword of `operation`.
pub fn scan_dml_statement(scanner: &mut Scanner, operation: Operation) {
    scanner.frame.is_in_query = true;
    let has_required_keyword = match operation {
        Operation::Copy => return scan_copy(scanner),
        Operation::Truncate => return scan_truncate(scanner),
        Operation::Insert => return scan_insert(scanner),
        Operation::Delete => scanner.cursor.consume_sequence(&["FROM"]),
        Operation::Merge => scanner.cursor.consume_sequence(&["INTO"]),
        _ => true,
    };
    if !has_required_keyword {
        scanner.mark_unsupported_syntax();
    }
    let target = parse_target(&mut scanner.cursor);
    if scanner.cursor.has_token(0, ",") {
        scanner.mark_unsupported_syntax();
    }
    scanner.record_access(operation, target.clone());
    // If at most an alias follows the target, the statement deletes every row.
    let alias_length = 1 + usize::from(scanner.cursor.has_token(0, "AS"));
    if operation == Operation::Delete && scanner.cursor.peek_token(alias_length).is_none() {
        scanner.record_access_with_origin(Operation::Truncate, AccessOrigin::Potential, target.clone());
    }
    if operation != Operation::Update {
        scanner.frame.table_list = TableListState::BeforeUsing;
    }
    scanner.frame.dml_statement = Some((operation, Some(target)));
}

/// Consumes the modifiers of `INSERT`. `scan_into_clause` consumes each target.
fn scan_insert(scanner: &mut Scanner) {
    scanner.is_insert_overwrite = scanner.cursor.consume_sequence(&["OVERWRITE"]);
    scanner.cursor.skip_optional_sequence(&[&["ALL"], &["FIRST"]]);
    if !scanner.cursor.has_any_token(0, &["INTO", "WHEN"]) {
        scanner.record_access(Operation::Insert, SqlObject::with_computed_name(ObjectType::TABLE));
        scanner.mark_unsupported_syntax();
    }
    scanner.frame.dml_statement = Some((Operation::Insert, None));
}

pub fn scan_into_clause(scanner: &mut Scanner) {
    let into_index = scanner.cursor.index;
    scanner.cursor.index += 1;
    if !matches!(scanner.frame.dml_statement, Some((Operation::Insert, _))) || scanner.frame.has_select {
        // `SELECT … INTO` creates a table in Postgres and assigns a variable in Snowflake Scripting.
        scanner.cursor.skip_optional_sequence(&[&["TEMP"], &["TEMPORARY"], &["UNLOGGED"]]);
        let target = parse_target(&mut scanner.cursor);
        scanner.record_access_with_origin(Operation::Create, AccessOrigin::Additional, target);
        return scanner.record_account_access(Operation::Other, into_index);
    }
    let target = parse_target(&mut scanner.cursor);
    scanner.record_access(Operation::Insert, target.clone());
    if scanner.is_insert_overwrite {
        scanner.record_access_with_origin(Operation::Delete, AccessOrigin::Additional, target.clone());
        scanner.record_access_with_origin(Operation::Truncate, AccessOrigin::Potential, target.clone());
    }
    scanner.frame.dml_statement = Some((Operation::Insert, Some(target)));
}

fn scan_truncate(scanner: &mut Scanner) {
    let cursor = &mut scanner.cursor;
    if !cursor.consume_sequence(&["MATERIALIZED", "VIEW"]) && !cursor.has_token(1, "(") {
        cursor.consume_sequence(&["TABLE"]);
    }
    cursor.consume_sequence(&["IF", "EXISTS"]);
    loop {
        let target = parse_target(&mut scanner.cursor);
        scanner.record_access(Operation::Truncate, target.clone());
        scanner.record_access_with_origin(Operation::Delete, AccessOrigin::Implied, target);
        if !scanner.cursor.consume_sequence(&[","]) {
            break;
        }
    }
    scanner.expect_statement_end(&["RESTART", "CONTINUE", "IDENTITY", "RESTRICT"]);
}

/// Parses `[TABLE] [ONLY] name`, `TABLE(name)` or `ERROR_TABLE(name)`.
fn parse_target(cursor: &mut Cursor) -> SqlObject {
    if !cursor.has_token(1, "(") {
        cursor.consume_sequence(&["TABLE"]);
    }
    cursor.skip_only_keyword();
    let is_function_form = cursor.has_any_token(0, &["TABLE", "ERROR_TABLE"]) && cursor.has_token(1, "(");
    if !is_function_form {
        return cursor.parse_object(ObjectType::TABLE);
    }
    let start_index = cursor.index;
    cursor.index += 2;
    let target = cursor.parse_object(ObjectType::TABLE);
    if cursor.consume_sequence(&[")"]) {
        return target;
    }
    cursor.index = start_index + 1;
    SqlObject::with_computed_name(ObjectType::TABLE)
}

/// Records the write in `WHEN MATCHED THEN DELETE` or in the Postgres clause `ON CONFLICT DO UPDATE`. Outside `MERGE`,
/// `THEN INSERT(…)` is a call of the string function.
pub fn record_conditional_write(scanner: &mut Scanner, keyword: &Token) {
    let Some((statement_operation, Some(target))) = scanner.frame.dml_statement.clone() else { return };
    match (statement_operation, Operation::from_keyword(keyword.text)) {
        (Operation::Merge, Some(operation)) => {
            scanner.record_access_with_origin(operation, AccessOrigin::Implied, target);
        }
        (Operation::Insert, Some(Operation::Update)) => {
            scanner.record_access_with_origin(Operation::Update, AccessOrigin::Additional, target);
        }
        _ => {}
    }
}

/// The Postgres `RETURNING` clause reads the target. In Snowflake the keyword is a valid alias, so it does not end the
/// table list.
pub fn record_returning_read(scanner: &mut Scanner) {
    if let Some((_, Some(target))) = scanner.frame.dml_statement.clone() {
        scanner.record_access(Operation::Read, target);
    }
}

fn scan_copy(scanner: &mut Scanner) {
    let copies_files = scanner.cursor.consume_sequence(&["FILES"]);
    if !scanner.cursor.consume_sequence(&["INTO"]) {
        return scan_postgres_copy(scanner);
    }
    // A variable, or a string literal with escape sequences, may evaluate to a URL.
    let can_be_url =
        scanner.cursor.peek_token(0).is_some_and(|token| !token.is_identifier() || token.text.starts_with('$'));
    let mut target = parse_location(scanner).unwrap_or_else(|| parse_target(&mut scanner.cursor));
    if can_be_url && target.object_type == ObjectType::TABLE {
        let stage = SqlObject::with_computed_name(ObjectType::STAGE);
        scanner.record_access_with_origin(Operation::Copy, AccessOrigin::Potential, stage);
        target = SqlObject::with_computed_name(ObjectType::URL);
    }
    scanner.record_access(Operation::Copy, target.clone());
    scanner.record_access_with_origin(Operation::Insert, AccessOrigin::Implied, target);
    scanner.frame.dml_statement = Some((Operation::Copy, None));
    if copies_files {
        record_queried_files(scanner);
    }
}

/// In `COPY FILES … FROM (query)`, the first column of `query` is the URL of each source file. Consumes no tokens.
fn record_queried_files(scanner: &mut Scanner) {
    let tokens = &scanner.cursor.tokens[scanner.cursor.index..];
    let query = match tokens {
        // A nested `COPY FILES` is invalid, and searching the rest of the statement for each would take quadratic time.
        _ if !scanner.outer_frames.is_empty() => &[],
        [from, open, query @ ..] if from.has_text("FROM") && open.has_text("(") => query,
        [from, source, ..] if from.has_text("FROM") && !source.has_any_text(&["SELECT", "WITH"]) => return,
        _ => &[],
    };
    let has_set_operator = query.iter().any(|token| token.has_text("UNION"));
    let ends_column = |rest: &[Token]| has_any_token_at(rest, 0, &[",", ")", "FROM", "AS"]);
    let literal_source = match query {
        _ if has_set_operator || !has_token_at(query, 0, "SELECT") => None,
        // `scan_function_call` records the stage in the first argument.
        [_, function, rest @ ..]
            if function.has_any_text(&["BUILD_STAGE_FILE_URL", "BUILD_SCOPED_FILE_URL"])
                && skip_parenthesized(rest).is_some_and(ends_column) =>
        {
            return;
        }
        [_, url, rest @ ..] if ends_column(rest) => url.get_raw_string().and_then(parse_location_string),
        _ => None,
    };
    let source = literal_source.unwrap_or_else(|| SqlObject::with_computed_name(ObjectType::STAGE));
    scanner.record_access(Operation::Read, source);
}

/// The tokens after the parenthesized group at the start of `tokens`, or `None` if there is no such group.
fn skip_parenthesized<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut depth = 0;
    let close_index = tokens.iter().position(|token| {
        depth += i32::from(token.has_text("(")) - i32::from(token.has_text(")"));
        depth <= 0
    })?;
    (close_index > 0).then(|| &tokens[close_index + 1..])
}

/// Scans `COPY t FROM …`, `COPY t TO …` or `COPY (query) TO …`. The other endpoint is a file, a program or the client.
fn scan_postgres_copy(scanner: &mut Scanner) {
    scanner.record_access(Operation::Copy, SqlObject::with_computed_name(ObjectType::URL));
    if !scanner.cursor.has_token(0, "(") {
        let table = parse_target(&mut scanner.cursor);
        let operation = if scanner.cursor.has_token(0, "TO") { Operation::Read } else { Operation::Copy };
        scanner.record_access(operation, table);
    }
    scanner.mark_incomplete(SqlIncompleteReason::UnsupportedSyntax, scanner.keyword_index);
}

/// `COPY … PURGE = TRUE` deletes the source files after loading them.
pub fn record_purged_sources(scanner: &mut Scanner) {
    let is_enabled = scanner.cursor.has_token(1, "=") && !scanner.cursor.has_token(2, "FALSE");
    if !is_enabled || scanner.frame.dml_statement.take_if(|(operation, _)| *operation == Operation::Copy).is_none() {
        return;
    }
    let is_location =
        |object: &SqlObject| object.object_type == ObjectType::STAGE || object.object_type.get_depth() == 0;
    let sources: Vec<_> = (scanner.references.accesses.iter().rev())
        .take_while(|access| access.operation != Operation::Copy)
        .filter(|access| access.operation == Operation::Read && is_location(&access.object))
        .map(|access| access.object.clone())
        .collect();
    for source in sources {
        scanner.record_access(Operation::Copy, source.clone());
        scanner.record_access_with_origin(Operation::Delete, AccessOrigin::Implied, source);
    }
}
