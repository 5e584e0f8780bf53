//! Matches a restriction's keyword prefix against the tokens of a statement.

use compact_str::CompactString;

use super::operation::match_operation;
use crate::policy::analysis::sql::{StatementAnalysis, stores_code_with_keyword};
use crate::policy::base::Match;
use crate::policy::base::limits::MAX_IDENTIFIER_LOOKAHEAD_TOKENS;
use crate::policy::rules::sql::{KeywordPrefix, PrefixTerm};
use crate::policy::syntax::sql::{ObjectName, TYPE_MODIFIERS, Token, has_any_token_at, has_token_at};

/// Keywords that matching skips in addition to `TYPE_MODIFIERS`, so that `CREATE TABLE` matches
/// `CREATE OR REPLACE TEMP TABLE`.
const STATEMENT_MODIFIERS: [&str; 9] = ["OR", "REPLACE", "ALTER", "OVERWRITE", "ALL", "FIRST", "IF", "NOT", "EXISTS"];
const KEYWORD_ALIASES: [[&str; 2]; 3] = [["DESC", "DESCRIBE"], ["LS", "LIST"], ["RM", "REMOVE"]];
const TEMPORARY_ALIASES: [&str; 3] = ["TEMP", "TEMPORARY", "VOLATILE"];

pub fn match_keyword_prefix(prefix: &KeywordPrefix, statement: &StatementAnalysis) -> Match {
    let syntax = &statement.syntax;
    let stored_code_match = Match::from_possibility(stores_code_with_keyword(syntax, prefix.get_leading_keyword()));
    let token_matches = syntax.iter_start_indices().map(|index| match_tokens(prefix, &syntax.tokens[index..]));
    let token_match = token_matches.fold(stored_code_match, Match::max);
    match &prefix.operation_pattern {
        Some(pattern) if token_match != Match::Yes => token_match.max(match_operation(pattern, statement)),
        _ => token_match,
    }
}

/// Matches if `tokens` starts with `prefix`, ignoring modifiers and the quoting and qualification of names.
fn match_tokens(prefix: &KeywordPrefix, tokens: &[Token]) -> Match {
    let Some(keyword) = tokens.first() else { return Match::No };
    let rule_keyword = prefix.get_leading_keyword();
    let contains_both_keywords = |aliases: &[&str; 2]| {
        keyword.has_any_text(aliases) && aliases.iter().any(|alias| alias.eq_ignore_ascii_case(rule_keyword))
    };
    if !keyword.has_text(rule_keyword) && !KEYWORD_ALIASES.iter().any(contains_both_keywords) {
        return Match::No;
    }
    // `TRUNCATE TABLE t` is equivalent to `TRUNCATE t`.
    let optional_keywords: &[&str] = if keyword.has_text("TRUNCATE") { &["TABLE"] } else { &[] };
    let is_optional = |term: &&PrefixTerm| matches!(term, PrefixTerm::Name(name) if name.parts == optional_keywords);
    let skippable_keywords = [&STATEMENT_MODIFIERS[..], TYPE_MODIFIERS, optional_keywords];
    let mut result = Match::Yes;
    let mut index = 1;
    for term in prefix.terms.iter().filter(|term| !is_optional(term)) {
        loop {
            let (term_match, end_index) = match_term(term, tokens, index);
            if term_match != Match::No {
                (result, index) = (result.min(term_match), end_index);
                break;
            }
            // `GRANT DELETE` also matches `GRANT SELECT, DELETE`.
            if keyword.has_any_text(&["GRANT", "REVOKE"]) && has_token_at(tokens, end_index, ",") {
                index = end_index + 1;
                continue;
            }
            if !skippable_keywords.iter().any(|keywords| has_any_token_at(tokens, index, keywords)) {
                return Match::No;
            }
            index += 1;
        }
    }
    result
}

/// Compares `term` with the tokens at `index`. Also returns the index after the compared tokens.
fn match_term(term: &PrefixTerm, tokens: &[Token], index: usize) -> (Match, usize) {
    let Some(token) = tokens.get(index) else { return (Match::No, index) };
    let rule_parts = match term {
        PrefixTerm::Name(name) => &name.parts,
        PrefixTerm::Text(text) => {
            let is_equal = token.strip_identifier_quotes().eq_ignore_ascii_case(text.trim_matches('"'));
            return (Match::from_bool(is_equal), index + 1);
        }
    };
    if token.has_any_text(&TEMPORARY_ALIASES)
        && matches!(&rule_parts[..], [keyword] if TEMPORARY_ALIASES.contains(&keyword.as_str()))
    {
        return (Match::Yes, index + 1);
    }
    let (name, end_index) = if token.is_string() {
        (ObjectName::from_string_literal(token), index + 1)
    } else {
        ObjectName::parse_tokens(tokens, index)
    };
    if !name.is_computed() {
        return (match_name(rule_parts, &name.parts), end_index);
    }
    if !(token.has_text("IDENTIFIER") && has_token_at(tokens, index + 1, "(")) {
        return (Match::No, index);
    }
    let lookahead = tokens[index..].iter().take(MAX_IDENTIFIER_LOOKAHEAD_TOKENS);
    (Match::Maybe, index + lookahead.take_while(|token| !token.has_text(")")).count() + 1)
}

fn match_name(rule_parts: &[CompactString], statement_parts: &[CompactString]) -> Match {
    let is_same_part = |(left, right): (&CompactString, &CompactString)| left.eq_ignore_ascii_case(right);
    let has_same_suffix = rule_parts.iter().rev().zip(statement_parts.iter().rev()).all(is_same_part);
    if statement_parts.len() < rule_parts.len() {
        return Match::from_possibility(has_same_suffix);
    }
    // `DROP TABLE prod:*` also matches every table in `prod`.
    Match::from_bool(has_same_suffix || rule_parts.iter().zip(statement_parts).all(is_same_part))
}
