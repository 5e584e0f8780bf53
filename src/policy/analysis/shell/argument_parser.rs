//! Parses the fields of a command according to its spec.

use super::arguments::{Arguments, NestedRange, Operand, OptionForm, ParsedOption};
use super::field::{Expansion, Field};
use crate::policy::base::limits::MAX_OPTION_CLUSTER_LENGTH;
use crate::policy::specs::{
    ArgumentRole, Attribute, Attributes, CommandSpec, OptionSideEffect, OptionSpec, get_unknown_spec,
};

/// Options that take no value in any common program. Any other unlisted option can take one.
#[rustfmt::skip]
const COMMON_FLAGS: [&str; 13] = [
    "--silent", "--quiet", "--verbose", "--debug", "--yes", "--global", "--offline", "--force", "--all", "--dry-run",
    "--recursive", "--prod", "-y",
];

/// How to parse the field that follows an unlisted option.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterUnknownOption {
    Operand,
    Value,
}

impl Arguments {
    /// `fields[0]` is the program, and `spec` is its spec.
    pub fn parse(fields: &[Field], spec: &'static CommandSpec, after_unknown_option: AfterUnknownOption) -> Self {
        let arguments = Self {
            spec,
            attributes: Attributes::default(),
            options: Vec::new(),
            operands: Vec::new(),
            separator_index: None,
            assignment_indexes: Vec::new(),
            nested_ranges: Vec::new(),
            first_unlisted_index: None,
            first_dynamic_index: None,
        };
        let parser = ArgumentParser {
            arguments,
            fields,
            after_unknown_option,
            next_index: 1,
            accepts_options: true,
            subcommand_count: 0,
            own_operand_count: None,
        };
        parser.parse_fields()
    }
}

struct ArgumentParser<'a> {
    arguments: Arguments,
    fields: &'a [Field],
    after_unknown_option: AfterUnknownOption,
    next_index: usize,
    accepts_options: bool,
    subcommand_count: usize,
    /// The number of operands before a nested command or a script's arguments, once the parser has reached those.
    /// They are parsed with the unknown spec, for rules that name them.
    own_operand_count: Option<usize>,
}

