//! A shell word after quote removal, with the part of its value that is known statically.

use std::ops::Range;
use std::rc::Rc;

use crate::policy::base::limits::{MAX_REPLACED_TEXT_BYTES, MAX_REPLACEMENT_TOKENS};
use crate::policy::base::{ShellText, wildcard};
use crate::policy::fs::Traversal;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, ExpansionKind};
use crate::policy::traversal::FileSet;

/// How many arguments a field can become at run time, in increasing order of uncertainty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expansion {
    #[default]
    None,
    /// Exactly one, which is partly dynamic: `"src/$name"`.
    Quoted,
    /// Any number, all with the same literal prefix and suffix: `src/*.ts`, `a.{js,ts}`.
    Glob,
    /// Any number, with any text: `$x`, `"$@"`.
    Split,
}

#[derive(Clone, Debug)]
pub struct Placeholder {
    pub kind: ExpansionKind,
    pub is_quoted: bool,
}

/// A constraint on the value of a dynamic field.
#[derive(Clone, Debug)]
pub enum AbstractValue {
    OneOf(Rc<ValueSet>),
    /// Each placeholder is an integer.
    Number,
    /// Each placeholder is the name of a commit or a branch.
    Revision,
    /// The field is the path of a process substitution's pipe.
    Pipe,
}

/// The possible texts of a field or a variable.
#[derive(Debug, Default)]
pub struct ValueSet {
    pub texts: Vec<String>,
    /// The absolute paths of the directories that were listed to produce `texts`.
    pub roots: Vec<(String, Option<Traversal>)>,
    /// The listing exceeded a limit, so only `roots` constrains the paths.
    pub is_partial: bool,
    /// `texts` comes from the file system, where another command in the script can add entries.
    pub is_from_file_system: bool,
    /// The files that a program opens if it reads each of the listed paths.
    pub file_set: Option<Rc<dyn FileSet>>,
}

