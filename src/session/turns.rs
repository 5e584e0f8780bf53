//! Tracks the prompts that await a result, and the running background tasks.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::frames::TurnResult;
use crate::json::Object;
use crate::options::Mode;

/// The CLI may merge two prompts into one turn. Inactivity of this duration after a result implies that it did.
const MERGED_PROMPT_TIMEOUT: Duration = Duration::from_secs(60);
/// The period after an interrupted turn's result in which the CLI may send a duplicate result.
const DUPLICATE_RESULT_WINDOW: Duration = Duration::from_secs(10);
/// A suspected duplicate result ends the open turn if inactivity of this duration follows it.
const DEFERRED_RESULT_TIMEOUT: Duration = Duration::from_secs(15);

/// The limit on remembered ids of ended tasks, which otherwise accumulate while any task is running.
const MAX_ENDED_TASKS: usize = 1024;

struct Turn {
    number: u32,
    /// The permission mode when the prompt was sent.
    mode: Mode,
    is_interrupted: bool,
    /// The inbox request that last paused during this turn.
    paused_request_id: Option<String>,
    /// A pause has interrupted the turn, so a call that the CLI had already dispatched is denied.
    is_halted: bool,
}

/// The period after an interrupt in which the CLI may send one extra result.
struct DuplicateWindow {
    expires_at: Instant,
    /// The interrupted turn's result, or `None` if no turn was open.
    first_result: Option<TurnResult>,
}

impl DuplicateWindow {
    fn may_be_duplicate(&self, result: &TurnResult, open_turn_count: usize, now: Instant) -> bool {
        let resembles_first_result = if open_turn_count > 1 {
            // Later activity could belong to another queued turn, so only an identical result counts.
            self.first_result.as_ref().is_some_and(|first_result| first_result.has_same_outcome(result))
        } else {
            // A successful result can only duplicate a successful result.
            result.is_error || self.first_result.as_ref().is_some_and(|first_result| !first_result.is_error)
        };
        now <= self.expires_at && resembles_first_result
    }
}

/// The classification of a `result` event.
#[derive(Debug, PartialEq, Eq)]
pub enum ResultKind {
    EndOfTurn,
    /// The event may not belong to a prompt, so it is dropped or deferred.
    PossibleDuplicate,
}

#[derive(Default)]
pub struct Turns {
    open_turns: VecDeque<Turn>,
    started_count: u32,
    running_tasks: HashSet<String>,
    ended_tasks: HashSet<String>,
    /// The ids in `ended_tasks`, oldest first.
    ended_task_order: VecDeque<String>,
    /// A query was interrupted before its first prompt, so every call in its first turn is denied.
    is_first_cancelled: bool,
    /// Cleared by `record_activity`.
    duplicate_window: Option<DuplicateWindow>,
    /// A suspected duplicate result. If no activity occurs before this deadline, it ends the open turn.
    deferred_result: Option<(Object, Instant)>,
    /// The running turn's plan is approved. Each queued plan-mode turn needs a separate approval.
    is_plan_approved: bool,
    /// A prompt was sent while older prompts may have been merged, so the oldest open turn may not be running.
    is_running_turn_ambiguous: bool,
    /// Set by a result, and cleared by a new prompt or `record_activity`.
    idle_since: Option<Instant>,
    /// Backpressure has paused reading, so inactivity timeouts are suspended.
    is_reading_paused: bool,
}

impl Turns {
    pub fn start_turn(&mut self, mode: Mode) -> u32 {
        self.is_running_turn_ambiguous =
            !self.open_turns.is_empty() && (self.is_running_turn_ambiguous || self.idle_since.is_some());
        self.started_count += 1;
        self.open_turns.push_back(Turn {
            number: self.started_count,
            mode,
            is_interrupted: false,
            paused_request_id: None,
            is_halted: false,
        });
        self.idle_since = None;
        self.started_count
    }

    /// The turn that owns a callback, or `None` if ambiguous: the wrong turn would expose another caller's context.
    pub fn get_running_turn(&self) -> Option<u32> {
        self.get_oldest_turn().filter(|_| !self.is_running_turn_ambiguous)
    }

    pub fn get_oldest_turn(&self) -> Option<u32> {
        self.open_turns.front().map(|turn| turn.number)
    }

    pub fn has_started(&self) -> bool {
        self.started_count > 0
    }

    pub fn is_idle(&self) -> bool {
        self.open_turns.is_empty() && self.running_tasks.is_empty()
    }

    pub fn cancel_first_turn(&mut self) {
        self.is_first_cancelled = true;
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_first_cancelled && self.get_oldest_turn() == Some(1)
    }

    pub fn record_paused_request(&mut self, request_id: String) {
        if let Some(turn) = self.open_turns.front_mut() {
            turn.paused_request_id = Some(request_id);
        }
    }

    pub fn get_paused_request_id(&self) -> Option<&str> {
        self.open_turns.front()?.paused_request_id.as_deref()
    }

    pub fn halt_running_turn(&mut self) {
        self.open_turns.front_mut().into_iter().for_each(|turn| turn.is_halted = true);
    }

