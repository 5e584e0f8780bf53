//! Tokenizes SQL text in the Snowflake or the Postgres dialect.

use std::ops::Range;

use super::token::{Token, TokenKind, has_any_token_at};
use crate::policy::base::limits::MAX_PREALLOCATED_TEXT_BYTES;
use crate::policy::base::{AmbiguousSyntax, SqlSyntaxError, is_invisible};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Snowflake,
    Postgres,
}

pub struct TokenizedText<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The first error. Tokenization continues after an error, so that restrictions can match the remaining text.
    pub error: Option<SqlSyntaxError>,
    pub has_comment: bool,
}

pub fn tokenize_text(text: &str, dialect: Dialect) -> TokenizedText<'_> {
    let mut lexer = Lexer {
        text,
        dialect,
        tokens: Vec::with_capacity(text.len().min(MAX_PREALLOCATED_TEXT_BYTES) / 4 + 1),
        error: None,
        has_comment: false,
        follows_escape_string: false,
        path_range: 0..0,
        statement_start_index: 0,
        checked_line_end: 0,
        last_comment_close: None,
    };
    let mut offset = measure_whitespace(text);
    while let Some(first_char) = text[offset..].chars().next() {
        let (kind, length) = lexer.scan_token(first_char, offset);
        if let Some(kind) = kind {
            lexer.follows_escape_string &= first_char == '\'';
            lexer.tokens.push(Token { kind, text: &text[offset..offset + length], byte_offset: offset });
            if kind == TokenKind::Terminator {
                lexer.statement_start_index = lexer.tokens.len();
            }
        }
        offset += length;
        offset += measure_whitespace(&text[offset..]);
    }
    TokenizedText { tokens: lexer.tokens, error: lexer.error, has_comment: lexer.has_comment }
}

struct Lexer<'a> {
    text: &'a str,
    dialect: Dialect,
    tokens: Vec<Token<'a>>,
    error: Option<SqlSyntaxError>,
    has_comment: bool,
    /// The previous token is a Postgres `E'…'` string, which a string literal on the next line continues.
    follows_escape_string: bool,
    /// The byte range of the most recent unquoted stage path or URL.
    path_range: Range<usize>,
    /// The index in `tokens` of the current statement's first token.
    statement_start_index: usize,
    /// The end offset of the last line that `validate_comment_marker_in_path` scanned. Keeps its total cost linear.
    checked_line_end: usize,
    /// The cached offset of the last `*/` in `text`, or 0 if there is none.
    last_comment_close: Option<usize>,
}

impl<'a> Lexer<'a> {
    /// Returns the kind and byte length of the token at `offset`. The kind is `None` for a comment or an invisible
    /// character.
    fn scan_token(&mut self, first_char: char, offset: usize) -> (Option<TokenKind>, usize) {
        let rest = &self.text[offset..];
        let (kind, length) = match first_char {
            'A'..='Z' | 'a'..='z' => (TokenKind::Word, self.scan_word(rest)),
            '-' | '/' if offset < self.path_range.end && !rest.starts_with("->>") => {
                self.validate_comment_marker_in_path(offset);
                (TokenKind::Symbol, 1)
            }
            '-' if rest.starts_with("--") => return (None, self.scan_line_comment(rest)),
            '/' if rest.starts_with("//") && self.dialect == Dialect::Snowflake => {
                return (None, self.scan_line_comment(rest));
            }
            '/' if rest.starts_with("/*") => return (None, self.scan_block_comment(rest)),
            '-' if rest.starts_with("->>") => (TokenKind::Terminator, 3),
            ';' => (TokenKind::Terminator, 1),
            '\'' => {
                let has_escape_prefix = self.get_adjacent_token(offset).is_some_and(|token| token.has_text("e"));
                self.follows_escape_string |= has_escape_prefix;
                let has_escapes = self.dialect == Dialect::Snowflake || self.follows_escape_string;
                self.finish_quoted_token(TokenKind::Literal, measure_quoted_text(rest, has_escapes), rest)
            }
            '"' => self.scan_quoted_identifier(rest, offset),
            '$' => self.scan_dollar_token(rest, offset),
            '0'..='9' => (TokenKind::Literal, measure_number(rest)),
            _ if is_word_char(first_char) => (TokenKind::Word, self.scan_word(rest)),
            _ if !first_char.is_ascii_graphic() => {
                self.record_error(|| SqlSyntaxError::InvisibleCharacter(first_char));
                return (None, first_char.len_utf8());
            }
            _ => {
                // `@>`, `@@` and `<@` are Postgres operators.
                let is_stage = first_char == '@'
                    && !rest.starts_with("@>")
                    && !rest.starts_with("@@")
                    && !self.text[..offset].ends_with(['@', '<']);
                if offset >= self.path_range.end && (is_stage || rest.starts_with("://")) {
                    self.start_path(offset);
                }
                (TokenKind::Symbol, 1)
            }
        };
        if offset < self.path_range.end && matches!(first_char, '\'' | '"' | '$') {
            self.validate_quote_in_path(kind, offset, length);
        }
        (Some(kind), length)
    }

