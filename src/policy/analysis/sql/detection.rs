//! Decides whether an MCP tool's `query` or `statement` argument is SQL, and not prose or another query language.

use super::statement::StatementAnalysis;
use crate::policy::syntax::sql::{ObjectType, STATEMENT_KEYWORDS, Token, TokenKind, has_any_token_at, has_token_at};
use crate::policy::tool::MCP_PREFIX;

/// Words in a tool's own name.
const SEARCH_WORDS: [&str; 10] =
    ["search", "find", "lookup", "retrieve", "recall", "ask", "docs", "documentation", "analyst", "agent"];
/// Words in the name of a tool or of its server.
#[rustfmt::skip]
const DATABASE_WORDS: [&str; 16] = [
    "snowflake", "postgres", "pg", "db", "database", "warehouse", "dwh", "dbt", "dbhub", "duckdb", "supabase", "neon",
    "redshift", "query", "statement", "execute",
];

/// The purpose of an MCP tool, as far as its name indicates one.
#[derive(Clone, Copy)]
pub enum ToolPurpose {
    /// Text is SQL if it starts with a statement keyword.
    Database,
    /// Text is SQL if it has the structure of a statement and a fully qualified name. A search for `drop table syntax`
    /// is a valid statement.
    Search,
    /// Text is SQL if it has the structure of a statement.
    Unknown,
}

impl ToolPurpose {
    /// `name` has the form `mcp__server__tool`.
    pub fn from_tool_name(name: &str) -> Self {
        let qualified_name = name.get(MCP_PREFIX.len()..).unwrap_or_default();
        let (server, tool) = qualified_name.split_once("__").unwrap_or(("", qualified_name));
        let (server_words, tool_words) = (split_words(server), split_words(tool));
        let is_sql_word = |word: &String| word.contains("sql");
        let is_database_word = |word: &String| is_sql_word(word) || DATABASE_WORDS.contains(&word.as_str());
        if tool_words.iter().any(|word| SEARCH_WORDS.contains(&word.as_str())) && !tool_words.iter().any(is_sql_word) {
            Self::Search
        } else if server_words.iter().chain(&tool_words).any(is_database_word) {
            Self::Database
        } else {
            Self::Unknown
        }
    }

    /// One SQL statement is sufficient, because a client can execute it despite an error in another.
    pub fn detects_sql(self, statements: &[StatementAnalysis]) -> bool {
        statements.iter().any(|statement| {
            let syntax = &statement.syntax;
            // The second start index is the operand of `EXPLAIN`.
            let has_structure =
                || syntax.iter_start_indices().take(2).any(|index| has_statement_structure(&syntax.tokens[index..]));
            match self {
                Self::Database => starts_with_statement_keyword(syntax.get_main_tokens()),
                Self::Search => has_structure() && has_full_name(&syntax.tokens),
                Self::Unknown => has_structure(),
            }
        })
    }
}

/// Splits a `snake_case`, `kebab-case` or `camelCase` name into lower-case words.
pub fn split_words(name: &str) -> Vec<String> {
    let mut separated = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_uppercase() && separated.ends_with(char::is_lowercase) {
            separated.push('_');
        }
        separated.push(character);
    }
    separated.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase).collect()
}

fn starts_with_statement_keyword(tokens: &[Token]) -> bool {
    match tokens {
        // The operand of a file command is a location or a variable.
        [first, second, rest @ ..] if first.has_any_text(&["LIST", "LS", "GET", "PUT", "REMOVE", "RM"]) => {
            second.kind != TokenKind::Word || second.text.starts_with('$') || has_any_token_at(rest, 0, &[":", "("])
        }
        // `{call p()}` is the JDBC and ODBC escape syntax.
        [first, second, ..] if first.has_text("{") => second.has_text("CALL"),
        _ => has_any_token_at(tokens, 0, STATEMENT_KEYWORDS) || has_any_token_at(tokens, 0, &["EXEC"]),
    }
}

/// Whether `tokens` start with a statement keyword, and have another token that the statement requires or that is rare
/// in prose.
fn has_statement_structure(tokens: &[Token]) -> bool {
    let Some((keyword, rest)) = tokens.split_first().filter(|_| starts_with_statement_keyword(tokens)) else {
        return false;
    };
    let contains_any_token = |texts: &[&str]| rest.iter().any(|token| token.has_any_text(texts));
    let has_type_at = |index: usize| ObjectType::parse_tokens(tokens, index).is_some();
    let is_qualified_name_at = |index: usize| has_token_at(tokens, index + 1, ".") && index + 2 < tokens.len();
    let has_required_token = match keyword.text.to_ascii_uppercase().as_str() {
        "SELECT" => contains_any_token(&["FROM", "("]),
        "WITH" => has_token_at(rest, 0, "RECURSIVE") || has_any_token_at(rest, 1, &["AS", "("]),
        "INSERT" | "MERGE" | "COPY" => has_any_token_at(rest, 0, &["INTO", "OVERWRITE", "ALL", "FIRST", "FILES", "("]),
        "DELETE" => has_token_at(rest, 0, "FROM"),
        "UPDATE" => contains_any_token(&["SET"]) && contains_any_token(&["="]),
        "CREATE" | "ALTER" | "DROP" | "UNDROP" => has_type_at(1) || has_token_at(rest, 0, "OR"),
        "USE" | "DESC" | "DESCRIBE" => has_type_at(1) || is_qualified_name_at(1),
        "TRUNCATE" | "TABLE" => rest.len() == 1 || has_token_at(rest, 0, "TABLE") || is_qualified_name_at(1),
        "GRANT" | "REVOKE" => contains_any_token(&["TO", "FROM"]) && contains_any_token(&["ON", "ROLE"]),
        "SHOW" => (1..tokens.len()).any(|index| {
            tokens[index - 1].has_any_text(&["IN", "ON"]) && (has_type_at(index) || is_qualified_name_at(index))
        }),
        "COMMENT" => has_token_at(rest, 0, "ON") && (has_type_at(2) || has_token_at(rest, 1, "COLUMN")),
        "CALL" => contains_any_token(&["("]),
        "EXECUTE" => has_token_at(rest, 0, "IMMEDIATE") || has_type_at(1),
        "DO" => rest.first().is_some_and(|body| body.kind == TokenKind::Literal) || has_token_at(rest, 0, "LANGUAGE"),
        "BEGIN" | "DECLARE" => contains_any_token(&["SELECT", "INSERT", "UPDATE", "DELETE", "DROP", "EXECUTE", "CALL"]),
        "LIST" | "LS" | "GET" | "PUT" | "REMOVE" | "RM" => {
            contains_any_token(&["@"]) || rest.iter().any(Token::is_string)
        }
        _ => false,
    };
    has_required_token || has_full_name(rest)
}

/// Whether `tokens` contain a name of the form `database.schema.object`, `database..object` or `IDENTIFIER(…)`.
fn has_full_name(tokens: &[Token]) -> bool {
    let is_full_name = |database: &Token, dots: [&Token; 2], object: &Token| {
        database.is_identifier() && dots.iter().all(|dot| dot.has_text(".")) && object.is_identifier()
    };
    (0..tokens.len()).any(|index| match &tokens[index..] {
        [function, open, ..] if function.has_text("IDENTIFIER") && open.has_text("(") => true,
        [database, dot, schema, second_dot, object, ..] if schema.is_identifier() => {
            is_full_name(database, [dot, second_dot], object)
        }
        [database, dot, second_dot, object, ..] => is_full_name(database, [dot, second_dot], object),
        _ => false,
    })
}
