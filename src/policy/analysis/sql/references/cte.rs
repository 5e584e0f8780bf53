//! Tracks the names of common table expressions (CTEs). A CTE name is not an object reference within its scope.

use compact_str::CompactString;

use super::frame::{CteBinding, CteScope};
use super::scanner::Scanner;
use crate::policy::syntax::sql::{ObjectName, Token, has_any_token_at, has_token_at, parse_name_part};

pub fn find_binding(scanner: &Scanner, name: &ObjectName) -> Option<CteBinding> {
    let [unqualified_name] = &name.parts[..] else { return None };
    scanner.cte_bindings.get(unqualified_name)?.last().copied()
}

pub fn scan_with_keyword(scanner: &mut Scanner) {
    let cursor = scanner.cursor;
    let is_recursive = cursor.has_token(1, "RECURSIVE") && !cursor.has_any_token(2, &["AS", "("]);
    scanner.frame.cte_scope.is_recursive = is_recursive;
    enter_body(scanner, cursor.index + 1 + usize::from(is_recursive));
}

/// Binds the name of the enclosing CTE at the first `UNION ALL` of its body.
pub fn start_recursive_term(scanner: &mut Scanner) {
    if let Some(binding) = scanner.frame.cte_scope.recursive_binding.take()
        && let Some(name) = scanner.frame.cte_scope.body_name.clone()
    {
        bind_name(scanner, name, binding);
    }
}

/// Unbinds the names of `closed_scope`, whose frame has been popped. If that frame was a CTE body, binds the CTE's name
/// in the current frame and enters the next CTE of the `WITH` clause.
pub fn end_scope(scanner: &mut Scanner, closed_scope: CteScope) {
    for name in closed_scope.defined_names {
        scanner.cte_bindings.get_mut(&name).and_then(Vec::pop);
    }
    let Some(name) = closed_scope.body_name else { return };
    bind_name(scanner, name, CteBinding::BothDialects);
    let cursor = scanner.cursor;
    if cursor.has_token(0, ",") {
        // Snowflake accepts `RECURSIVE` before any CTE name, not only the first.
        let is_recursive =
            cursor.has_token(1, "RECURSIVE") && find_body_parenthesis(cursor.tokens, cursor.index + 2).is_some();
        scanner.frame.cte_scope.is_recursive |= is_recursive;
        enter_body(scanner, cursor.index + 1 + usize::from(is_recursive));
    }
}

/// Pushes the frame of the CTE body, if `name [(columns)] AS (` starts at `name_index`.
fn enter_body(scanner: &mut Scanner, name_index: usize) {
    let tokens = scanner.cursor.tokens;
    let name = tokens.get(name_index).and_then(parse_name_part);
    let Some((name, parenthesis_index)) = name.zip(find_body_parenthesis(tokens, name_index)) else { return };
    let binding =
        if scanner.frame.cte_scope.is_recursive { CteBinding::BothDialects } else { CteBinding::SnowflakeOnly };
    scanner.frame.is_in_query = true;
    scanner.cursor.index = parenthesis_index;
    scanner.push_frame();
    scanner.frame.cte_scope =
        CteScope { body_name: Some(name), recursive_binding: Some(binding), ..CteScope::default() };
}

fn bind_name(scanner: &mut Scanner, name: CompactString, binding: CteBinding) {
    scanner.cte_bindings.entry(name.clone()).or_default().push(binding);
    scanner.frame.cte_scope.defined_names.push(name);
}

/// The index of the `(` that opens the body of the CTE whose name is at `name_index`.
fn find_body_parenthesis(tokens: &[Token], name_index: usize) -> Option<usize> {
    let mut index = name_index + 1;
    if has_token_at(tokens, index, "(") {
        let column_list = tokens[index + 1..].iter().take_while(|token| token.is_identifier() || token.has_text(","));
        index += 1 + column_list.count();
        index += has_token_at(tokens, index, ")").then_some(1)?;
    }
    index += has_token_at(tokens, index, "AS").then_some(1)?;
    while has_any_token_at(tokens, index, &["NOT", "MATERIALIZED"]) {
        index += 1;
    }
    has_token_at(tokens, index, "(").then_some(index)
}
