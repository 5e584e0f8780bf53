//! A position in shell source.

/// Bash removes backslash-newline pairs before tokenizing, even inside `$(` or `<<`. Each method does the same,
/// except those with `raw` in their name.
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn peek_char(&mut self) -> Option<char> {
        while let Some(rest) = self.rest.strip_prefix("\\\n") {
            self.rest = rest;
        }
        self.rest.chars().next()
    }

    pub fn take_char(&mut self) -> Option<char> {
        self.peek_char()?;
        self.take_raw_char()
    }

    pub fn consume_char(&mut self, expected: char) -> bool {
        self.consume_char_if(|c| c == expected)
    }

    pub fn consume_char_if(&mut self, predicate: impl Fn(char) -> bool) -> bool {
        self.peek_char().is_some_and(predicate) && self.take_raw_char().is_some()
    }

    pub fn skip_blanks(&mut self) {
        while self.consume_char_if(|c| c == ' ' || c == '\t') {}
    }

    pub fn take_raw_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let c = chars.next()?;
        self.rest = chars.as_str();
        Some(c)
    }

    /// Consumes the text before the first character that satisfies `is_delimiter`.
    pub fn take_raw_text_until(&mut self, is_delimiter: impl Fn(char) -> bool) -> &'a str {
        let (text, rest) = self.rest.split_at(self.rest.find(is_delimiter).unwrap_or(self.rest.len()));
        self.rest = rest;
        text
    }
}
