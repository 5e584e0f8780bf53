//! Scans the DDL statements: `CREATE`, `ALTER`, `DROP`, `UNDROP` and `COMMENT`.

use super::cursor::Cursor;
use super::locations::parse_location;
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::{AccessOrigin, SqlObject};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::syntax::sql::{ObjectClass, ObjectType, Token};

/// Object types whose body is a SQL statement that the scanner supports.
const TYPES_WITH_SQL_BODY: [&str; 3] = ["TASK", "PIPE", "CORTEX SEARCH SERVICE"];

/// The keywords after `ALTER TABLE … DROP` that remove no data.
#[rustfmt::skip]
const NON_DESTRUCTIVE_DROPS: &[&[&str]] = &[
    &["CONSTRAINT"], &["PRIMARY", "KEY"], &["FOREIGN", "KEY"], &["UNIQUE"], &["CLUSTERING", "KEY"], &["DEFAULT"],
    &["NOT", "NULL"], &["SEARCH", "OPTIMIZATION"], &["ROW", "ACCESS"], &["ALL", "ROW"], &["DATA", "METRIC"],
    &["STORAGE", "LIFECYCLE"], &["AGGREGATION", "POLICY"], &["JOIN", "POLICY"], &["PRIVACY", "POLICY"],
];

/// Clauses that refer to other objects in a form that the scanner does not support.
#[rustfmt::skip]
const UNSUPPORTED_CLAUSES: &[&[&str]] = &[
    &["REPLICA", "OF"], &["ALLOWED_DATABASES"], &["DATABASES"], &["CATALOG_TABLE_NAME"], &["METADATA_FILE_PATH"],
    &["TABLES", "("], &["INHERITS"], &["INHERIT"], &["PARTITION", "OF"], &["ATTACH", "PARTITION"],
    &["DETACH", "PARTITION"], &["SET", "SCHEMA"], &["OWNER", "TO"], &["SERVER"], &["EXECUTE", "AS"],
];

pub fn scan_create(scanner: &mut Scanner) {
    let has_or_replace = scanner.cursor.consume_sequence(&["OR", "REPLACE"]);
    let has_or_alter = scanner.cursor.consume_sequence(&["OR", "ALTER"]);
    let Some(object) = parse_typed_object(scanner, Operation::Create) else { return };
    let object_type = object.object_type;
    scanner.record_access(Operation::Create, object.clone());
    if has_or_replace && object_type.stores_data() {
        scanner.record_access_with_origin(Operation::Drop, AccessOrigin::Additional, object.clone());
    }
    if has_or_alter {
        scanner.record_access_with_origin(Operation::Alter, AccessOrigin::Additional, object.clone());
        // `CREATE OR ALTER TABLE` drops the columns that the new definition omits.
        if object_type.class == ObjectClass::Table {
            record_column_drop(scanner, &object);
        }
    }
    if object_type.class == ObjectClass::Code && !TYPES_WITH_SQL_BODY.contains(&object_type.name) {
        mark_stored_code(scanner, object_type);
    }
    start_definition(scanner, Operation::Create, object);
}

pub fn scan_alter(scanner: &mut Scanner) {
    if !scanner.cursor.has_token(1, "POLICY") && scanner.cursor.consume_sequence(&["SESSION"]) {
        return scanner.record_account_access(Operation::Use, scanner.keyword_index);
    }
    let Some(object) = parse_typed_object(scanner, Operation::Alter) else { return };
    scanner.record_access(Operation::Alter, object.clone());
    // `ALTER DYNAMIC TABLE a, b REFRESH` has multiple targets.
    if scanner.cursor.consume_sequence(&[","]) {
        scanner.scan_object_list(Operation::Alter, object.object_type);
    }
    let cursor = scanner.cursor;
    let renames_member = cursor.has_any_token(1, &["COLUMN", "CONSTRAINT"]) || cursor.has_token(2, "TO");
    let has_second_object = cursor.is_at_sequence(&["RENAME", "TO"]) || cursor.is_at_sequence(&["SWAP", "WITH"]);
    if cursor.has_any_token(0, &["RENAME", "SWAP"]) && !renames_member && !has_second_object {
        scanner.mark_unsupported_syntax();
    }
    if object.object_type.name == "ALERT" && cursor.has_token(0, "MODIFY") {
        mark_stored_code(scanner, object.object_type);
    }
    start_definition(scanner, Operation::Alter, object);
}

