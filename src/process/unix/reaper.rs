//! The reaper, which the watchdog executes after the host dies. Its stdout is the receiving socket of the
//! `HandoffQueue`.

use std::time::Duration;

use rustix::io::Errno;

use super::identity::ProcessIdentity;
use super::process_set::ProcessSet;
use super::queue::HandoffContents;
use super::table;

/// Sends `last_frame` and EOF to each CLI, waits up to `grace` for them to exit, and terminates the remaining
/// processes.
pub fn run_reaper(last_frame: &[u8], grace: Duration) {
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_time().build() else { return };
    // Receiving the pipes may exhaust this process's descriptor limit.
    table::reserve_descriptors().ok();
    let HandoffContents { mut processes, mut pipes, starting_pipe_inodes } =
        HandoffContents::from_receiver(rustix::stdio::stdout());
    processes.extend(find_starting_processes(&starting_pipe_inodes));
    let registered_processes = ProcessSet::new(processes.clone());
    let with_descendants = ProcessSet::new(processes);
    runtime.block_on(async {
        with_descendants.add_descendants().await.ok();
        // Only the stdin pipes are writable, and each is closed after the write. The others stay open for the CLI's
        // output.
        pipes.retain(|pipe| rustix::io::write(pipe, last_frame) == Err(Errno::BADF));
        registered_processes.wait_for_exits(grace).await;
        // bubblewrap may have created its init process after the first search, and exited since.
        with_descendants.extend(find_starting_processes(&starting_pipe_inodes));
        with_descendants.terminate_all().await.ok();
    });
}

fn find_starting_processes(pipe_inodes: &[u64]) -> Vec<ProcessIdentity> {
    if pipe_inodes.is_empty() {
        return Vec::new();
    }
    let find_process = |pid| {
        // The identity is read first, so that it never belongs to a later process with the same pid.
        let process = table::read_process(pid).ok()??;
        table::has_standard_pipe(pid, pipe_inodes).then_some(process.identity)
    };
    table::list_pids().unwrap_or_default().into_iter().filter_map(find_process).collect()
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::process::{Command, Stdio};

    use super::super::queue::HandoffQueue;
    use super::*;

    #[test]
    fn finds_only_process_whose_pipe_is_enqueued_as_starting() {
        let spawn_child = || Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let (mut registered, mut starting) = (spawn_child(), spawn_child());
        let mut queue = HandoffQueue::new().unwrap();
        let [pipe, starting_pipe] = [&registered, &starting].map(|child| child.stdin.as_ref().unwrap().as_fd());
        queue.replace_contents(&[], &[pipe], &[starting_pipe]).unwrap();
        let inodes = HandoffContents::from_receiver(queue.get_receiver_fd()).starting_pipe_inodes;
        let pids: Vec<_> = find_starting_processes(&inodes).iter().map(|process| process.pid).collect();
        assert_eq!(pids, [rustix::process::Pid::from_child(&starting)]);
        assert!(registered.wait().unwrap().success() && starting.wait().unwrap().success());
    }
}