impl ValueSet {
    /// A set of `texts` that are derived from the same listing as `self.texts`.
    pub fn with_texts(&self, texts: Vec<String>) -> Self {
        Self { texts, roots: self.roots.clone(), file_set: self.file_set.clone(), ..*self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Field {
    /// Has `EXPANSION_PLACEHOLDER` in place of each unresolved expansion.
    pub text: String,
    pub expansion: Expansion,
    /// `text` has a `~` that is subject to tilde expansion, unlike a quoted `~`.
    pub has_tilde: bool,
    /// The byte range of `text` from the first expansion to the last.
    dynamic_range: Range<usize>,
    /// One for each `EXPANSION_PLACEHOLDER` that lowering added to `text`.
    pub placeholders: Vec<Placeholder>,
    /// The byte offsets in `text` of unquoted wildcards, braces, commas and tildes, and of the `=` of zsh's `=name`.
    pub special_offsets: Vec<usize>,
    pub abstract_value: Option<AbstractValue>,
    /// The byte offset in the call's text of the end of the word that produced the field, if this is its last field.
    /// It is `None` in nested source, such as that of `sh -c`, and on Windows, where the shell's quoting is unknown.
    pub source_end: Option<usize>,
}

impl Field {
    pub fn from_literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// A field that can become any number of arguments with any text.
    pub fn new_unknown() -> Self {
        let mut field = Self::default();
        field.push_placeholder(Expansion::Split);
        field
    }

    pub fn push_placeholder(&mut self, expansion: Expansion) {
        self.text.push(EXPANSION_PLACEHOLDER);
        self.mark_dynamic_from(self.text.len() - 1, expansion);
    }

    /// Marks `text[start..]` as dynamic.
    pub fn mark_dynamic_from(&mut self, start: usize, expansion: Expansion) {
        let start = if self.is_literal() { start } else { start.min(self.dynamic_range.start) };
        self.dynamic_range = start..self.text.len();
        self.expansion = self.expansion.max(expansion);
    }

    pub fn mark_glob(&mut self, wildcard_range: Range<usize>) {
        (self.dynamic_range, self.expansion) = (wildcard_range, Expansion::Glob);
    }

    /// `text` as a wildcard pattern, with every quoted character escaped.
    pub fn to_pattern(&self) -> String {
        let mut pattern = String::with_capacity(self.text.len());
        let mut special_offsets = self.special_offsets.iter().peekable();
        for (offset, c) in self.text.char_indices() {
            match special_offsets.next_if_eq(&&offset) {
                Some(_) => pattern.push(c),
                None => wildcard::push_literal(&mut pattern, c),
            }
        }
        pattern
    }

    /// Shell source that evaluates to this literal field.
    pub fn to_shell_source(&self) -> String {
        let is_safe = |c: char| c.is_alphanumeric() || "-_./:=@%+,".contains(c) || (c == '~' && self.has_tilde);
        if !self.text.is_empty() && self.text.chars().all(is_safe) {
            return self.text.clone();
        }
        format!("'{}'", self.text.replace('\'', r"'\''"))
    }

    pub fn get_value_set(&self) -> Option<&ValueSet> {
        if let Some(AbstractValue::OneOf(values)) = &self.abstract_value { Some(values) } else { None }
    }

    /// Every text that the field can have, or `None` if they cannot be enumerated.
    pub fn get_possible_texts(&self) -> Option<&[String]> {
        match self.get_value_set() {
            Some(values) => (!values.is_partial).then_some(&values.texts),
            None => self.is_literal().then_some(std::slice::from_ref(&self.text)),
        }
    }

    /// The only possible text. A glob without matches has one, since the shell passes it on unchanged.
    pub fn get_single_text(&self) -> Option<&str> {
        match self.get_possible_texts()? {
            [text] if self.expansion != Expansion::Split => Some(text),
            _ => None,
        }
    }

    pub fn get_literal_prefix(&self) -> &str {
        match self.expansion {
            Expansion::None => &self.text,
            _ => &self.text[..self.dynamic_range.start],
        }
    }

    pub fn get_literal_suffix(&self) -> &str {
        &self.text[self.dynamic_range.end..]
    }

    /// The field without its first `length` bytes, which must be within its literal prefix.
    pub fn skip_bytes(&self, length: usize) -> Self {
        let shorten_values = |values: &ValueSet| {
            let texts = values.texts.iter().map(|text| text.get(length..).unwrap_or_default().to_owned()).collect();
            AbstractValue::OneOf(Rc::new(values.with_texts(texts)))
        };
        let Range { start, end } = self.dynamic_range;
        Self {
            text: self.text[length..].to_owned(),
            expansion: self.expansion,
            has_tilde: self.has_tilde && self.text[length..].starts_with('~'),
            dynamic_range: start.saturating_sub(length)..end.saturating_sub(length),
            placeholders: self.placeholders.clone(),
            special_offsets: self.special_offsets.iter().filter_map(|offset| offset.checked_sub(length)).collect(),
            abstract_value: self.get_value_set().map(shorten_values).or_else(|| self.abstract_value.clone()),
            source_end: self.source_end,
        }
    }

    /// Replaces `token` with one of `values`, as `xargs -I` and `find -exec` do. `None` means any value.
    pub fn replace_token(&self, token: &str, values: Option<&Rc<ValueSet>>) -> Self {
        if token.is_empty() || !self.text.contains(token) {
            return self.clone();
        }
        let text = self.text.replace(token, "\0");
        let placeholder_bounds = text.find(EXPANSION_PLACEHOLDER).zip(text.rfind(EXPANSION_PLACEHOLDER));
        let dynamic_range = match placeholder_bounds {
            Some((first, last)) if !self.may_split() => first..last + 1,
            _ => 0..text.len(),
        };
        let substitute_values = |values: &Rc<ValueSet>| match self.text == token {
            true => Some(Rc::clone(values)),
            false if values.is_partial || values.texts.len() * self.text.len() > MAX_REPLACED_TEXT_BYTES => None,
            false => {
                let texts = values.texts.iter().map(|value| self.text.replace(token, value)).collect();
                Some(Rc::new(values.with_texts(texts)))
            }
        };
        let is_enumerable = self.is_literal() && self.text.matches(token).count() <= MAX_REPLACEMENT_TOKENS;
        let abstract_value = values.filter(|_| is_enumerable).and_then(substitute_values).map(AbstractValue::OneOf);
        let expansion = self.expansion.max(Expansion::Quoted);
        Self { text, dynamic_range, expansion, has_tilde: self.has_tilde, abstract_value, ..Self::default() }
    }

    pub fn is_literal(&self) -> bool {
        self.expansion == Expansion::None
    }

    pub fn equals_literal(&self, text: &str) -> bool {
        self.is_literal() && self.text == text
    }

    /// Whether the literal prefix starts with one of `prefixes`, ignoring ASCII case.
    pub fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        let text = self.get_literal_prefix();
        prefixes.iter().any(|prefix| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
    }

    pub fn has_numeric_placeholders(&self) -> bool {
        matches!(self.abstract_value, Some(AbstractValue::Number))
    }

    /// Whether the field is a dynamic number without literal text. It is empty if the command that prints it fails.
    pub fn is_dynamic_number(&self) -> bool {
        self.has_numeric_placeholders() && self.text.chars().all(|c| c == EXPANSION_PLACEHOLDER)
    }

    /// Whether the field is a glob without placeholders.
    pub fn is_glob(&self) -> bool {
        self.expansion == Expansion::Glob && !self.text.contains(EXPANSION_PLACEHOLDER)
    }

    /// Whether the field can become zero or several arguments.
    pub fn may_split(&self) -> bool {
        self.expansion >= Expansion::Glob
    }

    /// Whether an expansion can turn this field into `text`. It is `false` for a literal field.
    pub fn may_expand_to(&self, text: &str) -> bool {
        let matches_affixes =
            || text.starts_with(self.get_literal_prefix()) && text.ends_with(self.get_literal_suffix());
        match (self.expansion, self.get_possible_texts()) {
            (Expansion::None, _) => false,
            (_, Some(texts)) if texts.iter().any(|candidate| candidate == text) => true,
            // The script can create a file that the glob matches.
            (_, Some(_)) => {
                !self.text.contains(EXPANSION_PLACEHOLDER)
                    && matches_affixes()
                    && !text.starts_with(['-', '.', '/', '~'])
            }
            _ if self.has_numeric_placeholders() => matches_affixes() && text.contains(|c: char| c.is_ascii_digit()),
            _ if !self.may_be_option() && text.starts_with('-') => false,
            (Expansion::Split, None) => true,
            _ => matches_affixes(),
        }
    }

    pub fn is_option(&self) -> bool {
        self.get_literal_prefix().starts_with('-') && self.text.len() > 1
    }

    /// Whether the field is an option or can expand to one.
    pub fn may_be_option(&self) -> bool {
        match (&self.abstract_value, self.get_possible_texts()) {
            (_, Some(texts)) => texts.iter().any(|text| text.starts_with('-') && text.len() > 1),
            (Some(AbstractValue::Number | AbstractValue::Revision | AbstractValue::Pipe), _) => self.is_option(),
            _ => self.expansion == Expansion::Split || self.get_literal_prefix().is_empty() || self.is_option(),
        }
    }
}

impl From<&Field> for ShellText {
    fn from(field: &Field) -> Self {
        field.text.as_str().into()
    }
}

/// Replaces each `EXPANSION_PLACEHOLDER` with `$…`, for display.
pub fn format_placeholders(text: &str) -> String {
    text.replace(EXPANSION_PLACEHOLDER, "$…")
}

/// Joins the texts of `fields` with spaces, as `eval` does.
pub fn join_fields(fields: &[Field]) -> String {
    let mut text = String::with_capacity(fields.iter().map(|field| field.text.len() + 1).sum());
    fields.iter().for_each(|field| text.extend([field.text.as_str(), " "]));
    text.pop();
    text
}
