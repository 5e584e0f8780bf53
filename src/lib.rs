//! The native core of cortex-code-agent-sdk. `docs/architecture.md` describes its modules.

// A test build registers no exports with Node, so code that only JavaScript calls would be reported as dead.
#![cfg_attr(test, allow(dead_code))]

mod audit;
mod driver;
mod error;
mod json;
mod log_file;
mod name_matching;
mod node;
mod options;
mod policy;
mod process;
mod replay;
mod sandbox;
mod secrets;
mod session;
mod settings_json;
mod sync;
mod trust;
mod wire;
