//! Operations that may access the file system. The driver executes them outside the session's lock.

use std::io;
use std::sync::Arc;

use super::rule_changes::{PolicyUpdate, RuleChanges};
use crate::error::Result;
use crate::json::Json;
use crate::log_file::RecordSink;
use crate::policy::{Call, CallDescription, DirectoryChange, PlanModeClass, Policy, SessionScope, Verdict};
use crate::sandbox::SandboxMonitor;

pub enum Job {
    Evaluate {
        policy: Arc<Policy>,
        call: Arc<Call>,
        session: SessionScope,
        options: EvaluationOptions,
    },
    /// The `Evaluate` job of a call that keeps waiting for the handler invocation `invocation_id`.
    Reevaluate {
        invocation_id: u32,
        job: Box<Job>,
    },
    /// Parsing a path rule resolves symlinks, so rule changes are applied in a job.
    ApplyRuleChanges {
        policy: Arc<Policy>,
        changes: Arc<RuleChanges>,
    },
    StoreRecord {
        record: Json,
    },
    VerifySandbox(Arc<SandboxMonitor>),
    /// Attributes new files to the agent or to the host. The next allow reports any violation.
    RecordSandboxChanges(Arc<SandboxMonitor>),
}

pub enum JobResult {
    Evaluated(Box<Evaluation>),
    Reevaluated { invocation_id: u32, evaluation: Box<Evaluation> },
    PolicyUpdated(PolicyUpdate),
    Stored(io::Result<()>),
    SandboxVerified(Result<()>),
    SandboxChangesRecorded,
}

/// Selects the optional fields of an `Evaluation`, each of which has an additional cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EvaluationOptions {
    pub plan_mode_class: bool,
    pub listing: bool,
    pub context_change: bool,
    pub description: DescriptionMode,
    /// Bypass mode changes the verdict on a recursive read.
    pub is_bypass: bool,
}

/// When to compute the effects and suggested rules for a handler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DescriptionMode {
    #[default]
    Never,
    /// Only if no rule allows or denies the call, since the handler is then likely to be invoked.
    IfUndecided,
    Always,
}

/// The result of evaluating a call under `policy` and in `session`.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub policy: Arc<Policy>,
    pub session: SessionScope,
    pub options: EvaluationOptions,
    pub verdict: Verdict,
    pub plan_mode_class: Option<PlanModeClass>,
    /// The call may access a protected path, and no rule matches it.
    pub reaches_protected_path: bool,
    pub is_unlisted: bool,
    pub changes_context: bool,
    pub directory_change: Option<Box<DirectoryChange>>,
    pub description: Option<CallDescription>,
}

impl Job {
    pub fn run_to_completion(self, store: &mut dyn RecordSink) -> JobResult {
        match self {
            Self::Evaluate { policy, call, session, options } => {
                JobResult::Evaluated(Box::new(evaluate_call(&policy, &call.with_session(&session), options)))
            }
            Self::Reevaluate { invocation_id, job } => match job.run_to_completion(store) {
                JobResult::Evaluated(evaluation) => JobResult::Reevaluated { invocation_id, evaluation },
                other_result => other_result,
            },
            Self::ApplyRuleChanges { policy, changes } => JobResult::PolicyUpdated(changes.apply_to_policy(policy)),
            Self::VerifySandbox(sandbox) => JobResult::SandboxVerified(sandbox.verify_restrictions()),
            Self::RecordSandboxChanges(sandbox) => {
                sandbox.record_changes();
                JobResult::SandboxChangesRecorded
            }
            Self::StoreRecord { record } => JobResult::Stored(store.append_record(record.get())),
        }
    }
}

fn evaluate_call(policy: &Arc<Policy>, call: &Call, options: EvaluationOptions) -> Evaluation {
    let mut evaluation = policy.analyze_call(call, |analysis| {
        // The verdict is computed first, because all of these queries share one file system lookup budget.
        let verdict = analysis.get_verdict_in_mode(options.is_bypass);
        let is_undecided = matches!(verdict, Verdict::Ask { .. } | Verdict::Unmatched { .. });
        let should_describe = options.description == DescriptionMode::Always
            || (options.description == DescriptionMode::IfUndecided && is_undecided);
        Evaluation {
            reaches_protected_path: matches!(verdict, Verdict::Unmatched { .. }) && analysis.reaches_protected_path(),
            directory_change: analysis
                .get_directory_change()
                .filter(|_| !matches!(verdict, Verdict::Deny { .. }))
                .map(Box::new),
            verdict,
            plan_mode_class: options.plan_mode_class.then(|| analysis.get_plan_mode_class()),
            is_unlisted: options.listing && !analysis.is_listed(),
            changes_context: options.context_change && analysis.changes_context(),
            description: should_describe.then(|| analysis.describe_call()),
            options,
            policy: Arc::clone(policy),
            session: call.session.clone(),
        }
    });
    policy.explain_shell_directories(call, &mut evaluation.verdict);
    evaluation
}
