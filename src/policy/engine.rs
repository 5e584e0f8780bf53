//! `Policy`: a rule set and the environment that its paths refer to.

use std::borrow::Cow;
use std::collections::HashSet;
use std::mem::discriminant;
use std::path::Path;
use std::sync::Arc;

use super::analysis::CallAnalysis;
use super::base::{Excerpt, Platform};
use super::cli_defaults::{build_cli_default_rules, build_mcp_wrapper_rules, build_tool_output_rules};
use super::evaluation::Verdict;
use super::evaluator::Evaluator;
use super::fs::{Environment, EnvironmentConfig, FileSystemCache, HostFileSystem};
use super::path_rules::PathRules;
use super::rules::normalize::list::split_grant_list;
use super::rules::{Rule, RuleError, RuleSet, Rules};
use super::suggestion::proposal::ProposedRules;
use super::tool::{Call, Connection, SessionScope};
use crate::json::Object;

/// A clone shares the parsed rules, so a session can evaluate a call outside its lock.
///
/// Each method that adds rules adds none if one of them is malformed.
#[derive(Clone, Debug)]
pub struct Policy {
    environment: Arc<Environment>,
    rules: RuleSet,
    /// See `set_masked_paths`.
    masked_paths: Arc<[String]>,
}

impl Policy {
    pub fn new(rules: &Rules, config: &EnvironmentConfig) -> Result<Self, RuleError> {
        Self::with_environment(Environment::new(config, Platform::HOST, &HostFileSystem), rules)
    }

    pub(super) fn with_environment(environment: Environment, rules: &Rules) -> Result<Self, RuleError> {
        let mut rule_set = RuleSet::default();
        rule_set.add_rules(rules, &environment)?;
        Ok(Self { environment: Arc::new(environment), rules: rule_set, masked_paths: Arc::default() })
    }

    pub fn analyze_call<T>(&self, call: &Call, query: impl FnOnce(&Evaluator) -> T) -> T {
        self.analyze_with_cache(call, &FileSystemCache::new(&self.environment), query)
    }

    /// Never blocks on the file system. Every path is unresolved.
    pub fn analyze_call_without_file_system<T>(&self, call: &Call, query: impl FnOnce(&Evaluator) -> T) -> T {
        self.analyze_with_cache(call, &FileSystemCache::without_file_system(&self.environment), query)
    }

    fn analyze_with_cache<T>(&self, call: &Call, fs_cache: &FileSystemCache, query: impl FnOnce(&Evaluator) -> T) -> T {
        let mut rules = Cow::Borrowed(&self.rules);
        if let Some(session_id) = &call.session.session_id {
            rules.to_mut().allow.extend(build_tool_output_rules(session_id, fs_cache).into_iter().map(Arc::new));
        }
        CallAnalysis::with_call(call, fs_cache, |analysis| query(&Evaluator::new(&rules, analysis, &self.masked_paths)))
    }

    pub fn evaluate_call(&self, call: &Call) -> Verdict {
        self.analyze_call(call, |analysis| analysis.get_verdict())
    }

    /// Whether a deny rule, an ask rule or the protected list applies to a `Read` of the absolute `path`.
    pub fn restricts_read(&self, path: &str) -> bool {
        let call = Call::new("Read", &Object::default().with("file_path", path), Path::new(""));
        self.analyze_call(&call, |analysis| match analysis.get_verdict() {
            Verdict::Allow { .. } => false,
            Verdict::Unmatched { .. } => analysis.reaches_protected_path(),
            Verdict::Deny { .. } | Verdict::Ask { .. } => true,
        })
    }

    /// If `verdict` differs from the verdict on `call` in `cwd`, appends that cause and its remedy to the reason.
    pub fn explain_shell_directories(&self, call: &Call, verdict: &mut Verdict) {
        let (directories, verdict_kind) = (&call.session.shell_directories, discriminant(&*verdict));
        // A reason that has a suggested command must end with it.
        let (Verdict::Deny { reason, suggested_command: None, .. }
        | Verdict::Ask { reason, .. }
        | Verdict::Unmatched { reason }) = verdict
        else {
            return;
        };
        let session_in_cwd = SessionScope { session_id: call.session.session_id.clone(), ..SessionScope::default() };
        if directories.is_empty()
            || discriminant(&self.evaluate_call(&call.with_session(&session_in_cwd))) == verdict_kind
        {
            return;
        }
        let location = match &directories[..] {
            [Some(directory)] => Excerpt(directory).to_string(),
            _ if directories.contains(&None) => "an unknown directory".to_owned(),
            _ => format!("any of {} other directories", directories.len()),
        };
        reason.push_str(&format!(
            " After an earlier `cd`, the shell may be in {location}. Begin the command with `cd` to an absolute path."
        ));
    }

