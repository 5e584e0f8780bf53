//! Scans the names and literals in expressions, which can refer to functions, sequences, models and tables.

use foldhash::HashSet;

use super::calls::{scan_function_call, skip_method};
use super::cursor::Cursor;
use super::locations::parse_location_string;
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::{AccessOrigin, SqlAccess, SqlObject};
use crate::policy::analysis::sql::functions::{Signature, is_mutating_function, is_sequence_function};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::syntax::sql::{ObjectName, ObjectType, Token};

/// Consumes a name in a position where no table reference is expected.
pub fn scan_name(scanner: &mut Scanner) {
    let cursor = &mut scanner.cursor;
    let (tokens, start_index) = (cursor.tokens, cursor.index);
    let is_member = cursor.follows_any_token(&[".", ":"]);
    if cursor.has_token(0, "IDENTIFIER") && cursor.has_token(1, "(") {
        let name = cursor.parse_name();
        if cursor.is_at_method() {
            scanner.record_access(Operation::Read, SqlObject::new(ObjectType::FUNCTION, name));
            return skip_method(scanner);
        }
        return record_qualified_name(scanner, name, start_index);
    }
    cursor.index += 1;
    while cursor.has_token(0, ".") {
        cursor.index += 1 + usize::from(cursor.has_identifier(1));
    }
    let token_count = cursor.index - start_index;
    let is_qualified = token_count > 1;
    // The last part of a call is classified by `scan_function_call`. Any other part after a dot can be a call too.
    let attribute_start_index = start_index + usize::from(!is_member);
    let attribute_end_index = cursor.index - usize::from(cursor.has_token(0, "("));
    let calls_mutating_function = |&index: &usize| {
        tokens[index].is_identifier() && is_mutating_function(tokens, index) && !is_sequence_function(&tokens[index])
    };
    if let Some(index) = (attribute_start_index..attribute_end_index).find(calls_mutating_function) {
        scanner.record_account_access(Operation::Other, index);
    }
    let cursor = &scanner.cursor;
    let parse_name = || ObjectName::parse_tokens(tokens, start_index).0;
    // `t.c(+)` is the outer join operator, not a call.
    if cursor.has_token(0, "(") && !cursor.is_at_sequence(&["(", "+", ")"]) {
        scan_function_call(scanner, is_qualified.then(parse_name));
    } else if cursor.is_at_method() {
        scanner.record_access(Operation::Read, SqlObject::new(ObjectType::FUNCTION, parse_name()));
        skip_method(scanner);
    } else if tokens[cursor.index - 1].is_nextval() && (is_qualified || tokens[start_index.max(1) - 1].has_text(".")) {
        scanner.record_access(Operation::Update, SqlObject::new(ObjectType::SEQUENCE, parse_name().get_parent()));
    } else if is_qualified && !is_member && (token_count > 3 || !scanner.frame.is_in_query) {
        // In a query, only a name with at least three parts can refer to an object.
        record_qualified_name(scanner, parse_name(), start_index);
    }
}

/// In a query, `name` is usually a column. In a definition, it is a dependency of the defined object, such as a policy.
fn record_qualified_name(scanner: &mut Scanner, name: ObjectName, start_index: usize) {
    if name.parts.len() > 1 && name.parts.last().is_some_and(|last| last == "NEXTVAL") {
        scanner.record_access(Operation::Update, SqlObject::new(ObjectType::SEQUENCE, name.get_parent()));
    } else if scanner.is_in_definition() {
        scanner.record_access(Operation::Read, SqlObject::new(ObjectType::TABLE, name.get_prefix(3)));
    } else if name.parts.len() >= 3 {
        // A file format stores no data, so it requires no allow rule. It follows `FILE_FORMAT =` or `FILE_FORMAT =>`.
        let preceding_tokens = &scanner.cursor.tokens[..start_index];
        let option = preceding_tokens.iter().rev().take(3).find(|token| !token.has_any_text(&["=", ">"]));
        let is_file_format = option.is_some_and(|option| option.has_any_text(&["FILE_FORMAT", "FORMAT_NAME"]));
        let object_type = if is_file_format { ObjectType::FILE_FORMAT } else { ObjectType::TABLE };
        scanner.record_access(Operation::Mention, SqlObject::new(object_type, name.get_prefix(3)));
    }
}

/// Consumes a string or a number. Records a `Potential` access to the object that a string names, if the string is a
/// location or the frame has a `string_operation`.
pub fn scan_literal(scanner: &mut Scanner, token: &Token) {
    scanner.cursor.index += 1;
    if let Some(location) = token.get_raw_string().and_then(|text| find_location_in_string(scanner, text)) {
        let operation = scanner.frame.string_operation.unwrap_or(Operation::Read);
        return scanner.record_access_with_origin(operation, AccessOrigin::Potential, location);
    }
    let frame = &scanner.frame;
    let Some(operation) = frame.string_operation else { return };
    let name = ObjectName::from_string_literal(token);
    // A `SYSTEM$` function that modifies an object takes the object's name as its first argument.
    let is_system_function_target =
        operation == Operation::Call && frame.signature == Some(Signature::AccountLevel) && frame.argument_index == 0;
    let object = match name.parts.len() {
        1 if is_system_function_target => SqlObject::new(ObjectType::TABLE, name),
        0 | 1 => return,
        2 => SqlObject::new(ObjectType::SCHEMA, name),
        _ => SqlObject::new(ObjectType::TABLE, name.get_prefix(3)),
    };
    scanner.record_access_with_origin(operation, AccessOrigin::Potential, object);
}

/// A string such as `'@name'` or `'@example.com'` is usually data. So a location with a partial name counts only if it
/// has a path, and is in a definition or is passed to opaque code. The right operand of a comparison is data.
fn find_location_in_string(scanner: &Scanner, text: &str) -> Option<SqlObject> {
    let location = parse_location_string(text).filter(|location| location.object_type.get_depth() > 0)?;
    let literal = Cursor { index: scanner.cursor.index - 1, ..scanner.cursor };
    if scanner.frame.is_in_query && literal.follows_any_token(&["=", "LIKE", "ILIKE"]) {
        return None;
    }
    let expects_location = scanner.frame.string_operation.is_some() || scanner.is_in_definition();
    (!location.has_partial_name() || (expects_location && text.contains('/'))).then_some(location)
}

/// Changes each `Mention` to a `Read`, unless it resolves to a column of a table in `accesses`. A fully qualified name
/// is therefore evaluated even in a clause that the scanner does not support.
pub fn promote_unresolved_mentions(accesses: &mut [SqlAccess]) {
    let is_table_mention =
        |access: &SqlAccess| access.operation == Operation::Mention && access.object.object_type == ObjectType::TABLE;
    if !accesses.iter().any(is_table_mention) {
        return;
    }
    let mut table_names = HashSet::default();
    for access in accesses.iter().filter(|access| access.requires_allow_rule()) {
        let parts = &access.object.name.parts;
        table_names.extend([parts.clone(), parts[parts.len().saturating_sub(2)..].to_vec()]);
    }
    for access in accesses.iter_mut().filter(|access| is_table_mention(access)) {
        // The ranges select the table in `db.schema.table.column`, and in `schema.table.column` with and without the
        // schema.
        let mut qualifiers = [0..3, 0..2, 1..2].into_iter().filter_map(|range| access.object.name.parts.get(range));
        if !qualifiers.any(|qualifier| table_names.contains(qualifier)) {
            access.operation = Operation::Read;
        }
    }
}
