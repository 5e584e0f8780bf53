//! The interface between the generic analysis stages and program-specific code.

use std::borrow::Cow;

use super::nested::{NestedCommands, NestedForm};
use crate::policy::analysis::shell::arguments::{Argument, Arguments, Operand, ParsedOption};
use crate::policy::analysis::shell::directories::Directories;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::{NotReadOnlyReason, RejectionReason, ShellIncompleteReason};
use crate::policy::fs::{FileAccess, FileSystemCache, Traversal};
use crate::policy::specs::{Attribute, OptionSpec};
use crate::policy::traversal::{TreeFilter, WalkOptions};

/// SQL that a command sends, or the reason that it is unknown.
pub type SqlText = Result<String, ShellIncompleteReason>;

/// The fields that name the trees that a command reads, or the argument that makes them unknown.
pub type TreeRoots<'a> = Result<Vec<Cow<'a, Field>>, String>;
pub type ProgramTraversal = (WalkOptions, Box<dyn TreeFilter>);

/// Supplements the spec of a program. Each method returns a value for one stage, and its default adds nothing to what
/// that stage derives from the spec. The methods are declared in the order in which the stages run.
pub trait CommandAnalyzer: Sync {
    // File accesses

    /// The globs by which a recursive command selects files. `None` derives them from the argument roles.
    fn get_name_filters(&self, _command: &ParsedCommand) -> Option<Vec<String>> {
        None
    }

    /// Whether `option` makes the command write its file operands, although it lacks the `in-place` attribute.
    fn is_in_place_option(&self, _command: &ParsedCommand, _option: &ParsedOption) -> bool {
        false
    }

    /// The accesses of an argument whose role is `script`.
    fn find_script_accesses(&self, _script: &Field, _resolver: &mut PathResolver) -> Vec<FileAccess> {
        Vec::new()
    }

    /// The accesses of any other `argument`, besides those of its role. `traversal` is set for a recursive operand.
    fn find_argument_accesses(
        &self,
        _command: &ParsedCommand,
        _argument: &Argument,
        _traversal: Option<&Traversal>,
        _resolver: &mut PathResolver,
    ) -> Vec<FileAccess> {
        Vec::new()
    }

    /// The accesses that depend on the command as a unit, not on the role of one argument.
    fn find_command_accesses(&self, _command: &ParsedCommand, _resolver: &mut PathResolver) -> Vec<FileAccess> {
        Vec::new()
    }

