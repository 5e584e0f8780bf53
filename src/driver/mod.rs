//! Connects a session's state machine to the CLI's process, to timers and to JavaScript.
//!
//! Each session has a dedicated thread. The JS thread also steps a session directly, under the session's lock, so that
//! a callback's answer reaches the CLI without waking a second thread. While it serves several sessions at once, it
//! passes their answers to one shared thread instead.

mod answer_thread;
mod job_queue;
mod listener;
mod mailbox;
mod output;
mod session_driver;
mod stdin;
mod supervisor;
#[cfg(test)]
mod tests;
mod typed_invocation;
mod wire_log;

pub use listener::Listener;
pub use session_driver::Driver;
