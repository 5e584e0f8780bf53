//! Object types, such as `TABLE`, `FILE FORMAT` and `WAREHOUSE`.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::token::{Token, has_any_token_at, has_token_at};
use crate::policy::base::limits::MAX_KEYWORD_BYTES;

/// A group of object types that rules treat identically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectClass {
    /// An object outside any database: a user, a warehouse, the user stage `@~`, or the account.
    Account,
    /// A URL or a file outside Snowflake.
    External,
    Database,
    Schema,
    Table,
    View,
    /// A schema-level object other than a table that stores data, such as a stage.
    Storage,
    /// A schema-level object that stores executable code.
    Code,
    /// A schema-level object that stores only its own configuration.
    Configuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectType {
    /// The type's keywords without modifiers: `TABLE` for a `DYNAMIC TABLE`.
    pub name: &'static str,
    pub class: ObjectClass,
}

#[rustfmt::skip]
const TYPE_NAMES: &[(ObjectClass, &[&str])] = &[
    (ObjectClass::Table, &["TABLE"]),
    (ObjectClass::View, &["VIEW"]),
    (ObjectClass::Schema, &["SCHEMA"]),
    (ObjectClass::Database, &["DATABASE", "APPLICATION", "APPLICATION PACKAGE"]),
    (ObjectClass::Storage, &[
        "STAGE", "STREAM", "DATASET", "EXPERIMENT", "IMAGE REPOSITORY", "ARTIFACT REPOSITORY", "SNAPSHOT",
        "SNAPSHOT SET", "BACKUP SET", "WORKSPACE",
    ]),
    (ObjectClass::Code, &[
        "FUNCTION", "DATA METRIC FUNCTION", "PROCEDURE", "TASK", "ALERT", "PIPE", "SERVICE", "CORTEX SEARCH SERVICE",
        "STREAMLIT", "NOTEBOOK", "NOTEBOOK PROJECT", "DBT PROJECT", "DCM PROJECT", "CODE BUNDLE", "AGENT", "MCP SERVER",
        "MODEL", "MODEL MONITOR", "GIT REPOSITORY", "GATEWAY", "TRIGGER", "APPLICATION SERVICE",
    ]),
    (ObjectClass::Configuration, &[
        "SEQUENCE", "FILE FORMAT", "TAG", "SECRET", "CONTACT", "TYPE", "INDEX", "NETWORK RULE", "MASKING POLICY",
        "ROW ACCESS POLICY", "AGGREGATION POLICY", "PROJECTION POLICY", "JOIN POLICY", "PRIVACY POLICY",
        "SESSION POLICY", "PASSWORD POLICY", "AUTHENTICATION POLICY", "PACKAGES POLICY", "BACKUP POLICY",
        "SNAPSHOT POLICY", "STORAGE LIFECYCLE POLICY", "FEATURE POLICY", "MAINTENANCE POLICY",
    ]),
    (ObjectClass::Account, &[
        "ACCOUNT", "MANAGED ACCOUNT", "SESSION", "USER", "ROLE", "DATABASE ROLE", "APPLICATION ROLE", "WAREHOUSE",
        "COMPUTE POOL", "RESOURCE MONITOR", "SHARE", "LISTING", "CONNECTION", "NETWORK POLICY", "EXTERNAL VOLUME",
        "FAILOVER GROUP", "REPLICATION GROUP", "INTEGRATION", "API INTEGRATION", "CATALOG INTEGRATION",
        "EXTERNAL ACCESS INTEGRATION", "NOTIFICATION INTEGRATION", "SECURITY INTEGRATION", "STORAGE INTEGRATION",
        "POSTGRES INSTANCE", "RESULT", "TRANSACTION",
    ]),
];

static TYPES_BY_FIRST_KEYWORD: LazyLock<HashMap<&[u8], Vec<ObjectType>>> = LazyLock::new(|| {
    let mut types: HashMap<_, Vec<_>> = HashMap::default();
    for &(class, names) in TYPE_NAMES {
        for &name in names {
            let first_keyword = name.split(' ').next().unwrap_or_default();
            types.entry(first_keyword.as_bytes()).or_default().push(ObjectType { name, class });
        }
    }
    types
});

/// Types that store a counter, a credential, versions or grants.
const STATEFUL_TYPE_NAMES: [&str; 7] = ["SEQUENCE", "SECRET", "MODEL", "USER", "ROLE", "DATABASE ROLE", "SHARE"];

/// Keywords that can precede a type name.
#[rustfmt::skip]
pub const TYPE_MODIFIERS: &[&str] = &[
    "LOCAL", "GLOBAL", "TEMP", "TEMPORARY", "VOLATILE", "TRANSIENT", "UNLOGGED", "SCOPED", "READ", "ONLY", "SECURE",
    "RECURSIVE", "MATERIALIZED", "SEMANTIC", "DYNAMIC", "EXTERNAL", "FOREIGN", "ICEBERG", "HYBRID", "EVENT",
    "INTERACTIVE", "ONLINE", "FEATURE", "AGGREGATE", "UNIQUE", "DATA", "METRIC",
];

/// Tokens that follow an object name. In `DATABASE role CLONE prod`, `role` is a name and not part of the type.
const TOKENS_AFTER_NAME: [&str; 10] =
    [".", "CLONE", "SWAP", "RENAME", "SET", "UNSET", "CASCADE", "RESTRICT", "AS", "FROM"];

