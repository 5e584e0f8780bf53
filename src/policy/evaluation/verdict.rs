//! The precedence of rules: deny, then ask, then allow.

use std::fmt::Write;
use std::sync::Arc;

use super::allow::{ProtectedPaths, match_allow_rules};
use super::reason::Reason;
use super::restriction::{RestrictionMatch, match_restrictions};
use crate::policy::analysis::CallAnalysis;
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::rules::RuleSet;
use crate::policy::tool::Tool;

const TYPICAL_REASON_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A deny rule matches, or a narrower call would be allowed in place of one that reads restricted files. `rule` is
    /// `None` if those files are only protected, or if the input has conflicting subjects.
    Deny {
        rule: Option<String>,
        reason: String,
        /// The command line with exclusions for the restricted files. It evaluates to `Allow`.
        suggested_command: Option<String>,
    },
    /// An ask rule matches, or the analysis cannot exclude that the deny or ask rule `rule` matches.
    Ask {
        rule: Option<String>,
        reason: String,
    },
    /// `granted` is true if the configured rules alone do not allow the call.
    Allow {
        rule: String,
        granted: bool,
        reason: String,
    },
    Unmatched {
        reason: String,
    },
}

impl Verdict {
    pub fn into_rule_and_reason(self) -> (Option<String>, String) {
        match self {
            Self::Deny { rule, reason, .. } | Self::Ask { rule, reason } => (rule, reason),
            Self::Allow { rule, reason, .. } => (Some(rule), reason),
            Self::Unmatched { reason } => (None, reason),
        }
    }

    fn from_reason(cause: &Reason) -> Self {
        let mut reason = String::with_capacity(TYPICAL_REASON_BYTES);
        write!(reason, "{cause}").ok();
        match cause {
            Reason::Denied(rule, _) => Self::Deny { rule: Some(rule.text.clone()), reason, suggested_command: None },
            Reason::ConflictingInput(_) => Self::Deny { rule: None, reason, suggested_command: None },
            Reason::RequiresApproval(rule, _) | Reason::PossiblyRestricted(rule, _) => {
                Self::Ask { rule: Some(rule.text.clone()), reason }
            }
            Reason::Allowed { first, .. } => {
                Self::Allow { rule: first.rule.text.clone(), granted: first.rule.is_grant, reason }
            }
            Reason::RequiresAnswer(_) | Reason::NotAllowed(_) => Self::Unmatched { reason },
        }
    }
}

/// Returns the verdict on what the call names, without its file sets, and the access that prevents an allow, if any.
pub fn evaluate_call<'a>(rules: &'a RuleSet, analysis: &'a CallAnalysis) -> (Verdict, Option<&'a FileAccess>) {
    let reason = find_reason(rules, analysis);
    (Verdict::from_reason(&reason), reason.get_deciding_access())
}

fn find_reason<'a>(rules: &'a RuleSet, analysis: &'a CallAnalysis) -> Reason<'a> {
    let call = analysis.call;
    let deny_match = match_restrictions(&rules.deny, analysis);
    if let Some(RestrictionMatch::Certain(rule, subject)) = deny_match {
        return Reason::Denied(rule, subject);
    }
    if let Some(keys) = &call.conflicting_keys {
        return Reason::ConflictingInput(keys);
    }
    if call.tool.requires_answer() {
        return Reason::RequiresAnswer(&call.tool);
    }
    let restriction_match = match match_restrictions(&rules.ask, analysis) {
        certain @ Some(RestrictionMatch::Certain(..)) => certain,
        possible => deny_match.or(possible),
    };
    restriction_match.map_or_else(|| find_allow_reason(rules, analysis), Reason::from_ask_match)
}

fn find_allow_reason<'a>(rules: &'a RuleSet, analysis: &'a CallAnalysis) -> Reason<'a> {
    let mut result = match_allow_rules(rules.allow.iter().map(Arc::as_ref), analysis, ProtectedPaths::RequireOwnRule);
    if result.is_err() && !rules.grants.is_empty() {
        result = match_allow_rules(rules.iter_allow_rules(analysis.call), analysis, ProtectedPaths::RequireOwnRule);
    }
    match result {
        Ok(matches) => {
            let first = *matches.iter().find(|found| found.rule.is_grant).unwrap_or(&matches[0]);
            Reason::Allowed { first, has_other_matches: matches.len() > 1 }
        }
        Err(no_match) => Reason::NotAllowed(no_match),
    }
}

/// Whether the call accesses a protected path, or is a script or patch whose paths cannot all be determined.
pub fn reaches_protected_path(analysis: &CallAnalysis) -> bool {
    let can_hide_paths = analysis.is_shell() || analysis.call.tool == Tool::ApplyPatch;
    let is_protected = |access: &FileAccess| {
        let is_working_directory = access.is_implied && access.kind == AccessKind::Metadata;
        !is_working_directory && analysis.get_protection(access).is_some()
    };
    (can_hide_paths && analysis.is_incomplete())
        || analysis.has_dynamic_command()
        || analysis.iter_file_accesses().any(is_protected)
}
