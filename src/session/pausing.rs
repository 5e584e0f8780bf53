//! Decides which waiting call may pause, and reports the restrictions that saved calls must gain.
//!
//! A batch is the pausable calls that wait at the same time. At most one of them pauses, because each answer resumes
//! the entire conversation.

use std::sync::Arc;

use super::approval::{PauseStatus, PendingCall, resume};
use super::context::SessionContext;
use super::continuation::Continuation;
use super::notification::Notification;
use super::waits::Waits;
use crate::json::to_text;
use crate::options::Restrictions;
use crate::policy::Policy;

/// Reserves the batch's pause for the handler invocation `id`, until that call stops waiting. Returns whether it did.
pub fn claim_pause(waits: &mut Waits<Continuation>, id: u32) -> bool {
    let is_claimed = |continuation: &Continuation| match continuation {
        Continuation::Call(call) => call.pause_status == PauseStatus::Claimed,
        _ => false,
    };
    match get_call_mut(waits, id).map(|call| call.pause_status) {
        Some(PauseStatus::Claimed) => true,
        Some(PauseStatus::Pausable) if waits.find_matching_ids(is_claimed).is_empty() => {
            get_call_mut(waits, id).map(|call| call.pause_status = PauseStatus::Claimed).is_some()
        }
        _ => false,
    }
}

/// Pauses the invocation `id`, which a timeout or shutdown is ending. Returns `false` if it must be withdrawn instead.
pub fn pause_aborted_call(waits: &mut Waits<Continuation>, id: u32, context: &mut SessionContext) -> bool {
    if !claim_pause(waits, id) {
        return false;
    }
    if let Some(request_id) = get_call_mut(waits, id).and_then(|call| call.request_id.clone()) {
        context.turns.record_paused_request(request_id);
    }
    for batch_id in waits.find_matching_ids(|_| true) {
        get_call_mut(waits, batch_id).into_iter().for_each(|call| call.pause_status = PauseStatus::NotPausable);
    }
    true
}

pub fn get_call_mut(waits: &mut Waits<Continuation>, id: u32) -> Option<&mut PendingCall> {
    if let Continuation::Call(pending) = waits.get_continuation_mut(id)? { Some(pending) } else { None }
}

/// The session's last observed restrictions. It exists from the first saved call onward.
pub struct RestrictionTracker {
    policy: Arc<Policy>,
    restrictions: Restrictions,
}

impl RestrictionTracker {
    pub fn new(policy: &Arc<Policy>, context: &SessionContext) -> Self {
        Self { policy: Arc::clone(policy), restrictions: resume::get_restrictions(policy, context) }
    }

    /// Notifies JavaScript if a mode has become stricter or a rule was added. The store then has the change before the
    /// request pauses, even if a crash is what pauses it.
    pub fn report_added_restrictions(&mut self, policy: &Arc<Policy>, context: &mut SessionContext) {
        let previous = &self.restrictions;
        if Arc::ptr_eq(policy, &self.policy)
            && resume::get_saved_modes(context) == (previous.mode, previous.mode_after_plan)
        {
            return;
        }
        let current = Self::new(policy, context);
        if current.restrictions.has_addition_to(previous) {
            let restrictions = to_text(&current.restrictions);
            context.outbox.push_notification(Notification::Restrict { restrictions });
        }
        *self = current;
    }
}

#[cfg(test)]
mod tests {
    use crate::options::{Mode, Restrictions, SavedCall, restrict_saved_call};

    const SAVED_CALL: &str = r#"{"v":1,"sessionId":"s","cwd":"/","tool":"Bash","arguments":{},"inputAsAsked":{},
        "connection":null,"profile":null,"needsLostContext":false,"mode":"plan","modeAfterPlan":"bypass",
        "askRules":["Write"],"denyRules":["Bash(rm:*)"]}"#;

    #[test]
    fn keeps_stricter_modes_and_all_rules_of_saved_call() {
        let deny_rules = vec!["SQL".to_owned(), "Bash(rm:*)".to_owned()];
        let restrictions =
            Restrictions { mode: Mode::Default, mode_after_plan: Mode::Default, ask_rules: Vec::new(), deny_rules };
        let saved: SavedCall = serde_json::from_str(&restrict_saved_call(SAVED_CALL, restrictions).unwrap()).unwrap();
        assert_eq!((saved.mode, saved.mode_after_plan), (Mode::Plan, Mode::Default));
        assert_eq!(saved.ask_rules, ["Write"]);
        assert_eq!(saved.deny_rules, ["Bash(rm:*)", "SQL"]);
    }
}
