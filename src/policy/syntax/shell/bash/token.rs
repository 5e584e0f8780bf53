//! A word under construction, with the lexical state that classifies it as a keyword or an assignment.

use crate::policy::syntax::shell::word::{ExpansionKind, Word, WordPart, is_variable_name};

#[derive(Default)]
pub struct Token {
    pub word: Word,
    pub is_assignment: bool,
    /// zsh parses the text after an expansion in `word` as a subscript or a modifier of that expansion.
    pub has_parameter_suffix: bool,
    has_quoting_or_expansion: bool,
    has_equals_sign: bool,
    open_bracket_count: usize,
    /// Whether the text before the first unquoted `[` is a variable name, without and with a trailing `+`.
    subscript_prefix: Option<SubscriptPrefix>,
}

#[derive(Clone, Copy)]
struct SubscriptPrefix {
    is_name: bool,
    is_assignable: bool,
}

impl Token {
    pub fn push_unquoted(&mut self, c: char) {
        match c {
            '=' if self.open_bracket_count == 0 && !self.has_equals_sign => {
                self.has_equals_sign = true;
                let is_name_assignable = || is_assignable(self.get_unquoted_text());
                self.is_assignment = self.subscript_prefix.map_or_else(is_name_assignable, |it| it.is_assignable);
            }
            '[' => {
                self.open_bracket_count += 1;
                if self.subscript_prefix.is_none() {
                    let text = self.get_unquoted_text();
                    let prefix =
                        SubscriptPrefix { is_name: is_variable_name(text), is_assignable: is_assignable(text) };
                    self.subscript_prefix = Some(prefix);
                }
            }
            ']' => self.open_bracket_count = self.open_bracket_count.saturating_sub(1),
            '~' if self.word.parts.is_empty()
                || matches!(self.word.get_last_char(), Some('=' | ':' | '{' | ',' | '}')) =>
            {
                return self.word.push_part(WordPart::Tilde);
            }
            // In `""~/a`, zsh expands the tilde and Bash does not.
            '~' if self.word.get_last_char().is_none() => {
                self.push_expansion(WordPart::Expansion { kind: ExpansionKind::Unknown, is_quoted: true });
            }
            _ => {}
        }
        self.word.push_unquoted(c);
    }

    pub fn push_quoted(&mut self, text: &str) {
        // In `~"/a"`, Bash does not expand the tilde and zsh does.
        if matches!(self.word.parts.last(), Some(WordPart::Tilde)) {
            self.push_expansion(WordPart::Expansion { kind: ExpansionKind::Unknown, is_quoted: true });
        }
        self.has_quoting_or_expansion = true;
        self.word.push_quoted(text);
    }

    pub fn push_expansion(&mut self, part: WordPart) {
        self.has_quoting_or_expansion = true;
        self.word.push_part(part);
    }

    pub fn is_unquoted(&self) -> bool {
        !self.has_quoting_or_expansion
    }

    /// The text if it is entirely unquoted, as a keyword or a file descriptor must be. Otherwise the empty string.
    pub fn get_unquoted_text(&self) -> &str {
        if let [WordPart::Unquoted(text)] = &self.word.parts[..] { text } else { "" }
    }

    /// After `name[`, Bash reads up to the `]`, across blanks, `#` and `<<`.
    pub fn has_open_subscript(&self) -> bool {
        self.has_open_bracket() && self.subscript_prefix.is_some_and(|prefix| prefix.is_name)
    }

    pub fn has_open_bracket(&self) -> bool {
        self.open_bracket_count > 0
    }
}

/// Whether `text` can precede the `=` of an assignment: `name` or `name+`.
fn is_assignable(text: &str) -> bool {
    is_variable_name(text.strip_suffix('+').unwrap_or(text))
}
