//! The budgets and the accumulated result that all parts of the interpreter share.

use std::collections::VecDeque;

use crate::policy::analysis::shell::changes::{ExecutionOrder, ShellExpansion};
use crate::policy::analysis::shell::directories::Directories;
use crate::policy::analysis::shell::expand::Expander;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::analysis::shell::script::{Attributed, ScriptAnalysis};
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::analysis::shell::variables::is_reserved_variable;
use crate::policy::base::budget::Budget;
use crate::policy::base::limits::{
    MAX_DEPTH, MAX_EXPANSION_BASE_BYTES, MAX_EXPANSION_FACTOR, MAX_PATHS, NESTED_SOURCE_BYTE_COST,
};
use crate::policy::base::{LimitExceeded, ShellIncompleteReason, UnsupportedConstruct};
use crate::policy::fs::{AccessKind, FileSystemCache};
use crate::policy::syntax::shell::SourceText;

/// The position of some source in the command line.
#[derive(Clone, Copy, Default)]
pub struct SourceOrigin {
    /// The index of the command that executes the source, or `None` if the top-level shell does.
    pub owner_index: Option<usize>,
    pub depth: usize,
}

/// Nested source. It cannot change the state of the enclosing script, so it is interpreted after that script.
pub struct PendingSource {
    pub source: SourceText,
    pub state: ShellState,
    pub origin: SourceOrigin,
}

pub struct InterpreterContext<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    pub analysis: ScriptAnalysis,
    /// `None` is an unknown directory.
    pub start_directory: Option<String>,
    /// In bytes.
    pub expansion_budget: Budget,
    /// In paths.
    path_budget: Budget,
    pub pending_sources: VecDeque<PendingSource>,
    /// The origin of the source being interpreted.
    pub origin: SourceOrigin,
    /// The outputs of the command substitutions in the source being interpreted.
    pub substitution_outputs: Vec<Value>,
    /// See `Expander::has_unreliable_variables`.
    pub has_unreliable_variables: bool,
    /// See `Expander::has_unreliable_globs`.
    pub has_unreliable_globs: bool,
    /// The script is being interpreted as zsh runs it: with its expansions, and with `MULTIOS`.
    pub is_zsh: bool,
    /// The interpretation so far depends on `is_zsh`.
    pub differs_in_zsh: bool,
    pub uses_nonstandard_descriptor: bool,
    /// No earlier command or redirect can have modified the file system.
    pub is_file_system_unchanged: bool,
    pub order: ExecutionOrder,
    pub shell_expansions: Vec<ShellExpansion>,
}

impl<'a> InterpreterContext<'a> {
    pub fn new(text: &str, start_directory: Option<&str>, fs_cache: &'a FileSystemCache<'a>) -> Self {
        Self {
            fs_cache,
            analysis: ScriptAnalysis { text: text.to_owned(), ..ScriptAnalysis::default() },
            start_directory: start_directory.map(str::to_owned),
            expansion_budget: Budget::new(text.len() * MAX_EXPANSION_FACTOR + MAX_EXPANSION_BASE_BYTES),
            path_budget: Budget::new(MAX_PATHS),
            pending_sources: VecDeque::new(),
            origin: SourceOrigin::default(),
            substitution_outputs: Vec::new(),
            has_unreliable_variables: false,
            has_unreliable_globs: false,
            is_zsh: false,
            differs_in_zsh: false,
            uses_nonstandard_descriptor: false,
            is_file_system_unchanged: true,
            order: ExecutionOrder::default(),
            shell_expansions: Vec::new(),
        }
    }

    /// Attributes `construct` to the source being interpreted.
    pub fn record_unsupported_construct(&mut self, construct: UnsupportedConstruct) {
        self.record_construct_with_owner(self.origin.owner_index, construct);
    }

    /// Keeps only the first of consecutive constructs with the same `owner_index`.
    pub fn record_construct_with_owner(&mut self, owner_index: Option<usize>, construct: UnsupportedConstruct) {
        let constructs = &mut self.analysis.unsupported_constructs;
        if constructs.last().is_none_or(|last| last.owner_index != owner_index) {
            constructs.push(Attributed { owner_index, value: construct });
        }
    }

    pub fn record_incomplete_reason(&mut self, owner_index: Option<usize>, reason: ShellIncompleteReason) {
        self.analysis.incomplete_reason.get_or_insert_with(|| reason.clone());
        self.record_construct_with_owner(owner_index, UnsupportedConstruct::Incomplete(reason));
    }

    pub fn record_exceeded_limit(&mut self, limit: LimitExceeded) {
        self.record_incomplete_reason(None, limit.into());
    }

