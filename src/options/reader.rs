//! Reads options by name, so that every error names its option and every unknown option is detected.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorCode, Result};
use crate::json::{Json, Object, describe_type, describe_value};
use crate::name_matching;

/// The options whose values may contain secrets. An error names the type of such a value, never its content.
const SENSITIVE_OPTIONS: [&str; 5] = ["env", "extraArgs", "inheritEnv", "mcpServers", "metadata"];

pub fn create_option_error(option: &str, cause: impl Display) -> Error {
    ErrorCode::InvalidOption.into_error(format!("Invalid option {option}: {cause}."))
}

pub fn create_type_error(option: &str, expected: &str, actual: &RawValue) -> Error {
    let actual = match serde_json::from_str::<Callback>(actual.get()) {
        Ok(_) if actual.get().starts_with('{') => "a function".to_owned(),
        _ if SENSITIVE_OPTIONS.contains(&option) => describe_type(actual).to_owned(),
        _ => describe_value(actual),
    };
    create_option_error(option, format!("expected {expected}, got {actual}"))
}

/// The placeholder that `js/core/options.ts` sends for a function.
#[derive(Deserialize)]
pub struct Callback {
    /// The function's index in JavaScript's array of the session's callbacks.
    #[serde(rename = "$callback")]
    pub index: u32,
}

/// The placeholder that `js/core/options.ts` sends for a value that is not JSON-serializable.
#[derive(Deserialize)]
enum Unserializable {
    #[serde(rename = "$unusable")]
    Reason(String),
}

pub struct OptionReader {
    remaining_options: Object,
    known_names: Vec<&'static str>,
}

impl OptionReader {
    pub fn new(json: &str) -> Result<Self> {
        let remaining_options = Object::parse(json)
            .ok_or_else(|| ErrorCode::InvalidOption.into_error("The options argument must be a JSON object."))?;
        Ok(Self { remaining_options, known_names: Vec::new() })
    }

    pub fn read_raw(&mut self, name: &'static str) -> Result<Option<Json>> {
        self.known_names.push(name);
        let json = self.remaining_options.remove(name);
        match json.as_ref().map(|json| serde_json::from_str(json.get())) {
            Some(Ok(Unserializable::Reason(reason))) => Err(create_option_error(name, reason)),
            _ => Ok(json),
        }
    }

    /// `expected` describes `T` in the error for a value of another type.
    pub fn read_option<T: DeserializeOwned>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>> {
        let parse_value =
            |json: Json| serde_json::from_str(json.get()).map_err(|_| create_type_error(name, expected, &json));
        self.read_raw(name)?.map(parse_value).transpose()
    }

    /// Returns an option without consuming it. A value of another type is `None` here, and an error when it is read.
    pub fn peek_option<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.remaining_options.get_as(name)
    }

    /// Replaces an option that has not been read yet. `None` removes it.
    pub fn override_option(&mut self, name: &str, value: Option<impl Serialize>) {
        self.remaining_options.remove(name);
        self.remaining_options = std::mem::take(&mut self.remaining_options).with_some(name, value);
    }

    pub fn read_string(&mut self, name: &'static str) -> Result<Option<String>> {
        self.read_option(name, "a string")
    }

    pub fn read_string_list(&mut self, name: &'static str) -> Result<Vec<String>> {
        Ok(self.read_option(name, "an array of strings")?.unwrap_or_default())
    }

    /// Reads an object whose values are strings or `null`. An error names the key of an invalid value.
    pub fn read_string_map(&mut self, name: &'static str) -> Result<BTreeMap<String, Option<String>>> {
        let entries: BTreeMap<String, Json> = self.read_option(name, "an object of strings")?.unwrap_or_default();
        let parse_entry = |(key, value): (String, Json)| match serde_json::from_str(value.get()) {
            Ok(text) => Ok((key, text)),
            Err(_) => {
                let cause = format!("expected a well-formed string for {key:?}, got {}", describe_type(&value));
                Err(create_option_error(name, cause))
            }
        };
        entries.into_iter().map(parse_entry).collect()
    }

    pub fn read_bool(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.read_option(name, "true or false")?.unwrap_or_default())
    }

    /// Returns whether the callback option `name` is set.
    pub fn read_callback(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.read_option::<Callback>(name, "a function")?.is_some())
    }

    /// Returns a warning for each option that was not read. A name that resembles a known option or a rule list is an
    /// error instead, because ignoring it could disable a restriction.
    pub fn check_unknown_options(&self) -> Result<Vec<String>> {
        let classify_option = |(name, _)| match name_matching::find_closest_name(name, self.known_names.iter().copied())
        {
            Some(closest) => {
                Err(ErrorCode::InvalidOption.into_error(format!("Unknown option {name:?}. Did you mean {closest}?")))
            }
            None if resembles_rule_option(name) => Err(ErrorCode::InvalidOption.into_error(format!(
                "Unknown option {name:?}. Rules go in allowedTools, askTools and disallowedTools."
            ))),
            None => Ok(format!("Unknown option {name:?} was ignored.")),
        };
        self.remaining_options.iter().map(classify_option).collect()
    }
}

fn resembles_rule_option(name: &str) -> bool {
    let name = name_matching::normalize_name(name);
    ["rules", "permissions", "ask"].contains(&name.as_str())
        || ["deny", "denied", "disallow", "blocked", "forbid"].iter().any(|prefix| name.starts_with(prefix))
}

/// Returns the element of `choices` that equals `value`, ignoring ASCII case and surrounding whitespace.
pub fn parse_choice<'a>(value: &str, choices: &[&'a str]) -> std::result::Result<&'a str, String> {
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value.trim()));
    choice.copied().ok_or_else(|| format!("{value:?} is not one of {}", choices.join(", ")))
}
