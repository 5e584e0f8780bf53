//! Static word expansion: variables, substitutions, braces, tildes, field splitting and globs.

use std::cell::Cell;
use std::rc::Rc;

use super::field::{AbstractValue, Expansion, Field, ValueSet};
use super::glob::expand_glob;
use super::lowering::is_equals_expansion;
use super::state::ShellState;
use super::value::Value;
use super::variables::{NUMERIC_VARIABLES, PUBLIC_VARIABLES, VOLATILE_VARIABLES};
use crate::policy::base::budget::Budget;
use crate::policy::base::limits::{
    FIELD_COST, LISTED_PATH_SCAN_COST, MAX_BRACE_SEQUENCE_BOUND, MAX_BUDGET_SHARE_DIVISOR, SUBSTITUTED_BYTES_PER_COST,
    SUBSTITUTED_VALUE_BYTES_PER_COST, SUBSTITUTED_VALUE_COST, WORD_EXPANSION_COST,
};
use crate::policy::base::{UnsupportedConstruct, wildcard};
use crate::policy::fs::FileSystemCache;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, ExpansionKind, is_variable_name, is_variable_name_char};

/// Marks a field boundary in a pattern. A script that contains this character has an unsupported construct.
const FIELD_SEPARATOR: char = '\u{1}';

pub struct Expander<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    pub state: &'a ShellState,
    /// Indexed by the number in `ExpansionKind::CommandOutput`.
    pub substitution_outputs: &'a [Value],
    /// In bytes.
    pub budget: Budget,
    /// A function definition or an assignment to `IFS` makes the expansion of every variable but `HOME` unknown.
    pub has_unreliable_variables: bool,
    /// A shell option such as `dotglob` can be set, so the matches of a glob are unknown.
    pub has_unreliable_globs: bool,
    /// Expand as zsh does: without field splitting or globbing of variables, and with `=name`.
    pub is_zsh: bool,
    /// The result of an expansion depended on `is_zsh`.
    pub differs_in_zsh: bool,
    /// The first unsupported construct that was expanded.
    pub unsupported_construct: Option<UnsupportedConstruct>,
}

/// A word after substitution of its placeholders.
#[derive(Default)]
struct SubstitutedWord {
    /// One wildcard pattern for each combination of values.
    patterns: Vec<String>,
    /// The origin of the values. Its `texts` is empty.
    provenance: ValueSet,
    /// The word can produce any number of fields, including none.
    is_list: bool,
}

