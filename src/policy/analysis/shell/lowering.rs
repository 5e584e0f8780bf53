//! Converts a syntax `Word` into an unexpanded `Field`.

use super::field::{Expansion, Field, Placeholder};
use crate::policy::syntax::shell::{ExpansionKind, Script, SourceText, Word, WordPart, bash, powershell};

/// Parses the text of the call itself, to which each `Field::source_end` then refers.
pub fn parse_top_level_script(text: &str) -> Script<Field> {
    let script = bash::parse(&SourceText::Bash(text.to_owned()));
    script.map_words(|word| {
        let source_end = word.source_end;
        let mut field = lower_word(word);
        field.source_end = source_end;
        field
    })
}

pub fn parse_script(source: &SourceText) -> Script<Field> {
    let script = match source {
        SourceText::PowerShell(text) => powershell::parse(text),
        _ => bash::parse(source),
    };
    script.map_words(lower_word)
}

fn lower_word(word: Word) -> Field {
    let mut builder = FieldBuilder::default();
    let has_equals_expansion = starts_with_equals_expansion(&word);
    for part in word.parts {
        builder.push_part(part);
    }
    if has_equals_expansion {
        builder.field.special_offsets.insert(0, 0);
    }
    if word.has_list_expansion {
        builder.field.expansion = Expansion::Split;
    }
    builder.field
}

/// Whether `word` starts with an unquoted `=name`.
fn starts_with_equals_expansion(word: &Word) -> bool {
    let mut parts = word.parts.iter().skip_while(|part| matches!(part, WordPart::Quoted(text) if text.is_empty()));
    matches!(parts.next(), Some(WordPart::Unquoted(text)) if text.starts_with('='))
        && is_equals_expansion(&word.to_text())
}

/// Whether zsh replaces the unquoted `text` with the path of a program, as it does `=ls`. No program is named by the
/// rest of `==`, `=~` or `=== title`.
pub fn is_equals_expansion(text: &str) -> bool {
    text.strip_prefix('=').is_some_and(|name| !name.is_empty() && name != "~" && !name.starts_with('='))
}

#[derive(Default)]
struct FieldBuilder {
    field: Field,
    first_bracket_offset: Option<usize>,
    first_brace_offset: Option<usize>,
    /// An unquoted `,` or `..` follows `first_brace_offset`, so a `}` completes a brace expansion.
    has_brace_separator: bool,
}

impl FieldBuilder {
    fn push_part(&mut self, part: WordPart) {
        let field = &mut self.field;
        let offset = field.text.len();
        match part {
            WordPart::Unquoted(text) => self.push_unquoted(&text),
            WordPart::Quoted(text) => field.text.push_str(&text),
            WordPart::Tilde => {
                field.special_offsets.push(offset);
                field.text.push('~');
                field.has_tilde = true;
            }
            WordPart::Expansion { kind, is_quoted } => {
                field.push_placeholder(if is_quoted { Expansion::Quoted } else { Expansion::Split });
                field.placeholders.push(Placeholder { kind, is_quoted });
            }
            WordPart::UndecodedString => {
                self.push_part(WordPart::Expansion { kind: ExpansionKind::Unknown, is_quoted: true });
                self.field.mark_dynamic_from(0, Expansion::Quoted);
            }
            WordPart::InterpolatedString(text) => {
                field.text.push_str(&text);
                field.mark_dynamic_from(offset, Expansion::Quoted);
            }
            WordPart::Opaque => field.push_placeholder(Expansion::Split),
        }
    }

    /// zsh expands a sequence whose dots are quoted, as in `{"a..c"}`. `end_offset` is that of the closing brace.
    fn mark_quoted_sequence(&mut self, end_offset: usize) {
        let field = &mut self.field;
        let Some(&start) = field.special_offsets.iter().rev().nth(1) else { return };
        if field.text[start..end_offset].starts_with('{') && field.text[start..end_offset].contains("..") {
            field.mark_dynamic_from(start, Expansion::Glob);
            self.push_part(WordPart::Expansion { kind: ExpansionKind::Unknown, is_quoted: true });
        }
    }

    fn push_unquoted(&mut self, text: &str) {
        let is_special = |byte| matches!(byte, b'*' | b'?' | b'[' | b']' | b'{' | b'}' | b',');
        if self.first_brace_offset.is_none() && !text.bytes().any(is_special) {
            return self.field.text.push_str(text);
        }
        for c in text.chars() {
            let (offset, follows_dot) = (self.field.text.len(), self.field.text.ends_with('.'));
            self.field.text.push(c);
            if u8::try_from(c).is_ok_and(is_special) {
                self.field.special_offsets.push(offset);
            }
            match c {
                '[' => _ = self.first_bracket_offset.get_or_insert(offset),
                '{' => _ = self.first_brace_offset.get_or_insert(offset),
                ',' => self.has_brace_separator |= self.first_brace_offset.is_some(),
                '.' => self.has_brace_separator |= self.first_brace_offset.is_some() && follows_dot,
                _ => {}
            }
            let pattern_start = match c {
                '*' | '?' => Some(offset),
                ']' => self.first_bracket_offset,
                '}' => self.first_brace_offset.filter(|_| self.has_brace_separator),
                _ => None,
            };
            if let Some(start) = pattern_start {
                self.field.mark_dynamic_from(start, Expansion::Glob);
            }
            if c == '}' && !self.has_brace_separator {
                self.mark_quoted_sequence(offset);
            }
        }
    }
}
