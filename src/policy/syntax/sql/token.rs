//! A SQL token, and predicates on tokens.

use crate::policy::base::limits::MAX_KEYWORD_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, an unquoted identifier, or a variable such as `$1`.
    Word,
    QuotedIdentifier,
    /// A string or a number.
    Literal,
    Symbol,
    /// `;` or `->>`.
    Terminator,
    /// An unterminated quote. The token extends to the end of the text.
    Unterminated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// The source text, including quotes.
    pub text: &'a str,
    pub byte_offset: usize,
}

impl<'a> Token<'a> {
    /// Compares the source text with a keyword or symbol, ignoring ASCII case.
    pub fn has_text(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn has_any_text(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.has_text(text))
    }

    /// Whether the token is a `Word` or a `QuotedIdentifier`.
    pub fn is_identifier(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedIdentifier)
    }

    pub fn strip_identifier_quotes(&self) -> &'a str {
        if self.kind == TokenKind::QuotedIdentifier { self.text.trim_matches('"') } else { self.text }
    }

    pub fn is_nextval(&self) -> bool {
        self.strip_identifier_quotes().eq_ignore_ascii_case("NEXTVAL")
    }

    /// Writes the text to `buffer` in upper case, without allocating. Returns an empty slice if it does not fit.
    pub fn write_uppercase_bytes<'b>(&self, buffer: &'b mut [u8; MAX_KEYWORD_BYTES]) -> &'b [u8] {
        let Some(output) = buffer.get_mut(..self.text.len()) else { return &[] };
        output.iter_mut().zip(self.text.bytes()).for_each(|(upper, byte)| *upper = byte.to_ascii_uppercase());
        output
    }

    pub fn get_end_offset(&self) -> usize {
        self.byte_offset + self.text.len()
    }

    /// Whether `next` starts at the byte offset where this token ends.
    pub fn is_adjacent_to(&self, next: &Token) -> bool {
        self.get_end_offset() == next.byte_offset
    }

    pub fn is_string(&self) -> bool {
        self.get_raw_string().is_some()
    }

    /// The text between the quotes of a string literal, with escape sequences undecoded.
    pub fn get_raw_string(&self) -> Option<&'a str> {
        let strip_quotes = |quote| self.text.strip_prefix(quote)?.strip_suffix(quote);
        (self.kind == TokenKind::Literal).then(|| strip_quotes("'").or_else(|| strip_quotes("$$")))?
    }

    /// The value of a string literal, or `None` if it may contain escape sequences.
    pub fn get_string_value(&self) -> Option<&'a str> {
        self.get_raw_string().filter(|text| !text.contains(['\\', '\'']))
    }
}

pub fn has_token_at(tokens: &[Token], index: usize, text: &str) -> bool {
    tokens.get(index).is_some_and(|token| token.has_text(text))
}

pub fn has_any_token_at(tokens: &[Token], index: usize, texts: &[&str]) -> bool {
    tokens.get(index).is_some_and(|token| token.has_any_text(texts))
}
