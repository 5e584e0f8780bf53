//! A set of processes and their descendants, in any process group or session.
//!
//! An error from this module means that the process table was unreadable. It is never treated as a process's exit.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::identity::ProcessIdentity;
use super::table;

const TERM_GRACE: Duration = Duration::from_secs(2);
const KILL_GRACE: Duration = Duration::from_millis(500);
/// How long a failed read of the process table is retried.
const READ_RETRY_TIMEOUT: Duration = Duration::from_secs(1);
const INITIAL_BACKOFF: Duration = Duration::from_millis(1);
const MAX_BACKOFF: Duration = Duration::from_millis(50);
/// Bounds the search when processes fork as fast as they are stopped.
const MAX_STOP_ROUNDS: usize = 16;

fn is_alive(identity: &ProcessIdentity) -> io::Result<bool> {
    Ok(table::read_process(identity.pid)?.is_some_and(|process| process.identity == *identity))
}

pub struct ProcessSet(RefCell<Vec<ProcessIdentity>>);

impl ProcessSet {
    pub fn new(members: impl IntoIterator<Item = ProcessIdentity>) -> Self {
        Self(RefCell::new(members.into_iter().collect()))
    }

    pub fn get_identities(&self) -> Vec<ProcessIdentity> {
        self.0.borrow().clone()
    }

    pub fn extend(&self, members: impl IntoIterator<Item = ProcessIdentity>) {
        self.0.borrow_mut().extend(members);
    }

    pub fn remove(&self, pid: Pid) {
        self.0.borrow_mut().retain(|member| member.pid != pid);
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    /// Removes exited members, and adds the descendants of the remaining ones. Returns the number of processes added.
    pub async fn add_descendants(&self) -> io::Result<usize> {
        let search_time = Instant::now();
        retry_read(|| {
            let mut members = self.0.borrow_mut();
            let (mut live_members, mut visited_pids) = (Vec::new(), HashSet::new());
            for member in members.iter() {
                if is_alive(member)? && visited_pids.insert(member.pid) {
                    live_members.push(*member);
                }
            }
            let (initial_count, mut index) = (live_members.len(), 0);
            while let Some(parent) = live_members.get(index).map(|parent| parent.pid) {
                for pid in
                    table::list_children(parent, search_time)?.into_iter().filter(|pid| visited_pids.insert(*pid))
                {
                    let child = table::read_process(pid)?.filter(|child| child.parent == Some(parent));
                    live_members.extend(child.map(|child| child.identity));
                }
                index += 1;
            }
            *members = live_members;
            Ok(members.len() - initial_count)
        })
        .await
    }

    /// Adds the processes in the session of `leader`, which must not have been reaped. Scans the entire process table.
    pub async fn add_session(&self, leader: Pid) -> io::Result<()> {
        // SAFETY: `getsid` takes no pointers. The `rustix` wrapper is unusable, because it cannot return 0, the session
        // id of kernel threads.
        let is_in_session = |pid: &Pid| unsafe { libc::getsid(pid.as_raw_pid()) } == leader.as_raw_pid();
        for pid in retry_read(table::list_pids).await?.into_iter().filter(is_in_session) {
            let process = retry_read(|| table::read_process(pid)).await?;
            self.extend(process.map(|process| process.identity));
        }
        Ok(())
    }

    /// Sends SIGTERM, and SIGKILL after `TERM_GRACE`.
    pub async fn terminate_all(&self) -> io::Result<()> {
        self.add_descendants().await?;
        // A stopped process handles SIGTERM only after SIGCONT.
        self.send_signals(&[Signal::TERM, Signal::CONT]).await?;
        if self.wait_for_exits(TERM_GRACE).await {
            return Ok(());
        }
        // Killing a parent reparents its unrecorded children, so all members are stopped and enumerated first.
        for _ in 0..MAX_STOP_ROUNDS {
            self.send_signals(&[Signal::STOP]).await?;
            if self.add_descendants().await? == 0 {
                break;
            }
        }
        self.send_signals(&[Signal::KILL]).await?;
        self.wait_for_exits(KILL_GRACE).await;
        Ok(())
    }

    /// Returns whether every member exited within `timeout`.
    pub async fn wait_for_exits(&self, timeout: Duration) -> bool {
        let (mut pending_members, mut backoff) = (self.get_identities(), Backoff::with_timeout(timeout));
        loop {
            // One running member suffices to keep waiting, so the others are not read.
            while pending_members.pop_if(|member| is_alive(member).is_ok_and(|alive| !alive)).is_some() {}
            if pending_members.is_empty() || !backoff.wait_for_retry().await {
                return pending_members.is_empty();
            }
        }
    }

    async fn send_signals(&self, signals: &[Signal]) -> io::Result<()> {
        for member in self.get_identities() {
            if retry_read(|| is_alive(&member)).await? {
                for signal in signals {
                    kill_process(member.pid, *signal).ok();
                }
            }
        }
        Ok(())
    }
}

async fn retry_read<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut backoff = Backoff::with_timeout(READ_RETRY_TIMEOUT);
    loop {
        match read() {
            Err(_) if backoff.wait_for_retry().await => {}
            result => return result,
        }
    }
}

/// Exponential backoff with a deadline.
struct Backoff {
    delay: Duration,
    deadline: Instant,
}

impl Backoff {
    fn with_timeout(timeout: Duration) -> Self {
        Self { delay: INITIAL_BACKOFF, deadline: Instant::now() + timeout }
    }

    /// Returns `false`, without sleeping, if the deadline has passed.
    async fn wait_for_retry(&mut self) -> bool {
        let Some(remaining) = self.deadline.checked_duration_since(Instant::now()) else { return false };
        tokio::time::sleep(self.delay.min(remaining)).await;
        self.delay = MAX_BACKOFF.min(self.delay * 2);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn skips_process_with_reused_pid() {
        let mut other = std::process::Command::new("sleep").arg("30").spawn().unwrap();
        let identity = table::read_process(Pid::from_child(&other)).unwrap().unwrap().identity;

        ProcessSet::new([ProcessIdentity { start_time: identity.start_time - 1, ..identity }])
            .terminate_all()
            .await
            .unwrap();
        assert!(other.try_wait().unwrap().is_none());

        ProcessSet::new([identity]).terminate_all().await.unwrap();
        assert!(!other.wait().unwrap().success());
    }
}
