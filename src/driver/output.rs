//! Reads the CLI's stdout and stderr.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::mailbox::{Backlog, HIGH_WATER_MARK_BYTES, Mailbox};
use super::session_driver::Driver;
use crate::error::ErrorCode;
use crate::json::Object;
use crate::process;
use crate::session::{MAX_UNREAD_BYTES, Notification};
use crate::sync::lock_mutex;
use crate::wire::{Batch, DecodedFrame, Decoder, FrameKind};

const READ_BUFFER_BYTES: usize = 256 * 1024;
/// A read of at least this size indicates that the CLI writes faster than this thread wakes.
const LARGE_READ_BYTES: usize = 32 * 1024;
/// How long reading pauses for a consumer above `HIGH_WATER_MARK_BYTES` to take a batch.
const CONSUMER_TIMEOUT: Duration = Duration::from_millis(20);
/// A descendant may keep a pipe open after the CLI exits, so reading stops at `DRAIN_TIMEOUT` or `MAX_DRAIN_BYTES`. The
/// CLI's own remaining output fits within both.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_DRAIN_BYTES: usize = 2 * 1024 * 1024;
const MAX_UNREAD_REPLY_BYTES: usize = 32 * 1024 * 1024;
const REPLY_STALL_TIMEOUT: Duration = Duration::from_secs(10);
const STDERR_TAIL_BYTES: usize = 8 * 1024;

/// Holds the time of the CLI's exit, or `None` while it runs.
pub type ExitReceiver = watch::Receiver<Option<Instant>>;

thread_local! {
    /// Both pipes share this buffer, since each read is processed before the next. It is left uninitialized, so a
    /// session with little output touches few of its pages.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(Vec::with_capacity(READ_BUFFER_BYTES));
}

struct PipeReader<R> {
    reader: R,
    exit_receiver: ExitReceiver,
    bytes_since_exit: usize,
}

impl<R: AsyncRead + Unpin> PipeReader<R> {
    fn new(reader: R, exit_receiver: ExitReceiver) -> Self {
        Self { reader, exit_receiver, bytes_since_exit: 0 }
    }

    fn has_exited(&self) -> bool {
        self.exit_receiver.borrow().is_some()
    }

    /// Passes the next bytes to `on_bytes` and returns their count, which is 0 at EOF.
    async fn read_chunk(&mut self, mut on_bytes: impl FnMut(&[u8])) -> usize {
        if self.bytes_since_exit > MAX_DRAIN_BYTES {
            return 0;
        }
        let had_exited = self.has_exited();
        let read = poll_fn(|context| {
            BUFFER.with_borrow_mut(|buffer| {
                let mut buffer = ReadBuf::uninit(buffer.spare_capacity_mut());
                ready!(Pin::new(&mut self.reader).poll_read(context, &mut buffer)).ok();
                if !buffer.filled().is_empty() {
                    on_bytes(buffer.filled());
                }
                Poll::Ready(buffer.filled().len())
            })
        });
        let drain_timeout = async {
            let exited_at = self.exit_receiver.wait_for(Option::is_some).await.ok().and_then(|exit_time| *exit_time);
            sleep_until(exited_at.unwrap_or_else(Instant::now) + DRAIN_TIMEOUT).await;
        };
        let byte_count = tokio::select! { biased; byte_count = read => byte_count, () = drain_timeout => 0 };
        self.bytes_since_exit += if had_exited { byte_count } else { 0 };
        if byte_count >= LARGE_READ_BYTES {
            // Yield, so that the job, timer and write loops on this thread are not starved.
            tokio::task::yield_now().await;
        }
        byte_count
    }
}

impl Driver {
    pub(super) async fn read_stdout(self: Arc<Self>, stdout: ChildStdout, exit_receiver: ExitReceiver) {
        let mut pipe = PipeReader::new(stdout, exit_receiver);
        let mut decoder = Decoder::default();
        let (mut is_pipe_enlarged, mut stalled_take_count) = (false, None);
        loop {
            let byte_count = pipe.read_chunk(|bytes| self.process_stdout(&mut decoder, bytes)).await;
            if byte_count == 0 {
                break;
            }
            // The pipe is enlarged only on demand, because the system limits the total capacity of a user's pipes.
            if byte_count >= LARGE_READ_BYTES && !std::mem::replace(&mut is_pipe_enlarged, true) {
                process::set_pipe_capacity(&pipe.reader, READ_BUFFER_BYTES);
            }
            if lock_mutex(&self.stdin).get_reply_backlog_bytes() > MAX_UNREAD_REPLY_BYTES {
                tokio::select! {
                    () = self.wait_for_cli_to_read() => {}
                    _ = pipe.exit_receiver.wait_for(Option::is_some) => {}
                }
            }
            if lock_mutex(&self.mailbox).get_event_backlog().bytes > HIGH_WATER_MARK_BYTES {
                tokio::select! {
                    () = self.wait_for_event_capacity(&mut stalled_take_count) => {}
                    _ = pipe.exit_receiver.wait_for(Option::is_some) => {}
                }
            }
        }
        self.process_stdout(&mut decoder, &[]);
        self.step_session(|session| session.handle_disconnect());
    }

