//! Calls a JS thread on behalf of all its sessions. One wakeup drains their shared `DeliveryQueue`.
//!
//! Waking the thread costs more than processing an event, so wakeups for events are throttled. Notifications are never
//! deferred.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use napi::Status;
use napi::bindgen_prelude::{External, FnArgs, Function};
use napi::threadsafe_function::{ThreadsafeCallContext, ThreadsafeFunction, ThreadsafeFunctionCallMode};

use super::delivery_queue::{Delivery, DeliveryQueue};
use super::packed::PackedBatch;
use crate::driver::Listener;
use crate::json::Object;
use crate::sync::lock_mutex;
use crate::wire::Batch;

/// With timer slack added, the interval stays below one millisecond.
const MIN_WAKEUP_INTERVAL: Duration = Duration::from_micros(800);
/// Node runs up to 1,000 consecutive calls of a threadsafe function before its event loop continues, and one call serves
/// many sessions. After this many sessions, the calls therefore move to the other function, which has its own handle.
const MAX_CONSECUTIVE_SESSIONS: usize = 256;

/// `(sessions_with_events, notifications, large_input)`. At most one of the first two is set.
pub type DispatchArguments = FnArgs<(Option<Vec<u32>>, Option<PackedBatch>, Option<External<Object>>)>;
/// The queue is unbounded, because a bounded one drops items. The reference is strong, so that Node cannot exit during
/// a turn.
type Dispatch = ThreadsafeFunction<(), (), DispatchArguments, Status, false, false>;

pub struct Dispatcher {
    state: Mutex<DispatcherState>,
    /// This lock is never held together with `state`: a call wakes the JS thread, which needs `state` at once.
    functions: Mutex<Vec<Dispatch>>,
    is_contended: AtomicBool,
}

struct DispatcherState {
    queue: DeliveryQueue,
    /// A call of one of `functions` is queued. It takes one delivery, and queues the next call if more remain.
    is_call_queued: bool,
    /// The number of sessions in all deliveries so far. It selects one of `functions`.
    delivered_count: usize,
    next_wakeup_time: Instant,
    /// This dispatcher is already queued in `WAKEUP_SCHEDULER`, so queuing it again would wake that thread needlessly.
    is_scheduled: bool,
}

impl Dispatcher {
    /// `dispatch` must never throw, because an uncaught exception would terminate the process.
    pub fn new(dispatch: Function<DispatchArguments, ()>) -> napi::Result<Arc<Self>> {
        let state = DispatcherState {
            queue: DeliveryQueue::default(),
            is_call_queued: false,
            delivered_count: 0,
            next_wakeup_time: Instant::now(),
            is_scheduled: false,
        };
        let dispatcher =
            Arc::new(Self { state: Mutex::new(state), functions: Mutex::default(), is_contended: false.into() });
        let build_function = || {
            let dispatcher = Arc::downgrade(&dispatcher);
            dispatch.build_threadsafe_function().build_callback(move |_: ThreadsafeCallContext<()>| {
                Ok(convert_delivery(dispatcher.upgrade().and_then(|dispatcher| dispatcher.take_delivery())))
            })
        };
        *lock_mutex(&dispatcher.functions) = vec![build_function()?, build_function()?];
        Ok(dispatcher)
    }

    /// Releases the threadsafe functions immediately, even if other threads still reference `self`.
    pub fn release_functions(&self) {
        lock_mutex(&self.functions).clear();
    }

    /// Whether the latest notifications were for several sessions, which were therefore waiting for the JS thread.
    pub fn is_contended(&self) -> bool {
        self.is_contended.load(Ordering::Relaxed)
    }

    fn queue_call_if_needed(&self, mut state: MutexGuard<DispatcherState>) {
        if !state.queue.has_delivery() || std::mem::replace(&mut state.is_call_queued, true) {
            return;
        }
        let function_index = state.delivered_count / MAX_CONSECUTIVE_SESSIONS % 2;
        drop(state);
        if let Some(function) = lock_mutex(&self.functions).get(function_index) {
            // The call fails only after the JS thread has exited, when its cleanup hook has already closed the session.
            function.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }

    /// Runs on the JS thread, at the start of each queued call.
    fn take_delivery(&self) -> Option<Delivery> {
        let mut state = lock_mutex(&self.state);
        let delivery = state.queue.pop_delivery();
        let session_count = match &delivery {
            Some(Delivery::Events(sessions)) => {
                state.next_wakeup_time = Instant::now() + MIN_WAKEUP_INTERVAL;
                sessions.len()
            }
            Some(Delivery::Notifications(group)) => {
                self.is_contended.store(group.sessions.len() > 1, Ordering::Relaxed);
                group.sessions.len()
            }
            None => 0,
        };
        state.delivered_count = state.delivered_count.wrapping_add(session_count.min(MAX_CONSECUTIVE_SESSIONS));
        state.is_call_queued = false;
        self.queue_call_if_needed(state);
        delivery
    }

    fn flush_wakeups(&self, mut state: MutexGuard<DispatcherState>) {
        state.queue.mark_wakeup_due();
        self.queue_call_if_needed(state);
    }
}

fn convert_delivery(delivery: Option<Delivery>) -> DispatchArguments {
    FnArgs::from(match delivery {
        Some(Delivery::Events(sessions)) => (Some(sessions), None, None),
        Some(Delivery::Notifications(group)) => {
            // The size hint lets the garbage collector account for the native memory.
            let to_external = |input: Object| External::new_with_size_hint(input.clone(), input.estimate_byte_size());
            (None, Some(PackedBatch(group.batch)), group.large_input.map(to_external))
        }
        None => (None, None, None),
    })
}

/// Runs deferred wakeups on a dedicated thread, because tokio's timers have a resolution of one millisecond.
static WAKEUP_SCHEDULER: LazyLock<Sender<(Instant, Arc<Dispatcher>)>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<(Instant, Arc<Dispatcher>)>();
    let run_scheduler = move || {
        for (wakeup_time, dispatcher) in receiver {
            std::thread::sleep(wakeup_time.saturating_duration_since(Instant::now()));
            let mut state = lock_mutex(&dispatcher.state);
            state.is_scheduled = false;
            dispatcher.flush_wakeups(state);
        }
    };
    // If the thread cannot be spawned, `send` fails and every wakeup is delivered immediately.
    std::thread::Builder::new().name("cortex-sdk-pace".to_owned()).spawn(run_scheduler).ok();
    sender
});

/// Connects one session to the shared dispatcher.
pub struct SessionListener {
    pub dispatcher: Arc<Dispatcher>,
    pub session: u32,
}

impl Listener for SessionListener {
    fn send_notification(&self, notification: Batch, large_input: Option<Object>) {
        let mut state = lock_mutex(&self.dispatcher.state);
        state.queue.push_notification(self.session, notification, large_input);
        self.dispatcher.queue_call_if_needed(state);
    }

    fn schedule_wakeup(&self) {
        let mut state = lock_mutex(&self.dispatcher.state);
        state.queue.push_readable_session(self.session);
        let is_due = Instant::now() >= state.next_wakeup_time;
        if !is_due && !state.is_scheduled {
            state.is_scheduled = WAKEUP_SCHEDULER.send((state.next_wakeup_time, Arc::clone(&self.dispatcher))).is_ok();
        }
        if is_due || !state.is_scheduled {
            self.dispatcher.flush_wakeups(state);
        }
    }

    fn flush_wakeups(&self) {
        self.dispatcher.flush_wakeups(lock_mutex(&self.dispatcher.state));
    }
}
