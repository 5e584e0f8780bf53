//! Applies the callbacks' answers and writes their replies, on behalf of a JS thread that has other sessions to serve.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock};

use super::session_driver::Driver;

/// A larger answer is applied on the calling thread, so that it does not delay the replies of other JS threads.
const MAX_DEFERRED_ANSWER_BYTES: usize = 32 * 1024;

/// Steps each driver that it receives. Sending to a thread that is awake needs no system call, so a burst of answers
/// costs the JS thread one.
static ANSWER_THREAD: LazyLock<Sender<Arc<Driver>>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<Arc<Driver>>();
    let apply_answers = move || receiver.iter().for_each(|driver| _ = driver.step_session(|_| ()));
    // If the thread cannot be spawned, `send` fails and every answer is applied on the calling thread.
    std::thread::Builder::new().name("cortex-sdk-ack".to_owned()).spawn(apply_answers).ok();
    sender
});

impl Driver {
    /// `answer` is the result of callback `id` as JSON, or `None` if it failed. `should_defer` saves the caller's time,
    /// and adds a thread's wakeup to the reply's latency.
    pub fn submit_answer(self: Arc<Self>, id: u32, answer: Option<String>, should_defer: bool) {
        let is_small = answer.as_ref().is_none_or(|json| json.len() <= MAX_DEFERRED_ANSWER_BYTES);
        self.queue_answer(id, answer);
        if !(should_defer && is_small && ANSWER_THREAD.send(Arc::clone(&self)).is_ok()) {
            self.step_session(|_| ());
        }
    }
}
