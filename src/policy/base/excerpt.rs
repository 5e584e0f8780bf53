//! Quotes untrusted text inside a message.

use std::fmt::{self, Write};

use super::limits::MAX_EXCERPT_CHARS;

/// Displays text between backticks, truncated to `MAX_EXCERPT_CHARS`, with invisible characters escaped.
pub struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let end = self.0.char_indices().nth(MAX_EXCERPT_CHARS).map_or(self.0.len(), |(byte_offset, _)| byte_offset);
        let mut rest = &self.0[..end];
        formatter.write_char('`')?;
        // Scanning printable ASCII as bytes is much faster than decoding it as characters.
        while let Some(byte_offset) = rest.bytes().position(|byte| !matches!(byte, b' '..=b'~')) {
            let mut characters = rest[byte_offset..].chars();
            formatter.write_str(&rest[..byte_offset])?;
            match characters.next() {
                Some(invisible) if is_invisible(invisible) => invisible.escape_default().fmt(formatter)?,
                visible => visible.into_iter().try_for_each(|c| formatter.write_char(c))?,
            }
            rest = characters.as_str();
        }
        formatter.write_str(rest)?;
        formatter.write_str(if end < self.0.len() { "…`" } else { "`" })
    }
}

/// Whether `c` is a control character, a zero-width character or a bidirectional formatting character.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}
