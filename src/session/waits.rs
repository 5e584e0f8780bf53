//! The table of CLI requests that are waiting for a JavaScript callback or a job.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::jobs::JobResult;
use super::outbox::Request;
use crate::json::Json;
use crate::options::CLI_HOOK_TIMEOUT;

/// The limit on a request's total wait, which ensures that the reply precedes the CLI's hook timeout.
pub const MAX_WAIT: Duration = CLI_HOOK_TIMEOUT.saturating_sub(Duration::from_secs(300));

pub enum WaitResult {
    /// The callback's return value.
    Returned(Json),
    /// The callback threw or returned a non-JSON value. JavaScript has reported the error.
    Failed,
    TimedOut,
    Cancelled(CancelReason),
    JobFinished(JobResult),
}

/// The reason that a request is cancelled or cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelReason {
    Interrupted,
    TurnEnded,
    ByCli,
    DuplicateId,
    Closed,
    CliExited,
    LeaseLost,
}

impl CancelReason {
    pub fn get_message(self) -> &'static str {
        match self {
            Self::Interrupted => "The turn was interrupted.",
            Self::TurnEnded => "The turn ended before the request was answered.",
            Self::ByCli => "The CLI cancelled the request.",
            Self::DuplicateId => "The CLI sent two requests with the same request_id.",
            Self::Closed => "The session was closed.",
            Self::CliExited => "The CLI exited or disconnected.",
            Self::LeaseLost => "Another session has acquired this conversation's lease.",
        }
    }

    /// Whether the cause is the end of the session and not a cancellation of the call, so that its request may pause.
    pub fn allows_resumption(self) -> bool {
        matches!(self, Self::Closed | Self::CliExited | Self::LeaseLost)
    }
}

pub struct Wait<T> {
    pub request: Request,
    pub continuation: T,
    /// `None` for a job, which always completes.
    deadline: Option<Instant>,
}

impl<T> Wait<T> {
    pub fn is_for_callback(&self) -> bool {
        self.deadline.is_some()
    }
}

pub struct Waits<T> {
    waits_by_id: BTreeMap<u32, Wait<T>>,
    ids_by_request_id: HashMap<String, u32>,
    deadlines: BTreeSet<(Instant, u32)>,
    last_id: u32,
}

impl<T> Waits<T> {
    pub fn new() -> Self {
        Self {
            waits_by_id: BTreeMap::new(),
            ids_by_request_id: HashMap::default(),
            deadlines: BTreeSet::new(),
            last_id: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waits_by_id.is_empty()
    }

    /// Returns the id that the callback or job result must carry.
    pub fn insert(&mut self, request: Request, continuation: T, deadline: Option<Instant>) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        let id = self.last_id;
        let deadline = deadline.map(|deadline| deadline.min(request.received_at + MAX_WAIT));
        self.ids_by_request_id.insert(request.id.get().to_owned(), id);
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
        self.waits_by_id.insert(id, Wait { request, continuation, deadline });
        id
    }

    pub fn remove_wait(&mut self, id: u32) -> Option<Wait<T>> {
        let wait = self.waits_by_id.remove(&id)?;
        self.ids_by_request_id.remove(wait.request.id.get());
        if let Some(deadline) = wait.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        Some(wait)
    }

    pub fn get_continuation_mut(&mut self, id: u32) -> Option<&mut T> {
        self.waits_by_id.get_mut(&id).map(|wait| &mut wait.continuation)
    }

    pub fn find_by_request_id(&self, request_id: &Json) -> Option<u32> {
        self.ids_by_request_id.get(request_id.get()).copied()
    }

    /// Sets `is_abandoned` on the request `request_id`, and returns the id of its wait.
    pub fn mark_abandoned(&mut self, request_id: &Json) -> Option<u32> {
        let id = self.find_by_request_id(request_id)?;
        self.waits_by_id.get_mut(&id)?.request.is_abandoned = true;
        Some(id)
    }

    /// Returns the ids of the waits that satisfy `predicate`, oldest first.
    pub fn find_matching_ids(&self, predicate: impl Fn(&T) -> bool) -> Vec<u32> {
        self.waits_by_id.iter().filter(|(_, wait)| predicate(&wait.continuation)).map(|(id, _)| *id).collect()
    }

    pub fn get_next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn find_expired_id(&self, now: Instant) -> Option<u32> {
        self.deadlines.first().filter(|(deadline, _)| *deadline <= now).map(|(_, id)| *id)
    }
}
