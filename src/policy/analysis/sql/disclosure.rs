//! Finds the functions and catalogs that return a credential or a server's files without modifying any data.

use super::functions::{find_function_disclosure, may_be_call};
use crate::policy::base::SqlDisclosure;
use crate::policy::syntax::sql::Token;

/// Postgres catalogs and views. `PG_STATISTIC` has sampled values of the others, and `DECRYPTED_SECRETS` belongs to the
/// `supabase_vault` extension.
#[rustfmt::skip]
const SENSITIVE_RELATIONS: [(&str, SqlDisclosure); 12] = [
    ("PG_AUTHID", SqlDisclosure::Password),
    ("PG_SHADOW", SqlDisclosure::Password),
    ("PG_STATISTIC", SqlDisclosure::Password),
    ("PG_SUBSCRIPTION", SqlDisclosure::Password),
    ("PG_USER_MAPPING", SqlDisclosure::Password),
    ("PG_USER_MAPPINGS", SqlDisclosure::Password),
    ("_PG_USER_MAPPINGS", SqlDisclosure::Password),
    ("USER_MAPPING_OPTIONS", SqlDisclosure::Password),
    ("DECRYPTED_SECRETS", SqlDisclosure::Password),
    ("PG_FILE_SETTINGS", SqlDisclosure::ServerFile),
    ("PG_HBA_FILE_RULES", SqlDisclosure::ServerFile),
    ("PG_IDENT_FILE_MAPPINGS", SqlDisclosure::ServerFile),
];

/// The index and the kind of the first disclosing token at or after `start_index`.
pub fn find_disclosure(tokens: &[Token], start_index: usize) -> Option<(usize, SqlDisclosure)> {
    let mut identifiers = tokens.iter().enumerate().skip(start_index).filter(|(_, token)| token.is_identifier());
    identifiers.find_map(|(index, token)| {
        let disclosure = find_relation_disclosure(token)
            .or_else(|| may_be_call(tokens, index).then(|| find_function_disclosure(tokens, index))?)?;
        Some((index, disclosure))
    })
}

#[inline]
fn find_relation_disclosure(token: &Token) -> Option<SqlDisclosure> {
    // The first two letters exclude most identifiers.
    let [first, second, ..] = token.text.as_bytes() else { return None };
    if !matches!(&[first.to_ascii_uppercase(), second.to_ascii_uppercase()], b"PG" | b"_P" | b"US" | b"DE" | [b'"', _])
    {
        return None;
    }
    let name = token.strip_identifier_quotes();
    let entry = SENSITIVE_RELATIONS.iter().find(|(relation, _)| relation.eq_ignore_ascii_case(name));
    entry.map(|&(_, disclosure)| disclosure)
}

#[cfg(test)]
mod tests {
    use super::{SENSITIVE_RELATIONS, find_disclosure};
    use crate::policy::syntax::sql::{Dialect, tokenize_text};

    #[test]
    fn finds_each_sensitive_relation() {
        for (name, disclosure) in SENSITIVE_RELATIONS {
            let tokens = tokenize_text(name, Dialect::Postgres).tokens;
            assert_eq!(find_disclosure(&tokens, 0), Some((0, disclosure)), "{name}");
        }
    }
}
