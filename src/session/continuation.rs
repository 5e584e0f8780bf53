//! The state that a waiting request resumes with, and the conditions under which it is cancelled.

use super::approval::PendingCall;
use super::approval::resume::PendingResume;
use super::hooks::HookChain;
use super::mcp::ToolRun;
use super::turns::Turns;

pub enum Continuation {
    Call(Box<PendingCall>),
    /// Hooks of an event that decides no call. They have a timeout, so the end of a turn or task does not cancel them.
    Hooks(Box<HookChain>),
    Resume(Box<PendingResume>),
    Tool {
        run: ToolRun,
        agent: Option<String>,
        turn: Option<u32>,
    },
}

impl Continuation {
    pub fn get_tool_run(&self) -> Option<&ToolRun> {
        match self {
            Self::Tool { run, .. } => Some(run),
            Self::Call(pending) => pending.get_tool_run(),
            Self::Hooks(_) | Self::Resume(_) => None,
        }
    }

    /// Whether the request's turn has ended, or it arrived between turns, and it cannot belong to a background task.
    pub fn has_turn_ended(&self, turns: &Turns) -> bool {
        let (turn, may_be_in_background) = match self {
            Self::Call(pending) => (pending.turn, turns.may_be_in_background(pending.get_agent_id())),
            // An in-process request has no agent id. Unless a hook supplied one, it may belong to any task.
            Self::Tool { agent: None, turn, .. } => (*turn, turns.has_tasks()),
            Self::Tool { agent, turn, .. } => (*turn, turns.may_be_in_background(agent.as_deref())),
            Self::Hooks(_) | Self::Resume(_) => return false,
        };
        !may_be_in_background && (turn.is_none() || turn != turns.get_oldest_turn())
    }

    /// Whether the request belongs to the ended task `task_id`, or has no remaining turn or task that could own it.
    pub fn has_task_ended(&self, task_id: &str, turns: &Turns) -> bool {
        let (agent, turn) = match self {
            Self::Call(pending) => (pending.get_agent_id(), pending.turn),
            Self::Tool { agent, turn, .. } => (agent.as_deref(), *turn),
            Self::Hooks(_) | Self::Resume(_) => return false,
        };
        // A task notification can make the main agent issue calls without an open turn.
        let belongs_to_main_agent = agent.is_none() && turn.is_none();
        agent == Some(task_id) || (!belongs_to_main_agent && self.has_turn_ended(turns))
    }
}
