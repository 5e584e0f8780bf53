//! The queries on one call under one rule set. They share one analysis and one file system budget.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use super::analysis::shell::DirectoryChange;
use super::analysis::{CallAnalysis, Effect, list_effects};
use super::evaluation::allow::{ProtectedPaths, match_allow_rules, overrides_protected_list};
use super::evaluation::recursive::{
    ReadRestrictions, RestrictedRead, apply_restricted_reads, find_restricted_reads, list_restricted_effects,
};
use super::evaluation::{
    PlanModeClass, Subject, Verdict, classify_for_plan_mode, evaluate_call, reaches_protected_path,
};
use super::fs::FileAccess;
use super::rules::RuleSet;
use super::suggestion::proposal::{Clause, ProposedRules, find_conflicts, list_clauses};
use super::suggestion::{RetryPlanner, RuleCache, suggest_rules};
use super::traversal::DirectoryCache;

/// The information about a call that a handler receives in addition to its input.
#[derive(Clone, Debug, Default)]
pub struct CallDescription {
    pub effects: Vec<Effect>,
    pub suggested_rule: Option<String>,
    pub wider_rule: Option<String>,
}

/// How the verdict on a call depends on the file system.
pub struct FileDependency {
    pub is_script: bool,
    pub has_paths: bool,
    /// The call reads files that it does not name: through a search, a repository or a glob.
    pub lists_files: bool,
    /// The first subject that no allow rule covers is a path.
    pub is_blocked_by_path: bool,
}

/// Call `get_verdict` first: it has priority on the budget, and `list_effects` includes the access that decided it.
pub struct Evaluator<'a, 'c> {
    rules: &'a RuleSet,
    analysis: &'a CallAnalysis<'c>,
    masked_paths: &'a [String],
    deciding_access: Cell<Option<&'a FileAccess>>,
    /// Set by a verdict that needs a traversal.
    restricted_reads: OnceCell<Vec<RestrictedRead<'a>>>,
}

impl<'a, 'c> Evaluator<'a, 'c> {
    pub(super) fn new(rules: &'a RuleSet, analysis: &'a CallAnalysis<'c>, masked_paths: &'a [String]) -> Self {
        Self { rules, analysis, masked_paths, deciding_access: Cell::new(None), restricted_reads: OnceCell::new() }
    }

    pub fn get_verdict(&self) -> Verdict {
        self.get_verdict_in_mode(false)
    }

    /// With `is_bypass`, a recursive read can reach protected files, and a suggested command needs no allow rule.
    pub fn get_verdict_in_mode(&self, is_bypass: bool) -> Verdict {
        let Self { rules, analysis, masked_paths, .. } = *self;
        let (verdict, deciding_access) = evaluate_call(rules, analysis);
        self.deciding_access.set(deciding_access);
        if matches!(verdict, Verdict::Deny { .. }) || analysis.iter_unnamed_reads().next().is_none() {
            return verdict;
        }
        let environment = analysis.fs_cache.environment;
        let includes_protected_list = !is_bypass && !overrides_protected_list(rules, analysis);
        let restrictions = &ReadRestrictions::new(rules, environment, includes_protected_list, masked_paths);
        let directory_cache = &DirectoryCache::default();
        let reads =
            self.restricted_reads.get_or_init(|| find_restricted_reads(rules, analysis, restrictions, directory_cache));
        if reads.is_empty() {
            return verdict;
        }
        let retry =
            RetryPlanner { rules, restrictions, directory_cache, is_bypass }.suggest_retry(analysis, reads, &verdict);
        apply_restricted_reads(verdict, reads, retry, environment)
    }

    fn get_restricted_reads(&self) -> &[RestrictedRead<'a>] {
        self.restricted_reads.get().map_or(&[], Vec::as_slice)
    }

    pub fn list_effects(&self) -> Vec<Effect> {
        list_effects(self.analysis, self.deciding_access.get(), list_restricted_effects(self.get_restricted_reads()))
    }

    pub fn describe_call(&self) -> CallDescription {
        if self.restricted_reads.get().is_none() && self.analysis.iter_file_sets().next().is_some() {
            self.get_verdict();
        }
        let effects = self.list_effects();
        // A rule for the command would not allow the restricted files that it reaches.
        if !self.get_restricted_reads().is_empty() {
            return CallDescription { effects, ..CallDescription::default() };
        }
        let suggestions = suggest_rules(self.rules, self.analysis);
        CallDescription { effects, suggested_rule: suggestions.narrowest, wider_rule: suggestions.wider }
    }

    /// The rules that a settings file would need to allow a call whose verdict is `Unmatched`. See `list_clauses`.
    pub fn list_missing_clauses(&self, rule_cache: &RuleCache) -> Option<Vec<Clause>> {
        list_clauses(self.rules, self.analysis, rule_cache).filter(|_| self.get_restricted_reads().is_empty())
    }

    /// The combinations of `proposed` rules that allow the call. See `find_conflicts`.
    pub fn find_conflicts(&self, proposed: &ProposedRules) -> Vec<Vec<usize>> {
        find_conflicts(self.rules, proposed, self.analysis)
    }

    pub fn get_file_dependency(&self) -> FileDependency {
        let analysis = self.analysis;
        let result =
            match_allow_rules(self.rules.iter_allow_rules(analysis.call), analysis, ProtectedPaths::RequireOwnRule);
        let has_glob = analysis.iter_commands().flat_map(|command| &command.fields).any(|field| field.is_glob());
        FileDependency {
            is_script: analysis.is_shell(),
            has_paths: analysis.iter_file_accesses().next().is_some(),
            lists_files: has_glob || analysis.iter_file_sets().next().is_some(),
            is_blocked_by_path: result.is_err_and(|no_match| matches!(no_match.get_subject(), Some(Subject::Path(_)))),
        }
    }

    pub fn get_plan_mode_class(&self) -> PlanModeClass {
        classify_for_plan_mode(self.rules, self.analysis)
    }

    /// Whether `allowedTools` covers the call, ignoring other rules, grants and protected paths, as bypass mode does.
    pub fn is_listed(&self) -> bool {
        match_allow_rules(self.rules.allow.iter().map(Arc::as_ref), self.analysis, ProtectedPaths::Ignore).is_ok()
    }

    pub fn reaches_protected_path(&self) -> bool {
        !self.get_restricted_reads().is_empty() || reaches_protected_path(self.analysis)
    }

    /// Returns `None` if the call leaves the shell in its directory.
    pub fn get_directory_change(&self) -> Option<DirectoryChange> {
        self.analysis.get_directory_change()
    }

    pub fn changes_context(&self) -> bool {
        self.analysis.changes_context()
    }

    pub fn writes_to_partial_name(&self) -> bool {
        self.analysis.writes_to_partial_name()
    }
}
