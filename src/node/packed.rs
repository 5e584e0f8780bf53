//! Converts a batch to a JavaScript value: its text, or an array of its text followed by its long strings.

use napi::bindgen_prelude::ToNapiValue;
use napi::{Env, JsString, JsValue, sys};

use crate::json::string::LongString;
use crate::wire::Batch;

pub struct PackedBatch(pub Batch);

impl ToNapiValue for PackedBatch {
    unsafe fn to_napi_value(raw_env: sys::napi_env, Self(batch): Self) -> napi::Result<sys::napi_value> {
        let env = Env::from_raw(raw_env);
        let (text, long_strings) = batch.into_parts();
        let text = match text.is_ascii() {
            true => env.create_string_latin1(text)?,
            false => env.create_string(String::from_utf8_lossy(&text))?,
        };
        if long_strings.is_empty() {
            return Ok(text.raw());
        }
        let long_strings = long_strings.into_iter().map(|string| match string {
            LongString::Ascii(text) => env.create_string_latin1(text),
            LongString::Utf16(units) => env.create_string_utf16(units),
        });
        let strings: Vec<JsString> = [Ok(text)].into_iter().chain(long_strings).collect::<napi::Result<_>>()?;
        // SAFETY: napi passes a live `raw_env` on that environment's thread, and `strings` were created in it.
        unsafe { Vec::to_napi_value(raw_env, strings) }
    }
}
