//! A thread pool that evaluates batches of calls, which dominates the time of a command. Results are returned in
//! submission order.

use std::num::NonZero;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::error::{Error, ErrorCode, Result};

/// Beyond this count, the single thread that reads and prints is the bottleneck.
const MAX_WORKERS: usize = 4;

/// Dropping the pool closes its channels, which ends each thread.
pub struct WorkerPool<Batch, Output> {
    channels: Vec<(Sender<Batch>, Receiver<Result<Output>>)>,
    submitted_count: usize,
    received_count: usize,
}

impl<Batch: Send + 'static, Output: Send + 'static> WorkerPool<Batch, Output> {
    /// `create_worker` returns the function with which one thread processes its batches.
    pub fn spawn_threads<Worker>(create_worker: impl Fn() -> Worker) -> Result<Self>
    where
        Worker: FnMut(Batch) -> Result<Output> + Send + 'static,
    {
        let spawn_worker = |_| {
            let ((batch_sender, batch_receiver), (result_sender, result_receiver)) = (mpsc::channel(), mpsc::channel());
            let mut process_batch = create_worker();
            let process_batches =
                move || batch_receiver.into_iter().try_for_each(|batch| result_sender.send(process_batch(batch)).ok());
            let spawn_result = thread::Builder::new().name("cortex-replay".to_owned()).spawn(process_batches);
            spawn_result.map_err(|error| {
                ErrorCode::Internal.into_error(format!("Cannot start a replay worker thread: {error}."))
            })?;
            Ok((batch_sender, result_receiver))
        };
        let thread_count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
        Ok(Self {
            channels: (0..thread_count).map(spawn_worker).collect::<Result<_>>()?,
            submitted_count: 0,
            received_count: 0,
        })
    }

    /// Allows four outstanding batches per worker, so that none is idle while the caller prints.
    pub fn has_capacity(&self) -> bool {
        self.submitted_count - self.received_count < 4 * self.channels.len()
    }

    pub fn submit_batch(&mut self, batch: Batch) -> Result<()> {
        let (batch_sender, _) = &self.channels[self.submitted_count % self.channels.len()];
        self.submitted_count += 1;
        batch_sender.send(batch).map_err(|_| create_panic_error())
    }

    /// Blocks until the oldest outstanding batch is processed. Returns `None` if there is none.
    pub fn receive_output(&mut self) -> Result<Option<Output>> {
        if self.received_count == self.submitted_count {
            return Ok(None);
        }
        let (_, result_receiver) = &self.channels[self.received_count % self.channels.len()];
        self.received_count += 1;
        result_receiver.recv().map_err(|_| create_panic_error())?.map(Some)
    }
}

fn create_panic_error() -> Error {
    ErrorCode::Internal.into_error("A replay worker thread panicked. This is a bug in the SDK: please report it.")
}
