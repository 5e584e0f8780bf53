//! Waits asynchronously for a child's exit, without SIGCHLD.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::io::unix::AsyncFd;
use tokio::sync::SetOnce;

use super::child::Child;

pub struct ExitWatcher {
    child: Child,
    source: ExitSource,
}

enum ExitSource {
    /// Becomes readable when the child exits. Requires Linux 5.3.
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS has no pidfd"))]
    Pidfd(AsyncFd<OwnedFd>),
    /// Set by a thread that blocks until the child exits.
    Thread(Arc<SetOnce<()>>),
}

impl ExitWatcher {
    pub fn new(child: Child) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = rustix::process::pidfd_open(child.pid, rustix::process::PidfdFlags::empty())
            // SAFETY: an `OwnedFd` refers to the same open descriptor until it is dropped.
            && let Ok(pidfd) = unsafe { AsyncFd::register_with_interest(pidfd, tokio::io::Interest::READABLE) }
        {
            return Ok(Self { child, source: ExitSource::Pidfd(pidfd) });
        }
        Self::with_thread(child)
    }

    fn with_thread(child: Child) -> io::Result<Self> {
        let exited = Arc::new(SetOnce::new());
        let source = ExitSource::Thread(Arc::clone(&exited));
        std::thread::Builder::new().name("cortex-sdk-wait".to_owned()).spawn(move || {
            child.wait_for_exit(|| {}).ok();
            exited.set(()).ok();
        })?;
        Ok(Self { child, source })
    }

    /// Does not reap the child. An error means that other code has already reaped it.
    pub async fn wait_for_exit(&self) -> io::Result<()> {
        match &self.source {
            ExitSource::Pidfd(pidfd) => drop(pidfd.readable().await),
            ExitSource::Thread(exited) => *exited.wait().await,
        }
        self.child.wait_for_exit(|| {})
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::time::Duration;

    use rustix::process::{Signal, kill_process};

    use super::*;
    use crate::process::unix::child::{Command, Leadership};

    #[tokio::test]
    async fn ignores_stop_with_or_without_pidfd() {
        for create_watcher in [ExitWatcher::new, ExitWatcher::with_thread] {
            let argv = vec!["/bin/sleep".as_ref(), "30".as_ref()];
            let child =
                Command { argv, env: Vec::new(), cwd: Path::new("/"), descriptors: &[], leadership: Leadership::Group }
                    .spawn_child()
                    .unwrap();
            let watcher = create_watcher(child).unwrap();
            kill_process(child.pid, Signal::STOP).unwrap();
            let while_stopped = tokio::time::timeout(Duration::from_millis(50), watcher.wait_for_exit()).await;
            kill_process(child.pid, Signal::KILL).unwrap();
            assert!(while_stopped.is_err());
            watcher.wait_for_exit().await.unwrap();
            assert_eq!(child.reap_process().unwrap().signal(), Some(libc::SIGKILL));
        }
    }
}