    /// The name of a file that changes the program's behavior wherever the script creates it.
    fn get_control_file_name(&self) -> Option<&'static str> {
        None
    }

    /// The arguments that the program reads as files if such files exist, and otherwise interprets as text.
    fn list_optional_paths<'a>(&self, _command: &'a ParsedCommand) -> Vec<&'a str> {
        Vec::new()
    }

    // Recursive reads

    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_attribute(Attribute::Recursive)
    }

    /// `None` selects the operands whose role is `read`.
    fn list_tree_roots<'a>(&self, _command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        None
    }

    /// The files that the command opens or lists in a tree. `None` selects all. The filter must include every file that
    /// any version of the program can open, so an argument that it cannot interpret never narrows it.
    fn build_traversal(&self, _command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        None
    }

    // Side effects and read-only classification

    /// The indexes of the fields that can write a file or execute a program, other than options that the spec marks.
    fn find_side_effect_indexes(&self, _command: &ParsedCommand) -> Vec<usize> {
        Vec::new()
    }

    /// Whether the command stays read-only with `assignment`, which is not side-effect-free for other programs.
    fn is_read_only_assignment(&self, _assignment: &Field) -> bool {
        false
    }

    /// Whether `operand`, whose role is `mutation`, only selects what is printed.
    fn is_query_operand(&self, _operand: &Field) -> bool {
        false
    }

    /// The arguments that zsh's builtin can evaluate as arithmetic, other than known numbers.
    fn find_arithmetic_operands<'a>(&self, _command: &'a ParsedCommand) -> Vec<&'a Field> {
        Vec::new()
    }

    /// Called only for a command that is read-only according to its spec, or that is a version query.
    fn validate_read_only(&self, _command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        Ok(())
    }

    /// The reason that no allow pattern covers the command.
    fn find_rejection_reason(&self, _command: &ParsedCommand, _fs_cache: &FileSystemCache) -> Option<RejectionReason> {
        None
    }

    // SQL

    fn find_sql_texts(&self, _command: &ParsedCommand) -> Vec<SqlText> {
        Vec::new()
    }

    // Nested commands

    /// All that the command executes. `None` derives it from the spec.
    fn find_nested_commands(&self, _command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        None
    }

    /// Converts the `fields` of a nested command that the spec declares into what the program executes.
    fn rewrite_nested_command(&self, _arguments: &Arguments, fields: Vec<Field>) -> NestedForm {
        NestedForm::Command(fields)
    }

    // Output

    /// The output of a read-only command without dynamic options. `None` derives it from the spec.
    fn predict_output(&self, _command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        None
    }

    /// Whether the command prints or writes an archive of only the files that the command reads.
    fn creates_archive(&self, _command: &ParsedCommand) -> bool {
        false
    }

    /// A superset of the paths that a `prints-paths` command prints, or `None` if they are unknown.
    fn build_listing(&self, _command: &ParsedCommand, _context: &AccessContext) -> Option<Listing> {
        None
    }

    // Shell state

    /// The effect of a builtin on the shell that runs it. `None` derives it from the spec.
    fn get_state_change(&self, _command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        None
    }

    // Matching of deny and ask rules

    /// Whether the literal `operand` is equivalent to the rule's word `rule_text`, which `matches_rule` matches.
    /// `None` compares them as text and as paths.
    fn compare_operand(
        &self,
        _command: &ParsedCommand,
        _operand: &Operand,
        _rule_text: &str,
        _matches_rule: &dyn Fn(&str) -> bool,
    ) -> Option<bool> {
        None
    }

    /// Whether the operands can have the effect of `option`, although the command lacks it.
    fn implies_option(&self, _command: &ParsedCommand, _option: &OptionSpec) -> bool {
        false
    }

    /// Whether the command can act on the rule's operand at `operand_index` among `operand_count` without naming it.
    fn implies_operand(&self, _command: &ParsedCommand, _operand_index: usize, _operand_count: usize) -> bool {
        false
    }

    /// Whether the program's state or config can supply an omitted operand that `matches_rule` matches. See
    /// `CommandAnalysis::entered_branches`.
    fn may_default_to_operand(
        &self,
        _command: &ParsedCommand,
        _entered_branches: &[Field],
        _matches_rule: &dyn Fn(&str) -> bool,
        _fs_cache: &FileSystemCache,
    ) -> bool {
        false
    }

    /// Whether the arguments can define an alias, so that the subcommand can be any other.
    fn can_redefine_subcommand(&self, _command: &ParsedCommand, _fs_cache: &FileSystemCache) -> bool {
        false
    }
}

pub struct TraversalScope<'a> {
    /// One of the command's working directories.
    pub directory: &'a str,
    pub roots: &'a [String],
    pub fs_cache: &'a FileSystemCache<'a>,
}

/// The input of the stages that follow the file access stage.
pub struct AccessContext<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    pub file_accesses: &'a [FileAccess],
}

pub struct StateContext<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    /// The state before the command.
    pub state: &'a ShellState,
    /// The stdin of the enclosing loop, if this command is its first and reads one line for each iteration.
    pub loop_input: Option<&'a Value>,
    pub is_read_only: bool,
}

pub enum StateChange {
    Exit,
    /// The working directories if the command succeeds.
    ChangeDirectory(Directories),
    UpdateVariables(Vec<VariableUpdate>),
    /// The command can assign any variable.
    Unknown {
        may_change_directory: bool,
    },
    /// The command can change how later assignments and expansions behave, as `declare -n` and `shopt` do.
    ChangeExpansion {
        affects_globs: bool,
    },
}

pub struct VariableUpdate {
    /// The operand's text, which is not necessarily a valid name.
    pub name: String,
    /// `None` keeps the current value.
    pub value: Option<Value>,
    /// The read-only stage has not validated `name`, so it must be checked like that of a standalone assignment.
    pub needs_validation: bool,
}