impl ArgumentParser<'_> {
    fn parse_fields(mut self) -> Arguments {
        while let Some(field) = self.fields.get(self.next_index) {
            let (index, spec) = (self.next_index, self.get_active_spec());
            self.next_index += 1;
            if self.accepts_options && field.equals_literal("--") {
                self.accepts_options = false;
                self.arguments.separator_index.get_or_insert(index);
            } else if self.accepts_options && field.is_option() {
                self.parse_option(index);
            } else if index == 1 && spec.has_attribute(Attribute::DashlessOptions) && field.is_literal() {
                self.parse_dashless_cluster(index);
            } else if !(spec.has_attribute(Attribute::ExpressionSyntax) && is_expression_operator(field)) {
                self.parse_operand(index);
            }
        }
        self.arguments.attributes |= self.arguments.spec.attributes;
        self.assign_operand_roles();
        self.arguments
    }

    fn get_active_spec(&self) -> &'static CommandSpec {
        if self.own_operand_count.is_some() { get_unknown_spec() } else { self.arguments.spec }
    }

    fn mark_unlisted(&mut self, index: usize) {
        if self.own_operand_count.is_none() {
            self.arguments.first_unlisted_index.get_or_insert(index);
        }
    }

    fn mark_dynamic(&mut self, index: usize) {
        if self.own_operand_count.is_none() {
            self.arguments.first_dynamic_index.get_or_insert(index);
        }
    }

    fn parse_operand(&mut self, index: usize) {
        let (field, spec) = (&self.fields[index], self.get_active_spec());
        let position = self.arguments.operands.len() - self.subcommand_count;
        let follows_unlisted_option = (self.arguments.options.last())
            .is_some_and(|option| option.spec.is_none() && option.value_position == Some((index, 0)));
        if follows_unlisted_option && self.after_unknown_option == AfterUnknownOption::Value {
            return;
        }
        let mut operand = Operand {
            field_index: index,
            role: ArgumentRole::Text,
            subcommand: None,
            // A toolchain selector, such as Cargo's `+nightly`, precedes the subcommand.
            may_be_value: follows_unlisted_option || (position == 0 && field.text.starts_with('+')),
            follows_separator: self.arguments.separator_index.is_some(),
        };
        let role = spec.roles().get(position).copied();
        if let Some(subcommand) = spec.find_subcommand(&field.text).filter(|_| position == 0 && field.is_literal()) {
            operand.subcommand = Some(subcommand.name);
            // `git stash -p list` stashes a file named `list`.
            let follows_option = self.arguments.operands.last().is_some_and(|parent| parent.field_index + 1 < index);
            if follows_option && !spec.has_attribute(Attribute::OptionsBeforeSubcommand) {
                self.mark_unlisted(index);
            }
            (self.arguments.spec, self.accepts_options) = (subcommand, true);
            self.subcommand_count += 1;
        } else if role == Some(ArgumentRole::Command)
            && (field.get_literal_prefix().contains('=') || field.equals_literal("-"))
        {
            if field.may_split() {
                self.mark_dynamic(index);
            }
            return self.arguments.assignment_indexes.push(index);
        } else if let Some(role) = role.filter(|role| role.starts_command()) {
            self.start_nested_command(index, 0, role);
        } else if self.own_operand_count.is_some() {
            operand.role =
                if self.arguments.nested_ranges.is_empty() { ArgumentRole::Path } else { ArgumentRole::Text };
        } else if role == Some(ArgumentRole::ReadWithoutOutput) && spec.has_attribute(Attribute::Interpreter) {
            // The fields after a script file are the script's arguments.
            self.own_operand_count = Some(self.arguments.operands.len() + 1);
        } else {
            let is_partial_listing = field.get_value_set().is_some_and(|values| values.is_partial);
            let may_be_option = field.may_be_option() && (!is_partial_listing || spec.has_side_effect_option);
            let may_be_subcommand =
                position == 0 && spec.has_subcommands() && !field.get_literal_prefix().contains('.');
            if !field.is_literal() && (may_be_subcommand || (self.accepts_options && may_be_option)) {
                self.mark_dynamic(index);
            }
            self.accepts_options &= follows_unlisted_option || !spec.has_attribute(Attribute::OptionsFirst);
        }
        self.arguments.operands.push(operand);
    }

    fn start_nested_command(&mut self, index: usize, offset: usize, role: ArgumentRole) {
        self.arguments.nested_ranges.push(NestedRange { field_range: index..self.fields.len(), offset, role });
        (self.own_operand_count, self.accepts_options) = (Some(self.arguments.operands.len()), true);
    }

    fn parse_option(&mut self, index: usize) {
        let (field, spec) = (&self.fields[index], self.get_active_spec());
        if field.expansion == Expansion::Split && field.get_possible_texts().is_none_or(|texts| texts.len() != 1) {
            self.mark_dynamic(index);
        }
        let prefix = field.get_literal_prefix();
        let (name, value_offset) =
            prefix.split_once('=').map_or((prefix, None), |(name, _)| (name, Some(name.len() + 1)));
        let has_literal_name = field.is_literal() || value_offset.is_some();
        let is_long = prefix.starts_with("--");
        // In `-x=1` the `=` is part of the value, so that field is parsed as a cluster.
        let is_full_name = has_literal_name && (name.len() > 2 || value_offset.is_none());
        if let Some(option) = spec.find_option(name).filter(|_| is_full_name) {
            return self.add_listed_option(index, name, option, value_offset, OptionForm::Full);
        }
        if spec.has_attribute(Attribute::NumericOptions) && field.text[1..].bytes().all(|byte| byte.is_ascii_digit()) {
            return;
        }
        let has_numeric_suffix = name.len() > 2 && name.bytes().skip(2).all(|byte| byte.is_ascii_digit());
        if !is_long && (!spec.has_attribute(Attribute::SingleDashOptions) || has_numeric_suffix) {
            return self.parse_cluster(index, name, value_offset);
        }
        self.mark_unlisted(index);
        if !has_literal_name {
            self.mark_dynamic(index);
        }
        // Go's flag package accepts two dashes in place of one.
        if is_long
            && has_literal_name
            && spec.has_attribute(Attribute::SingleDashOptions)
            && let Some(option) = spec.find_option(&name[1..])
        {
            return self.add_listed_option(index, &name[1..], option, value_offset, OptionForm::Full);
        }
        // An ambiguous abbreviation resolves to an option that executes a program or writes an additional file.
        let has_side_effect =
            |option: &&OptionSpec| option.side_effect.is_some_and(|effect| effect != OptionSideEffect::EditsInPlace);
        match spec.iter_options_with_prefix(name).filter(|_| is_long && has_literal_name).max_by_key(has_side_effect) {
            Some(option) => self.add_listed_option(index, name, option, value_offset, OptionForm::Abbreviated),
            None => self.add_unlisted_option(index, name, value_offset, OptionForm::Full),
        }
    }

    /// `full_name` and `full_value_offset` describe the field as one option, in case a letter is unlisted.
    fn parse_cluster(&mut self, index: usize, full_name: &str, full_value_offset: Option<usize>) {
        let (field, spec) = (&self.fields[index], self.get_active_spec());
        let mut has_unlisted_letter = false;
        let mut end_offset = 1;
        for letter in field.get_literal_prefix().chars().skip(1).take(MAX_OPTION_CLUSTER_LENGTH) {
            end_offset += letter.len_utf8();
            let name = format!("-{letter}");
            let value_offset = (end_offset < field.text.len()).then_some(end_offset);
            match spec.find_option(&name) {
                Some(option) if !option.value_roles.is_empty() => {
                    if value_offset.is_some() && spec.has_attribute(Attribute::SeparateValues) {
                        self.mark_unlisted(index);
                        self.mark_dynamic(index);
                    }
                    return self.add_listed_option(index, &name, option, value_offset, OptionForm::Short);
                }
                Some(option) => self.add_listed_option(index, &name, option, None, OptionForm::Short),
                None if !letter.is_ascii_alphanumeric() => break,
                None if letter.is_ascii_digit() && spec.has_attribute(Attribute::NumericOptions) => {}
                None => {
                    self.mark_unlisted(index);
                    if !std::mem::replace(&mut has_unlisted_letter, true) && full_name.len() > 2 {
                        self.add_unlisted_option(index, full_name, full_value_offset, OptionForm::FullOrCluster);
                    }
                    self.add_unlisted_option(index, &name, value_offset, OptionForm::Short);
                }
            }
            if end_offset == field.text.len() {
                return;
            }
        }
        self.mark_unlisted(index);
        if !field.is_literal() || end_offset > MAX_OPTION_CLUSTER_LENGTH {
            self.mark_dynamic(index);
        }
    }

    /// Each letter that takes a value consumes the next unparsed field.
    fn parse_dashless_cluster(&mut self, index: usize) {
        if self.fields[index].text.len() > MAX_OPTION_CLUSTER_LENGTH {
            self.mark_dynamic(index);
        }
        for letter in self.fields[index].text.chars().take(MAX_OPTION_CLUSTER_LENGTH) {
            let name = format!("-{letter}");
            match self.get_active_spec().find_option(&name) {
                Some(option) => self.add_listed_option(index, &name, option, None, OptionForm::Short),
                None => self.add_unlisted_option(index, &name, None, OptionForm::Short),
            }
        }
    }

    fn add_unlisted_option(&mut self, index: usize, name: &str, value_offset: Option<usize>, form: OptionForm) {
        // An interpreter's `--no-*` option can take a value, as in `uv run --no-group dev`, which shifts its command.
        let is_flag = (name.starts_with("--no-") && !self.get_active_spec().has_attribute(Attribute::Interpreter))
            || COMMON_FLAGS.contains(&name);
        let next_field = self.fields.get(index + 1).filter(|field| !is_flag && !field.is_option());
        let value_position = value_offset.map(|offset| (index, offset)).or(next_field.map(|_| (index + 1, 0)));
        let name = name.to_owned();
        self.arguments.options.push(ParsedOption { field_index: index, name, spec: None, value_position, form });
    }

    fn add_listed_option(
        &mut self,
        index: usize,
        name: &str,
        spec: &'static OptionSpec,
        value_offset: Option<usize>,
        form: OptionForm,
    ) {
        self.arguments.attributes |= spec.attributes;
        let has_separate_value = value_offset.is_none() && !spec.value_roles.is_empty() && !spec.is_attached_only;
        let next_position = (has_separate_value && self.next_index < self.fields.len()).then_some((self.next_index, 0));
        let value_position = value_offset.map(|offset| (index, offset)).or(next_position);
        let name = name.to_owned();
        self.arguments.options.push(ParsedOption { field_index: index, name, spec: Some(spec), value_position, form });
        if let (Some((value_index, offset)), [ArgumentRole::Command]) = (value_position, &spec.value_roles[..]) {
            self.start_nested_command(value_index, offset, ArgumentRole::Command);
        } else if spec.attributes.contains(Attribute::TerminatedCommand) {
            self.parse_terminated_command();
        } else if has_separate_value {
            self.skip_separate_values(spec.value_roles.len());
        } else if form == OptionForm::Short && value_offset.is_some_and(|offset| self.may_lose_value(index, offset)) {
            self.mark_dynamic(index);
        }
    }

    /// Whether the attached value in a field such as `-e"$x"` can be empty, which makes the next field the value.
    fn may_lose_value(&self, index: usize, value_offset: usize) -> bool {
        let field = &self.fields[index];
        field.get_literal_prefix().len() == value_offset
            && field.get_possible_texts().is_none_or(|texts| texts.iter().any(|text| text.len() <= value_offset))
            && (!field.has_numeric_placeholders() || self.precedes_option_with_value(index))
    }

    /// An empty number at `index` matters only if its option then consumes another option, whose value becomes an operand.
    fn precedes_option_with_value(&self, index: usize) -> bool {
        matches!(self.fields.get(index + 1..index + 3), Some([option, value]) if option.is_option() && !value.is_option())
    }

    fn skip_separate_values(&mut self, value_count: usize) {
        for value in self.fields.iter().skip(self.next_index).take(value_count) {
            // A glob with several matches inside an expression causes a syntax error, so nothing runs.
            let fails_on_split = self.get_active_spec().has_attribute(Attribute::ExpressionSyntax)
                && value.expansion == Expansion::Glob
                && !value.may_be_option();
            let may_be_dropped = value.is_dynamic_number()
                && value.placeholders.iter().all(|placeholder| !placeholder.is_quoted)
                && self.precedes_option_with_value(self.next_index);
            if may_be_dropped || (value.may_split() && value.get_single_text().is_none() && !fails_on_split) {
                self.mark_dynamic(self.next_index);
            }
            self.next_index += 1;
        }
    }

    /// Parses the fields up to `;` or `{} +`, as after `find -exec`.
    fn parse_terminated_command(&mut self) {
        let (start, fields) = (self.next_index, self.fields);
        let is_terminator = |&index: &usize| {
            fields[index].equals_literal(";")
                || (fields[index].equals_literal("+") && fields[index - 1].equals_literal("{}"))
        };
        let end = (start..fields.len()).find(is_terminator).unwrap_or(fields.len());
        // After a field that expands to a terminator, the remaining fields belong to the outer command.
        if let Some(index) =
            (start..end).find(|&index| fields[index].may_expand_to(";") || fields[index].may_expand_to("+"))
        {
            self.mark_dynamic(index);
        }
        self.arguments.nested_ranges.push(NestedRange {
            field_range: start..end,
            offset: 0,
            role: ArgumentRole::Command,
        });
        self.next_index = end + 1;
    }

    fn assign_operand_roles(&mut self) {
        let arguments = &mut self.arguments;
        let (spec, attributes) = (arguments.spec, arguments.attributes);
        let own_range = self.subcommand_count..self.own_operand_count.unwrap_or(arguments.operands.len());
        // Inline code replaces the first operand, which is the script file.
        let has_inline_code = (arguments.options.iter())
            .any(|option| option.spec.is_some_and(|spec| spec.value_roles == [ArgumentRole::Code]));
        let first_position = usize::from(attributes.contains(Attribute::ReplacesPattern) || has_inline_code);
        let operand_count =
            own_range.len() + first_position + usize::from(attributes.contains(Attribute::ReplacesDestination));
        for (position, operand) in (first_position..).zip(&mut arguments.operands[own_range]) {
            let role = spec.get_operand_role(position, operand_count);
            operand.role = role.unwrap_or(ArgumentRole::Path);
            if role.is_none() {
                arguments.first_unlisted_index.get_or_insert(operand.field_index);
            }
            // If the field expands to zero or several arguments, later operands shift into other roles.
            let field = &self.fields[operand.field_index];
            let next_role = spec.get_operand_role(position + 1, operand_count + 1);
            if field.may_split() && field.get_single_text().is_none() && next_role != role {
                arguments.first_dynamic_index.get_or_insert(operand.field_index);
            }
        }
    }
}

fn is_expression_operator(field: &Field) -> bool {
    matches!(field.text.as_str(), "(" | ")" | "!" | ",")
}
