//! A position in a statement's tokens, with lookahead and parsing primitives.

use crate::policy::analysis::sql::access::SqlObject;
use crate::policy::syntax::sql::{ObjectName, ObjectType, Token, has_any_token_at, has_token_at};

/// Keywords that are never parsed as an object name, because consuming one would hide the objects that follow it.
const RESERVED_KEYWORDS: [&str; 7] = ["SELECT", "FROM", "JOIN", "USING", "INTO", "ON", "WITH"];

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub tokens: &'t [Token<'t>],
    /// The index of the next unconsumed token.
    pub index: usize,
}

impl<'t> Cursor<'t> {
    /// The token `distance` positions after `index`.
    pub fn peek_token(&self, distance: usize) -> Option<&'t Token<'t>> {
        self.tokens.get(self.index + distance)
    }

    pub fn has_token(&self, distance: usize, text: &str) -> bool {
        has_token_at(self.tokens, self.index + distance, text)
    }

    pub fn has_any_token(&self, distance: usize, texts: &[&str]) -> bool {
        has_any_token_at(self.tokens, self.index + distance, texts)
    }

    pub fn has_identifier(&self, distance: usize) -> bool {
        self.peek_token(distance).is_some_and(Token::is_identifier)
    }

    pub fn is_at_sequence(&self, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(distance, text)| self.has_token(distance, text))
    }

    pub fn follows_any_token(&self, texts: &[&str]) -> bool {
        self.index > 0 && has_any_token_at(self.tokens, self.index - 1, texts)
    }

    pub fn follows_sequence(&self, texts: &[&str]) -> bool {
        self.index.checked_sub(texts.len()).is_some_and(|index| Self { index, ..*self }.is_at_sequence(texts))
    }

    /// Consumes `texts` if they are the next tokens and no `.` follows, which would make the last one part of a name.
    pub fn consume_sequence(&mut self, texts: &[&str]) -> bool {
        let is_match = self.is_at_sequence(texts) && !self.has_token(texts.len(), ".");
        if is_match {
            self.index += texts.len();
        }
        is_match
    }

    /// Consumes the first of the `alternatives` that `consume_sequence` accepts, if any.
    pub fn skip_optional_sequence(&mut self, alternatives: &[&[&str]]) {
        alternatives.iter().any(|texts| self.consume_sequence(texts));
    }

    /// Skips the `ONLY` in the Postgres form `ONLY name`.
    pub fn skip_only_keyword(&mut self) {
        if self.has_token(0, "ONLY") && self.has_identifier(1) && !self.has_any_token(1, &["JOIN", "SET", "USING"]) {
            self.index += 1;
        }
    }

    /// Whether the cursor is at the `!predict` of a method call such as `model!predict(…)`.
    pub fn is_at_method(&self) -> bool {
        self.has_token(0, "!") && self.has_identifier(1)
    }

    pub fn skip_method(&mut self) {
        if self.is_at_method() {
            self.index += 2;
        }
    }

    pub fn parse_object_type(&mut self) -> Option<ObjectType> {
        let (object_type, end_index) = ObjectType::parse_tokens(self.tokens, self.index)?;
        self.index = end_index;
        Some(object_type)
    }

    pub fn parse_name(&mut self) -> ObjectName {
        let (name, end_index) = ObjectName::parse_tokens(self.tokens, self.index);
        self.index = end_index;
        name
    }

    /// Parses the name of an object of `object_type`. The name can be a string literal.
    pub fn parse_object(&mut self, object_type: ObjectType) -> SqlObject {
        let name = match self.peek_token(0) {
            Some(token) if token.is_string() && !self.has_token(1, "|") => {
                self.index += 1;
                ObjectName::from_string_literal(token)
            }
            Some(token) if token.has_any_text(&RESERVED_KEYWORDS) => ObjectName::COMPUTED,
            _ => self.parse_name(),
        };
        SqlObject::new(object_type, name)
    }

    /// Parses one or more comma-separated names.
    pub fn parse_object_list(&mut self, object_type: ObjectType) -> Vec<SqlObject> {
        let mut objects = vec![self.parse_object(object_type)];
        while self.consume_sequence(&[","]) {
            objects.push(self.parse_object(object_type));
        }
        objects
    }
}
