//! Scans function calls and the arguments that are object names.

use super::cursor::Cursor;
use super::locations::{is_at_stage, parse_location};
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::SqlObject;
use crate::policy::analysis::sql::functions::{
    OBJECT_NAME_PARAMETERS, Signature, find_signature, is_mutating_function, is_row_generator, is_sequence_function,
};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::syntax::sql::{
    Dialect, ObjectName, ObjectType, Token, has_any_token_at, has_token_at, tokenize_text,
};

/// An unqualified table function that is not built in is an object in the current schema.
pub fn scan_table_function_call(scanner: &mut Scanner, name: ObjectName) {
    let function = &scanner.cursor.tokens[scanner.cursor.index - 1];
    let is_built_in = name.parts.len() == 1 && (is_row_generator(function) || find_signature(function).is_some());
    scan_function_call(scanner, (!is_built_in).then_some(name));
}

/// Consumes the `(` after a function name. `object_name` is `None` for a built-in function.
pub fn scan_function_call(scanner: &mut Scanner, object_name: Option<ObjectName>) {
    let tokens = scanner.cursor.tokens;
    let function_index = scanner.cursor.index - 1;
    let function = &tokens[function_index];
    // A user-defined function can have the same unqualified name as a built-in function.
    let signature = find_signature(function).filter(|_| !object_name.as_ref().is_some_and(is_user_defined_function));
    if let Some(name) = object_name {
        scanner.record_access(Operation::Read, SqlObject::new(ObjectType::FUNCTION, name));
    }
    scanner.push_frame();
    (scanner.frame.function_index, scanner.frame.signature) = (Some(function_index), signature);
    let modifies_account = is_mutating_function(tokens, function_index) && !is_sequence_function(function);
    if modifies_account {
        scanner.record_account_access(Operation::Other, function_index);
        scanner.frame.string_operation = Some(Operation::Call);
    }
    match signature {
        Some(Signature::EmbeddedText) => scanner.mark_incomplete(SqlIncompleteReason::OpaqueArgument, function_index),
        Some(Signature::AccountLevel) if !modifies_account => {
            scanner.record_account_access(Operation::Read, function_index);
            scanner.frame.string_operation.get_or_insert(Operation::Read);
        }
        // A previous query of this session has already been evaluated. Any other query may have read any object.
        Some(Signature::QueryId) if !is_at_previous_query_id(&scanner.cursor) => {
            scanner.record_access(Operation::Read, SqlObject::with_computed_name(ObjectType::TABLE));
        }
        // The name may be passed as a named argument that is not in `OBJECT_NAME_PARAMETERS`.
        Some(Signature::Name | Signature::TypeAndName | Signature::NameAndType | Signature::TagNameAndType) => {
            scanner.frame.string_operation.get_or_insert(Operation::Read);
        }
        _ => {}
    }
}

/// Consumes the `!name` of a method call, if the cursor is at one. The instance must be the most recent access. A
/// mutating method executes code on it, as `CALL` does.
pub fn skip_method(scanner: &mut Scanner) {
    let cursor = scanner.cursor;
    scanner.cursor.skip_method();
    if cursor.is_at_method()
        && is_mutating_function(cursor.tokens, cursor.index + 1)
        && let Some(instance) = scanner.references.accesses.last().map(|access| access.object.clone())
    {
        scanner.record_access(Operation::Call, instance);
    }
}

fn is_user_defined_function(name: &ObjectName) -> bool {
    matches!(&name.parts[..], [database, schema, _] if database != "SNOWFLAKE" && schema != "INFORMATION_SCHEMA")
}

/// Whether the only argument is `LAST_QUERY_ID(…)` or a query index, both of which refer to the current session.
fn is_at_previous_query_id(cursor: &Cursor) -> bool {
    let is_number_part = |token: &&Token| token.has_text("-") || token.text.starts_with(|c: char| c.is_ascii_digit());
    match &cursor.tokens[cursor.index..] {
        [function, open, rest @ ..] if function.has_text("LAST_QUERY_ID") && open.has_text("(") => {
            let number_length = rest.iter().take_while(is_number_part).count();
            has_token_at(rest, number_length, ")") && has_token_at(rest, number_length + 1, ")")
        }
        rest => has_token_at(rest, rest.iter().take_while(is_number_part).count(), ")"),
    }
}