    #[inline]
    fn scan_word(&mut self, rest: &str) -> usize {
        let ascii_length = rest.bytes().take_while(|&byte| IS_ASCII_WORD_BYTE[usize::from(byte)]).count();
        if rest.as_bytes().get(ascii_length).is_none_or(|&next| next.is_ascii() && next != b'$') {
            return ascii_length;
        }
        let suffix_length = rest[ascii_length..].find(|c| !is_word_char(c) && c != '$');
        let length = suffix_length.map_or(rest.len(), |suffix_length| ascii_length + suffix_length);
        if rest[ascii_length..length].contains("$$") {
            self.record_ambiguity(AmbiguousSyntax::DollarQuote, &rest[..length]);
        }
        length
    }

    fn scan_quoted_identifier(&mut self, rest: &str, offset: usize) -> (TokenKind, usize) {
        let length = measure_quoted_text(rest, false);
        // In Postgres, `U&"…"` is an identifier with Unicode escapes.
        if let [.., prefix, ampersand] = self.tokens[..]
            && ampersand.get_end_offset() == offset
            && ampersand.has_text("&")
            && prefix.has_text("U")
        {
            let end_offset = offset + length.unwrap_or(rest.len());
            self.record_ambiguity(AmbiguousSyntax::UnicodeIdentifier, &self.text[prefix.byte_offset..end_offset]);
        }
        self.finish_quoted_token(TokenKind::QuotedIdentifier, length, rest)
    }

    /// Scans `$$…$$`, a Postgres `$tag$…$tag$`, or a variable such as `$1`.
    fn scan_dollar_token(&mut self, rest: &str, offset: usize) -> (TokenKind, usize) {
        let name_end = 1 + rest[1..].find(|c| !is_word_char(c)).unwrap_or(rest.len() - 1);
        if !rest[name_end..].starts_with('$') {
            // `$1from` is tokenized as `$1` and `from`.
            let digit_count = rest[1..].bytes().take_while(u8::is_ascii_digit).count();
            return (TokenKind::Word, if digit_count > 0 { 1 + digit_count } else { name_end });
        }
        let (delimiter, body) = rest.split_at(name_end + 1);
        if name_end > 1 || self.get_adjacent_token(offset).is_some_and(|token| token.kind == TokenKind::Literal) {
            self.record_ambiguity(AmbiguousSyntax::DollarQuote, delimiter);
        }
        let length = body.find(delimiter).map(|body_length| body_length + 2 * delimiter.len());
        self.finish_quoted_token(TokenKind::Literal, length, rest)
    }

    /// `length` is `None` if the quote is unterminated.
    fn finish_quoted_token(&mut self, kind: TokenKind, length: Option<usize>, rest: &str) -> (TokenKind, usize) {
        if length.is_none() {
            self.record_error(|| SqlSyntaxError::UnterminatedQuote(rest.into()));
        }
        length.map_or((TokenKind::Unterminated, rest.len()), |length| (kind, length))
    }

