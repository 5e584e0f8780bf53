//! Session state that is not specific to one call, and the operations that span several of its fields.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::controls::Controls;
use super::lease::Lease;
use super::lifecycle::{Lifecycle, SessionKind};
use super::modes::Modes;
use super::notification::Notification;
use super::outbox::{Outbox, Output};
use super::turns::Turns;
use super::waits::CancelReason;
use crate::json::Object;
use crate::options::{Mode, Settings};
use crate::sandbox::SandboxMonitor;

pub const MAX_UNREAD_BYTES: usize = 64 * 1024 * 1024;

/// A monotonic time for deadlines, and the wall-clock time for audit records.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub instant: Instant,
    pub wall: SystemTime,
}

pub struct SessionContext {
    pub settings: Settings,
    /// The time of the current `Session::step`.
    pub now: Timestamp,
    pub session_id: Option<String>,
    pub transcript_path: String,
    pub lifecycle: Lifecycle,
    pub lease: Lease,
    pub controls: Controls,
    pub modes: Modes,
    pub turns: Turns,
    pub outbox: Outbox,
    /// Set before the handshake, if `settings.sandbox` is set.
    pub sandbox: Option<Arc<SandboxMonitor>>,
    has_warned_of_backlog: bool,
}

impl SessionContext {
    pub fn new(settings: Settings, session_kind: SessionKind, now: Timestamp) -> Self {
        Self {
            lifecycle: Lifecycle::new(session_kind, now.instant + settings.initialize_timeout),
            modes: Modes::new(settings.mode, settings.mode_after_plan),
            settings,
            now,
            session_id: None,
            transcript_path: String::new(),
            lease: Lease::default(),
            controls: Controls::default(),
            turns: Turns::default(),
            outbox: Outbox::default(),
            sandbox: None,
            has_warned_of_backlog: false,
        }
    }

    pub fn begin_handshake(&mut self, pid: u32) {
        self.lifecycle.set_pid(pid);
        if !self.lifecycle.is_closing() {
            let initialize = std::mem::take(&mut self.settings.initialize);
            self.send_handshake(&initialize);
        }
    }

    pub fn handle_handshake_response(&mut self, payload: Object) {
        self.lifecycle
            .apply_handshake_response(payload)
            .into_iter()
            .for_each(|warning| self.outbox.push_warning(warning));
        if let Some(servers) = self.settings.private_servers.take() {
            self.send_handshake(&Object::default().with("subtype", "mcp_set_servers").with("servers", servers));
        }
        self.notify_if_ready();
    }

    fn send_handshake(&mut self, request: &Object) {
        self.outbox.push(Output::Write(self.controls.start_handshake_request(request, self.now.instant)));
    }

    /// Sets `session_id`, and requests the lease on that conversation if the session needs one.
    pub fn set_session_id(&mut self, session_id: Option<String>) {
        self.session_id = session_id;
        self.request_lease();
    }

    pub fn request_lease(&mut self) {
        if let Some(session_id) = &self.session_id
            && self.lease.switch_conversation(session_id, self.now.instant)
        {
            self.outbox.push_notification(Notification::AcquireLease { session_id: session_id.clone() });
        }
    }

    pub fn notify_if_ready(&mut self) {
        if self.controls.is_empty()
            && let Some(ready_notification) =
                self.lifecycle.try_become_ready(self.session_id.as_deref(), &self.settings.cwd)
        {
            self.outbox.push_notification(ready_notification);
        }
    }

    /// Returns whether the driver may continue reading stdout, given `unread_bytes` of buffered events.
    pub fn update_backpressure(&mut self, unread_bytes: usize) -> bool {
        let can_read = unread_bytes <= MAX_UNREAD_BYTES || !self.controls.is_empty();
        self.turns.set_reading_paused(!can_read, self.now.instant);
        if !can_read && !std::mem::replace(&mut self.has_warned_of_backlog, true) {
            self.outbox.push_warning(
                "More than 64 MiB of events are unread. The CLI and its requests now wait until the stream is read.",
            );
        }
        can_read
    }

    pub fn get_mode(&self) -> Mode {
        self.modes.get_effective_mode(&self.turns)
    }

    pub fn is_planning(&self) -> bool {
        self.modes.is_planning(&self.turns)
    }

    /// Returns the reason that new calls are denied, if the session is closing, has lost its lease, or the turn is
    /// being interrupted.
    pub fn get_halt_reason(&self) -> Option<CancelReason> {
        if self.lifecycle.is_closing() {
            return Some(CancelReason::Closed);
        }
        if self.lease.is_lost() {
            return Some(CancelReason::LeaseLost);
        }
        (self.controls.is_interrupting() || self.turns.is_halted()).then_some(CancelReason::Interrupted)
    }
}
