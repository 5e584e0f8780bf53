//! The timeout options and their limits.

use std::time::Duration;

use super::host::{Host, INITIALIZE_TIMEOUT_VARIABLE};
use super::reader::{OptionReader, create_option_error};
use crate::error::Result;

/// The maximum of every timeout option, and the default of `approvalTimeoutMs`.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// The timeout that the SDK registers with the CLI for its hooks. It exceeds `MAX_TIMEOUT`, so that the SDK denies a
/// call before the CLI times out.
pub const CLI_HOOK_TIMEOUT: Duration = Duration::from_secs(25 * 3600);
const DEFAULT_INITIALIZE_TIMEOUT: Duration = Duration::from_secs(60);

pub fn read_approval_timeout(reader: &mut OptionReader) -> Result<Duration> {
    let expected = "a number of milliseconds above 0 and up to 86400000 (24 hours)";
    let Some(milliseconds) = reader.read_option::<f64>("approvalTimeoutMs", expected)? else { return Ok(MAX_TIMEOUT) };
    validate_timeout(milliseconds / 1000.0)
        .ok_or_else(|| create_option_error("approvalTimeoutMs", format!("expected {expected}, got {milliseconds}")))
}

pub fn read_initialize_timeout(host: &Host) -> Result<Duration> {
    let Some(text) = host.get_variable(INITIALIZE_TIMEOUT_VARIABLE) else { return Ok(DEFAULT_INITIALIZE_TIMEOUT) };
    text.trim().parse().ok().and_then(|milliseconds: f64| validate_timeout(milliseconds / 1000.0)).ok_or_else(|| {
        let cause = format!("expected a number of milliseconds up to 24 hours, got {text:?}");
        create_option_error(INITIALIZE_TIMEOUT_VARIABLE, cause)
    })
}

/// Returns `None` unless `seconds` is above 0 and at most `MAX_TIMEOUT`.
pub fn validate_timeout(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero() && *timeout <= MAX_TIMEOUT)
}
