//! Types and limits that every stage uses.

pub mod budget;
pub mod excerpt;
pub mod limits;
pub mod match_result;
pub mod platform;
pub mod reason;
pub mod wildcard;

pub use excerpt::*;
pub use match_result::*;
pub use platform::*;
pub use reason::*;