    fn scan_line_comment(&mut self, rest: &str) -> usize {
        self.has_comment = true;
        let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
        let ends_at_lone_carriage_return =
            rest[length..].strip_prefix('\r').is_some_and(|after| !after.is_empty() && !after.starts_with('\n'));
        let has_nonstandard_line_break =
            rest[..length].contains(['\0', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']);
        if ends_at_lone_carriage_return || has_nonstandard_line_break {
            let comment = &rest[..length + usize::from(ends_at_lone_carriage_return)];
            self.record_ambiguity(AmbiguousSyntax::LineBreakInComment, comment);
        }
        length
    }

    fn scan_block_comment(&mut self, rest: &str) -> usize {
        self.has_comment = true;
        let Some(body_length) = rest[2..].find("*/") else {
            self.record_error(|| SqlSyntaxError::UnterminatedComment(rest.into()));
            return rest.len();
        };
        let length = body_length + 4;
        // Block comments nest in Postgres only.
        if rest[2..length - 1].contains("/*") {
            self.record_ambiguity(AmbiguousSyntax::NestedComment, &rest[..length]);
        }
        length
    }

    /// Sets `path_range` to the unquoted stage path or URL at `offset`.
    fn start_path(&mut self, offset: usize) {
        let rest = &self.text[offset..];
        let mut length = 0;
        // A part of a stage name can be a quoted identifier, which can contain whitespace and `;`.
        let mut is_in_name = rest.starts_with('@');
        while let Some(next) = rest[length..].chars().next().filter(|&c| !c.is_whitespace() && c != ';') {
            is_in_name &= !matches!(next, '/' | '\'' | ',' | '(' | ')' | '-') && !rest[length..].starts_with("$$");
            let starts_quoted_part = is_in_name && next == '"' && rest[..length].ends_with(['@', '.', '%']);
            let quoted_length =
                starts_quoted_part.then(|| measure_quoted_text(&rest[length..], false).unwrap_or(rest.len() - length));
            is_in_name &= next != '"' || starts_quoted_part;
            length += quoted_length.unwrap_or(next.len_utf8());
        }
        self.path_range = offset..offset + length;
        // The next word would be parsed as the last part of a qualified name, even if it is `JOIN`.
        if rest[..length].ends_with(['.', ':']) && !rest[length..].starts_with(';') && length < rest.len() {
            self.record_error(|| SqlSyntaxError::PathEndsWithSeparator(rest[..length].into()));
        }
    }

    /// Snowflake may treat a quote as part of a path. Both interpretations agree only if the quoted token ends
    /// inside `path_range` and contains no terminator.
    fn validate_quote_in_path(&mut self, kind: TokenKind, offset: usize, length: usize) {
        let is_quoted = matches!(kind, TokenKind::Literal | TokenKind::QuotedIdentifier);
        let (token_text, path) = (&self.text[offset..offset + length], &self.text[self.path_range.clone()]);
        if is_quoted
            && (offset + length > self.path_range.end
                || ["->>", ";"].iter().any(|terminator| token_text.contains(terminator)))
        {
            self.record_error(|| SqlSyntaxError::QuoteInPath(path.into()));
        }
    }

    /// `--`, `//` and `/*` in a path are tokenized as part of the path. Records an ambiguity if treating the marker at
    /// `offset` as a comment could change the meaning of the text after that comment.
    fn validate_comment_marker_in_path(&mut self, offset: usize) {
        let (before, rest) = self.text.split_at(offset);
        let follows_url_scheme = [":", ":/"].iter().any(|suffix| before.ends_with(suffix))
            && has_any_token_at(&self.tokens, self.statement_start_index, &["PUT", "GET", "COPY"]);
        let is_path_char = |c: char| c.is_ascii_alphanumeric() || "_./=-".contains(c);
        let is_line_comment_marker = rest.starts_with("--") || rest.starts_with("//");
        let mut is_unambiguous = true;
        if rest.starts_with("/*") {
            let last_close = *self.last_comment_close.get_or_insert_with(|| self.text.rfind("*/").unwrap_or(0));
            is_unambiguous = last_close < offset + 2;
        } else if is_line_comment_marker && !follows_url_scheme && offset >= self.checked_line_end {
            let (line, after) = rest.split_at(rest.find(['\n', '\r']).unwrap_or(rest.len()));
            self.checked_line_end = offset + line.len();
            is_unambiguous = after.trim_ascii_start().is_empty() || line.trim_ascii_end().chars().all(is_path_char);
        }
        if !is_unambiguous {
            self.record_ambiguity(AmbiguousSyntax::CommentMarkerInPath, &self.text[self.path_range.clone()]);
        }
    }

    /// The previous token, if it ends at `offset`.
    fn get_adjacent_token(&self, offset: usize) -> Option<&Token<'a>> {
        self.tokens.last().filter(|token| token.get_end_offset() == offset)
    }

    #[cold]
    fn record_ambiguity(&mut self, syntax: AmbiguousSyntax, text: &str) {
        self.record_error(|| SqlSyntaxError::Ambiguous(syntax, text.into()));
    }

    /// Calls `create_error` only for the first error, because an error copies source text.
    #[cold]
    fn record_error(&mut self, create_error: impl FnOnce() -> SqlSyntaxError) {
        self.error.get_or_insert_with(create_error);
    }
}

/// A lookup table for `[A-Za-z0-9_]`, indexed by byte.
const IS_ASCII_WORD_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

#[inline]
fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || c.is_whitespace() || is_invisible(c))
}

fn measure_whitespace(text: &str) -> usize {
    text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count()
}

/// The byte length of the quoted token at the start of `text`, or `None` if it is unterminated. A doubled quote is an
/// escaped quote. `has_escapes` enables backslash escapes.
fn measure_quoted_text(text: &str, has_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first()?;
    let mut offset = 1;
    loop {
        offset += match *bytes.get(offset)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(offset + 1) == Some(&quote) => 2,
            _ => return Some(offset + 1),
        };
    }
}

/// The byte length of the number at the start of `text`. It excludes trailing letters, because `1into` can be parsed
/// as `1 into`.
fn measure_number(text: &str) -> usize {
    let measure_remainder =
        |text: &'_ str| text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '_').len();
    let mantissa_length = text.len() - measure_remainder(text);
    let exponent =
        text[mantissa_length..].strip_prefix(['e', 'E']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    exponent.map_or(mantissa_length, |digits| text.len() - measure_remainder(digits))
}