fn mark_stored_code(scanner: &mut Scanner, object_type: ObjectType) {
    scanner.references.incomplete_reason.get_or_insert(SqlIncompleteReason::StoredCode(object_type.name));
}

fn start_definition(scanner: &mut Scanner, operation: Operation, object: SqlObject) {
    scanner.frame.is_in_query = false;
    scanner.definition = Some((operation, object));
}

pub fn scan_drop(scanner: &mut Scanner) {
    let Some(object) = parse_typed_object(scanner, Operation::Drop) else { return };
    let object_type = object.object_type;
    scanner.record_access(Operation::Drop, object);
    if scanner.cursor.consume_sequence(&[","]) {
        scanner.scan_object_list(Operation::Drop, object_type);
    }
    if object_type.class == ObjectClass::Code {
        skip_argument_types(&mut scanner.cursor);
    }
    if object_type.get_depth() > 0 {
        scanner.expect_statement_end(&["CASCADE", "RESTRICT"]);
    }
}

/// Skips a type list such as `(NUMBER(38, 0), VARCHAR)` after a function name.
fn skip_argument_types(cursor: &mut Cursor) {
    let mut depth = 0;
    while let Some(token) = cursor.peek_token(0).filter(|token| depth > 0 || token.has_text("(")) {
        depth += i32::from(token.has_text("(")) - i32::from(token.has_text(")"));
        cursor.index += 1;
    }
}

pub fn scan_undrop(scanner: &mut Scanner) {
    if let Some(object) = parse_typed_object(scanner, Operation::Create) {
        scanner.record_access_with_origin(Operation::Create, AccessOrigin::Additional, object.clone());
        start_definition(scanner, Operation::Create, object);
    }
}

pub fn scan_comment_on(scanner: &mut Scanner) {
    scanner.cursor.consume_sequence(&["IF", "EXISTS"]);
    scanner.cursor.consume_sequence(&["ON"]);
    let object = if scanner.cursor.consume_sequence(&["COLUMN"]) {
        Some(SqlObject::new(ObjectType::TABLE, scanner.cursor.parse_name().get_parent()))
    } else {
        parse_typed_object(scanner, Operation::Alter)
    };
    if let Some(object) = object {
        scanner.record_access_with_origin(Operation::Alter, AccessOrigin::Additional, object);
    }
}

/// Parses `TYPE [IF [NOT] EXISTS] name`. For an unknown type, records `operation` on `SqlObject::ACCOUNT` and returns
/// `None`.
fn parse_typed_object(scanner: &mut Scanner, operation: Operation) -> Option<SqlObject> {
    let cursor = &mut scanner.cursor;
    let Some(object_type) = cursor.parse_object_type() else {
        scanner.record_account_access(operation, scanner.keyword_index);
        scanner.mark_incomplete(SqlIncompleteReason::UnknownObjectType, scanner.cursor.index);
        return None;
    };
    cursor.skip_optional_sequence(&[&["IF", "EXISTS"], &["IF", "NOT", "EXISTS"]]);
    // `ALTER ACCOUNT SET …` and `ALTER WAREHOUSE SUSPEND` omit the name and apply to the current account or warehouse.
    let is_warehouse_action =
        object_type.name == "WAREHOUSE" && cursor.has_any_token(0, &["SUSPEND", "RESUME", "ABORT"]);
    if is_warehouse_action || cursor.has_any_token(0, &["SET", "UNSET"]) {
        return Some(SqlObject::with_computed_name(object_type));
    }
    cursor.skip_only_keyword();
    let object = cursor.parse_object(object_type);
    if object_type.name == "DATABASE ROLE" {
        record_role_database(scanner, operation, &object);
    }
    Some(object)
}

