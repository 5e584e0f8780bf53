//! Scans the statements that are not queries, DML, `CREATE`, `ALTER` or `DROP`.

use super::definitions::{record_role_database, scan_comment_on, scan_undrop};
use super::locations::parse_location;
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::{AccessOrigin, SqlObject};
use crate::policy::analysis::sql::functions::is_mutating_system_function;
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::base::limits::MAX_KEYWORD_BYTES;
use crate::policy::syntax::sql::{ObjectType, Token};

/// The cursor must be after `keyword`.
pub fn scan_command(scanner: &mut Scanner, keyword: &Token) {
    let keyword_index = scanner.keyword_index;
    match keyword.write_uppercase_bytes(&mut [0; MAX_KEYWORD_BYTES]) {
        // The operand of `EXPLAIN` is in `Statement::nested_start_indices`.
        b"EXPLAIN" => {}
        b"SHOW" => scan_show(scanner),
        b"DESC" | b"DESCRIBE" => scan_describe(scanner),
        b"LIST" | b"LS" => scan_locations(scanner, &[Operation::Read]),
        b"GET" => scan_locations(scanner, &[Operation::Read, Operation::Other]),
        b"PUT" => scan_locations(scanner, &[Operation::Other, Operation::Other]),
        b"REMOVE" | b"RM" => scan_remove(scanner),
        b"UNDROP" => scan_undrop(scanner),
        b"COMMENT" => scan_comment_on(scanner),
        b"USE" => scan_use(scanner),
        b"GRANT" | b"REVOKE" => scan_grant_or_revoke(scanner),
        b"CALL" => scan_procedure_call(scanner),
        b"EXECUTE" => scan_execute(scanner),
        b"BEGIN" if scanner.body_start_index == Some(keyword_index) => {
            scanner.mark_incomplete(SqlIncompleteReason::UnsupportedSyntax, keyword_index);
        }
        b"SET" | b"UNSET" | b"RESET" | b"BEGIN" | b"START" | b"COMMIT" | b"ROLLBACK" | b"ABORT" | b"SAVEPOINT"
        | b"RELEASE" => scanner.record_account_access(Operation::Use, keyword_index),
        _ => {
            // Rescan `keyword`, because it may start a qualified name that a restriction matches.
            scanner.cursor.index = keyword_index;
            scanner.record_account_access(Operation::Other, keyword_index);
            scanner.mark_incomplete(SqlIncompleteReason::UnknownStatement, keyword_index);
        }
    }
}

/// Advances past the first of `keywords` and returns `true`, unless a parenthesis, `TO` or `FROM` precedes it.
fn skip_past_keyword(scanner: &mut Scanner, keywords: &[&str]) -> bool {
    let cursor = scanner.cursor;
    let is_skipped = |token: &&Token| !token.has_any_text(keywords) && !token.has_any_text(&["(", ")", "TO", "FROM"]);
    let distance = cursor.tokens[cursor.index..].iter().take_while(is_skipped).count();
    let is_found = cursor.has_any_token(distance, keywords);
    if is_found {
        scanner.cursor.index += distance + 1;
    } else if cursor.has_any_token(distance, &["(", ")"]) {
        scanner.mark_incomplete(SqlIncompleteReason::UnsupportedSyntax, cursor.index + distance);
    }
    is_found
}

fn scan_show(scanner: &mut Scanner) {
    let start_index = scanner.cursor.index;
    if !skip_past_keyword(scanner, &["IN", "ON", "FOR"]) {
        return scanner.record_account_access(Operation::Read, scanner.keyword_index);
    }
    let cursor = &mut scanner.cursor;
    let listed_type = &cursor.tokens[start_index..cursor.index];
    if let Some(container_type) = cursor.parse_object_type() {
        let omits_name = cursor.peek_token(0).is_none() || cursor.is_at_sequence(&["STARTS", "WITH"]);
        if omits_name {
            return scanner.record_account_access(Operation::Read, scanner.keyword_index);
        }
        return scanner.scan_object(Operation::Read, container_type);
    }
    // Without a container type, the name can refer to any type of object that contains the listed type.
    let lists_any_type = |keywords: &[&str]| listed_type.iter().any(|token| token.has_any_text(keywords));
    let container_types: &[ObjectType] = if lists_any_type(&["SCHEMAS"]) {
        &[ObjectType::DATABASE]
    } else if lists_any_type(&["COLUMNS", "KEYS", "INDEXES"]) {
        &[ObjectType::DATABASE, ObjectType::SCHEMA, ObjectType::TABLE]
    } else {
        &[ObjectType::DATABASE, ObjectType::SCHEMA]
    };
    let name = cursor.parse_object(ObjectType::TABLE).name;
    if name.parts.len() > container_types.len() {
        return scanner.record_access(Operation::Read, SqlObject::new(ObjectType::TABLE, name));
    }
    for &container_type in container_types.iter().filter(|candidate| candidate.get_depth() >= name.parts.len()) {
        scanner.record_access(Operation::Read, SqlObject::new(container_type, name.clone()));
    }
}

