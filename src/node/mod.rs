//! The private binding that `js/core/native.ts` declares. No other module depends on napi.
//!
//! Data is exchanged as JSON text, because napi's own conversion is slower, sorts keys, and lets a `__proto__` key set
//! a prototype.

mod answer;
mod command;
mod delivery_queue;
mod dispatcher;
mod packed;
mod policy;
mod port;
mod saved_call;

use napi_derive::napi;

use crate::error::Error;
use crate::json::{Object, to_text};
use crate::wire::frame;

/// The entry point of the reaper process, which the watchdog starts after the host dies.
#[napi(catch_unwind)]
pub fn run_reaper() {
    // After EOF alone, the CLI would finish its turn without permission checks.
    let interrupt = frame::encode_request("sdk_reaper", Object::default().with("subtype", "interrupt"));
    crate::process::run_reaper(&interrupt, crate::session::CLOSE_GRACE_PERIOD);
}

/// Keeps the addon's file open, so that the reaper can load it after a deployment has deleted the path.
#[napi(catch_unwind)]
pub fn keep_addon_open(path: String) {
    crate::process::keep_addon_open(path.as_ref());
}

/// `js/core/errors.ts` parses the message into a `CortexCodeError`.
impl From<Error> for napi::Error {
    fn from(error: Error) -> Self {
        Self::from_reason(to_text(&error))
    }
}