/// Records a `Potential` access to the database of a database `role`. The role is not in a schema, so no allow scope
/// covers it, and a restriction scope matches it through its database.
pub fn record_role_database(scanner: &mut Scanner, operation: Operation, role: &SqlObject) {
    let database = SqlObject::new(ObjectType::DATABASE, role.name.get_parent());
    scanner.record_access_with_origin(operation, AccessOrigin::Potential, database);
}

/// Scans the clause that starts with `keyword`, if it refers to another object or removes data.
pub fn scan_definition_clause(scanner: &mut Scanner, keyword: &Token) {
    let Some((operation, SqlObject { object_type, .. })) = scanner.definition else { return };
    let cursor = &mut scanner.cursor;
    let is_outermost = scanner.outer_frames.is_empty();
    // In any other position, `LIKE` is the pattern matching operator.
    let copies_columns = keyword.has_text("LIKE") && (is_outermost || cursor.follows_any_token(&["(", ","]));
    if keyword.has_text("REFERENCES") || (copies_columns && operation == Operation::Create) {
        cursor.index += 1;
        return scanner.scan_object(Operation::Read, ObjectType::TABLE);
    }
    if !is_outermost {
        return;
    }
    let is_column_name = object_type.class == ObjectClass::Table
        && (cursor.follows_any_token(&["COLUMN", "ADD", "DROP", "TO"])
            || (operation == Operation::Alter && keyword.has_any_text(&["SERVER", "DATABASES"])));
    if !is_column_name && UNSUPPORTED_CLAUSES.iter().any(|keywords| cursor.is_at_sequence(keywords)) {
        // `SET SCHEMA` is the Postgres form of a move to another schema.
        let is_move = cursor.is_at_sequence(&["SET", "SCHEMA"]);
        if let Some((_, object)) = scanner.definition.clone().filter(|_| is_move) {
            scanner.record_access_with_origin(Operation::Drop, AccessOrigin::Potential, object);
        }
        scanner.mark_unsupported_syntax();
    } else if operation == Operation::Create && cursor.consume_sequence(&["CLONE"]) {
        scanner.scan_object(Operation::Read, object_type);
    } else if cursor.consume_sequence(&["SWAP", "WITH"]) {
        scan_swap_target(scanner, object_type);
    } else if cursor.consume_sequence(&["RENAME", "TO"]) {
        scan_rename_target(scanner, object_type);
    } else if keyword.has_text("FOR") && cursor.has_any_token(1, &["DATABASE", "SCHEMA", "TABLE", "DYNAMIC"]) {
        // `CREATE BACKUP SET … FOR TABLE t` reads `t`.
        scan_base_object(scanner, Operation::Read);
    } else if keyword.has_text("ON") && ["STREAM", "INDEX", "TRIGGER"].contains(&object_type.name) {
        scan_base_object(scanner, if object_type.name == "STREAM" { Operation::Read } else { Operation::Alter });
    } else if keyword.has_text("AS")
        && TYPES_WITH_SQL_BODY.contains(&object_type.name)
        && !cursor.follows_any_token(&["EXECUTE"])
    {
        cursor.index += 1;
        scanner.body_start_index = Some(cursor.index);
        scanner.definition = None;
    } else if keyword.has_any_text(&["URL", "LOCATION"]) && cursor.has_token(1, "=") {
        cursor.index += 2;
        scan_location_option(scanner);
    } else if keyword.has_text("DROP") && operation == Operation::Alter {
        record_drop_clause(scanner);
    }
}

/// Consumes `FOR` or `ON`, an optional object type and a name, and records `operation` on that object.
fn scan_base_object(scanner: &mut Scanner, operation: Operation) {
    scanner.cursor.index += 1;
    let object_type = scanner.cursor.parse_object_type().unwrap_or(ObjectType::TABLE);
    scanner.scan_object(operation, object_type);
}

