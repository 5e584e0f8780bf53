//! Queues frames and writes them to the CLI's stdin without blocking.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::AsyncWrite;
use tokio::process::ChildStdin;

use crate::wire::frame;

/// `send()` waits while the unwritten frames exceed this size.
const MAX_BACKLOG_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default, PartialEq)]
enum WriterState {
    #[default]
    Open,
    /// Writes are suspended until the CLI's descendants are recorded, because any frame could cause the CLI to exit.
    Paused,
    /// The pipe is closed after the last queued frame.
    Closing,
}

#[derive(Default)]
pub struct StdinWriter {
    pipe: Option<ChildStdin>,
    /// Woken when a full pipe becomes writable.
    waker: Option<Waker>,
    state: WriterState,
    queue: VecDeque<Vec<u8>>,
    /// The number of bytes of the first frame that have been written.
    offset: usize,
    backlog_bytes: usize,
    /// The part of `backlog_bytes` that consists of replies to the CLI's requests.
    reply_backlog_bytes: usize,
    is_sender_waiting: bool,
}

impl StdinWriter {
    pub fn attach_pipe(&mut self, pipe: ChildStdin) {
        self.pipe = Some(pipe);
    }

    pub fn register_waker(&mut self, waker: &Waker) {
        self.waker = Some(waker.clone());
    }

    pub fn push(&mut self, frame: Vec<u8>) {
        self.backlog_bytes += frame.len();
        self.reply_backlog_bytes += if frame::is_reply(&frame) { frame.len() } else { 0 };
        self.queue.push_back(frame);
    }

    pub fn get_reply_backlog_bytes(&self) -> usize {
        self.reply_backlog_bytes
    }

    #[cfg(test)]
    pub fn get_queued_text(&self) -> String {
        self.queue.iter().map(|frame| String::from_utf8_lossy(frame)).collect()
    }

    pub fn pause_writes(&mut self) {
        self.state = WriterState::Paused;
    }

    pub fn close_after_flush(&mut self) {
        self.state = WriterState::Closing;
    }

    /// Returns whether the sender must wait for `Writable`, and records that it waits. A sender also waits after the
    /// pipe breaks, until the session reports the cause.
    pub fn register_backpressure(&mut self) -> bool {
        self.is_sender_waiting |= self.backlog_bytes > MAX_BACKLOG_BYTES || self.pipe.is_none();
        self.is_sender_waiting
    }

    pub fn take_writable_transition(&mut self) -> bool {
        self.pipe.is_some() && self.backlog_bytes <= MAX_BACKLOG_BYTES && std::mem::take(&mut self.is_sender_waiting)
    }

    /// Writes as many bytes as the pipe accepts without blocking.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.state == WriterState::Paused {
            return Ok(());
        }
        let Poll::Ready(result) = self.poll_flush() else { return Ok(()) };
        if result.is_err() || self.state == WriterState::Closing {
            self.pipe = None;
            self.queue.clear();
            self.reply_backlog_bytes = 0;
        }
        result
    }

    fn poll_flush(&mut self) -> Poll<io::Result<()>> {
        let context = &mut Context::from_waker(self.waker.as_ref().unwrap_or(Waker::noop()));
        let Some(pipe) = &mut self.pipe else { return Poll::Ready(Ok(())) };
        while let Some(frame) = self.queue.front() {
            let byte_count = ready!(Pin::new(&mut *pipe).poll_write(context, &frame[self.offset..]))?;
            self.offset += byte_count;
            self.backlog_bytes -= byte_count;
            self.reply_backlog_bytes -= if frame::is_reply(frame) { byte_count } else { 0 };
            if self.offset == frame.len() {
                self.queue.pop_front();
                self.offset = 0;
            }
        }
        Pin::new(pipe).poll_flush(context)
    }
}
