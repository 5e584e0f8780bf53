//! Parses storage locations: stage paths, the URLs of Snowflake objects, and external URLs.

use super::cursor::Cursor;
use super::scanner::Scanner;
use crate::policy::analysis::sql::access::SqlObject;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::base::limits::MAX_URL_CHARS;
use crate::policy::syntax::sql::{Dialect, ObjectName, ObjectType, Token, TokenKind, has_token_at, tokenize_text};
use crate::policy::tool::strip_prefix_ignore_case;

/// Excludes the `@` of the Postgres operators `@>`, `<@` and `@@`.
pub fn is_at_stage(cursor: &Cursor) -> bool {
    let Cursor { tokens, index } = *cursor;
    cursor.has_token(0, "@")
        && !(cursor.follows_any_token(&["@", "<"]) && tokens[index - 1].is_adjacent_to(&tokens[index]))
        && (cursor.has_identifier(1) || cursor.has_any_token(1, &["~", "%"]))
}

/// Consumes an unquoted `@stage/path` and returns the stage.
pub fn parse_stage_path(scanner: &mut Scanner) -> SqlObject {
    let (stage, end_index) = parse_stage_name(scanner.cursor.tokens, scanner.cursor.index);
    scanner.cursor.index = end_index;
    if scanner.cursor.has_token(0, "/") {
        skip_path(scanner);
    }
    stage
}

/// Consumes a stage path or a URL, unquoted or in a string literal. Consumes nothing if it returns `None`.
pub fn parse_location(scanner: &mut Scanner) -> Option<SqlObject> {
    let cursor = scanner.cursor;
    let token = cursor.peek_token(0)?;
    if is_at_stage(&cursor) {
        return Some(parse_stage_path(scanner));
    }
    let url = if token.kind == TokenKind::Word && cursor.has_token(1, ":") && cursor.has_token(2, "/") {
        scanner.cursor.index += 1;
        skip_path(scanner);
        cursor.tokens[cursor.index..scanner.cursor.index].iter().map(|token| token.text).collect()
    } else {
        let text = token.get_raw_string()?.trim();
        if text.starts_with('@') {
            scanner.cursor.index += 1;
            return Some(parse_stage_string(text));
        }
        // With an escape sequence in the scheme, the text can evaluate to any location.
        if text.split_once("://").is_none_or(|(scheme, _)| scheme.contains('\\')) || text.starts_with('"') {
            return None;
        }
        scanner.cursor.index += 1;
        text.to_owned()
    };
    let create_external_url =
        || SqlObject::new(ObjectType::URL, ObjectName { parts: vec![url.chars().take(MAX_URL_CHARS).collect()] });
    Some(parse_object_url(&url).unwrap_or_else(create_external_url))
}

/// Returns the object in the value of a string literal that is a stage path, a `snow://` URL or a stage's file URL.
pub fn parse_location_string(text: &str) -> Option<SqlObject> {
    let text = text.trim();
    if text.starts_with('@') { Some(parse_stage_string(text)) } else { parse_object_url(text) }
}

/// Returns the object in `snow://DOMAIN/NAME/…`, or the stage in `https://HOST/api/files/DB/SCHEMA/STAGE/…`.
fn parse_object_url(url: &str) -> Option<SqlObject> {
    if let Some(path) = strip_prefix_ignore_case(url, "snow://") {
        let (domain, name_path) = path.split_once('/').unwrap_or((path, ""));
        let object_type = match domain.to_ascii_lowercase().as_str() {
            "listing" | "organization_profile" => return None,
            "package" => ObjectType::DATABASE,
            "dataset" | "workspace" => ObjectType::STAGE,
            _ => ObjectType::CODE_FILES,
        };
        let name = parse_stage_string(&format!("@{name_path}")).name;
        // An escape sequence in the domain can evaluate to `/`, and `@~` is not the name of an object.
        let is_ambiguous = domain.contains(['\\', '%']) || name_path.starts_with('~');
        return Some(SqlObject::new(object_type, if is_ambiguous { ObjectName::COMPUTED } else { name }));
    }
    let (host, path) = strip_prefix_ignore_case(url, "https://")?.split_once('/')?;
    let file_path = strip_prefix_ignore_case(path, "api/files/")
        .filter(|_| host.to_ascii_lowercase().contains(".snowflakecomputing."))?;
    // A scoped URL starts with a query ID, which is not an identifier, so its stage is computed.
    let stage = parse_stage_string(&format!("@{}", file_path.split('/').take(3).collect::<Vec<_>>().join(".")));
    let is_full_name = stage.name.parts.len() == 3 && !file_path.contains('%');
    Some(if is_full_name { stage } else { SqlObject::with_computed_name(ObjectType::STAGE) })
}

/// Consumes tokens up to the next whitespace. A comma or a parenthesis may end the path earlier, so the tokens from
/// there on are scanned as SQL.
fn skip_path(scanner: &mut Scanner) {
    while let Some(token) = scanner.cursor.peek_token(0)
        && scanner.cursor.tokens[scanner.cursor.index - 1].is_adjacent_to(token)
        && !token.has_any_text(&[",", "(", ")"])
    {
        if token.kind == TokenKind::QuotedIdentifier || token.is_string() {
            scanner.mark_incomplete(SqlIncompleteReason::QuotedPathSegment, scanner.cursor.index);
        }
        scanner.cursor.index += 1;
    }
}

/// Returns the stage whose `@` is at `start_index`, and the index after its name. The table stage `@db.s.%t` gets the
/// name of its table.
fn parse_stage_name(tokens: &[Token], start_index: usize) -> (SqlObject, usize) {
    if has_token_at(tokens, start_index + 1, "~") {
        return (SqlObject::new(ObjectType::ACCOUNT, ObjectName { parts: vec!["@~".into()] }), start_index + 2);
    }
    let mut name_tokens = Vec::new();
    let mut end_index = start_index + 1;
    while let Some(token) = tokens.get(end_index) {
        let expects_part = name_tokens.last().is_none_or(|last: &Token| last.has_text("."));
        if token.has_text(".") || (expects_part && token.is_identifier()) {
            name_tokens.push(*token);
        } else if !(expects_part && token.has_text("%")) {
            break;
        }
        end_index += 1;
    }
    (SqlObject::new(ObjectType::STAGE, ObjectName::parse_tokens(&name_tokens, 0).0), end_index)
}

/// Returns the stage in the value of a string literal such as `'@db.s.stage/path'`.
fn parse_stage_string(text: &str) -> SqlObject {
    let mut is_quoted = false;
    let is_path_separator = |c| {
        is_quoted ^= c == '"';
        c == '/' && !is_quoted
    };
    let name_text = &text[..text.find(is_path_separator).unwrap_or(text.len())];
    let tokenized = tokenize_text(name_text, Dialect::Snowflake);
    let (stage, end_index) = parse_stage_name(&tokenized.tokens, 0);
    let is_well_formed =
        end_index == tokenized.tokens.len() && tokenized.error.is_none() && !name_text.contains(['\\', '\'']);
    if is_well_formed { stage } else { SqlObject::with_computed_name(ObjectType::STAGE) }
}
