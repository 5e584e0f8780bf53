//! A session's FIFO queue of jobs. They run on the session's thread and outside its lock, so slow I/O blocks neither
//! JavaScript nor another session.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::SystemTime;

use tokio::sync::Notify;

use crate::session::{Job, Notification};
use crate::sync::lock_mutex;

pub enum QueuedWork {
    Job(Option<u32>, Job),
    /// An outgoing frame to append to the wire log.
    SentFrame(Vec<u8>, SystemTime),
    /// The session's final notification, which must follow every earlier job.
    End(Notification),
}

#[derive(Default)]
pub struct JobQueue {
    queue: Mutex<VecDeque<QueuedWork>>,
    work_available: Notify,
}

impl JobQueue {
    pub fn push(&self, work: QueuedWork) {
        lock_mutex(&self.queue).push_back(work);
    }

    pub fn pop(&self) -> Option<QueuedWork> {
        lock_mutex(&self.queue).pop_front()
    }

    pub fn wake_worker(&self) {
        if !lock_mutex(&self.queue).is_empty() {
            self.work_available.notify_one();
        }
    }

    pub async fn wait_for_work(&self) {
        self.work_available.notified().await;
    }
}
