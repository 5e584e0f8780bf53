//! A command after expansion and argument parsing: the immutable input of every analyzer.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;

use super::argument_parser::AfterUnknownOption;
use super::arguments::{Argument, Arguments};
use super::directories::{Directories, enter_directory};
use super::field::{Field, format_placeholders, join_fields};
use super::value::Value;
use super::variables::is_side_effect_free;
use crate::policy::base::{Platform, ShellText};
use crate::policy::fs::Environment;
use crate::policy::specs::{ArgumentRole, Attribute, CommandSpec, find_spec, get_unknown_spec, normalize_program_name};
use crate::policy::syntax::shell::ExpansionKind;

/// An expanded command before argument parsing.
pub struct Invocation {
    /// Never empty.
    pub fields: Vec<Field>,
    pub assignments: Vec<Field>,
    pub directories: Directories,
    pub stdin: Option<Value>,
}

#[derive(Debug)]
pub struct ParsedCommand {
    /// The normalized program name, or `None` if it is dynamic.
    pub program: Option<String>,
    /// The spec of the program. `arguments.spec` is that of the subcommand.
    pub spec: &'static CommandSpec,
    /// Never empty. The first field is the program.
    pub fields: Vec<Field>,
    /// The `NAME=value` prefixes, including inherited ones.
    pub assignments: Vec<Field>,
    pub arguments: Arguments,
    /// The working directories, after any `directory` option.
    pub directories: Directories,
    /// The working directories of the caller, if a `directory` option changes them.
    pub caller_directories: Option<Directories>,
    /// `None` if stdin is neither a pipe nor a redirect from a regular file.
    pub stdin: Option<Value>,
}

impl ParsedCommand {
    pub fn parse(invocation: Invocation, environment: &Environment) -> Self {
        let Invocation { fields, assignments, mut directories, stdin } = invocation;
        let program = get_program_name(&fields[0], environment.platform);
        let spec = program.as_deref().and_then(find_spec).unwrap_or_else(get_unknown_spec);
        let arguments = Arguments::parse(&fields, spec, AfterUnknownOption::Operand);
        let mut caller_directories = None;
        for value in arguments.iter_option_values(&fields).filter(|value| value.role == ArgumentRole::Directory) {
            let entered = enter_directory(&directories, &value.field, environment);
            caller_directories.get_or_insert(std::mem::replace(&mut directories, entered));
        }
        Self { program, spec, fields, assignments, arguments, directories, caller_directories, stdin }
    }

    /// The name of the program's spec, or `program` if it has none.
    pub fn get_canonical_name(&self) -> Option<&str> {
        if self.spec.is_unknown() { self.program.as_deref() } else { Some(self.spec.name) }
    }

