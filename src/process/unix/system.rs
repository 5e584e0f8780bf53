//! Small wrappers around Unix error codes, pipes and signals.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::Errno;
use rustix::process::Signal;

/// Whether `error` reports the exhaustion of processes, descriptors or memory, so that a retry may succeed.
pub fn is_out_of_resources(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::AGAIN | Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOBUFS)
    )
}

/// Enlarges a pipe on Linux, which reduces context switches between the CLI and the reader.
pub fn set_pipe_capacity(pipe: &impl AsFd, bytes: usize) {
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(pipe, bytes).ok();
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, bytes);
}

pub fn get_signal_name(status: ExitStatus) -> Option<String> {
    const SIGNAL_NAMES: [(Signal, &str); 16] = [
        (Signal::HUP, "HUP"),
        (Signal::INT, "INT"),
        (Signal::QUIT, "QUIT"),
        (Signal::ILL, "ILL"),
        (Signal::TRAP, "TRAP"),
        (Signal::ABORT, "ABRT"),
        (Signal::BUS, "BUS"),
        (Signal::FPE, "FPE"),
        (Signal::KILL, "KILL"),
        (Signal::USR1, "USR1"),
        (Signal::SEGV, "SEGV"),
        (Signal::USR2, "USR2"),
        (Signal::PIPE, "PIPE"),
        (Signal::ALARM, "ALRM"),
        (Signal::TERM, "TERM"),
        (Signal::SYS, "SYS"),
    ];
    let number = status.signal()?;
    let entry = SIGNAL_NAMES.iter().find(|(signal, _)| signal.as_raw() == number);
    Some(entry.map_or_else(|| format!("signal {number}"), |(_, name)| format!("SIG{name}")))
}
