//! Accounts for the files that a script creates or moves before its later commands run.
//!
//! Every other stage reads the file system as it is before the call. This stage adds the accesses that a path can
//! denote after the script's own writes. If it cannot follow a write, it adds an access of an unknown path.

mod checkouts;
mod expansions;
mod order;
mod propagation;
mod symlinks;
mod write_log;

pub use expansions::ShellExpansion;
pub use order::ExecutionOrder;
pub use propagation::propagate_changes;