    pub fn is_halted(&self) -> bool {
        self.is_cancelled() || self.open_turns.front().is_some_and(|turn| turn.is_halted)
    }

    /// Whether `agent` may belong to a running background task. An agent id need not equal its task id.
    pub fn may_be_in_background(&self, agent: Option<&str>) -> bool {
        agent.is_some_and(|agent| !self.running_tasks.is_empty() && !self.ended_tasks.contains(agent))
    }

    pub fn has_tasks(&self) -> bool {
        !self.running_tasks.is_empty()
    }

    pub fn start_task(&mut self, id: String) {
        if self.ended_tasks.remove(&id) {
            self.ended_task_order.retain(|ended_id| *ended_id != id);
        }
        self.running_tasks.insert(id);
    }

    pub fn end_task(&mut self, id: String) {
        self.running_tasks.remove(&id);
        if self.ended_tasks.insert(id.clone()) {
            self.ended_task_order.push_back(id);
        }
        let capacity = if self.running_tasks.is_empty() { 0 } else { MAX_ENDED_TASKS };
        let excess_count = self.ended_task_order.len().saturating_sub(capacity);
        for evicted_id in self.ended_task_order.drain(..excess_count) {
            self.ended_tasks.remove(&evicted_id);
        }
    }

    /// The strictest mode among the open turns. With none open it is `Mode::Bypass`, the least strict.
    pub fn get_strictest_mode(&self) -> Mode {
        let modes = self.open_turns.iter().map(|turn| turn.mode);
        modes.filter(|mode| !(self.is_plan_approved && *mode == Mode::Plan)).max().unwrap_or(Mode::Bypass)
    }

    pub fn keep_planning(&mut self) {
        if let Some(turn) = self.open_turns.front_mut() {
            (turn.mode, self.is_plan_approved) = (Mode::Plan, false);
        }
    }

    pub fn approve_plan(&mut self, resumed_mode: Mode) {
        if let Some(turn) = self.open_turns.front_mut() {
            turn.mode = if turn.mode == Mode::Plan { resumed_mode } else { turn.mode };
            self.is_plan_approved = true;
        }
    }

    pub fn record_interrupt(&mut self, now: Instant) {
        match self.open_turns.front_mut() {
            Some(turn) => turn.is_interrupted = true,
            None => {
                _ = self
                    .duplicate_window
                    .get_or_insert(DuplicateWindow { expires_at: now + DUPLICATE_RESULT_WINDOW, first_result: None })
            }
        }
    }

    pub fn record_activity(&mut self) {
        (self.idle_since, self.duplicate_window, self.deferred_result) = (None, None, None);
    }

    pub fn record_result(&mut self, result: TurnResult, now: Instant) -> ResultKind {
        let may_be_duplicate = self
            .duplicate_window
            .take()
            .is_some_and(|window| window.may_be_duplicate(&result, self.open_turns.len(), now));
        self.deferred_result = None;
        match self.open_turns.front() {
            None if may_be_duplicate => return ResultKind::PossibleDuplicate,
            Some(turn) if may_be_duplicate && !turn.is_interrupted => {
                self.deferred_result = Some((result.event, now + DEFERRED_RESULT_TIMEOUT));
                return ResultKind::PossibleDuplicate;
            }
            _ => {}
        }
        let was_interrupted = self.end_oldest_turn(now);
        if was_interrupted {
            self.duplicate_window =
                Some(DuplicateWindow { expires_at: now + DUPLICATE_RESULT_WINDOW, first_result: Some(result) });
        }
        ResultKind::EndOfTurn
    }

    /// Returns whether the removed turn was interrupted.
    fn end_oldest_turn(&mut self, now: Instant) -> bool {
        self.is_plan_approved = false;
        self.idle_since = Some(now);
        self.open_turns.pop_front().is_some_and(|turn| turn.is_interrupted)
    }

    pub fn is_reading_paused(&self) -> bool {
        self.is_reading_paused
    }

    pub fn set_reading_paused(&mut self, is_paused: bool, now: Instant) {
        if std::mem::replace(&mut self.is_reading_paused, is_paused) {
            self.restart_idle_timer(now);
        }
    }

    pub fn restart_idle_timer(&mut self, now: Instant) {
        self.idle_since = self.idle_since.and(Some(now));
    }

    pub fn get_deadline(&self) -> Option<Instant> {
        let merge_deadline =
            self.idle_since.filter(|_| !self.open_turns.is_empty()).map(|since| since + MERGED_PROMPT_TIMEOUT);
        self.deferred_result
            .as_ref()
            .map(|(_, expires_at)| *expires_at)
            .or(merge_deadline)
            .filter(|_| !self.is_reading_paused)
    }

    /// Ends the turns whose inactivity timeout has expired. Returns `deferred_result` if it ended a turn.
    pub fn expire_idle_turns(&mut self, now: Instant) -> Option<Object> {
        self.get_deadline().filter(|deadline| *deadline <= now)?;
        let deferred_result = self.deferred_result.take().map(|(event, _)| event);
        match deferred_result {
            Some(_) => _ = self.end_oldest_turn(now),
            None => self.open_turns.clear(),
        }
        deferred_result
    }
}
