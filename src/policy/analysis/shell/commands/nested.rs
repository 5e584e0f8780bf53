//! The commands and shell source that a command executes.

use crate::policy::analysis::shell::field::Field;
use crate::policy::base::ShellIncompleteReason;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, SourceText};

#[derive(Default)]
pub struct NestedCommands {
    pub commands: Vec<NestedCommand>,
    pub sources: Vec<SourceText>,
    /// The reason that `commands` and `sources` can be incomplete.
    pub incomplete_reason: Option<ShellIncompleteReason>,
}

pub struct NestedCommand {
    /// A command without fields is ignored.
    pub fields: Vec<Field>,
    /// In addition to the assignments of the parent.
    pub assignments: Vec<Field>,
    pub inherits_stdin: bool,
    /// If `false`, the working directory is unknown.
    pub inherits_directory: bool,
    /// The fields are a command only under one interpretation of an unlisted option or an unknown program.
    pub is_speculative: bool,
}

/// How a program executes the fields of its nested command.
pub enum NestedForm {
    Command(Vec<Field>),
    Source(SourceText),
}

impl NestedCommand {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, assignments: Vec::new(), inherits_stdin: true, inherits_directory: true, is_speculative: false }
    }

    /// A command that can have any program and arguments.
    pub fn new_unknown() -> Self {
        Self::new(vec![Field::new_unknown()])
    }
}

impl NestedCommands {
    pub fn from_incomplete_reason(reason: ShellIncompleteReason) -> Self {
        Self { incomplete_reason: Some(reason), ..Self::default() }
    }

    pub fn push_command(&mut self, fields: Vec<Field>) {
        self.commands.push(NestedCommand::new(fields));
    }

    pub fn push_unknown_command(&mut self) {
        self.commands.push(NestedCommand::new_unknown());
    }

    /// Also adds an unknown command if `source` has a placeholder, since an expansion can insert any code.
    pub fn push_source(&mut self, source: SourceText) {
        if source.as_str().contains(EXPANSION_PLACEHOLDER) {
            self.push_unknown_command();
        }
        self.sources.push(source);
    }
}

/// Removes a leading `--` from `arguments`.
pub fn strip_separator(arguments: &[Field]) -> &[Field] {
    match arguments {
        [first, rest @ ..] if first.equals_literal("--") => rest,
        _ => arguments,
    }
}
