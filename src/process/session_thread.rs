//! Provides a thread and a runtime for each session, so that a blocked session delays no other.

use std::io;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::sync::lock_mutex;

/// Creating a thread and a runtime is a significant part of opening a session, so an idle one is kept this long for
/// reuse.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// Enough for three pipes, the CLI's pidfd and tokio's internal descriptors.
const MAX_IO_EVENTS: usize = 8;

type Work = Box<dyn FnOnce(io::Result<&Runtime>) + Send>;

/// At most one thread is idle at a time.
struct IdleThread {
    is_waiting: bool,
    next_work: Option<Work>,
}

static IDLE_THREAD: Mutex<IdleThread> = Mutex::new(IdleThread { is_waiting: false, next_work: None });
static WORK_ARRIVED: Condvar = Condvar::new();

/// Starts `work` on a thread immediately, or fails: it is never queued. `work` receives the error if the runtime cannot
/// be built.
pub fn run_on_dedicated_thread(work: impl FnOnce(io::Result<&Runtime>) + Send + 'static) -> io::Result<()> {
    let mut idle = lock_mutex(&IDLE_THREAD);
    let is_free = idle.is_waiting && idle.next_work.is_none();
    if is_free {
        idle.next_work = Some(Box::new(work));
        drop(idle);
        WORK_ARRIVED.notify_one();
        return Ok(());
    }
    drop(idle);
    std::thread::Builder::new().name("cortex-sdk".to_owned()).spawn(|| run_thread_loop(Box::new(work))).map(drop)
}

fn run_thread_loop(first_work: Work) {
    let runtime = match Builder::new_current_thread().enable_all().max_io_events_per_tick(MAX_IO_EVENTS).build() {
        Ok(runtime) => runtime,
        Err(error) => return first_work(Err(error)),
    };
    first_work(Ok(&runtime));
    // A runtime with a leftover task is not reused, so that the task cannot run during another session.
    while runtime.metrics().num_alive_tasks() == 0
        && let Some(work) = wait_for_work()
    {
        work(Ok(&runtime));
    }
}

fn wait_for_work() -> Option<Work> {
    let mut idle = lock_mutex(&IDLE_THREAD);
    if std::mem::replace(&mut idle.is_waiting, true) {
        return None;
    }
    let wait_result = WORK_ARRIVED.wait_timeout_while(idle, IDLE_TIMEOUT, |idle| idle.next_work.is_none());
    let (mut idle, _) = wait_result.unwrap_or_else(PoisonError::into_inner);
    idle.is_waiting = false;
    idle.next_work.take()
}
