//! Extracts the permission lists from the syntax tree of a settings file.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;

use super::error::FileError;
use super::schema::{DENIAL_KEY_PREFIXES, KeyKind, ListKind, Section};
use crate::name_matching::{find_closest_name, normalize_name};
use crate::policy::base::limits::MIN_MISSPELLED_KEY_BYTES;
use crate::policy::rules::normalize::list::split_rule_list;
use crate::settings_json::parse_root_object;

/// The values of `defaultMode` that restrict unlisted calls, from the least to the most restrictive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DefaultMode {
    /// Cortex Code prompts for every unlisted call.
    Ask,
    /// Claude Code denies every call that would prompt.
    DontAsk,
    /// Cortex Code denies every unlisted call.
    Deny,
}

const DEFAULT_MODES: [(&str, DefaultMode); 3] =
    [("ask", DefaultMode::Ask), ("dontAsk", DefaultMode::DontAsk), ("deny", DefaultMode::Deny)];

pub struct Entry {
    /// The string's value, or the JSON source text of any other value.
    pub text: String,
    pub is_string: bool,
}

pub struct EntryList {
    /// The keys from the root to the list, joined by dots.
    pub key_path: String,
    pub kind: ListKind,
    pub entries: Vec<Entry>,
}

/// A duplicate key contributes each of its values.
pub struct Document<'a> {
    source: &'a str,
    pub lists: Vec<EntryList>,
    pub default_mode: Option<DefaultMode>,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a str) -> Result<Self, FileError> {
        let root = parse_root_object(source)?.ok_or(FileError::Empty)?;
        let mut document = Self { source, lists: Vec::new(), default_mode: None };
        document.read_section(Section::Root, "", &root)?;
        Ok(document)
    }

    fn read_section(&mut self, section: Section, key_prefix: &str, object: &Object) -> Result<(), FileError> {
        for property in &object.properties {
            let (key, value) = (property.name.as_str(), &property.value);
            if let Some(key_kind) = classify_key(section, key, value)? {
                self.read_value(key_kind, format!("{key_prefix}{}", key.escape_debug()), value)?;
            }
        }
        Ok(())
    }

    fn read_value(&mut self, key_kind: KeyKind, key_path: String, value: &Value) -> Result<(), FileError> {
        let source_text = value.text(self.source);
        let create_error =
            |key_path, expected| FileError::InvalidValue { key_path, source_text: source_text.to_owned(), expected };
        match (key_kind, value) {
            (_, Value::NullKeyword(_)) => {}
            (KeyKind::Section(Section::Sandbox) | KeyKind::SandboxSwitch, Value::BooleanLit(is_enabled)) => {
                self.add_list(ListKind::SandboxSwitch, key_path, is_enabled.value.then_some(value));
            }
            (KeyKind::SandboxSwitch, _) => self.add_list(ListKind::SandboxSwitch, key_path, [value]),
            (KeyKind::Section(section), Value::Object(object)) => {
                self.read_section(section, &format!("{key_path}."), object)?;
            }
            (KeyKind::Section(_), _) => return Err(create_error(key_path, "an object")),
            (KeyKind::List(kind), Value::Array(array)) => self.add_list(kind, key_path, &array.elements),
            (KeyKind::List(kind), Value::StringLit(_)) => self.add_list(kind, key_path, [value]),
            (KeyKind::CredentialFiles, Value::Array(array)) => {
                let paths = array.elements.iter().map(|file| get_property(file, "path").unwrap_or(file));
                self.add_list(ListKind::DeniedReadPaths, key_path, paths);
            }
            (KeyKind::List(_) | KeyKind::CredentialFiles, _) => return Err(create_error(key_path, "a list")),
            (KeyKind::DefaultMode, Value::StringLit(mode)) => match find_closest_row(&mode.value, DEFAULT_MODES) {
                Some((name, _)) if normalize_name(name) != normalize_name(&mode.value) => {
                    return Err(create_error(key_path, "a known mode such as \"deny\" or \"ask\""));
                }
                row => self.default_mode = self.default_mode.max(row.map(|(_, mode)| mode)),
            },
            (KeyKind::DefaultMode, _) => return Err(create_error(key_path, "a string")),
            (KeyKind::UnsupportedDenial, Value::Array(array)) if array.elements.is_empty() => {}
            (KeyKind::UnsupportedDenial, _) => {
                return Err(FileError::UnsupportedDenial { key_path, source_text: source_text.to_owned() });
            }
        }
        Ok(())
    }

    fn add_list<'v>(&mut self, kind: ListKind, key_path: String, elements: impl IntoIterator<Item = &'v Value<'v>>) {
        // Like the options of the same names, `allowedTools` and its siblings accept comma-separated rules.
        let accepts_rule_lists = normalize_name(&key_path).ends_with("tools");
        let mut entries = Vec::new();
        for element in elements {
            let texts = match element.as_string_lit() {
                Some(string) if accepts_rule_lists => split_rule_list(&string.value),
                Some(string) => vec![&*string.value],
                None => vec![element.text(self.source)],
            };
            let is_string = element.as_string_lit().is_some();
            entries.extend(texts.into_iter().map(|text| Entry { text: text.to_owned(), is_string }));
        }
        self.lists.push(EntryList { key_path, kind, entries });
    }
}

/// Ignores case and separators. A misspelled key is an error, because ignoring it could lose denials.
fn classify_key(section: Section, key: &str, value: &Value) -> Result<Option<KeyKind>, FileError> {
    let folded_key = normalize_name(key);
    let can_hold_rules = matches!(value, Value::Array(_) | Value::Object(_) | Value::StringLit(_));
    let is_checked_for_typos =
        section == Section::Permissions || (can_hold_rules && key.len() >= MIN_MISSPELLED_KEY_BYTES);
    match (find_closest_row(key, section.iter_keys()), section) {
        (Some((name, key_kind)), _) if normalize_name(name) == folded_key => Ok(Some(key_kind)),
        (Some((expected, _)), _) if is_checked_for_typos => {
            Err(FileError::MisspelledKey { key: key.to_owned(), expected })
        }
        (_, Section::Root) => Ok(None),
        _ if DENIAL_KEY_PREFIXES.iter().any(|prefix| folded_key.starts_with(prefix)) && can_hold_rules => {
            Ok(Some(KeyKind::UnsupportedDenial))
        }
        (_, Section::Permissions) => Ok(matches!(value, Value::Array(_)).then_some(KeyKind::List(ListKind::Unknown))),
        _ => Ok(None),
    }
}

/// Returns the row of `table` whose name equals `name` or is within the edit distance of a typo.
fn find_closest_row<T>(name: &str, table: impl IntoIterator<Item = (&'static str, T)>) -> Option<(&'static str, T)> {
    let rows: Vec<_> = table.into_iter().collect();
    let closest_name = find_closest_name(name, rows.iter().map(|(name, _)| *name))?;
    rows.into_iter().find(|(name, _)| *name == closest_name)
}

fn get_property<'v>(value: &'v Value<'v>, key: &str) -> Option<&'v Value<'v>> {
    Some(&value.as_object()?.get(key)?.value)
}