    fn process_stdout(&self, decoder: &mut Decoder, bytes: &[u8]) {
        let (mut is_activity_reported, mut has_turn_ended) = (false, false);
        // Store the audit records of JavaScript's latest decisions before processing the CLI's response to them.
        self.run_jobs();
        self.write_wire_log(|log| log.format_received(bytes, SystemTime::now()));
        decoder.push(bytes, |decoded, earlier_events| {
            let (kind, line) = match decoded {
                DecodedFrame::Line(kind, line) => (kind, line),
                DecodedFrame::Request(request) => {
                    is_activity_reported = false;
                    self.publish_events(std::mem::take(earlier_events));
                    if self.flushes_wakeups_on_request {
                        self.listener.flush_wakeups();
                    }
                    self.step_session_without_wakeup(|session| session.handle_request(request));
                    self.run_jobs();
                    return false;
                }
                DecodedFrame::Malformed(malformed_frame) => {
                    return self.step_session(|session| session.handle_malformed_line(malformed_frame)).is_some();
                }
            };
            // Only the first of consecutive `FrameKind::Other` events is passed to the session.
            if std::mem::replace(&mut is_activity_reported, kind == FrameKind::Other) && kind == FrameKind::Other {
                return true;
            }
            if kind.is_control() {
                self.publish_events(std::mem::take(earlier_events));
            }
            has_turn_ended |= kind == FrameKind::Result;
            let (should_publish, annotated_result) = self
                .step_session_without_wakeup(|session| {
                    (session.handle_line(kind, line), session.take_annotated_result())
                })
                .unwrap_or((true, None));
            self.run_jobs();
            if let Some(event) = annotated_result {
                self.publish_events(std::mem::take(earlier_events));
                self.publish_events(Batch::from_event(&event));
            }
            should_publish
        });
        self.publish_events(decoder.take_events());
        if has_turn_ended || bytes.len() >= LARGE_READ_BYTES {
            self.listener.flush_wakeups();
        }
        if has_turn_ended {
            decoder.shrink_buffers();
        }
    }

    /// Pauses reading while the unread replies exceed `MAX_UNREAD_REPLY_BYTES`. Fails the session if the CLI reads none
    /// of them for `REPLY_STALL_TIMEOUT`.
    async fn wait_for_cli_to_read(&self) {
        let (mut min_backlog, mut last_progress) = (usize::MAX, Instant::now());
        loop {
            let unread = lock_mutex(&self.stdin).get_reply_backlog_bytes();
            if unread <= MAX_UNREAD_REPLY_BYTES {
                return;
            }
            if unread < min_backlog {
                (min_backlog, last_progress) = (unread, Instant::now());
            } else if last_progress.elapsed() > REPLY_STALL_TIMEOUT {
                let cause = format!(
                    "The Cortex Code CLI has stopped reading its stdin: {unread} bytes of replies have been unread for {} s.",
                    REPLY_STALL_TIMEOUT.as_secs()
                );
                self.step_session(|session| session.close_with_error(ErrorCode::CliDisconnected.into_error(cause)));
            }
            sleep(CONSUMER_TIMEOUT).await;
        }
    }

    /// Waits while an active consumer reduces the backlog, but only once for a stalled consumer. `stalled_take_count`
    /// is the consumer's `take_count` at its last timeout.
    async fn wait_for_consumer(&self, get_backlog: fn(&Mailbox) -> Backlog, stalled_take_count: &mut Option<u64>) {
        loop {
            let capacity_signal = self.capacity_available.notified();
            let Backlog { bytes, take_count } = get_backlog(&lock_mutex(&self.mailbox));
            if bytes <= HIGH_WATER_MARK_BYTES || *stalled_take_count == Some(take_count) {
                return;
            }
            if timeout(CONSUMER_TIMEOUT, capacity_signal).await.is_err() {
                *stalled_take_count = Some(take_count);
            }
        }
    }

    async fn wait_for_event_capacity(&self, stalled_take_count: &mut Option<u64>) {
        self.wait_for_consumer(Mailbox::get_event_backlog, stalled_take_count).await;
        let get_unread_bytes = || lock_mutex(&self.mailbox).get_event_backlog().bytes;
        if get_unread_bytes() <= MAX_UNREAD_BYTES {
            return;
        }
        loop {
            let capacity_signal = self.capacity_available.notified();
            if self.step_session(|session| session.handle_backlog(get_unread_bytes())) != Some(false) {
                return;
            }
            capacity_signal.await;
        }
    }

    /// Publishes stderr until EOF, and returns its last `STDERR_TAIL_BYTES`.
    pub(super) async fn read_stderr(self: Arc<Self>, stderr: ChildStderr, exit_receiver: ExitReceiver) -> String {
        let mut pipe = PipeReader::new(stderr, exit_receiver);
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let mut tail = String::new();
        let mut on_bytes = |bytes: &[u8]| {
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
            self.publish_stderr(&text);
            tail.push_str(&text);
            tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(STDERR_TAIL_BYTES)));
        };
        let (mut callback_stalled_count, mut stream_stalled_count) = (None, None);
        while pipe.read_chunk(&mut on_bytes).await > 0 {
            self.wait_for_consumer(Mailbox::get_stderr_callback_backlog, &mut callback_stalled_count).await;
            self.wait_for_consumer(Mailbox::get_stderr_event_backlog, &mut stream_stalled_count).await;
        }
        on_bytes(&[]);
        tail
    }

    fn publish_stderr(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        if lock_mutex(&self.mailbox).push_callback_text(text) {
            self.send_notification(&Notification::Stderr);
        }
        let mut mailbox = lock_mutex(&self.mailbox);
        if mailbox.has_stderr_capacity() {
            let batch = Batch::from_event(&Object::default().with("type", "stderr").with("data", text));
            let size = batch.get_byte_size();
            if mailbox.push(batch, size) {
                self.listener.schedule_wakeup();
            }
        }
    }
}
