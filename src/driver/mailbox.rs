//! Buffers events and stderr, outside V8's heap, until JavaScript takes them.

use std::collections::VecDeque;

use crate::wire::Batch;

/// Consecutive batches are merged up to this size.
const MAX_MERGED_BATCH_BYTES: usize = 64 * 1024;
/// Above this backlog, reading pauses briefly for an active consumer, which keeps memory use low.
pub const HIGH_WATER_MARK_BYTES: usize = 1024 * 1024;
/// Unread stderr beyond this size is dropped, because stderr must never block the CLI.
const MAX_STDERR_BYTES: usize = 8 * 1024 * 1024;

/// The number of unread bytes, and the number of times that the consumer has polled.
pub struct Backlog {
    pub bytes: usize,
    pub take_count: u64,
}

struct UnreadBatch {
    batch: Batch,
    stderr_bytes: usize,
    /// The number of notifications that had been sent when the batch arrived.
    preceding_notification_count: u32,
}

#[derive(Default)]
pub struct Mailbox {
    unread: VecDeque<UnreadBatch>,
    notification_count: u32,
    bytes: usize,
    stderr_bytes: usize,
    /// The consumer's last poll found no batch, so the next `push` must wake it.
    is_consumer_waiting: bool,
    take_count: u64,
    /// The unread text for the `stderr` callback. `None` if that option is unset.
    callback_text: Option<String>,
    callback_take_count: u64,
}

impl Mailbox {
    pub fn new(has_stderr_callback: bool) -> Self {
        Self { callback_text: has_stderr_callback.then(String::new), ..Self::default() }
    }

    /// Excludes stderr events, which have a separate limit.
    pub fn get_event_backlog(&self) -> Backlog {
        Backlog { bytes: self.bytes - self.stderr_bytes, take_count: self.take_count }
    }

    pub fn get_stderr_event_backlog(&self) -> Backlog {
        Backlog { bytes: self.stderr_bytes, take_count: self.take_count }
    }

    pub fn get_stderr_callback_backlog(&self) -> Backlog {
        Backlog { bytes: self.callback_text.as_ref().map_or(0, String::len), take_count: self.callback_take_count }
    }

    pub fn record_notifications(&mut self, count: usize) {
        self.notification_count = self.notification_count.wrapping_add(count as u32);
    }

    /// Returns whether the consumer must be woken.
    pub fn push(&mut self, batch: Batch, stderr_bytes: usize) -> bool {
        self.bytes += batch.get_byte_size();
        self.stderr_bytes += stderr_bytes;
        match self.unread.back_mut() {
            Some(last)
                if last.preceding_notification_count == self.notification_count
                    && last.batch.get_byte_size() + batch.get_byte_size() <= MAX_MERGED_BATCH_BYTES =>
            {
                last.batch.append(batch);
                last.stderr_bytes += stderr_bytes;
            }
            _ => self.unread.push_back(UnreadBatch {
                batch,
                stderr_bytes,
                preceding_notification_count: self.notification_count,
            }),
        }
        std::mem::take(&mut self.is_consumer_waiting)
    }

    /// Returns the next batch, unless a notification that precedes it is undelivered. JavaScript therefore receives a
    /// turn's aborts, warnings and audit records before its result.
    pub fn take_batch(&mut self, notifications_received: u32) -> Option<Batch> {
        self.take_count += 1;
        self.is_consumer_waiting = self.unread.is_empty();
        let is_deliverable =
            notifications_received.wrapping_sub(self.unread.front()?.preceding_notification_count).cast_signed() >= 0;
        let first = is_deliverable.then(|| self.unread.pop_front())??;
        self.bytes -= first.batch.get_byte_size();
        self.stderr_bytes -= first.stderr_bytes;
        Some(first.batch)
    }

    pub fn has_stderr_capacity(&self) -> bool {
        self.stderr_bytes < MAX_STDERR_BYTES
    }

    /// Returns whether JavaScript must be notified, which is the case if no text was pending.
    pub fn push_callback_text(&mut self, text: &str) -> bool {
        let Some(pending_text) =
            self.callback_text.as_mut().filter(|pending_text| pending_text.len() < MAX_STDERR_BYTES)
        else {
            return false;
        };
        pending_text.push_str(text);
        pending_text.len() == text.len()
    }

    pub fn take_stderr(&mut self) -> String {
        self.callback_take_count += 1;
        self.callback_text.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
