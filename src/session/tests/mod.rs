//! Tests the state machine with a virtual clock. Other behaviour is tested through the public API.

mod correlation;
mod harness;
mod interleavings;
mod lease;
mod precedence;
mod timing;
