//! The options, operands and nested commands of a command. All indexes refer to the command's fields.

use std::borrow::Cow;
use std::ops::Range;

use super::field::Field;
use crate::policy::specs::{ArgumentRole, Attribute, Attributes, CommandSpec, OptionSideEffect, OptionSpec};

#[derive(Debug)]
pub struct Arguments {
    /// The spec of the last subcommand, or of the program if there is none.
    pub spec: &'static CommandSpec,
    /// The union of the attributes of `spec` and of all options.
    pub attributes: Attributes,
    pub options: Vec<ParsedOption>,
    /// Includes subcommands.
    pub operands: Vec<Operand>,
    /// The first `--`.
    pub separator_index: Option<usize>,
    /// The `NAME=value` fields before a nested command.
    pub assignment_indexes: Vec<usize>,
    pub nested_ranges: Vec<NestedRange>,
    /// The first option or operand that `spec` does not list.
    pub first_unlisted_index: Option<usize>,
    /// The first field that can expand to an option, or can shift later fields into other roles.
    pub first_dynamic_index: Option<usize>,
}

#[derive(Debug)]
pub struct ParsedOption {
    pub field_index: usize,
    pub name: String,
    pub spec: Option<&'static OptionSpec>,
    /// `(field_index, byte_offset)` of the option's value. Speculative when `spec` is `None`.
    pub value_position: Option<(usize, usize)>,
    pub form: OptionForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionForm {
    Full,
    /// A prefix of a long option.
    Abbreviated,
    /// One letter of a cluster.
    Short,
    /// An unlisted `-abc` as one option. Its letters are also recorded, as `Short` options.
    FullOrCluster,
}

#[derive(Debug)]
pub struct Operand {
    pub field_index: usize,
    pub role: ArgumentRole,
    /// The canonical name, if the operand is a subcommand that has a spec.
    pub subcommand: Option<&'static str>,
    /// The operand follows an unlisted option, which can take it as its value.
    pub may_be_value: bool,
    pub follows_separator: bool,
}

/// An operand, or one value of an option.
pub struct Argument<'a> {
    /// The index of the operand, or of the option that has this value.
    pub field_index: usize,
    pub role: ArgumentRole,
    /// Owned if the value is attached to its option.
    pub field: Cow<'a, Field>,
    pub is_operand: bool,
}

/// The fields of a nested command.
#[derive(Debug)]
pub struct NestedRange {
    pub field_range: Range<usize>,
    /// The byte offset of the program in the first field, which is 2 for `-mpip`.
    pub offset: usize,
    pub role: ArgumentRole,
}

impl Arguments {
    pub fn has_attribute(&self, attribute: Attribute) -> bool {
        self.attributes.contains(attribute)
    }

    /// The last occurrence of the listed option that has `name` as one of its names.
    pub fn find_option(&self, name: &str) -> Option<&ParsedOption> {
        self.options.iter().rfind(|option| option.has_name(name))
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.find_option(name).is_some()
    }

    /// Whether the spec lists every field, and no expansion can change the role of any.
    pub fn is_fully_parsed(&self) -> bool {
        self.first_unlisted_index.is_none() && self.first_dynamic_index.is_none()
    }

    /// The last field of the leading `ignored` options, as in `git -C app --no-pager log`.
    pub fn find_last_ignored_index(&self) -> Option<usize> {
        let option = self.options.iter().take_while(|option| option.has_attribute(Attribute::Ignored)).last()?;
        Some(option.value_position.map_or(option.field_index, |(index, _)| index))
    }

    /// The operands that are not subcommands.
    pub fn iter_positionals(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| operand.subcommand.is_none())
    }

    pub fn iter_option_values<'a>(&'a self, fields: &'a [Field]) -> impl Iterator<Item = Argument<'a>> {
        self.options.iter().flat_map(move |option| {
            let field_index = option.field_index;
            option.iter_values(fields).map(move |(role, field)| Argument {
                field_index,
                role,
                field,
                is_operand: false,
            })
        })
    }
}

impl ParsedOption {
    pub fn has_attribute(&self, attribute: Attribute) -> bool {
        self.spec.is_some_and(|spec| spec.attributes.contains(attribute))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.spec.is_some_and(|spec| spec.names.contains(&name))
    }

    pub fn get_side_effect(&self) -> Option<OptionSideEffect> {
        self.spec?.side_effect
    }

    pub fn get_value<'a>(&self, fields: &'a [Field]) -> Option<Cow<'a, Field>> {
        let (index, offset) = self.value_position?;
        Some(if offset == 0 { Cow::Borrowed(&fields[index]) } else { Cow::Owned(fields[index].skip_bytes(offset)) })
    }

    /// The values that `spec` declares, with their roles.
    pub fn iter_values<'a>(&self, fields: &'a [Field]) -> impl Iterator<Item = (ArgumentRole, Cow<'a, Field>)> {
        let roles = self.spec.map_or(&[][..], |spec| &spec.value_roles);
        let second_value = self.value_position.and_then(|(index, _)| fields.get(index + 1)).map(Cow::Borrowed);
        roles.iter().copied().zip(self.get_value(fields).into_iter().chain(second_value))
    }
}
