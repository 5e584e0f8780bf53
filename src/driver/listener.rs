//! The interface through which a driver reaches JavaScript.

use crate::json::Object;
use crate::wire::Batch;

/// The JavaScript side of one session. Its methods are called from any thread, and must not block.
pub trait Listener: Send + Sync {
    fn send_notification(&self, notification: Batch, large_input: Option<Object>);
    /// Signals that events are available to a consumer that found the mailbox empty. The wakeup may be deferred.
    fn schedule_wakeup(&self);
    /// Delivers the deferred wakeups immediately.
    fn flush_wakeups(&self);
}