fn scan_describe(scanner: &mut Scanner) {
    let object_type = scanner.cursor.parse_object_type();
    // The operand of `DESCRIBE RESULT` is a query ID, not an object name.
    if object_type.is_some_and(|object_type| object_type.name == "RESULT") {
        return scanner.record_account_access(Operation::Read, scanner.keyword_index);
    }
    scanner.scan_object(Operation::Read, object_type.unwrap_or(ObjectType::TABLE));
    if object_type.is_none() && !scanner.cursor.has_token(0, "TYPE") {
        scanner.expect_statement_end(&[]);
    }
}

fn parse_required_location(scanner: &mut Scanner) -> SqlObject {
    parse_location(scanner).unwrap_or_else(|| {
        scanner.mark_unsupported_syntax();
        SqlObject::with_computed_name(ObjectType::STAGE)
    })
}

/// Parses one location for each of `operations`, and records that operation on it.
fn scan_locations(scanner: &mut Scanner, operations: &[Operation]) {
    for &operation in operations {
        let location = parse_required_location(scanner);
        scanner.record_access(operation, location);
    }
}

fn scan_remove(scanner: &mut Scanner) {
    let stage = parse_required_location(scanner);
    scanner.record_access(Operation::Other, stage.clone());
    scanner.record_access_with_origin(Operation::Delete, AccessOrigin::Implied, stage);
}

fn scan_use(scanner: &mut Scanner) {
    let cursor = &mut scanner.cursor;
    if cursor.consume_sequence(&["SECONDARY", "ROLES"]) {
        return scan_secondary_roles(scanner);
    }
    let object_type = if cursor.peek_token(1).is_some() { cursor.parse_object_type() } else { None };
    let mut object = cursor.parse_object(object_type.unwrap_or(ObjectType::SCHEMA));
    if object_type.is_none() && object.name.parts.len() < 2 {
        object.object_type = ObjectType::DATABASE;
    }
    scanner.record_access(Operation::Use, object);
}

/// A secondary role activates its privileges as `USE ROLE` does, so each role gets a `Potential` access.
fn scan_secondary_roles(scanner: &mut Scanner) {
    scanner.record_account_access(Operation::Use, scanner.keyword_index);
    let roles = if scanner.cursor.consume_sequence(&["ALL"]) {
        vec![SqlObject::with_computed_name(ObjectType::ROLE)]
    } else if scanner.cursor.consume_sequence(&["NONE"]) {
        Vec::new()
    } else {
        scanner.cursor.parse_object_list(ObjectType::ROLE)
    };
    for role in roles {
        scanner.record_access_with_origin(Operation::Use, AccessOrigin::Potential, role);
    }
}

fn scan_grant_or_revoke(scanner: &mut Scanner) {
    if scanner.cursor.consume_sequence(&["DATABASE", "ROLE"]) {
        for role in scanner.cursor.parse_object_list(ObjectType::ROLE) {
            record_role_database(scanner, Operation::Other, &role);
        }
    }
    let has_target = skip_past_keyword(scanner, &["ON"])
        && (!scanner.cursor.has_any_token(0, &["ALL", "FUTURE"])
            || scanner.cursor.has_token(1, ".")
            || skip_past_keyword(scanner, &["IN"]));
    let target_type = has_target.then(|| scanner.cursor.parse_object_type().unwrap_or(ObjectType::TABLE));
    let Some(target_type) = target_type.filter(|&target_type| target_type != ObjectType::ACCOUNT) else {
        return scanner.record_account_access(Operation::Other, scanner.keyword_index);
    };
    scanner.scan_object_list(Operation::Other, target_type);
    if !scanner.cursor.has_any_token(0, &["TO", "FROM", "("]) {
        scanner.mark_unsupported_syntax();
    }
}

fn scan_procedure_call(scanner: &mut Scanner) {
    let is_built_in =
        scanner.cursor.peek_token(0).is_some_and(is_mutating_system_function) && scanner.cursor.has_token(1, "(");
    if !is_built_in {
        scanner.scan_object(Operation::Call, ObjectType::FUNCTION);
        scanner.cursor.skip_method();
    }
    scanner.frame.is_in_query = true;
    scanner.frame.string_operation = Some(Operation::Call);
}

/// Scans the execution of a named object, as in `EXECUTE TASK name`.
fn scan_execute(scanner: &mut Scanner) {
    if let Some(object_type) = scanner.cursor.parse_object_type() {
        return scanner.scan_object(Operation::Call, object_type);
    }
    scanner.mark_unsupported_syntax();
    scanner.record_account_access(Operation::Call, scanner.keyword_index);
}
