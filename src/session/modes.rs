//! Tracks the effective permission mode and whether the agent is planning.

use super::turns::Turns;
use crate::options::Mode;

pub struct Modes {
    current: Mode,
    /// The mode to restore when a plan is approved.
    after_plan: Mode,
    /// Planning began with `EnterPlanMode` or a rejected plan. `current` still determines who approves the plan.
    is_planning_implicitly: bool,
    /// Never cleared, because the CLI is not known to resume permission checks after it leaves bypass.
    has_been_in_bypass: bool,
}

impl Modes {
    pub fn new(current: Mode, after_plan: Mode) -> Self {
        Self { current, after_plan, is_planning_implicitly: false, has_been_in_bypass: current == Mode::Bypass }
    }

    /// The mode for the next prompt.
    pub fn get_current_mode(&self) -> Mode {
        self.current
    }

    pub fn after_plan(&self) -> Mode {
        self.after_plan
    }

    pub fn has_been_in_bypass(&self) -> bool {
        self.has_been_in_bypass
    }

    /// The strictest of `current` and the modes of all open turns.
    pub fn get_effective_mode(&self, turns: &Turns) -> Mode {
        turns.get_strictest_mode().max(self.current)
    }

    pub fn is_planning(&self, turns: &Turns) -> bool {
        self.is_planning_implicitly || self.get_effective_mode(turns) == Mode::Plan
    }

    pub fn set_mode(&mut self, mode: Mode, turns: &mut Turns) {
        // Implicit planning lasts for the rest of its turn, as explicit plan mode does.
        if std::mem::take(&mut self.is_planning_implicitly) {
            turns.keep_planning();
        }
        self.current = mode;
        self.has_been_in_bypass |= mode == Mode::Bypass;
        if mode != Mode::Plan {
            self.after_plan = mode;
        }
    }

    /// Starts implicit planning. Returns false if it had already started.
    pub fn enter_planning(&mut self) -> bool {
        !std::mem::replace(&mut self.is_planning_implicitly, true)
    }

    /// Reverts `enter_planning` after the call that caused it was denied.
    pub fn cancel_planning(&mut self) {
        self.is_planning_implicitly = false;
    }

    pub fn approve_plan(&mut self, turns: &mut Turns) {
        self.is_planning_implicitly = false;
        self.current = self.after_plan;
        turns.approve_plan(self.current);
    }
}
