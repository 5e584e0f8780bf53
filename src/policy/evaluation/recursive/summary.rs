//! The verdict, reason and effects of a call whose recursive reads reach restricted files.

use super::reach::RestrictedRead;
use super::restrictions::RestrictionCause;
use crate::policy::analysis::{Action, Effect};
use crate::policy::base::Excerpt;
use crate::policy::base::limits::MAX_NAMED_RESTRICTED_FILES;
use crate::policy::evaluation::verdict::Verdict;
use crate::policy::fs::Environment;

/// A narrower call that reaches no restricted file.
pub struct Retry {
    /// The sentence that proposes it.
    pub advice: String,
    /// `None` for a tool other than the shell.
    pub command: Option<String>,
    pub is_allowed: bool,
}

impl RestrictedRead<'_> {
    /// The causes of the files that the call certainly reaches, or that history can contain.
    fn iter_certain_causes(&self) -> impl Iterator<Item = &RestrictionCause> {
        let history_patterns = self.patterns.iter().filter(|_| self.file_set.includes_history());
        self.files.iter().map(|file| &file.cause).chain(history_patterns.map(|(_, cause)| cause))
    }

    /// An ask rule, or else a deny rule, or else a protected name.
    pub(super) fn find_deciding_cause(&self) -> Option<&RestrictionCause> {
        let causes = self.files.iter().map(|file| &file.cause).chain(self.patterns.iter().map(|(_, cause)| cause));
        causes.min_by_key(|cause| (!matches!(cause, RestrictionCause::AskRule(_)), cause.get_rule().is_none()))
    }

    /// The ask rule under which the call reads a file. An approver then decides, and no retry is proposed.
    pub fn find_ask_rule(&self) -> Option<&str> {
        self.iter_certain_causes().find(|cause| matches!(cause, RestrictionCause::AskRule(_)))?.get_rule()
    }
}

/// `named_verdict` is the verdict on the paths that the call names, and is not `Deny`. `reads` is not empty.
pub fn apply_restricted_reads(
    named_verdict: Verdict,
    reads: &[RestrictedRead],
    retry: Option<Retry>,
    environment: &Environment,
) -> Verdict {
    let possible_causes = reads.iter().flat_map(|read| &read.patterns).map(|(_, cause)| cause);
    let mut causes = reads.iter().flat_map(RestrictedRead::iter_certain_causes).chain(possible_causes);
    let rule =
        reads.iter().find_map(RestrictedRead::find_ask_rule).or_else(|| causes.find_map(RestrictionCause::get_rule));
    let rule = rule.map(str::to_owned);
    let mut reason = describe_reads(reads, rule.as_deref(), environment);
    if let Some(retry) = &retry {
        reason.extend([" ", &retry.advice]);
    }
    match (retry, named_verdict) {
        (Some(Retry { command, is_allowed: true, .. }), _) => {
            Verdict::Deny { rule, reason, suggested_command: command }
        }
        (_, verdict @ Verdict::Ask { .. }) => verdict,
        (_, Verdict::Unmatched { reason: named_reason }) if rule.is_none() => {
            Verdict::Unmatched { reason: format!("{named_reason} {reason}") }
        }
        _ if rule.is_none() => Verdict::Unmatched { reason },
        _ => Verdict::Ask { rule, reason },
    }
}

fn describe_reads(reads: &[RestrictedRead], rule: Option<&str>, environment: &Environment) -> String {
    let mut descriptions = Vec::new();
    for file in reads.iter().flat_map(|read| &read.files) {
        let path = file.restricted_directory.as_ref().unwrap_or(&file.path);
        let cause = match &file.cause {
            cause if file.is_store => {
                format!("Git's history, which can contain {}", describe_subject(cause.get_rule()))
            }
            RestrictionCause::DenyRule(rule) => format!("denied by {}", Excerpt(rule)),
            RestrictionCause::AskRule(rule) => format!("needs approval under {}", Excerpt(rule)),
            RestrictionCause::Protected(_) => "protected".to_owned(),
        };
        let description = format!("{} ({cause})", Excerpt(environment.shorten_path(path)));
        if descriptions.len() <= MAX_NAMED_RESTRICTED_FILES && !descriptions.contains(&description) {
            descriptions.push(description);
        }
    }
    if let Some(last) = descriptions.get_mut(MAX_NAMED_RESTRICTED_FILES) {
        "and others".clone_into(last);
    }
    let known_files =
        (!descriptions.is_empty()).then(|| format!("The call reads restricted files: {}.", descriptions.join(", ")));
    let subject = describe_subject(rule);
    let unknown_files = match reads.iter().find_map(|read| read.error.as_ref()) {
        Some(error) => Some(format!("The call may read {subject}: {error}.")),
        None if reads.iter().all(|read| read.patterns.is_empty()) => None,
        None => Some(format!("The call prints history, which can contain {subject}.")),
    };
    known_files.into_iter().chain(unknown_files).collect::<Vec<_>>().join(" ")
}

fn describe_subject(rule: Option<&str>) -> String {
    rule.map_or("a protected file".to_owned(), |rule| format!("a path that matches {}", Excerpt(rule)))
}

pub fn list_restricted_effects(reads: &[RestrictedRead]) -> Vec<Effect> {
    let paths = reads.iter().flat_map(|read| &read.files).flat_map(|file| [&file.path, &file.real_path]);
    let errors = reads.iter().filter_map(|read| read.error.as_ref());
    (paths.map(|path| Effect { action: Action::Read, target: path.clone() }))
        .chain(errors.map(|error| Effect { action: Action::Unknown, target: error.to_string() }))
        .collect()
}