    /// Declares that the sandbox makes `real_paths` and their descendants unreadable. A recursive read then does not
    /// reach them, unless it reads Git's object store.
    pub fn set_masked_paths(&mut self, real_paths: Vec<String>) {
        self.masked_paths = real_paths.into();
    }

    pub fn add_restrictions(&mut self, ask: &[String], disallowed: &[String]) -> Result<(), RuleError> {
        let rules = Rules { allowed: Vec::new(), ask: ask.to_vec(), disallowed: disallowed.to_vec() };
        self.rules.add_rules(&rules, &self.environment)
    }

    /// A SQL rule among `rules` applies only to calls on `connection`.
    pub fn add_grants(
        &mut self,
        rules: &[String],
        connection: &Connection,
        approver: Option<&str>,
    ) -> Result<(), RuleError> {
        self.rules.add_grants(rules, connection, approver, &self.environment)
    }

    /// Returns whether `rule`, or any rule of a list, was granted. It does not access the file system.
    pub fn revoke_grant(&mut self, rule: &str) -> bool {
        let grants = &mut self.rules.grants;
        grants.remove(rule) || split_grant_list(rule).into_iter().filter(|item| grants.remove(item)).count() > 0
    }

    pub fn parse_proposed_rules(&self, texts: &[String]) -> ProposedRules {
        ProposedRules::parse(texts, &self.environment)
    }

    pub fn has_allow_rule(&self, text: &str) -> bool {
        self.rules.allow.iter().any(|rule| rule.text == text)
    }

    /// Whether `text` is a deny or ask rule.
    pub fn has_restriction(&self, text: &str) -> bool {
        self.has_deny_rule(text) || self.rules.ask.iter().any(|rule| rule.text == text)
    }

    pub fn has_deny_rule(&self, text: &str) -> bool {
        self.rules.deny.iter().any(|rule| rule.text == text)
    }

    pub fn add_cli_default_rules(&mut self) {
        self.rules.allow.extend(build_cli_default_rules(&self.environment).map(Arc::new));
    }

    /// Allows the tools through which the CLI calls a deferred MCP tool, if an allow rule can select an MCP tool.
    /// The wrapped call is evaluated separately.
    pub fn allow_mcp_wrappers(&mut self) {
        if self.rules.allow.iter().any(|rule| rule.can_select_mcp_tool()) {
            self.rules.allow.extend(build_mcp_wrapper_rules(&self.environment).map(Arc::new));
        }
    }

    pub fn list_grants(&self) -> Vec<String> {
        collect_unique(self.rules.grants.iter_rules().map(|rule| rule.text.clone()))
    }

    /// The approver who granted `rule`, if that grant applies to `call`.
    pub fn find_grant_approver(&self, rule: &str, call: &Call) -> Option<String> {
        self.rules.grants.find_approver(rule, call).map(str::to_owned)
    }

    /// Returns the source text of `(ask_rules, deny_rules)`.
    pub fn list_restrictions(&self) -> (Vec<String>, Vec<String>) {
        let collect_texts = |rules: &[Arc<Rule>]| rules.iter().map(|rule| rule.text.clone()).collect();
        (collect_texts(&self.rules.ask), collect_texts(&self.rules.deny))
    }

    /// The values of `--disallowed-tools`, so that the CLI also enforces the deny rules that it can express.
    pub fn list_cli_denials(&self) -> Vec<String> {
        collect_unique(self.rules.deny.iter().flat_map(|rule| rule.to_cli_denials()))
    }

    pub fn get_path_rules(&self) -> PathRules<'_> {
        PathRules::new(&self.environment, &self.rules)
    }

    /// Whether a rule has a path pattern, which depends on the local file system.
    pub fn has_path_rules(&self) -> bool {
        let RuleSet { allow, ask, deny, .. } = &self.rules;
        allow.iter().chain(ask).chain(deny).any(|rule| rule.as_path_pattern().is_some())
    }
}

fn collect_unique(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(text.clone())).collect()
}
