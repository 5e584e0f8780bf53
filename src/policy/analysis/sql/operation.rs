//! The operations that a statement performs on objects.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Read,
    Insert,
    Update,
    Delete,
    Merge,
    Truncate,
    Copy,
    Create,
    Alter,
    Drop,
    /// Changes the name part at `level` (0 for the database, 1 for the schema), and possibly the parts after it. The
    /// access has the old name.
    Rename {
        level: u8,
    },
    /// Changes only session state, as `USE`, `SET` and `COMMIT` do.
    Use,
    /// Executes stored code, which may have any side effect.
    Call,
    /// Any other modification, such as `GRANT`.
    Other,
    /// A qualified name in a position where it is most likely a column reference.
    Mention,
}

/// The operations that a scope pattern can specify, as in `SQL(DROP on PROD.*)`.
const OPERATION_KEYWORDS: [(&str, Operation); 9] = [
    ("INSERT", Operation::Insert),
    ("UPDATE", Operation::Update),
    ("DELETE", Operation::Delete),
    ("MERGE", Operation::Merge),
    ("TRUNCATE", Operation::Truncate),
    ("COPY", Operation::Copy),
    ("CREATE", Operation::Create),
    ("ALTER", Operation::Alter),
    ("DROP", Operation::Drop),
];

impl Operation {
    pub fn from_keyword(text: &str) -> Option<Self> {
        let entry = OPERATION_KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(text));
        entry.map(|&(_, operation)| operation)
    }

    pub fn to_keyword(self) -> Option<&'static str> {
        OPERATION_KEYWORDS.iter().find(|&&(_, operation)| operation == self).map(|&(keyword, _)| keyword)
    }

    pub fn can_modify_object(self) -> bool {
        !matches!(self, Self::Read | Self::Use | Self::Mention)
    }
}
