//! Recursive reads: the restricted files that a call opens without naming them.

mod reach;
mod restrictions;
mod summary;

pub use reach::{RestrictedFile, RestrictedRead, find_restricted_reads};
pub use restrictions::ReadRestrictions;
pub use summary::{Retry, apply_restricted_reads, list_restricted_effects};
