//! Reads the process table through `libproc`.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::time::Instant;

use rustix::process::Pid;

use super::identity::{ProcessIdentity, ProcessInfo};

/// A no-op: `libproc` needs no descriptor.
pub fn reserve_descriptors() -> io::Result<()> {
    Ok(())
}

pub fn read_process(pid: Pid) -> io::Result<Option<ProcessInfo>> {
    const SIZE: c_int = size_of::<libc::proc_bsdinfo>() as c_int;
    const PROC_FLAG_INEXIT: u32 = 4;
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
    // SAFETY: `info` is writable for `SIZE` bytes.
    let written =
        unsafe { libc::proc_pidinfo(pid.as_raw_pid(), libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), SIZE) };
    if written != SIZE {
        return Ok(None);
    }
    // SAFETY: `written == SIZE`, so the kernel has initialised all of `info`.
    let info = unsafe { info.assume_init() };
    let identity = ProcessIdentity { pid, start_time: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec };
    let parent = Pid::from_raw(info.pbi_ppid.cast_signed());
    let is_exiting = info.pbi_flags & PROC_FLAG_INEXIT != 0;
    Ok((info.pbi_status != libc::SZOMB).then_some(ProcessInfo { identity, parent, is_exiting }))
}

/// The descriptors of other processes are not inspected on macOS, so a CLI is found only by its pid.
pub fn has_standard_pipe(_pid: Pid, _pipe_inodes: &[u64]) -> bool {
    false
}

pub fn list_pids() -> io::Result<Vec<Pid>> {
    // SAFETY: `collect_pids` passes a `buffer` that is writable for `bytes`.
    Ok(collect_pids(|buffer, bytes| unsafe { libc::proc_listallpids(buffer, bytes) }))
}

pub fn list_children(parent: Pid, _search_time: Instant) -> io::Result<Vec<Pid>> {
    // SAFETY: `collect_pids` passes a `buffer` that is writable for `bytes`.
    Ok(collect_pids(|buffer, bytes| unsafe { libc::proc_listchildpids(parent.as_raw_pid(), buffer, bytes) }))
}

/// Calls `fill_buffer` with a growing buffer until the pids no longer fill it.
fn collect_pids(fill_buffer: impl Fn(*mut c_void, c_int) -> c_int) -> Vec<Pid> {
    // Unused elements remain 0, which `Pid::from_raw` rejects.
    let mut pids = vec![0_i32; 1024];
    while fill_buffer(pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()) as c_int) >= pids.len() as c_int {
        pids = vec![0; pids.len() * 4];
    }
    pids.into_iter().filter_map(Pid::from_raw).collect()
}
