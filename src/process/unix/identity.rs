//! The entries of the process table.

use rustix::process::Pid;

/// A pid with its process's start time, which distinguishes the process from a later one that reuses the pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessIdentity {
    pub pid: Pid,
    pub start_time: u64,
}

/// A process that has not exited.
pub struct ProcessInfo {
    pub identity: ProcessIdentity,
    pub parent: Option<Pid>,
    /// The kernel has begun to terminate the process, and may have closed its descriptors.
    pub is_exiting: bool,
}
