//! Recognizes source that zsh parses differently from Bash. The CLI's shell can be either.

use super::cursor::Cursor;
use super::token::Token;
use crate::policy::syntax::shell::word::WordPart;

/// The letters that zsh parses as a modifier in `$name:r`.
const MODIFIERS: &str = "aAcehlPqQrsStu&FW";
/// The letters that repeat the following modifier, or apply it to each word.
const MODIFIER_PREFIXES: &str = "fgw";
/// Words that start a compound command or precede a command only in zsh.
const RESERVED_WORDS: [&str; 3] = ["repeat", "foreach", "nocorrect"];
/// Keywords that zsh recognizes after a redirect, where Bash parses them as a command name.
const OPENING_KEYWORDS: [&str; 10] = ["!", "[[", "if", "while", "until", "for", "select", "case", "function", "coproc"];

/// Whether `rest`, which follows a parameter without braces, starts with a subscript or a modifier.
pub fn starts_with_parameter_suffix(rest: &str) -> bool {
    let mut cursor = Cursor { rest };
    if !cursor.consume_char(':') {
        return cursor.consume_char('[');
    }
    while cursor.consume_char_if(|c| MODIFIER_PREFIXES.contains(c)) {}
    cursor.consume_char_if(|c| MODIFIERS.contains(c))
}

/// Whether zsh accepts `c` in a variable name, which it does for the letters and digits of the locale.
pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether `rest`, which follows a `<`, completes a numeric glob such as `<1-9>` or `<->`.
pub fn starts_with_numeric_range(rest: &str) -> bool {
    let mut cursor = Cursor { rest };
    ['-', '>'].into_iter().all(|delimiter| {
        while cursor.consume_char_if(|c| c.is_ascii_digit()) {}
        cursor.consume_char(delimiter)
    })
}

/// Whether zsh parses `token` as syntax, where Bash parses it as a command name. `has_prefix` is set after an
/// assignment or a redirect.
pub fn is_command_syntax(token: &Token, has_prefix: bool) -> bool {
    let Some(WordPart::Unquoted(start)) = token.word.parts.first() else { return false };
    let text = token.get_unquoted_text();
    // zsh needs no blank after the `{` of a group, and assigns to names such as `1` and `é`.
    let is_assignment = start.find(|c| !is_name_char(c)).is_some_and(|length| {
        length > 0 && start[length..].starts_with(['=', '+', '[']) && token.word.to_text().contains('=')
    });
    start.starts_with('{')
        || is_assignment
        || RESERVED_WORDS.contains(&text)
        || (has_prefix && OPENING_KEYWORDS.contains(&text))
}

/// Whether `token` ends with an unmatched `}`, which closes a group in zsh at any position of a command.
pub fn closes_group(token: &Token) -> bool {
    let count_braces = |brace: char| -> usize {
        let count_in_part = |part: &WordPart| match part {
            WordPart::Unquoted(text) => text.matches(brace).count(),
            _ => 0,
        };
        token.word.parts.iter().map(count_in_part).sum()
    };
    matches!(token.word.parts.last(), Some(WordPart::Unquoted(text)) if text.ends_with('}'))
        && count_braces('}') > count_braces('{')
}
