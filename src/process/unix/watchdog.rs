//! Terminates the CLIs if the host dies without closing them.
//!
//! The host runs no code on SIGKILL, so an idle `sh` blocks on a pipe from the host. At EOF it executes the reaper: a
//! new Node process that loads this addon.
//!
//! A CLI whose pipes had closed would have exited by then, and its descendants could no longer be found. The list of
//! CLIs is therefore stored in a [`HandoffQueue`] together with copies of their pipes, which keeps the pipes open until
//! the reaper has recorded the descendants.
//!
//! The pipes are enqueued before the CLI is spawned, so the reaper finds a CLI whose pid was never enqueued as the
//! process that holds them. The reaper cannot start too early for that: until the new process executes its program, it
//! has a copy of the write end of the watchdog's pipe.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use tokio::sync::oneshot;

use super::child::{Child, Command, Leadership};
use super::identity::ProcessIdentity;
use super::queue::HandoffQueue;
use super::system::is_out_of_resources;
use crate::process::cli_process::ReaperConfig;
use crate::sync::lock_mutex;

/// Every change enqueues a watchdog's entire list again. This limit keeps that cost constant for any number of
/// sessions.
const MAX_CLIS_PER_WATCHDOG: usize = 128;
/// The minimum interval between attempts to start the shell.
const RESTART_INTERVAL: Duration = Duration::from_millis(250);

/// `start_shell` lists the script's descriptors. A deployment may delete the runtime and the addon before the reaper
/// starts, so both are also passed as open descriptors.
const WAIT_SCRIPT: &str = r#"trap '' HUP INT TERM
read -r _
read -r _ <&3 || exit
command -v "$1" >/dev/null && exec "$1" -e "$2"
exec /dev/fd/5 -e "$2""#;
const REAP_SCRIPT: &str = r#"const m = { exports: {} };
try { process.dlopen(m, "/dev/fd/4"); } catch { process.dlopen(m, process.env.ADDON); }
m.exports.runReaper();"#;

static WATCHDOGS: Mutex<BTreeMap<UniqueId, Watchdog>> = Mutex::new(BTreeMap::new());
static ADDON_FILE: OnceLock<File> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct UniqueId(u64);

impl UniqueId {
    fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

/// Owns every descriptor that its shell inherits, so that a restart needs no new descriptor. Dropping it causes the
/// shell to exit.
struct Watchdog {
    entries: BTreeMap<UniqueId, CliEntry>,
    queue: HandoffQueue,
    /// Nothing is written to this pipe. The shell reads EOF when the host dies.
    liveness_pipe: (PipeReader, PipeWriter),
    /// Contains one line while `entries` is not empty, so that a clean exit starts no reaper.
    armed_pipe: (PipeReader, PipeWriter),
    is_armed: bool,
    has_shell: bool,
    null_device: File,
    runtime_file: Option<File>,
    runtime: PathBuf,
    addon: PathBuf,
}

/// The processes and the pipe copies of one CLI.
struct CliEntry {
    /// `None` while the CLI is being started.
    processes: Option<Vec<ProcessIdentity>>,
    pipes: Vec<OwnedFd>,
    watchdog_failure: Option<oneshot::Sender<io::Error>>,
}

/// Keeps a CLI registered with a watchdog until it is dropped.
pub struct WatchdogRegistration {
    watchdog: UniqueId,
    entry: UniqueId,
}

/// Must be called when the addon is loaded, while `path` still refers to it.
pub fn keep_addon_open(path: &Path) {
    if let Ok(file) = File::open(path) {
        ADDON_FILE.get_or_init(|| file);
    }
}

/// Fails on resource exhaustion. Any other failure to start a watchdog is sent to `watchdog_failure`, and `None` is
/// returned.
pub fn register_cli(
    pipes: Vec<OwnedFd>,
    reaper: &ReaperConfig,
    watchdog_failure: oneshot::Sender<io::Error>,
) -> io::Result<Option<WatchdogRegistration>> {
    let mut watchdogs = lock_mutex(&WATCHDOGS);
    let available =
        watchdogs.iter_mut().find(|(_, watchdog)| watchdog.has_shell && watchdog.entries.len() < MAX_CLIS_PER_WATCHDOG);
    let (id, watchdog) = match available {
        Some((id, watchdog)) => (*id, watchdog),
        None => match Watchdog::start_watchdog(reaper) {
            Ok((id, watchdog)) => (id, watchdogs.entry(id).or_insert(watchdog)),
            Err(error) if is_out_of_resources(&error) => return Err(error),
            Err(error) => {
                watchdog_failure.send(error).ok();
                return Ok(None);
            }
        },
    };
    let entry = UniqueId::new();
    watchdog.entries.insert(entry, CliEntry { processes: None, pipes, watchdog_failure: Some(watchdog_failure) });
    watchdog.publish_entries();
    Ok(Some(WatchdogRegistration { watchdog: id, entry }))
}

impl WatchdogRegistration {
    pub fn set_processes(&self, processes: Vec<ProcessIdentity>) {
        self.update_entry(|entry| entry.processes = Some(processes));
    }

    /// Closes the pipe copies, so that the CLI can read EOF. `processes` must already include its descendants.
    pub fn release_pipes(&self, processes: Vec<ProcessIdentity>) {
        self.update_entry(|entry| (entry.processes, entry.pipes) = (Some(processes), Vec::new()));
    }

