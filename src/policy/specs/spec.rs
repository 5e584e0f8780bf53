//! The description of one program or subcommand, and of its options.

use foldhash::HashMap;

use super::attribute::{Attribute, Attributes};
use super::role::ArgumentRole;

#[derive(Clone, Debug, Default)]
pub struct CommandSpec {
    /// Unique and dense across all specs, so it can index a `Vec`.
    pub id: usize,
    /// The first name of the program or subcommand. It is empty for an unknown program.
    pub name: &'static str,
    pub attributes: Attributes,
    pub options: Vec<&'static OptionSpec>,
    /// The equivalent command, with `+` between its words.
    pub alias_target: Option<&'static str>,
    /// Some option has a side effect that a rule for the program does not cover.
    pub has_side_effect_option: bool,
    pub(super) roles: Vec<ArgumentRole>,
    /// The index in `roles` of the role that accepts any number of operands.
    pub(super) variadic_role_index: Option<usize>,
    pub(super) options_by_name: HashMap<&'static str, &'static OptionSpec>,
    pub(super) subcommands: HashMap<&'static str, &'static CommandSpec>,
}

#[derive(Debug)]
pub struct OptionSpec {
    pub names: Vec<&'static str>,
    pub value_roles: Vec<ArgumentRole>,
    /// The option takes a value only in its own field, as in `--color=always`.
    pub is_attached_only: bool,
    pub attributes: Attributes,
    pub side_effect: Option<OptionSideEffect>,
}

/// How an option writes a file or executes a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionSideEffect {
    Executes,
    WritesUnnamedFile,
    /// It writes the file that its value names.
    WritesValue,
    /// It writes the command's file operands.
    EditsInPlace,
}

impl OptionSideEffect {
    /// For an option with several side effects, returns the first in declaration order.
    pub(super) fn from_option(attributes: Attributes, value_roles: &[ArgumentRole]) -> Option<Self> {
        match () {
            _ if attributes.contains(Attribute::Executes) => Some(Self::Executes),
            _ if attributes.contains(Attribute::WritesUnnamed) => Some(Self::WritesUnnamedFile),
            _ if value_roles.contains(&ArgumentRole::Write) => Some(Self::WritesValue),
            _ => attributes.contains(Attribute::InPlace).then_some(Self::EditsInPlace),
        }
    }

    /// Whether no `Write` rule can cover the side effect, because no argument names its target.
    pub fn requires_explicit_rule(self) -> bool {
        matches!(self, Self::Executes | Self::WritesUnnamedFile)
    }
}

impl CommandSpec {
    pub fn is_unknown(&self) -> bool {
        self.name.is_empty()
    }

    pub fn has_attribute(&self, attribute: Attribute) -> bool {
        self.attributes.contains(attribute)
    }

    /// Whether a rule for the program covers none of the files that it writes.
    pub fn is_reader(&self) -> bool {
        self.attributes.contains_any(&[Attribute::ReadOnly, Attribute::Reader])
    }

    pub fn find_subcommand(&self, name: &str) -> Option<&'static Self> {
        self.subcommands.get(name).copied()
    }

    pub fn has_subcommands(&self) -> bool {
        !self.subcommands.is_empty()
    }

    pub fn find_option(&self, name: &str) -> Option<&'static OptionSpec> {
        self.options_by_name.get(name).copied()
    }

    /// The options that `prefix` can abbreviate.
    pub fn iter_options_with_prefix(&self, prefix: &str) -> impl Iterator<Item = &'static OptionSpec> {
        self.options.iter().copied().filter(move |option| option.names.iter().any(|name| name.starts_with(prefix)))
    }

    pub fn roles(&self) -> &[ArgumentRole] {
        &self.roles
    }

    /// The role of the operand at `index` among `operand_count`, or `None` if the command takes fewer operands.
    pub fn get_operand_role(&self, index: usize, operand_count: usize) -> Option<ArgumentRole> {
        match self.variadic_role_index {
            Some(variadic_index) if index > variadic_index => {
                let trailing_index = self.roles.len().checked_sub(operand_count - index);
                Some(self.roles[trailing_index.map_or(variadic_index, |index| index.max(variadic_index))])
            }
            _ => self.roles.get(index).copied(),
        }
    }

    pub(super) fn add_option(&mut self, option: &'static OptionSpec) {
        self.has_side_effect_option |= option.side_effect.is_some_and(|side_effect| {
            side_effect.requires_explicit_rule() || (side_effect == OptionSideEffect::WritesValue && self.is_reader())
        });
        self.options_by_name.extend(option.names.iter().map(|&name| (name, option)));
        self.options.push(option);
    }
}