impl Expander<'_> {
    pub fn expand_words(&mut self, words: Vec<Field>) -> Vec<Field> {
        if !words.iter().any(needs_expansion) {
            return words;
        }
        let mut fields = Vec::with_capacity(words.len());
        for word in words {
            if !needs_expansion(&word) {
                fields.push(word);
            } else if self.budget.consume_units_or_exhaust(WORD_EXPANSION_COST).is_none() {
                fields.push(Field::new_unknown());
                break;
            } else {
                match self.try_expand_word(&word) {
                    Some(mut expanded) => {
                        expanded.last_mut().into_iter().for_each(|last| last.source_end = word.source_end);
                        fields.extend(expanded);
                    }
                    None => fields.push(self.build_dynamic_field(word)),
                }
            }
        }
        fields
    }

    /// Expands `word` without field splitting or globbing, as in an assignment.
    pub fn expand_without_splitting(&mut self, mut word: Field) -> Field {
        if !needs_expansion(&word) {
            return word;
        }
        if word.placeholders.is_empty() && !word.text.starts_with('~') && !word.text.contains(":~") {
            return Field::from_literal(&word.text);
        }
        word.placeholders.iter_mut().for_each(|placeholder| placeholder.is_quoted = true);
        word.special_offsets.retain(|&offset| word.text[offset..].starts_with('~'));
        word.expansion = word.expansion.min(Expansion::Quoted);
        self.try_expand_word(&word)
            .and_then(|mut fields| fields.pop())
            .unwrap_or_else(|| self.build_dynamic_field(word))
    }

    /// The value of a variable to which `word` is assigned.
    pub fn evaluate_word(&mut self, word: Field) -> Value {
        // zsh expands `=name` in each `:`-separated item of the value.
        if word.text.split(':').any(is_equals_expansion) {
            self.expand_without_splitting(word);
            return Value::Unknown;
        }
        if let ([placeholder], 1) = (&word.placeholders[..], word.text.len()) {
            return self.evaluate_expansion(&placeholder.kind);
        }
        let field = self.expand_without_splitting(word);
        match &field.abstract_value {
            Some(AbstractValue::OneOf(values)) => Value::OneOf(Rc::clone(values)),
            _ if field.is_literal() && !field.has_tilde => Value::from_literal(&field.text),
            _ => Value::Unknown,
        }
    }

    /// Shell arithmetic evaluates the text of each variable as an expression, which can execute a command.
    pub fn validate_arithmetic(&mut self, word: &Field) {
        let without_comparisons =
            ["==", "<=", ">=", "!="].iter().fold(word.text.clone(), |text, operator| text.replace(operator, " "));
        let is_operator = |c: char| " \t\n+-*/%()<>!&|^?:".contains(c);
        let is_number = |token: &str| match token {
            "" | "\0" => true,
            _ if is_variable_name(token) => self.get_variable(token).is_some_and(|value| value.is_number()),
            _ => token.starts_with(|c: char| c.is_ascii_digit()) && token.chars().all(is_variable_name_char),
        };
        let has_assignment = ["++", "--", "<<=", ">>="].iter().any(|operator| word.text.contains(operator));
        let is_numeric = without_comparisons.split(is_operator).all(is_number)
            && !has_assignment
            && word.placeholders.iter().all(|placeholder| self.evaluate_expansion(&placeholder.kind).is_number());
        if !is_numeric {
            self.unsupported_construct.get_or_insert_with(|| UnsupportedConstruct::Arithmetic(word.into()));
        }
    }

    /// Returns `None` for a variable that can hold a secret from the environment.
    fn get_variable(&self, name: &str) -> Option<Value> {
        let value = match (self.state.get_variable(name), name) {
            (Some(_), _) if VOLATILE_VARIABLES.contains(&name) => Value::Unknown,
            (Some(value), _) => value.clone(),
            (None, "HOME") => {
                self.fs_cache.environment.get_home_directory().map_or(Value::Unknown, Value::from_literal)
            }
            (None, "PWD") => Value::from_directories(&self.state.directories),
            _ if NUMERIC_VARIABLES.contains(&name) => Value::Number,
            _ => PUBLIC_VARIABLES.contains(&name).then_some(Value::Unknown)?,
        };
        Some(if self.has_unreliable_variables && name != "HOME" { Value::Unknown } else { value })
    }

    fn evaluate_expansion(&mut self, kind: &ExpansionKind) -> Value {
        match kind {
            ExpansionKind::Variable(name) => self.evaluate_variable(name),
            ExpansionKind::ModifiedVariable(name) => {
                self.evaluate_variable(name);
                Value::Unknown
            }
            ExpansionKind::CommandOutput(number) => {
                self.substitution_outputs.get(*number).cloned().unwrap_or(Value::Unknown)
            }
            ExpansionKind::Number => Value::Number,
            ExpansionKind::Text | ExpansionKind::Pipe | ExpansionKind::Unknown => Value::Unknown,
        }
    }

    /// Records an unsupported construct if `name` comes from the environment.
    fn evaluate_variable(&mut self, name: &str) -> Value {
        self.get_variable(name).unwrap_or_else(|| {
            self.unsupported_construct.get_or_insert_with(|| UnsupportedConstruct::EnvironmentVariable(name.into()));
            Value::Unknown
        })
    }

    /// The field for a word whose texts cannot be enumerated.
    fn build_dynamic_field(&mut self, mut word: Field) -> Field {
        let values: Vec<_> =
            word.placeholders.iter().map(|placeholder| self.evaluate_expansion(&placeholder.kind)).collect();
        let has_only_placeholders =
            !values.is_empty() && word.special_offsets.iter().all(|&offset| word.text[offset..].starts_with(','));
        let is_revision = |value: &Value| matches!(value, Value::Revision);
        word.abstract_value = match &word.placeholders[..] {
            [placeholder] if placeholder.kind == ExpansionKind::Pipe && word.text.len() == 1 => {
                Some(AbstractValue::Pipe)
            }
            _ if has_only_placeholders && values.iter().all(Value::is_number) => Some(AbstractValue::Number),
            _ if has_only_placeholders && values.iter().all(is_revision) => Some(AbstractValue::Revision),
            _ => None,
        };
        let has_literal_text = word.text.len() > word.placeholders.len();
        if word.has_numeric_placeholders() || (word.abstract_value.is_some() && has_literal_text) {
            word.expansion = Expansion::Quoted;
        } else if word.is_literal() || word.has_tilde {
            word.mark_dynamic_from(0, Expansion::Quoted);
        }
        word
    }

    /// Returns `None` if the texts of `word` cannot be enumerated.
    fn try_expand_word(&mut self, word: &Field) -> Option<Vec<Field>> {
        if word.text.starts_with('=') && word.special_offsets.first() == Some(&0) {
            self.differs_in_zsh = true;
            if self.is_zsh {
                return Some(vec![Field::new_unknown()]);
            }
        }
        let brace_offset = word.special_offsets.iter().copied().find(|&offset| word.text[offset..].starts_with('{'));
        let brace_offset = brace_offset.filter(|_| !word.is_literal());
        if brace_offset.is_some_and(|offset| may_form_variable_name(word, offset)) {
            self.unsupported_construct.get_or_insert_with(|| UnsupportedConstruct::BracesWithVariable(word.into()));
            return Some(vec![Field::new_unknown()]);
        }
        let has_braces = brace_offset.is_some();
        let SubstitutedWord { patterns, provenance: mut values, is_list } = self.substitute_placeholders(word)?;
        let has_single_value = patterns.len() == 1 && values.roots.is_empty() && !values.is_from_file_system;
        // Empty unquoted text produces no field, but `""` produces one.
        let keeps_empty_fields = !has_braces && word.placeholders.iter().all(|placeholder| placeholder.is_quoted);
        // Whether `""$x` or `{"",a}` produces an empty field depends on quotes that lowering has removed.
        let mut may_drop_field = false;
        let (mut fields, mut max_field_count) = (Vec::new(), 0);
        for pattern in patterns {
            let previous_count = fields.len();
            for pattern in if has_braces { self.expand_braces(&pattern)? } else { vec![pattern] } {
                for field_pattern in pattern.split(FIELD_SEPARATOR) {
                    if has_zsh_prefix(word, field_pattern) {
                        return Some(vec![Field::new_unknown()]);
                    } else if keeps_empty_fields || !field_pattern.is_empty() {
                        fields.push(self.expand_tilde_and_glob(field_pattern)?);
                    } else {
                        may_drop_field = true;
                    }
                }
            }
            max_field_count = max_field_count.max(fields.len() - previous_count);
        }
        if has_single_value && !may_drop_field {
            return Some(fields);
        }
        let mut merged = word.clone();
        merged.has_tilde = false;
        merged.expansion = match () {
            _ if is_list || may_drop_field => Expansion::Split,
            _ if max_field_count > 1 || fields.iter().any(Field::may_split) => Expansion::Glob,
            _ => Expansion::Quoted,
        };
        for field in fields {
            values.is_from_file_system |= !field.is_literal();
            values.texts.extend_from_slice(field.get_possible_texts().filter(|_| !field.has_tilde)?);
        }
        if word.has_tilde {
            merged.mark_dynamic_from(0, Expansion::Quoted);
        }
        merged.abstract_value = Some(AbstractValue::OneOf(Rc::new(values)));
        Some(vec![merged])
    }

    fn substitute_placeholders(&mut self, word: &Field) -> Option<SubstitutedWord> {
        let pattern = word.to_pattern();
        if pattern.matches(EXPANSION_PLACEHOLDER).count() != word.placeholders.len()
            || pattern.contains(FIELD_SEPARATOR)
        {
            return None;
        }
        let mut segments = pattern.split(EXPANSION_PLACEHOLDER);
        let mut result = SubstitutedWord { patterns: vec![segments.next()?.to_owned()], ..SubstitutedWord::default() };
        let is_only_placeholder = word.text.len() == 1;
        for (placeholder, suffix) in word.placeholders.iter().zip(segments) {
            let mut may_be_empty = false;
            let values = match self.evaluate_expansion(&placeholder.kind) {
                Value::OneOf(values) if is_only_placeholder || !values.is_partial => values,
                Value::Paths(listing) if is_only_placeholder && !listing.is_nul_terminated => {
                    result.is_list = !placeholder.is_quoted;
                    self.fs_cache
                        .consume_budget(LISTED_PATH_SCAN_COST * listing.get_paths(self.fs_cache).texts.len())?;
                    // A quoted empty listing is one empty field.
                    may_be_empty = placeholder.is_quoted;
                    listing.get_lines(self.fs_cache)?
                }
                _ => return None,
            };
            let length_cost = values.texts.first().map_or(0, |text| text.len() / SUBSTITUTED_VALUE_BYTES_PER_COST);
            self.fs_cache.consume_budget(length_cost + SUBSTITUTED_VALUE_COST * values.texts.len())?;
            let is_unquoted_variable = !placeholder.is_quoted && matches!(placeholder.kind, ExpansionKind::Variable(_));
            self.differs_in_zsh |=
                is_unquoted_variable && values.texts.iter().any(|text| text.contains([' ', '\t', '\n', '*', '?', '[']));
            let is_verbatim = placeholder.is_quoted || (is_unquoted_variable && self.is_zsh);
            let value_patterns = values.texts.iter().map(|text| convert_to_pattern(text, is_verbatim));
            let value_patterns = value_patterns.collect::<Option<Vec<_>>>()?;
            let size = compute_size(&value_patterns) * result.patterns.len()
                + (compute_size(&result.patterns) + suffix.len()) * value_patterns.len();
            // A long listing is common, so it makes only this field dynamic and does not exhaust the budget.
            if size > self.budget.remaining() / MAX_BUDGET_SHARE_DIVISOR && value_patterns.len() > 1 {
                return None;
            }
            self.budget.consume_units_or_exhaust(size / SUBSTITUTED_BYTES_PER_COST)?;
            result.patterns = (result.patterns.iter())
                .flat_map(|prefix| value_patterns.iter().map(move |value| [prefix, value, suffix].concat()))
                .collect();
            result.patterns.extend(may_be_empty.then(String::new));
            self.fs_cache.consume_budget(SUBSTITUTED_VALUE_COST * values.roots.len())?;
            result.provenance.roots.extend_from_slice(&values.roots);
            result.provenance.file_set = result.provenance.file_set.or_else(|| values.file_set.clone());
            result.provenance.is_partial |= values.is_partial;
            result.provenance.is_from_file_system |= values.is_from_file_system;
            result.is_list |= !placeholder.is_quoted && (values.is_partial || value_patterns.is_empty());
        }
        Some(result)
    }

    fn expand_braces(&mut self, pattern: &str) -> Option<Vec<String>> {
        let has_unsupported_sequence = Cell::new(false);
        let list_alternatives = |items: &[&str]| match items {
            [item] => expand_sequence(item)
                .inspect(|values| has_unsupported_sequence.update(|previous| previous || values.is_empty())),
            _ => Some(items.iter().map(|&item| item.to_owned()).collect()),
        };
        // Bash has nonstandard rules for unbalanced braces, such as `{a}b,c}` and `{a,{b}`.
        let final_depth = wildcard::iter_characters(pattern).try_fold(0_usize, |depth, (_, c, is_escaped)| match c {
            '{' if !is_escaped => Some(depth + 1),
            '}' if !is_escaped => depth.checked_sub(1),
            _ => Some(depth),
        });
        let mut remaining_bytes = self.budget.remaining();
        let expanded = wildcard::expand_braces(pattern, &mut remaining_bytes, list_alternatives);
        self.budget.consume_units_or_exhaust(if expanded.is_some() {
            self.budget.remaining() - remaining_bytes
        } else {
            usize::MAX
        })?;
        expanded.filter(|_| !has_unsupported_sequence.get() && final_depth == Some(0))
    }

    fn expand_tilde_and_glob(&mut self, field_pattern: &str) -> Option<Field> {
        self.budget.consume_units_or_exhaust(FIELD_COST)?;
        let equals_offset = field_pattern.find("=~").filter(|&offset| is_variable_name(&field_pattern[..offset]));
        let (assignment_prefix, value) = field_pattern.split_at(equals_offset.map_or(0, |offset| offset + 1));
        // zsh leaves the tilde of the argument `name=~/..` unexpanded, so `..` can lead to a different directory.
        if equals_offset.is_some() && value.contains("..") {
            return None;
        }
        let mut pattern = field_pattern.to_owned();
        if let Some(suffix) = value.strip_prefix('~') {
            let home = self.get_variable("HOME").filter(|_| suffix.is_empty() || suffix.starts_with(['/', '\\']));
            let Some(home) = home.as_ref().and_then(Value::get_single_text) else {
                let mut field = Field::from_literal(&wildcard::unescape_pattern(field_pattern));
                field.has_tilde = true;
                return Some(field).filter(|_| !wildcard::has_wildcard(field_pattern));
            };
            pattern = [assignment_prefix, &wildcard::escape_literal(home), suffix].concat();
        }
        let mut field = Field::from_literal(&wildcard::unescape_pattern(&pattern));
        if !wildcard::has_wildcard(&pattern) {
            return Some(field);
        }
        let start = field.text.find(['*', '?', '[']).unwrap_or(0);
        field.mark_glob(start..field.text.rfind(['*', '?', ']']).map_or(field.text.len(), |offset| offset + 1));
        let directories = if pattern.starts_with('/') { &[Some(String::new())] } else { &self.state.directories[..] };
        let matches = directories.iter().map(|directory| expand_glob(&pattern, directory.as_ref()?, self.fs_cache));
        let texts =
            matches.collect::<Option<Vec<_>>>().filter(|_| !self.has_unreliable_globs).map(|matches| matches.concat());
        self.budget.consume_units_or_exhaust(texts.iter().flatten().map(String::len).sum())?;
        field.abstract_value = texts.map(|texts| {
            AbstractValue::OneOf(Rc::new(ValueSet { texts, is_from_file_system: true, ..ValueSet::default() }))
        });
        Some(field)
    }
}

