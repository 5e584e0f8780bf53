//! The abstract value of a variable or of a command's output.

use std::rc::Rc;

use super::directories::Directories;
use super::field::ValueSet;
use super::listing::Listing;
use crate::policy::base::limits::{MAX_MERGED_TEXT_BYTES, MAX_MERGED_TEXTS, MAX_NUMBER_DIGITS};

#[derive(Clone, Debug)]
pub enum Value {
    OneOf(Rc<ValueSet>),
    /// Any number of paths.
    Paths(Rc<Listing>),
    /// The output of `echo` or `printf`. It varies between shells, so it is never substituted into a word.
    EchoOutput(Rc<str>),
    Number,
    /// Any number of integers, as `seq` prints.
    NumberList,
    /// The name of a commit or a branch.
    Revision,
    /// An archive that the script creates, from files whose reads the rules evaluate.
    Archive,
    /// Any text that the script's commands can produce.
    Unknown,
}

impl Value {
    pub fn from_literal(text: &str) -> Self {
        Self::from_texts(vec![text.to_owned()])
    }

    /// The value of `$PWD`.
    pub fn from_directories(directories: &Directories) -> Self {
        let texts = directories.iter().map(|directory| directory.clone().filter(|path| !path.is_empty()));
        texts.collect::<Option<_>>().map_or(Self::Unknown, Self::from_texts)
    }

    fn from_texts(texts: Vec<String>) -> Self {
        Self::OneOf(Rc::new(ValueSet { texts, ..ValueSet::default() }))
    }

    pub fn get_single_text(&self) -> Option<&str> {
        match self {
            Self::OneOf(values) if values.texts.len() == 1 && values.roots.is_empty() => Some(&values.texts[0]),
            Self::EchoOutput(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        let is_integer = |text: &String| {
            (1..=MAX_NUMBER_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
        };
        match self {
            Self::OneOf(values) => {
                values.texts.len() <= MAX_MERGED_TEXTS && values.roots.is_empty() && values.texts.iter().all(is_integer)
            }
            _ => matches!(self, Self::Number),
        }
    }

    /// A value that includes both `self` and `other`.
    pub fn merge_with(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::OneOf(left), Self::OneOf(right)) if Rc::ptr_eq(left, right) => self.clone(),
            (Self::Paths(left), Self::Paths(right)) if Rc::ptr_eq(left, right) => self.clone(),
            (Self::Revision, Self::Revision) => Self::Revision,
            _ if self.is_number() && other.is_number() => Self::Number,
            (Self::OneOf(left), Self::OneOf(right)) if is_mergeable(left) && is_mergeable(right) => {
                let additions = right.texts.iter().filter(|text| !left.texts.contains(text));
                Self::OneOf(Rc::new(ValueSet {
                    texts: left.texts.iter().chain(additions).cloned().collect(),
                    is_from_file_system: left.is_from_file_system || right.is_from_file_system,
                    ..ValueSet::default()
                }))
            }
            _ => Self::Unknown,
        }
    }
}

fn is_mergeable(values: &ValueSet) -> bool {
    values.roots.is_empty()
        && values.texts.len() < MAX_MERGED_TEXTS
        && values.texts.iter().all(|text| text.len() < MAX_MERGED_TEXT_BYTES)
}