    /// Records a file that the shell itself opens, lists or tests.
    pub fn record_shell_access(&mut self, field: &Field, kind: AccessKind, state: &ShellState) {
        if field.get_value_set().is_some_and(|values| values.is_from_file_system) {
            let (redirect_index, directories) = (self.analysis.redirects.len(), state.directories.clone());
            self.shell_expansions.push(ShellExpansion { redirect_index, field: field.clone(), kind, directories });
        }
        let accesses = self.with_resolver(&state.directories, |resolver| resolver.resolve_field(field, kind, None));
        let owner_index = self.origin.owner_index;
        self.analysis.redirects.extend(accesses.into_iter().map(|value| Attributed { owner_index, value }));
    }

    pub fn record_possible_paths(&mut self, field: &Field, state: &ShellState) {
        let accesses = self.with_resolver(&state.directories, |resolver| resolver.find_possible_paths(field));
        self.analysis.possible_paths.extend(accesses);
    }

    /// An assignment to an exported or reserved variable changes the behavior of later commands.
    pub fn validate_assigned_variable(&mut self, name: &str) {
        self.has_unreliable_variables |= name == "IFS" || name == "GLOBIGNORE";
        self.has_unreliable_globs |= name == "GLOBIGNORE";
        if is_reserved_variable(name) {
            self.record_unsupported_construct(UnsupportedConstruct::ReservedVariable(name.into()));
        } else if self.fs_cache.environment.is_exported(name) {
            self.record_unsupported_construct(UnsupportedConstruct::ExportedVariable(name.into()));
        }
    }

    /// Queues `source` that the source being interpreted runs in a subshell.
    pub fn queue_subshell_source(&mut self, source: SourceText, state: &ShellState) {
        let origin = SourceOrigin { depth: self.origin.depth + 1, ..self.origin };
        self.queue_source(PendingSource { source, state: state.clone(), origin });
    }

    pub fn queue_source(&mut self, pending: PendingSource) {
        if pending.origin.depth > MAX_DEPTH {
            self.record_exceeded_limit(LimitExceeded::Depth);
        } else if self.expansion_budget.consume_units(pending.source.as_str().len() * NESTED_SOURCE_BYTE_COST).is_none()
        {
            self.record_exceeded_limit(LimitExceeded::ExpansionSize);
        } else {
            self.pending_sources.push_back(pending);
        }
    }

    /// Calls `callback` with an expander for `state`, and records the limits and constructs that it reports.
    pub fn with_expander<T>(&mut self, state: &ShellState, callback: impl FnOnce(&mut Expander) -> T) -> T {
        let mut expander = Expander {
            fs_cache: self.fs_cache,
            state,
            substitution_outputs: &self.substitution_outputs,
            budget: Budget::new(self.expansion_budget.remaining()),
            has_unreliable_variables: self.has_unreliable_variables,
            has_unreliable_globs: self.has_unreliable_globs,
            is_zsh: self.is_zsh,
            differs_in_zsh: false,
            unsupported_construct: None,
        };
        let result = callback(&mut expander);
        let Expander { budget, unsupported_construct, differs_in_zsh, .. } = expander;
        self.differs_in_zsh |= differs_in_zsh;
        self.expansion_budget = budget;
        if self.expansion_budget.is_exhausted() {
            self.record_exceeded_limit(LimitExceeded::ExpansionSize);
        }
        if let Some(construct) = unsupported_construct {
            self.record_unsupported_construct(construct);
        }
        result
    }

    /// Calls `callback` with a resolver for `directories`. Once the path budget is exceeded, any file can be accessed.
    pub fn with_resolver<T>(&mut self, directories: &Directories, callback: impl FnOnce(&mut PathResolver) -> T) -> T {
        let Self { fs_cache, uses_nonstandard_descriptor, .. } = *self;
        // With a new `Budget`, `callback` still records the hosts that precede its first file access.
        let mut budget = Budget::new(self.path_budget.remaining());
        let file_sets = &mut self.analysis.file_sets;
        let result = callback(&mut PathResolver {
            fs_cache,
            directories,
            budget: &mut budget,
            uses_nonstandard_descriptor,
            file_sets,
        });
        if !self.path_budget.is_exhausted() {
            self.path_budget = budget;
            if self.path_budget.is_exhausted() {
                self.record_construct_with_owner(None, UnsupportedConstruct::Limit(LimitExceeded::PathCount));
                self.analysis.possible_paths.extend([AccessKind::Read, AccessKind::Write].map(create_unnamed_access));
            }
        }
        result
    }
}
