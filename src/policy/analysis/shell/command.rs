//! The immutable analysis of one command.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Deref;

use super::accesses::{CommandAccesses, find_accesses};
use super::cache_directories::{CacheDirectory, find_cache_directories};
use super::commands::{CommandAnalyzer, SqlText, find_analyzer};
use super::directories::create_unknown_directories;
use super::field::Field;
use super::parsed_command::{Invocation, ParsedCommand};
use super::paths::PathResolver;
use super::read_only::validate_read_only;
use super::side_effects::{SideEffect, find_dynamic_option, find_opaque_side_effects};
use super::value::Value;
use crate::policy::base::budget::Budget;
use crate::policy::base::{NotReadOnlyReason, RejectionReason};
use crate::policy::fs::{FileAccess, FileSystemCache};
use crate::policy::specs::{ArgumentRole, Attribute};

/// The position of a command in its script.
#[derive(Clone, Copy, Default)]
pub struct CommandOrigin {
    pub parent_index: Option<usize>,
    /// The number of enclosing commands and nested sources.
    pub depth: usize,
    pub is_speculative: bool,
    /// The command is directly inside `$(…)`, and nothing is piped to it.
    pub starts_substitution: bool,
}

/// The results of the stages that depend only on one command and the file system.
pub struct CommandFacts {
    pub accesses: CommandAccesses,
    pub cache_directories: Vec<CacheDirectory>,
    pub not_read_only_reason: Option<NotReadOnlyReason>,
    pub rejection_reason: Option<RejectionReason>,
}

/// Dereferences to its `ParsedCommand`.
pub struct CommandAnalysis {
    parsed: ParsedCommand,
    pub analyzer: &'static dyn CommandAnalyzer,
    /// The index in `ScriptAnalysis::commands` of the command that executes this one.
    pub parent_index: Option<usize>,
    /// The fields are a command only under one interpretation of an unlisted option or an unknown program.
    pub is_speculative: bool,
    /// The command is the `cat` of `"$(cat <<'EOF' …)"`, which is equivalent to a string literal.
    pub is_literal_text: bool,
    /// The accesses that a rule for the program covers.
    pub file_accesses: Vec<FileAccess>,
    pub side_effects: Vec<SideEffect>,
    /// Their writes are also among `ScriptAnalysis::possible_paths`, where restrictions match them.
    pub cache_directories: Vec<CacheDirectory>,
    pub not_read_only_reason: Option<NotReadOnlyReason>,
    pub rejection_reason: Option<RejectionReason>,
    /// `None` is a dynamic host.
    pub hosts: Vec<Option<String>>,
    pub sql_texts: Vec<SqlText>,
    /// For `git push`, the branches that the other commands of the script can make current.
    pub entered_branches: Vec<Field>,
    joined_text: OnceCell<String>,
}

impl CommandFacts {
    /// `resolver` must have the directories of `command`.
    pub fn from_command(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer, resolver: &mut PathResolver) -> Self {
        let fs_cache = resolver.fs_cache;
        let mut accesses = find_accesses(command, analyzer, resolver);
        accesses.side_effects.extend(find_opaque_side_effects(command, analyzer));
        let not_read_only_reason =
            validate_read_only(command, analyzer, &accesses, fs_cache.environment.platform).err();
        let find_arithmetic_operand = || {
            let operands = not_read_only_reason.as_ref().map(|_| analyzer.find_arithmetic_operands(command))?;
            operands.first().map(|&operand| RejectionReason::ArithmeticOperand(operand.into()))
        };
        let rejection_reason = (analyzer.find_rejection_reason(command, fs_cache))
            .or_else(|| find_dynamic_option(command))
            .or_else(find_arithmetic_operand);
        let cache_directories = find_cache_directories(command, resolver);
        Self { accesses, cache_directories, not_read_only_reason, rejection_reason }
    }
}