    pub fn iter_option_values(&self) -> impl Iterator<Item = Argument<'_>> {
        self.arguments.iter_option_values(&self.fields)
    }

    /// The operands that are not subcommands.
    pub fn iter_operands(&self) -> impl Iterator<Item = Argument<'_>> {
        self.arguments.iter_positionals().map(|operand| Argument {
            field_index: operand.field_index,
            role: operand.role,
            field: Cow::Borrowed(&self.fields[operand.field_index]),
            is_operand: true,
        })
    }

    /// The option values, followed by the operands.
    pub fn iter_arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        self.iter_option_values().chain(self.iter_operands())
    }

    /// The fields of the operands that are not subcommands.
    pub fn iter_operand_fields(&self) -> impl Iterator<Item = &Field> {
        self.arguments.iter_positionals().map(|operand| &self.fields[operand.field_index])
    }

    pub fn find_option_value(&self, name: &str) -> Option<Cow<'_, Field>> {
        self.arguments.find_option(name)?.get_value(&self.fields)
    }

    /// The program and its subcommands, such as `git stash list`, for a reason.
    pub fn format_name(&self) -> ShellText {
        let mut name = CompactString::new(&self.fields[0].text);
        // Where a subcommand is expected, the first positional operand is one that has no spec.
        let positional_count = usize::from(self.arguments.spec.has_subcommands() && !self.arguments.spec.is_reader());
        let subcommands = self.arguments.operands.iter().filter(|operand| operand.subcommand.is_some());
        for operand in subcommands.chain(self.arguments.iter_positionals().take(positional_count)) {
            name.push(' ');
            name.push_str(&self.fields[operand.field_index].text);
        }
        name.as_str().into()
    }

    /// The `source_end` of the nearest field at or before `field_index` that has one.
    pub fn find_source_end(&self, field_index: usize) -> Option<usize> {
        self.fields.iter().take(field_index + 1).rev().find_map(|field| field.source_end)
    }

    pub fn format_field(&self, index: usize) -> String {
        format_placeholders(&self.fields[index].text)
    }

    /// The first assignment that an allow pattern must name explicitly.
    pub fn find_significant_assignment(&self) -> Option<String> {
        let assignment = self.assignments.iter().find(|assignment| !is_side_effect_free(assignment))?;
        Some(format_placeholders(&assignment.text))
    }

    /// Whether the shell looks the program up in `PATH`. `./ls` is not `ls`.
    pub fn is_found_on_path(&self) -> bool {
        self.fields[0].is_literal() && !self.fields[0].text.contains(['/', '\\', '='])
    }

    pub fn is_sql_client(&self) -> bool {
        self.arguments.has_attribute(Attribute::SqlClient)
    }

    pub fn uses_known_repository(&self) -> bool {
        self.spec.has_attribute(Attribute::UsesRepository)
            && self.arguments.first_dynamic_index.is_none()
            && self.directories.iter().all(Option::is_some)
    }

    /// Whether a rule for this command also covers its nested commands, as one for `uv run` or `sudo` does.
    pub fn covers_nested_commands(&self) -> bool {
        !self.arguments.spec.attributes.contains_any(&[Attribute::Wrapper, Attribute::ReadOnly])
    }

    /// Whether the arguments are as dynamic as the program, as in `eval "$x"` but not in `$EDITOR notes.md`.
    pub fn is_fully_dynamic(&self) -> bool {
        let program = &self.fields[0];
        let is_variable =
            matches!(&program.placeholders[..], [only] if matches!(only.kind, ExpansionKind::Variable(_)));
        self.program.is_none() && !(self.fields.len() > 1 && (is_variable || !program.may_split()))
    }

    /// Whether the command operates on its working directory if it has no path operand.
    pub fn defaults_to_cwd(&self) -> bool {
        // `rg -f -` reads its patterns from stdin, and so does not search it.
        let is_stdin_file = |value: Argument| {
            value.role.reads_contents() && (value.field.text == "-" || value.field.may_expand_to("-"))
        };
        self.arguments.has_attribute(Attribute::DefaultsToCwd)
            || (self.arguments.has_attribute(Attribute::DefaultsToCwdUnlessPiped)
                && (self.stdin.is_none() || self.iter_option_values().any(is_stdin_file)))
    }

    /// Whether one option selects listing and another selects searching. In `rg --files --json`, the version of
    /// ripgrep determines which applies, and so whether the first operand is a path or the pattern.
    pub fn has_conflicting_modes(&self) -> bool {
        self.arguments.has_attribute(Attribute::MetadataOnly) && self.arguments.has_attribute(Attribute::SelectsSearch)
    }

    pub fn reads_only_metadata(&self) -> bool {
        self.arguments.has_attribute(Attribute::MetadataOnly) && !self.has_conflicting_modes()
    }

    /// Whether the command's output is its stdin, unchanged.
    pub fn copies_stdin(&self) -> bool {
        self.spec.has_attribute(Attribute::CopiesStdin) && self.fields.len() == 1
    }

    pub fn may_read_stdin(&self) -> bool {
        let may_name_stdin =
            |field: &Field| field.text == "-" || field.text.contains("/dev/") || field.text.contains("/proc/");
        let accepts_files = self.arguments.spec.roles().iter().any(|role| role.reads_contents());
        let mut files = self.iter_operands().filter(|operand| operand.role.reads_contents());
        self.spec.has_attribute(Attribute::ReadsStdin)
            || self.fields.iter().any(may_name_stdin)
            || (accepts_files && files.all(|file| file.field.may_split()))
    }

    /// Whether no text in any argument can change the command's effects, as with `echo`.
    pub fn accepts_any_argument(&self) -> bool {
        let spec = self.arguments.spec;
        spec.has_attribute(Attribute::AnyOption)
            && !spec.has_attribute(Attribute::OperatorOperands)
            && spec.roles().iter().all(|&role| role == ArgumentRole::Text)
    }

    /// Whether the command's effects depend on file names that were read before the script runs.
    pub fn depends_on_file_names(&self) -> bool {
        let is_from_file_system =
            |field: &Field| field.get_value_set().is_some_and(|values| values.is_from_file_system);
        self.fields.iter().any(is_from_file_system) && !self.accepts_any_argument()
    }
}

impl fmt::Display for ParsedCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format_placeholders(&join_fields(&self.fields)))
    }
}

/// The normalized name of the program that `field` denotes, or `None` if it is dynamic.
pub fn get_program_name(field: &Field, platform: Platform) -> Option<String> {
    let is_dynamic = !field.is_literal() || (field.has_tilde && !field.text.contains('/'));
    (!is_dynamic).then(|| normalize_program_name(&field.text, platform))
}