    fn update_entry(&self, update: impl FnOnce(&mut CliEntry)) {
        if let Some(watchdog) = lock_mutex(&WATCHDOGS).get_mut(&self.watchdog) {
            watchdog.entries.get_mut(&self.entry).map(update);
            watchdog.publish_entries();
        }
    }
}

impl Drop for WatchdogRegistration {
    fn drop(&mut self) {
        let mut watchdogs = lock_mutex(&WATCHDOGS);
        let Some(watchdog) = watchdogs.get_mut(&self.watchdog) else { return };
        watchdog.entries.remove(&self.entry);
        watchdog.publish_entries();
        // One idle watchdog is kept for the next session.
        if watchdog.entries.is_empty() && watchdogs.values().filter(|watchdog| watchdog.entries.is_empty()).count() > 1
        {
            watchdogs.remove(&self.watchdog);
        }
    }
}

impl Watchdog {
    fn start_watchdog(reaper: &ReaperConfig) -> io::Result<(UniqueId, Self)> {
        let runtime = reaper.locate_runtime()?;
        // `/proc/self/exe` can be opened even if a deployment has already deleted the host's executable.
        let runtime_file_path = if reaper.runtime.is_absolute() { Path::new("/proc/self/exe") } else { runtime };
        let watchdog = Self {
            entries: BTreeMap::new(),
            queue: HandoffQueue::new()?,
            liveness_pipe: io::pipe()?,
            armed_pipe: io::pipe()?,
            is_armed: false,
            has_shell: true,
            null_device: File::options().write(true).open("/dev/null")?,
            runtime_file: File::open(runtime_file_path).ok(),
            runtime: runtime.to_owned(),
            addon: reaper.addon.clone(),
        };
        // The thread is spawned first, so that every shell has a thread that reaps it.
        let (id, (shell_sender, shell_receiver)) = (UniqueId::new(), mpsc::channel());
        let run_supervisor = move || shell_receiver.recv().map(|shell| supervise_shell(id, shell));
        std::thread::Builder::new().name("cortex-sdk-dog".to_owned()).spawn(run_supervisor)?;
        shell_sender.send(watchdog.start_shell()?).ok();
        Ok((id, watchdog))
    }

    fn start_shell(&self) -> io::Result<Child> {
        let mut argv = Vec::from(["/bin/sh", "-c", WAIT_SCRIPT, "cortex-sdk-watchdog"].map(OsStr::new));
        argv.extend([self.runtime.as_os_str(), REAP_SCRIPT.as_ref()]);
        let library_path = std::env::var_os("LD_LIBRARY_PATH");
        let mut env = vec![(OsStr::new("ADDON"), self.addon.as_os_str())];
        // These variables make Electron and compiled Bun programs behave as generic JavaScript runtimes.
        env.extend(["ELECTRON_RUN_AS_NODE", "BUN_BE_BUN"].map(|name| (OsStr::new(name), OsStr::new("1"))));
        env.extend(library_path.as_deref().map(|path| (OsStr::new("LD_LIBRARY_PATH"), path)));
        let descriptors = &[
            self.liveness_pipe.0.as_fd(),
            self.queue.get_receiver_fd(),
            self.null_device.as_fd(),
            self.armed_pipe.0.as_fd(),
            ADDON_FILE.get().unwrap_or(&self.null_device).as_fd(),
            self.runtime_file.as_ref().unwrap_or(&self.null_device).as_fd(),
        ];
        // The shell stays in the host's session, where the kernel sends SIGCONT to a stopped process group that becomes
        // orphaned.
        Command { argv, env, cwd: Path::new("/"), descriptors, leadership: Leadership::Group }.spawn_child()
    }

    fn publish_entries(&mut self) {
        let (mut processes, mut pipes, mut starting_pipes) = (Vec::new(), Vec::new(), Vec::new());
        for entry in self.entries.values() {
            processes.extend(entry.processes.iter().flatten());
            let target = if entry.processes.is_some() { &mut pipes } else { &mut starting_pipes };
            target.extend(entry.pipes.iter().map(AsFd::as_fd));
        }
        let enqueue_result = self.queue.replace_contents(&processes, &pipes, &starting_pipes);
        if let Err(error) = self.update_armed_state().and(enqueue_result) {
            self.report_failure(&error);
        }
    }

    fn update_armed_state(&mut self) -> io::Result<()> {
        let is_needed = !self.entries.is_empty();
        match (self.is_armed, is_needed) {
            (false, true) => self.armed_pipe.1.write_all(b"\n")?,
            (true, false) => self.armed_pipe.0.read_exact(&mut [0])?,
            _ => {}
        }
        self.is_armed = is_needed;
        Ok(())
    }

    /// Sends `cause` to each session at most once.
    fn report_failure(&mut self, cause: &io::Error) {
        for watchdog_failure in self.entries.values_mut().filter_map(|entry| entry.watchdog_failure.take()) {
            watchdog_failure.send(io::Error::new(cause.kind(), cause.to_string())).ok();
        }
    }
}

/// Restarts the shell whenever it exits, until the watchdog `id` is dropped.
fn supervise_shell(id: UniqueId, first_shell: Child) {
    let mut shell = Some(first_shell);
    let mut next_restart = Instant::now();
    loop {
        if let Some(shell) = shell.take() {
            // A stopped shell would not detect the host's death, and the kernel does not always resume it.
            shell.wait_for_exit(|| kill_process(shell.pid, Signal::CONT).unwrap_or_default()).ok();
            shell.reap_process();
        }
        std::thread::sleep(next_restart.saturating_duration_since(Instant::now()));
        next_restart = Instant::now() + RESTART_INTERVAL;
        let mut watchdogs = lock_mutex(&WATCHDOGS);
        let Some(watchdog) = watchdogs.get_mut(&id) else { return };
        shell = watchdog.start_shell().inspect_err(|error| watchdog.report_failure(error)).ok();
        watchdog.has_shell = shell.is_some();
    }
}
