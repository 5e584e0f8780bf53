//! A keyword prefix: a pattern on the leading tokens of a statement, such as `DROP TABLE orders:*`.

use crate::policy::analysis::sql::{Operation, SqlObject};
use crate::policy::syntax::sql::{ObjectName, ObjectType, Token, TokenKind, has_any_token_at, has_token_at};

#[derive(Debug)]
pub struct KeywordPrefix {
    /// The kind and text of each token before the wildcard. Never empty.
    pub tokens: Vec<(TokenKind, String)>,
    pub has_wildcard: bool,
    /// The tokens after the leading keyword, with each qualified name as one term.
    pub terms: Vec<PrefixTerm>,
    /// Set if the tokens consist only of an operation, an optional object type and an optional name.
    pub operation_pattern: Option<OperationPattern>,
}

#[derive(Debug)]
pub enum PrefixTerm {
    /// A name or a keyword.
    Name(ObjectName),
    /// A symbol, a literal or a variable.
    Text(String),
}

/// A keyword prefix in a form that can be compared with a `SqlAccess`.
#[derive(Debug)]
pub struct OperationPattern {
    pub operation: Operation,
    pub object_type: Option<ObjectType>,
    /// The object, and the token index of its name.
    pub object: Option<(SqlObject, usize)>,
    /// The type has a modifier, as in `DROP DYNAMIC TABLE`, so the pattern covers a subset of `object_type`.
    pub has_type_modifiers: bool,
}

impl KeywordPrefix {
    pub fn new(tokens: &[Token], has_wildcard: bool) -> Self {
        let mut terms = Vec::new();
        let mut index = 1;
        while let Some(token) = tokens.get(index) {
            let (name, end_index) = ObjectName::parse_tokens(tokens, index);
            if name.is_computed() {
                terms.push(PrefixTerm::Text(token.text.to_owned()));
                index += 1;
            } else {
                terms.push(PrefixTerm::Name(name));
                index = end_index;
            }
        }
        Self {
            tokens: tokens.iter().map(|token| (token.kind, token.text.to_owned())).collect(),
            has_wildcard,
            terms,
            operation_pattern: OperationPattern::from_tokens(tokens),
        }
    }

    pub fn get_leading_keyword(&self) -> &str {
        self.tokens.first().map_or("", |(_, keyword)| keyword)
    }

    /// The object that the prefix names, and the token index of its name.
    pub fn get_object(&self) -> Option<&(SqlObject, usize)> {
        self.operation_pattern.as_ref()?.object.as_ref()
    }
}

impl OperationPattern {
    fn from_tokens(tokens: &[Token]) -> Option<Self> {
        let keyword = tokens.first()?;
        let operation = if keyword.has_text("USE") { Operation::Use } else { Operation::from_keyword(keyword.text)? };
        let (object_type, mut index) = match operation {
            Operation::Create | Operation::Alter | Operation::Drop | Operation::Use if tokens.len() > 1 => {
                ObjectType::parse_tokens(tokens, 1).map(|(object_type, end_index)| (Some(object_type), end_index))?
            }
            _ => (None, 1 + usize::from(has_any_token_at(tokens, 1, &["INTO", "FROM", "TABLE"]))),
        };
        if object_type.is_none() && has_any_token_at(tokens, index, &["OVERWRITE", "ALL", "FIRST", "FILES"]) {
            return None;
        }
        let has_type_modifiers = object_type.is_some_and(|object_type| index > 1 + object_type.name.split(' ').count());
        if has_token_at(tokens, index, "IF") && has_token_at(tokens, index + 1, "EXISTS") && index + 2 < tokens.len() {
            index += 2;
        }
        let (name, end_index) = ObjectName::parse_tokens(tokens, index);
        let object = SqlObject::new(object_type.unwrap_or(ObjectType::TABLE), name);
        let object = (!object.name.is_computed() && end_index == tokens.len()).then_some((object, index));
        (object.is_some() || index == tokens.len()).then_some(Self {
            operation,
            object_type,
            object,
            has_type_modifiers,
        })
    }
}
