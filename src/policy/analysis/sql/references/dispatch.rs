//! The main loop, which selects the `scan_*` function for each token.

use super::frame::TableListState;
use super::scanner::Scanner;
use super::{calls, commands, cte, definitions, dml, expressions, locations, sources};
use crate::policy::analysis::sql::access::References;
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::analysis::sql::read_only::starts_write_at;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::base::limits::MAX_KEYWORD_BYTES;
use crate::policy::syntax::sql::{Statement, Token, TokenKind};

/// `incomplete_reason` is the initial value of `References::incomplete_reason`.
pub fn find_references(statement: &Statement, incomplete_reason: Option<SqlIncompleteReason>) -> References {
    let mut scanner = Scanner::new(statement, incomplete_reason);
    let mut start_indices = statement.iter_start_indices().peekable();
    while let Some(token) = scanner.cursor.peek_token(0) {
        let index = scanner.cursor.index;
        while start_indices.next_if(|&start_index| start_index < index).is_some() {}
        if start_indices.peek() == Some(&index) || scanner.body_start_index == Some(index) {
            scan_statement_start(&mut scanner, token);
        }
        if scanner.cursor.index == index {
            scan_token(&mut scanner, token);
        }
    }
    if scanner.frame.table_list == TableListState::BeforeTable || !scanner.outer_frames.is_empty() {
        scanner.mark_unsupported_syntax();
    }
    expressions::promote_unresolved_mentions(&mut scanner.references.accesses);
    scanner.references
}

/// Consumes the leading keywords and the target of a statement. Consumes nothing if the statement is a query.
fn scan_statement_start(scanner: &mut Scanner, keyword: &Token) {
    if keyword.has_any_text(&["SELECT", "WITH", "VALUES", "TABLE"]) {
        scanner.frame.is_in_query = true;
        return;
    }
    scanner.keyword_index = scanner.cursor.index;
    scanner.cursor.index += 1;
    scanner.frame.table_list = TableListState::Outside;
    match Operation::from_keyword(keyword.text) {
        Some(Operation::Create) => definitions::scan_create(scanner),
        Some(Operation::Alter) => definitions::scan_alter(scanner),
        Some(Operation::Drop) => definitions::scan_drop(scanner),
        Some(operation) => dml::scan_dml_statement(scanner, operation),
        None => commands::scan_command(scanner, keyword),
    }
}

/// Consumes at least one token, starting with `token`.
fn scan_token(scanner: &mut Scanner, token: &Token) {
    let cursor = scanner.cursor;
    let continues_values = || token.has_text("(") || cursor.is_at_sequence(&[",", "("]);
    if scanner.frame.table_list == TableListState::InValues && !continues_values() {
        scanner.frame.table_list = TableListState::AfterTable;
    }
    if scanner.frame.table_list == TableListState::BeforeTable {
        sources::scan_table_reference(scanner, token);
    } else if scanner.frame.signature.is_some() && cursor.follows_any_token(&["(", ","]) {
        calls::scan_argument(scanner);
    }
    if scanner.cursor.index > cursor.index {
        return;
    }
    match token.kind {
        TokenKind::Word if !cursor.follows_any_token(&[".", ":"]) && scan_keyword(scanner, token) => {}
        TokenKind::Word | TokenKind::QuotedIdentifier => expressions::scan_name(scanner),
        TokenKind::Symbol => scan_symbol(scanner, token),
        _ => expressions::scan_literal(scanner, token),
    }
}

fn scan_symbol(scanner: &mut Scanner, token: &Token) {
    match token.text {
        "(" | "[" | "{" => return scanner.push_frame(),
        ")" | "]" | "}" => {
            if let Some(closed_frame) = scanner.pop_frame() {
                cte::end_scope(scanner, closed_frame.cte_scope);
            }
            return;
        }
        "@" if locations::is_at_stage(&scanner.cursor) => {
            let stage = locations::parse_stage_path(scanner);
            return scanner.record_access(Operation::Read, stage);
        }
        "," if scanner.frame.table_list == TableListState::AfterTable => {
            scanner.frame.table_list = TableListState::BeforeTable;
        }
        "," => scanner.frame.argument_index += 1,
        _ => {}
    }
    scanner.cursor.index += 1;
}

/// Consumes `token` and returns `true` if it is a keyword that affects the scanner state.
fn scan_keyword(scanner: &mut Scanner, token: &Token) -> bool {
    let cursor = scanner.cursor;
    if scanner.is_in_definition() {
        definitions::scan_definition_clause(scanner, token);
        if scanner.cursor.index > cursor.index {
            return true;
        }
    }
    let frame = &mut scanner.frame;
    match token.write_uppercase_bytes(&mut [0; MAX_KEYWORD_BYTES]) {
        b"SELECT" => {
            frame.table_list = TableListState::Outside;
            (frame.is_in_query, frame.has_select) = (true, true);
        }
        b"WITH" => cte::scan_with_keyword(scanner),
        b"UNION" if cursor.has_token(1, "ALL") => cte::start_recursive_term(scanner),
        b"FROM" => scan_from_keyword(scanner),
        b"JOIN" if frame.is_in_query => frame.table_list = TableListState::BeforeTable,
        b"USING" if frame.table_list == TableListState::BeforeUsing => frame.table_list = TableListState::BeforeTable,
        b"TABLE" => sources::scan_table_keyword(scanner),
        b"INTO" => dml::scan_into_clause(scanner),
        // Only a clause that contains commas must end the table list. Most of these keywords are also valid table
        // aliases in one dialect, so the adjacent tokens are checked.
        b"GROUP" | b"ORDER" | b"CONNECT" if cursor.has_token(1, "BY") => frame.table_list = TableListState::Outside,
        b"WINDOW" if cursor.has_token(2, "AS") && cursor.has_token(3, "(") => {
            frame.table_list = TableListState::Outside;
        }
        b"SET" if cursor.follows_any_token(&["UPDATE"]) => frame.table_list = TableListState::Outside,
        b"RETURNING" => dml::record_returning_read(scanner),
        b"INSERT" | b"UPDATE" | b"DELETE" if cursor.follows_any_token(&["THEN", "DO"]) => {
            dml::record_conditional_write(scanner, token);
        }
        b"UPDATE" | b"DELETE" if cursor.follows_any_token(&["ON"]) && !frame.is_in_query => {}
        b"GRANT" if cursor.has_token(1, "OPTION") => {}
        b"PURGE" => dml::record_purged_sources(scanner),
        _ if is_at_unexpected_write(scanner) => scanner.mark_unsupported_syntax(),
        _ => return false,
    }
    scanner.cursor.index = scanner.cursor.index.max(cursor.index + 1);
    true
}

fn scan_from_keyword(scanner: &mut Scanner) {
    if sources::is_from_in_expression(scanner) {
        return;
    }
    if scanner.frame.is_in_query {
        scanner.frame.table_list = TableListState::BeforeTable;
    } else if scanner.definition.is_some() {
        definitions::scan_definition_source(scanner);
    }
}

/// Whether the cursor is at a row-locking clause, or at a second statement without a preceding `;`.
fn is_at_unexpected_write(scanner: &Scanner) -> bool {
    let cursor = &scanner.cursor;
    let is_alter_subclause = matches!(scanner.definition, Some((Operation::Alter, _)))
        && !scanner.frame.is_in_query
        && cursor.has_any_token(0, &["ALTER", "DROP"])
        && !cursor.has_any_token(1, &["TABLE", "VIEW", "SCHEMA", "DATABASE"]);
    starts_write_at(cursor.tokens, cursor.index) && !is_alter_subclause
}