fn needs_expansion(word: &Field) -> bool {
    !word.placeholders.is_empty() || !word.special_offsets.is_empty()
}

/// zsh expands `=name` and `~` after variables and braces, so also in `$empty~/a` and `{=ls,a}`.
fn has_zsh_prefix(word: &Field, field_pattern: &str) -> bool {
    let follows_expansion = |c: char| word.text.starts_with([EXPANSION_PLACEHOLDER, '{']) && word.text.contains(c);
    (is_equals_expansion(field_pattern) && follows_expansion('='))
        || (field_pattern.starts_with("\\~") && follows_expansion('~'))
}

/// The size in bytes of the fields that `patterns` produce.
fn compute_size(patterns: &[String]) -> usize {
    patterns.iter().map(|pattern| pattern.len() + FIELD_COST).sum()
}

/// Bash expands braces before variables, so `{$,}NAME` and `$A{B,C}` reference names that the parser does not report.
fn may_form_variable_name(word: &Field, brace_offset: usize) -> bool {
    let (prefix, braces) = word.text.split_at(brace_offset);
    word.text.contains('$') || braces.contains(EXPANSION_PLACEHOLDER) || prefix.ends_with(EXPANSION_PLACEHOLDER)
}

/// An unquoted value is split at whitespace, and its wildcards are active.
fn convert_to_pattern(value: &str, is_quoted: bool) -> Option<String> {
    let mut pattern = String::with_capacity(value.len());
    for c in value.chars() {
        match c {
            FIELD_SEPARATOR | EXPANSION_PLACEHOLDER => return None,
            _ if is_quoted => wildcard::push_literal(&mut pattern, c),
            '\\' => return None,
            ' ' | '\t' | '\n' => pattern.push(FIELD_SEPARATOR),
            '*' | '?' | '[' | ']' => pattern.push(c),
            _ => wildcard::push_literal(&mut pattern, c),
        }
    }
    Some(pattern)
}

/// The items of `1..5` or `a..e`. Returns an empty list for any other sequence, and `None` if `text` has no `..`.
fn expand_sequence(text: &str) -> Option<Vec<String>> {
    let (first, last) = text.split_once("..")?;
    let parse_number = |text: &str| {
        text.parse::<u16>().ok().filter(|number| number.to_string() == text && *number <= MAX_BRACE_SEQUENCE_BOUND)
    };
    let parse_letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_lowercase);
    Some(match (parse_number(first).zip(parse_number(last)), parse_letter(first).zip(parse_letter(last))) {
        (Some((first, last)), _) => (first..=last).map(|number| number.to_string()).collect(),
        (_, Some((first, last))) => (first..=last).map(String::from).collect(),
        _ => Vec::new(),
    })
}
