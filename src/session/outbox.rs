//! The queue of side effects that a session step produces and the driver executes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::jobs::Job;
use super::notification::{Notification, WarningContext};
use crate::json::{Json, Object};
use crate::wire::frame;

pub enum Output {
    /// A complete frame to write to the CLI's stdin.
    Write(Vec<u8>),
    Notify(Notification),
    /// An SDK-generated event for the stream.
    Event(Object),
    /// Execute `job` outside the session's lock, in queue order, then pass `id` and its result to `handle_job_result`.
    RunJob {
        id: Option<u32>,
        job: Job,
    },
    /// Close the CLI's stdin after the remaining writes, and signal the CLI once `grace` has elapsed.
    Shutdown {
        grace: Duration,
    },
    /// The last notification. It is sent after every job has run, so that the audit file is complete.
    End(Notification),
}

impl Output {
    pub fn get_warning_context_mut(&mut self) -> Option<&mut WarningContext> {
        match self {
            Self::Notify(
                Notification::Warning { warning_context, .. } | Notification::Invoke { warning_context, .. },
            ) => Some(warning_context),
            _ => None,
        }
    }
}

/// A token for replying to one CLI request. It is not `Clone` and a reply consumes it, so no request gets two replies.
#[derive(Debug)]
pub struct Request {
    pub id: Json,
    pub received_at: Instant,
    /// The CLI has cancelled the request or exited, so the reply is discarded.
    pub is_abandoned: bool,
    /// Identifies the request's tool call in warnings, if it has one.
    pub call: Option<Arc<WarningContext>>,
}

#[derive(Default)]
pub struct Outbox(VecDeque<Output>);

impl Outbox {
    pub fn push(&mut self, output: Output) {
        self.0.push_back(output);
    }

    pub fn pop_front(&mut self) -> Option<Output> {
        self.0.pop_front()
    }

    pub fn push_notification(&mut self, notification: Notification) {
        self.push(Output::Notify(notification));
    }

    pub fn push_warning(&mut self, message: impl Into<String>) {
        self.push_notification(Notification::Warning {
            message: message.into(),
            warning_context: WarningContext::default(),
        });
    }

    /// The number of queued outputs, for use as the `start_index` of `attach_call_context`.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Sets `call` on each warning and invocation from `start_index` onward that has no call yet.
    pub fn attach_call_context(&mut self, start_index: usize, call: Option<Arc<WarningContext>>) {
        let Some(call) = call else { return };
        for warning_context in self
            .0
            .range_mut(start_index..)
            .filter_map(Output::get_warning_context_mut)
            .filter(|warning_context| warning_context.tool.is_none())
        {
            warning_context.clone_from(&call);
        }
    }

    pub fn push_reply(&mut self, request: Request, response: impl Serialize) {
        if !request.is_abandoned {
            self.push(Output::Write(frame::encode_success_response(&request.id, response)));
        }
    }

    pub fn push_error_reply(&mut self, request: Request, error: &str) {
        self.push(Output::Write(frame::encode_error_response(&request.id, error)));
    }
}