impl CommandAnalysis {
    pub fn new(
        parsed: ParsedCommand,
        analyzer: &'static dyn CommandAnalyzer,
        origin: CommandOrigin,
        facts: CommandFacts,
        sql_texts: Vec<SqlText>,
    ) -> Self {
        let CommandFacts { accesses, cache_directories, not_read_only_reason, rejection_reason } = facts;
        let is_literal_text = origin.starts_substitution
            && parsed.copies_stdin()
            && matches!(parsed.stdin, Some(Value::OneOf(_)))
            && not_read_only_reason.is_none();
        Self {
            parsed,
            analyzer,
            parent_index: origin.parent_index,
            is_speculative: origin.is_speculative,
            is_literal_text,
            file_accesses: accesses.file_accesses,
            side_effects: accesses.side_effects,
            cache_directories,
            not_read_only_reason,
            rejection_reason,
            hosts: accesses.hosts,
            sql_texts,
            entered_branches: Vec::new(),
            joined_text: OnceCell::new(),
        }
    }

    /// `file_accesses`, followed by the writes of `side_effects`.
    pub fn iter_file_accesses(&self) -> impl Iterator<Item = &FileAccess> {
        self.file_accesses.iter().chain(self.side_effects.iter().flat_map(|side_effect| &side_effect.writes))
    }

    /// The accesses of the working directories of a `uses-repository` program.
    pub fn get_directory_accesses(&self) -> &[FileAccess] {
        self.file_accesses.get(..self.directories.len()).unwrap_or(&self.file_accesses)
    }

    /// Whether the command only runs its nested command, so that a rule for the nested command is sufficient.
    pub fn is_transparent_wrapper(&self) -> bool {
        let arguments = &self.arguments;
        let nested_count = arguments.nested_ranges.len();
        arguments.has_attribute(Attribute::Wrapper)
            && (nested_count == 1 || (nested_count == 0 && self.spec.has_attribute(Attribute::OptionalCommand)))
            && self.is_found_on_path()
            && !arguments.attributes.contains_any(&[Attribute::Mutates, Attribute::LookupOnly])
            && arguments.is_fully_parsed()
            && self.side_effects.is_empty()
    }

    /// Whether the command's output is that of its nested command.
    pub(super) fn forwards_output(&self) -> bool {
        self.is_transparent_wrapper()
            || (self.spec.has_attribute(Attribute::ForwardsOutput) && self.not_read_only_reason.is_none())
    }

    /// The equivalent `cd` command for each `directory` option with `attribute`, such as Git's `-C`.
    pub fn build_implied_cd_commands(&self, attribute: Attribute, fs_cache: &FileSystemCache) -> Vec<Self> {
        let options = self.arguments.options.iter().filter(|option| option.has_attribute(attribute));
        let values = options.flat_map(|option| option.iter_values(&self.fields));
        values
            .filter(|(role, _)| *role == ArgumentRole::Directory)
            .map(|(_, target)| Self::from_fields(vec![Field::from_literal("cd"), target.into_owned()], fs_cache))
            .collect()
    }

    /// Analyzes `fields` outside a script, with an unknown working directory and an empty path budget.
    fn from_fields(fields: Vec<Field>, fs_cache: &FileSystemCache) -> Self {
        let invocation =
            Invocation { fields, assignments: Vec::new(), directories: create_unknown_directories(), stdin: None };
        let parsed = ParsedCommand::parse(invocation, fs_cache.environment);
        let (analyzer, directories, budget) = (find_analyzer(&parsed), &parsed.directories, &mut Budget::new(0));
        let file_sets = &mut Vec::new();
        let mut resolver =
            PathResolver { fs_cache, directories, budget, uses_nonstandard_descriptor: false, file_sets };
        let facts = CommandFacts::from_command(&parsed, analyzer, &mut resolver);
        Self::new(parsed, analyzer, CommandOrigin::default(), facts, Vec::new())
    }

    /// `program` and the arguments, joined with spaces.
    pub fn get_joined_text(&self) -> &str {
        let arguments = self.fields[1..].iter().map(|field| field.text.as_str());
        self.joined_text
            .get_or_init(|| self.program.as_deref().into_iter().chain(arguments).collect::<Vec<_>>().join(" "))
    }
}

impl Deref for CommandAnalysis {
    type Target = ParsedCommand;

    fn deref(&self) -> &ParsedCommand {
        &self.parsed
    }
}

impl fmt::Display for CommandAnalysis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.parsed.fmt(formatter)
    }
}