/// The last keyword of a type name, and the keywords that extend it to the name of a different type. Includes Snowflake
/// and Postgres types that are not in `TYPE_NAMES`.
const TYPE_NAME_EXTENSIONS: [(&str, &[&str]); 11] = [
    ("APPLICATION", &["PACKAGE", "ROLE", "SERVICE"]),
    ("ARTIFACT", &["REPOSITORY"]),
    ("DATABASE", &["ROLE"]),
    ("MODEL", &["MONITOR"]),
    ("NOTEBOOK", &["PROJECT"]),
    ("OPERATOR", &["CLASS", "FAMILY"]),
    ("ORGANIZATION", &["ACCOUNT", "LISTING", "PROFILE", "USER"]),
    ("SESSION", &["POLICY", "AUTHORIZATION"]),
    ("SNAPSHOT", &["POLICY", "SET"]),
    ("TASK", &["GRAPH"]),
    ("USER", &["GROUP", "MAPPING"]),
];

/// Whether the keyword at `index` extends the preceding type name to a different one, as `ROLE` does in `DATABASE ROLE`.
pub fn extends_type_name(tokens: &[Token], index: usize) -> bool {
    let matches_entry = |(keyword, extensions): &(&str, &[&str])| {
        has_token_at(tokens, index - 1, keyword) && has_any_token_at(tokens, index, extensions)
    };
    index > 0 && TYPE_NAME_EXTENSIONS.iter().any(matches_entry) && !has_token_at(tokens, index + 1, ".")
}

impl ObjectType {
    pub const ACCOUNT: Self = Self { name: "ACCOUNT", class: ObjectClass::Account };
    pub const ROLE: Self = Self { name: "ROLE", class: ObjectClass::Account };
    pub const URL: Self = Self { name: "URL", class: ObjectClass::External };
    pub const DATABASE: Self = Self { name: "DATABASE", class: ObjectClass::Database };
    pub const SCHEMA: Self = Self { name: "SCHEMA", class: ObjectClass::Schema };
    pub const TABLE: Self = Self { name: "TABLE", class: ObjectClass::Table };
    /// An object of this type has the name of the column's table.
    pub const COLUMN: Self = Self { name: "COLUMN", class: ObjectClass::Table };
    pub const STAGE: Self = Self { name: "STAGE", class: ObjectClass::Storage };
    /// The files of a model, a notebook, an app or a project, as a `snow://` URL names them.
    pub const CODE_FILES: Self = Self { name: "STAGE", class: ObjectClass::Code };
    pub const FUNCTION: Self = Self { name: "FUNCTION", class: ObjectClass::Code };
    pub const FILE_FORMAT: Self = Self { name: "FILE FORMAT", class: ObjectClass::Configuration };
    pub const SEQUENCE: Self = Self { name: "SEQUENCE", class: ObjectClass::Configuration };

    /// Returns the type at `start_index`, after any `TYPE_MODIFIERS`, and the index after it.
    pub fn parse_tokens(tokens: &[Token], start_index: usize) -> Option<(Self, usize)> {
        let mut index = start_index;
        loop {
            if let Some((mut object_type, end_index)) = Self::parse_longest_name(tokens, index) {
                // A materialized view stores rows, unlike other views.
                if tokens[start_index..index].iter().any(|token| token.has_text("MATERIALIZED")) {
                    object_type.class = ObjectClass::Table;
                }
                return Some((object_type, end_index));
            }
            if !has_any_token_at(tokens, index, TYPE_MODIFIERS) {
                return None;
            }
            index += 1;
        }
    }

    fn parse_longest_name(tokens: &[Token], start_index: usize) -> Option<(Self, usize)> {
        let find_end_index = |type_name: &str| {
            let end_index = type_name
                .split(' ')
                .try_fold(start_index, |index, keyword| has_token_at(tokens, index, keyword).then_some(index + 1))?;
            let includes_object_name = has_token_at(tokens, end_index, ".")
                || (end_index > start_index + 1 && has_any_token_at(tokens, end_index, &TOKENS_AFTER_NAME));
            (!includes_object_name).then_some(end_index)
        };
        let mut buffer = [0; MAX_KEYWORD_BYTES];
        let candidates = TYPES_BY_FIRST_KEYWORD.get(tokens.get(start_index)?.write_uppercase_bytes(&mut buffer))?;
        let matches = candidates.iter().filter_map(|&candidate| Some((candidate, find_end_index(candidate.name)?)));
        matches.max_by_key(|&(_, end_index)| end_index)
    }

    /// The number of parts in a fully qualified name of this type, or 0 for a type outside any database.
    pub fn get_depth(self) -> usize {
        match self.class {
            ObjectClass::Account | ObjectClass::External => 0,
            ObjectClass::Database => 1,
            ObjectClass::Schema => 2,
            _ => 3,
        }
    }

    /// Whether `CREATE OR REPLACE` destroys state that the object's definition does not restore.
    pub fn stores_data(self) -> bool {
        matches!(self.class, ObjectClass::Database | ObjectClass::Schema | ObjectClass::Table | ObjectClass::Storage)
            || STATEFUL_TYPE_NAMES.contains(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::super::lexer::{Dialect, tokenize_text};
    use super::{TYPE_NAMES, extends_type_name};

    #[test]
    fn lists_extension_for_each_type_name_that_starts_with_another() {
        let names: Vec<_> = TYPE_NAMES.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        for short_name in &names {
            for long_name in names.iter().filter(|name| name.starts_with(&format!("{short_name} "))) {
                let tokens = tokenize_text(long_name, Dialect::Snowflake).tokens;
                assert!(extends_type_name(&tokens, short_name.split(' ').count()), "{long_name}");
            }
        }
    }
}
