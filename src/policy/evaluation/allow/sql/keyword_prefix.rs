//! Decides whether an allow rule's keyword prefix covers a statement.

use crate::policy::analysis::sql::{AccessOrigin, Operation, SqlAccess, StatementAnalysis, find_disclosure};
use crate::policy::base::SqlDisclosure;
use crate::policy::rules::sql::{KeywordPrefix, OperationPattern};
use crate::policy::syntax::sql::{ObjectName, Token, TokenKind, extends_type_name, has_any_token_at};

/// The reason that a keyword prefix does not cover a statement.
pub enum PrefixMismatch<'s> {
    DifferentTokens,
    /// The statement starts with the prefix, but contains a write that its leading keyword does not indicate.
    EmbeddedWrite,
    /// The function or catalog with this name follows the prefix, and returns a credential or a server's files.
    Disclosure(&'s str, SqlDisclosure),
    /// This keyword follows the prefix and forms another object type with it, as in `DROP DATABASE ROLE`.
    DifferentObjectType(&'s str),
    /// The statement starts with the prefix, but performs an access that the prefix does not specify.
    UncoveredAccess(&'s SqlAccess),
}

/// Returns `None` if `prefix` covers `statement`.
pub fn find_prefix_mismatch<'s>(
    prefix: &KeywordPrefix,
    statement: &'s StatementAnalysis,
) -> Option<PrefixMismatch<'s>> {
    let tokens = statement.syntax.get_main_tokens();
    let Some(end_index) = find_prefix_end(prefix, tokens) else { return Some(PrefixMismatch::DifferentTokens) };
    if end_index == tokens.len() {
        return None;
    }
    // `DROP TABLE scratch:*` must not cover `scratch.s.t` or `scratch, orders`.
    let extends_name = has_any_token_at(tokens, end_index, &[".", ","])
        && prefix.tokens.last().is_some_and(|(kind, _)| *kind != TokenKind::Symbol);
    if !prefix.has_wildcard || extends_name {
        return Some(PrefixMismatch::DifferentTokens);
    }
    if extends_type_name(tokens, end_index) {
        return Some(PrefixMismatch::DifferentObjectType(tokens[end_index].text));
    }
    if statement.has_embedded_write() {
        return Some(PrefixMismatch::EmbeddedWrite);
    }
    if let Some((index, disclosure)) = find_disclosure(tokens, end_index) {
        return Some(PrefixMismatch::Disclosure(tokens[index].text, disclosure));
    }
    let access = find_additional_access(prefix, statement).or_else(|| find_second_alter_target(prefix, statement));
    access.map(PrefixMismatch::UncoveredAccess)
}

/// The index after `prefix` in `tokens`, if `tokens` starts with it. Object names are compared after normalization.
fn find_prefix_end(prefix: &KeywordPrefix, tokens: &[Token]) -> Option<usize> {
    let is_same_token = |((kind, rule_text), token): &(&(TokenKind, String), &Token)| {
        if *kind == TokenKind::Word { token.has_text(rule_text) } else { token.text == rule_text }
    };
    let common_length = prefix.tokens.iter().zip(tokens).take_while(is_same_token).count();
    if common_length == prefix.tokens.len() {
        return Some(common_length);
    }
    let (object, name_index) = prefix.get_object().filter(|(_, name_index)| common_length >= *name_index)?;
    let (name, end_index) = ObjectName::parse_tokens(tokens, *name_index);
    (name == object.name).then_some(end_index)
}

/// `INSERT:*` does not cover the delete in `INSERT OVERWRITE`, and `CREATE:*` does not cover the drop in
/// `CREATE OR REPLACE` or the alter in `CREATE OR ALTER`.
fn find_additional_access<'s>(prefix: &KeywordPrefix, statement: &'s StatementAnalysis) -> Option<&'s SqlAccess> {
    if prefix.tokens.len() != 1 || !has_any_token_at(statement.syntax.get_main_tokens(), 1, &["OVERWRITE", "OR"]) {
        return None;
    }
    statement.get_accesses().iter().find(|access| access.origin == AccessOrigin::Additional)
}

/// `ALTER TABLE scratch:*` does not cover `SWAP WITH orders` or `RENAME TO orders`.
fn find_second_alter_target<'s>(prefix: &KeywordPrefix, statement: &'s StatementAnalysis) -> Option<&'s SqlAccess> {
    let Some(OperationPattern { operation: Operation::Alter, object: Some((rule_object, _)), .. }) =
        &prefix.operation_pattern
    else {
        return None;
    };
    let mut accesses = statement.get_accesses().iter();
    accesses.find(|access| access.operation == Operation::Alter && access.object.name != rule_object.name)
}
