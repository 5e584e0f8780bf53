//! Updates to a saved call, which may outlive the session that saved it.

use napi_derive::napi;

use crate::json::parse_argument;
use crate::options;

/// Returns `saved` with the `restrictions` of a `Restrict` notification added.
#[napi(catch_unwind)]
pub fn restrict_saved_call(saved: String, restrictions: String) -> napi::Result<String> {
    Ok(options::restrict_saved_call(&saved, parse_argument(&restrictions)?)?)
}