/// Records an access if the frame's `signature` defines the argument at the cursor as an object name.
pub fn scan_argument(scanner: &mut Scanner) {
    let cursor = scanner.cursor;
    let Some(signature) = scanner.frame.signature.filter(|_| !cursor.has_token(0, ")")) else { return };
    if cursor.has_token(1, "=") && cursor.has_token(2, ">") {
        if cursor.has_any_token(0, OBJECT_NAME_PARAMETERS) {
            let accepts_any_type = cursor.has_any_token(0, &["OBJECT_NAME", "REF_ENTITY_NAME", "LOCATION"]);
            scanner.cursor.index += 3;
            scan_name_argument(scanner, (!accepts_any_type).then_some(ObjectType::TABLE));
        }
        return;
    }
    let object_type = match (signature, scanner.frame.argument_index) {
        (Signature::Identifier, 0) if !is_at_stage(&cursor) => {
            let object = parse_location(scanner).unwrap_or_else(|| scanner.cursor.parse_object(ObjectType::TABLE));
            return record_argument_access(scanner, object);
        }
        (Signature::Name | Signature::TagNameAndType, 0) => Some(ObjectType::TABLE),
        (Signature::Stage, 0) => None,
        (Signature::TypeAndName, 1) => parse_type_argument(cursor.tokens, cursor.index - 2),
        (Signature::NameAndType, 0) | (Signature::TagNameAndType, 1) => {
            parse_type_argument(cursor.tokens, cursor.index + 2)
        }
        _ => return,
    };
    scan_name_argument(scanner, object_type);
}

/// If `object_type` is `None`, a name with fewer than three parts could be a database or a schema, so it is treated as
/// computed.
fn scan_name_argument(scanner: &mut Scanner, object_type: Option<ObjectType>) {
    let cursor = scanner.cursor;
    if is_at_stage(&cursor) {
        return;
    }
    let string =
        cursor.peek_token(0).filter(|token| token.is_string() && is_single_token_argument(cursor.tokens, cursor.index));
    let object = string.and_then(|_| parse_location(scanner)).unwrap_or_else(|| {
        let name = string.map_or(ObjectName::COMPUTED, ObjectName::from_string_literal);
        match object_type {
            Some(ObjectType::COLUMN) => SqlObject::new(ObjectType::TABLE, name.get_parent()),
            Some(object_type) => SqlObject::new(object_type, name),
            None if name.parts.len() >= 3 => SqlObject::new(ObjectType::TABLE, name.get_prefix(3)),
            None => SqlObject::with_computed_name(ObjectType::TABLE),
        }
    });
    record_argument_access(scanner, object);
}

fn record_argument_access(scanner: &mut Scanner, object: SqlObject) {
    let function = scanner.frame.function_index.map(|index| &scanner.cursor.tokens[index]);
    let operation = if function.is_some_and(is_sequence_function) { Operation::Update } else { Operation::Read };
    scanner.record_access(operation, object);
}

fn is_single_token_argument(tokens: &[Token], index: usize) -> bool {
    has_any_token_at(tokens, index - 1, &["(", ",", ">"]) && has_any_token_at(tokens, index + 1, &[",", ")"])
}

/// Parses the argument at `index` as a string literal that contains an object type, such as `'dynamic_table'`.
fn parse_type_argument(tokens: &[Token], index: usize) -> Option<ObjectType> {
    let argument = tokens.get(index).filter(|_| is_single_token_argument(tokens, index))?;
    let type_text = argument.get_string_value()?.replace('_', " ");
    let type_tokens = tokenize_text(&type_text, Dialect::Snowflake).tokens;
    if has_token_at(&type_tokens, 0, "COLUMN") {
        return Some(ObjectType::COLUMN);
    }
    let (object_type, end_index) = ObjectType::parse_tokens(&type_tokens, 0)?;
    (end_index == type_tokens.len()).then_some(object_type)
}
