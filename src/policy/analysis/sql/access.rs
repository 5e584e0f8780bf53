//! An access: one operation of a statement on one object.

use std::fmt;

use super::operation::Operation;
use crate::policy::base::{AccessDescription, SqlHint, SqlIncompleteReason};
use crate::policy::syntax::sql::{ObjectClass, ObjectName, ObjectType, Statement};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlObject {
    pub object_type: ObjectType,
    pub name: ObjectName,
}

impl SqlObject {
    /// The placeholder object of an operation that names no object, as in `SHOW USERS`.
    pub const ACCOUNT: Self = Self { object_type: ObjectType::ACCOUNT, name: ObjectName::COMPUTED };

    /// A `name` with more parts than the depth of a database-level `object_type` is treated as computed.
    pub fn new(object_type: ObjectType, name: ObjectName) -> Self {
        let has_excess_parts = object_type.get_depth() > 0 && name.parts.len() > object_type.get_depth();
        Self { object_type, name: if has_excess_parts { ObjectName::COMPUTED } else { name } }
    }

    pub fn with_computed_name(object_type: ObjectType) -> Self {
        Self { object_type, name: ObjectName::COMPUTED }
    }

    /// Whether name resolution depends on the current database or schema, or on a computed value.
    pub fn has_partial_name(&self) -> bool {
        self.name.parts.len() < self.object_type.get_depth()
    }

    /// Whether the object is outside any database and its name is computed or omitted.
    pub fn is_unnamed(&self) -> bool {
        self.object_type.get_depth() == 0 && self.name.is_computed()
    }

    /// The database (`level` 0), schema (1) or object (2) part of the name, or `None` if the name omits it.
    pub fn get_name_part(&self, level: usize) -> Option<&str> {
        let index = (level + self.name.parts.len()).checked_sub(self.object_type.get_depth())?;
        self.name.parts.get(index).map(|part| part.as_str())
    }
}

impl fmt::Display for SqlObject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.object_type.get_depth(), &self.name.parts[..]) {
            // A URL or `@~` is stored verbatim as a single part.
            (0, [text]) if self.object_type.class == ObjectClass::External || text.starts_with('@') => {
                formatter.write_str(text)
            }
            (0, _) => write!(formatter, "{} {}", self.object_type.name, self.name),
            _ => self.name.fmt(formatter),
        }
    }
}

/// How an access derives from the statement's keywords. A restriction on one operation returns `Match::Yes` for an
/// `Explicit` access and `Match::Maybe` for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessOrigin {
    Explicit,
    /// Performed in addition to the explicit operation, and requires its own allow rule: the drop in
    /// `CREATE OR REPLACE`.
    Additional,
    /// A component of the explicit operation, covered by the same allow rule: the delete in `MERGE`.
    Implied,
    /// The statement may have the same result as this operation: the truncate in `DELETE` without `WHERE`.
    Potential,
}

#[derive(Debug)]
pub struct SqlAccess {
    pub operation: Operation,
    pub origin: AccessOrigin,
    pub object: SqlObject,
    /// If `object` has no literal name, reasons quote the last identifier at or before this token index.
    pub token_index: usize,
}

impl SqlAccess {
    pub fn requires_allow_rule(&self) -> bool {
        self.operation != Operation::Mention && matches!(self.origin, AccessOrigin::Explicit | AccessOrigin::Additional)
    }

    /// The keyword, function name or variable in `statement` that identifies an access without a literal name.
    fn find_source_text<'a>(&self, statement: &Statement<'a>) -> &'a str {
        let preceding_tokens = statement.tokens.get(..=self.token_index).unwrap_or(&statement.tokens);
        preceding_tokens.iter().rfind(|token| token.is_identifier()).map_or(statement.text, |token| token.text)
    }

    pub fn get_hint(&self) -> SqlHint {
        if self.object.has_partial_name() { SqlHint::QualifyName } else { SqlHint::None }
    }

    pub fn to_description<'a>(&self, statement: &Statement<'a>) -> AccessDescription<'a> {
        let verb = match self.operation {
            Operation::Read | Operation::Mention => "read",
            Operation::Insert => "insert into",
            Operation::Update => "update",
            Operation::Delete => "delete from",
            Operation::Merge => "merge into",
            Operation::Truncate => "truncate",
            Operation::Copy => "copy to",
            Operation::Create => "create",
            Operation::Alter => "alter",
            Operation::Drop if self.object.object_type == ObjectType::COLUMN => "drop a column of",
            Operation::Drop => "drop",
            Operation::Rename { .. } => "rename",
            Operation::Use => "use",
            Operation::Call => "execute",
            Operation::Other => "modify",
        };
        if !self.object.name.is_computed() {
            return AccessDescription::NamedObject { verb, object: self.object.to_string() };
        }
        let source_text = self.find_source_text(statement);
        match self.operation {
            _ if self.object != SqlObject::ACCOUNT => AccessDescription::ComputedName { verb, source_text },
            Operation::Use => AccessDescription::SessionState { source_text },
            _ => AccessDescription::NoObject { verb, source_text },
        }
    }
}

/// The accesses of one statement.
#[derive(Debug)]
pub struct References {
    /// In source order.
    pub accesses: Vec<SqlAccess>,
    /// Set if the statement may perform accesses that are not in `accesses`.
    pub incomplete_reason: Option<SqlIncompleteReason>,
}