/// A rename makes the rows readable under the new name. Renaming a database, or moving an object to another container,
/// is also equivalent to a drop of the old name and a create of the new name.
fn scan_rename_target(scanner: &mut Scanner, object_type: ObjectType) {
    let new_object = scanner.cursor.parse_object(object_type);
    scanner.record_access(Operation::Alter, new_object.clone());
    let Some((Operation::Alter, old_object)) = scanner.definition.clone() else { return };
    scanner.record_access_with_origin(Operation::Read, AccessOrigin::Potential, old_object.clone());
    let changes_container =
        object_type.class == ObjectClass::Database || old_object.name.get_parent() != new_object.name.get_parent();
    let operation = if changes_container && !old_object.has_partial_name() && !new_object.has_partial_name() {
        Operation::Drop
    } else {
        // Snowflake resolves a partial new name in the current schema, so an omitted part can also change.
        let has_computed_name = old_object.name.is_computed() || new_object.name.is_computed();
        let is_changed = |level: &u8| {
            has_computed_name || old_object.get_name_part((*level).into()) != new_object.get_name_part((*level).into())
        };
        Operation::Rename { level: (0..2).find(is_changed).unwrap_or(2) }
    };
    scanner.record_access_with_origin(operation, AccessOrigin::Potential, old_object);
    if changes_container {
        scanner.record_access_with_origin(Operation::Create, AccessOrigin::Potential, new_object);
    }
}

/// `SWAP WITH` replaces the contents of each object, and makes them readable under the name of the other.
fn scan_swap_target(scanner: &mut Scanner, object_type: ObjectType) {
    let second_object = scanner.cursor.parse_object(object_type);
    scanner.record_access(Operation::Alter, second_object.clone());
    let first_object = scanner.definition.clone().map(|(_, object)| object);
    for object in first_object.into_iter().chain([second_object]) {
        scanner.record_access_with_origin(Operation::Read, AccessOrigin::Potential, object.clone());
        scanner.record_access_with_origin(Operation::Drop, AccessOrigin::Potential, object);
    }
}

/// A stage with a URL can export data from the account, so the URL is recorded as `Other`, which no scope allows.
fn scan_location_option(scanner: &mut Scanner) {
    match parse_location(scanner) {
        Some(url) if url.object_type == ObjectType::URL => scanner.record_access(Operation::Other, url),
        Some(stage) => scanner.record_access(Operation::Read, stage),
        None => scanner.mark_unsupported_syntax(),
    }
}

/// Records a `Potential` drop if the `DROP` clause at the cursor removes a column or a version. Consumes no tokens.
fn record_drop_clause(scanner: &mut Scanner) {
    let Some((_, object)) = scanner.definition.clone() else { return };
    let operand = Cursor { index: scanner.cursor.index + 1, ..scanner.cursor };
    if object.object_type.class == ObjectClass::Table {
        if !NON_DESTRUCTIVE_DROPS.iter().any(|keywords| operand.is_at_sequence(keywords)) {
            record_column_drop(scanner, &object);
        }
    } else if operand.has_token(0, "VERSION") {
        scanner.record_access_with_origin(Operation::Drop, AccessOrigin::Potential, object);
    }
}

fn record_column_drop(scanner: &mut Scanner, table: &SqlObject) {
    let column = SqlObject::new(ObjectType::COLUMN, table.name.clone());
    scanner.record_access_with_origin(Operation::Drop, AccessOrigin::Potential, column);
}

/// Scans a `FROM` clause outside a query. Its source is a stage, an archive, a backup, a share or a listing.
pub fn scan_definition_source(scanner: &mut Scanner) {
    scanner.cursor.index += 1;
    if let Some(location) = parse_location(scanner) {
        scanner.record_access(Operation::Read, location);
    } else if scanner.cursor.consume_sequence(&["ARCHIVE", "OF"]) {
        scanner.scan_object(Operation::Read, ObjectType::TABLE);
        scanner.frame.is_in_query = true;
    } else {
        scanner.mark_incomplete(SqlIncompleteReason::OpaqueSource, scanner.cursor.index);
    }
}
