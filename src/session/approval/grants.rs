//! Applies a new grant to the calls that are already waiting for their handler.
//!
//! Each such call is evaluated again while its handler keeps running. If the call would be allowed on arrival,
//! JavaScript receives `OfferGrant`. It responds with `GRANT_ACCEPTED`, unless an approver's answer came first, and
//! `advance_call` then decides the call again. An acceptance is not an approval: only the rules can allow the call.

use super::pending::{GrantStatus, PendingCall, WaitStage};
use super::precedence::{CliFallback, Decision, DecisionFacts, decide_call};
use super::state::CallState;
use super::{build_evaluation_job, facts, is_evaluation_current};
use crate::policy::Verdict;
use crate::session::context::SessionContext;
use crate::session::jobs::{DescriptionMode, Evaluation, Job};
use crate::session::notification::Notification;
use crate::session::outbox::Output;

/// Queues an evaluation of `pending`, if it waits for the handler invocation `id` and a grant can replace the answer.
pub fn start_reevaluation(state: &CallState, id: u32, pending: &mut PendingCall, context: &mut SessionContext) {
    let WaitStage::Handler(status @ GrantStatus::Eligible) = &mut pending.stage else { return };
    *status = GrantStatus::Evaluating;
    let job = Box::new(build_evaluation_job(state, pending, DescriptionMode::Never, context));
    context.outbox.push(Output::RunJob { id: None, job: Job::Reevaluate { invocation_id: id, job } });
}

/// Offers the grant to the handler invocation `id`, if `evaluation` allows `pending`.
pub fn finish_reevaluation(
    state: &CallState,
    id: u32,
    pending: &mut PendingCall,
    evaluation: Evaluation,
    context: &mut SessionContext,
) {
    pending.stage = WaitStage::Handler(GrantStatus::Eligible);
    if !is_evaluation_current(&evaluation, state, pending, context) {
        return start_reevaluation(state, id, pending, context);
    }
    let Verdict::Allow { rule, granted: true, .. } = &evaluation.verdict else { return };
    let rule = rule.clone();
    pending.evaluation = Some((evaluation, context.now.instant));
    // A deferral to the CLI can end in another prompt, so it does not count as an allow.
    let facts = DecisionFacts { cli: CliFallback::NeedsDecision, ..facts::collect_facts(pending, context) };
    if matches!(decide_call(&facts), Decision::Allow(_)) {
        pending.stage = WaitStage::Handler(GrantStatus::Offered);
        let by = state.policy.find_grant_approver(&rule, &pending.call);
        context.outbox.push_notification(Notification::OfferGrant { id, rule, by });
    }
}
