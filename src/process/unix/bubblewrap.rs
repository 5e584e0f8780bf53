//! Spawns the CLI inside bubblewrap, and finds the processes that bubblewrap creates.
//!
//! The child of the host is bubblewrap's monitor, which exits with the CLI's status. Its child is the init process of
//! the PID namespace, whose first child is the CLI. Killing the init process kills every process in the namespace.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use serde::Deserialize;

use super::child::{Child, Command, Leadership};
use super::identity::ProcessIdentity;
use super::table;
use crate::sandbox::SandboxLaunch;

pub const SETUP_TIMEOUT: Duration = Duration::from_secs(30);
/// bubblewrap reports no event when its mounts are complete, so the init process is polled for its first child.
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);
/// The poll interval grows to this fraction of the elapsed time.
const POLL_INTERVAL_DIVISOR: u32 = 32;
/// bubblewrap exits with this code plus the number of the signal that killed the CLI.
const SIGNAL_EXIT_CODE_BASE: i32 = 128;
const MAX_STANDARD_SIGNAL: i32 = 31;

#[derive(Clone, Copy)]
pub struct SandboxProcesses {
    pub init: ProcessIdentity,
    pub cli: ProcessIdentity,
}

/// Returns the monitor, and the pipe on which it reports the init process.
pub fn spawn_bubblewrap(
    sandbox: &SandboxLaunch,
    cli_args: &[String],
    stdio: [BorrowedFd; 3],
) -> io::Result<(Child, PipeReader)> {
    let mut options_file = create_memory_file()?;
    options_file.write_all(&sandbox.options)?;
    options_file.rewind()?;
    let (info_reader, info_writer) = io::pipe()?;
    // If the host exits first, a write-only end would raise SIGPIPE in the monitor, and leave the init process blocked.
    let info_path = format!("/proc/self/fd/{}", info_writer.as_raw_fd());
    let info_file = File::options().read(true).write(true).open(info_path)?;
    drop(info_writer);
    let mut descriptors = [&stdio[..], &[options_file.as_fd(), info_file.as_fd()]].concat();
    let descriptor_count = descriptors.len() + sandbox.mask_descriptor_count;
    // A source above every target descriptor does not have to be duplicated for each of them.
    let empty_file = rustix::io::fcntl_dupfd_cloexec(File::open("/dev/null")?, descriptor_count as RawFd)?;
    descriptors.resize(descriptor_count, empty_file.as_fd());
    let argv = sandbox.argv.iter().map(OsStr::new).chain(cli_args.iter().map(OsStr::new)).collect();
    let command = Command {
        argv,
        env: Vec::new(),
        cwd: Path::new("/"),
        descriptors: &descriptors,
        leadership: Leadership::Session,
    };
    Ok((command.spawn_child()?, info_reader))
}

#[cfg(target_os = "linux")]
fn create_memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("bwrap-options", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn create_memory_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Blocks until bubblewrap has forked the CLI. Returns `None` if the sandbox has already exited.
pub fn wait_for_cli(info_reader: PipeReader, timeout: Duration) -> io::Result<Option<SandboxProcesses>> {
    #[derive(Deserialize)]
    struct SandboxInfo {
        #[serde(rename = "child-pid")]
        init_pid: i32,
    }

    let create_timeout_error =
        || io::Error::new(io::ErrorKind::TimedOut, format!("bubblewrap did not complete its setup within {timeout:?}"));
    if !wait_until_readable(&info_reader, timeout)? {
        return Err(create_timeout_error());
    }
    let mut info_bytes = Vec::new();
    BufReader::new(info_reader).read_until(b'}', &mut info_bytes)?;
    let info = serde_json::from_slice::<SandboxInfo>(&info_bytes).ok();
    let Some(init_pid) = info.and_then(|info| Pid::from_raw(info.init_pid.max(0))) else { return Ok(None) };
    let start_time = Instant::now();
    while let Some(init) = table::read_process(init_pid)? {
        if let Some(&cli_pid) = table::list_children(init_pid, Instant::now())?.first() {
            return Ok(
                table::read_process(cli_pid)?.map(|cli| SandboxProcesses { init: init.identity, cli: cli.identity })
            );
        }
        if start_time.elapsed() > timeout {
            return Err(create_timeout_error());
        }
        std::thread::sleep(MIN_POLL_INTERVAL.max(start_time.elapsed() / POLL_INTERVAL_DIVISOR));
    }
    Ok(None)
}

/// Returns `false` if `reader` has neither data nor EOF within `timeout`.
fn wait_until_readable(reader: &PipeReader, timeout: Duration) -> io::Result<bool> {
    let mut request = libc::pollfd { fd: reader.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    loop {
        // SAFETY: `request` is one valid `pollfd`, which outlives the call.
        let ready_count = unsafe { libc::poll(&mut request, 1, timeout.as_millis().try_into().unwrap_or(i32::MAX)) };
        match io::Error::last_os_error() {
            _ if ready_count >= 0 => return Ok(ready_count > 0),
            error if error.kind() == io::ErrorKind::Interrupted => {}
            error => return Err(error),
        }
    }
}

/// Converts the monitor's exit status to the CLI's.
pub fn decode_exit_status(status: ExitStatus) -> ExitStatus {
    match status.code().map(|code| code - SIGNAL_EXIT_CODE_BASE) {
        Some(signal @ 1..=MAX_STANDARD_SIGNAL) => ExitStatus::from_raw(signal),
        _ => status,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_millis(20);

    fn assert_timeout(info_reader: PipeReader) {
        let error = wait_for_cli(info_reader, TIMEOUT).err().unwrap();
        assert_eq!(error.to_string(), "bubblewrap did not complete its setup within 20ms");
    }

    #[test]
    fn times_out_if_init_process_is_never_reported() {
        let (info_reader, _info_writer) = io::pipe().unwrap();
        assert_timeout(info_reader);
    }

    #[test]
    fn times_out_if_init_process_never_forks_cli() {
        let mut init = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let (info_reader, mut info_writer) = io::pipe().unwrap();
        write!(info_writer, r#"{{"child-pid": {}}}"#, init.id()).unwrap();
        assert_timeout(info_reader);
        init.wait().unwrap();
    }
}
