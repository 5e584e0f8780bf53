//! Reads the process table from `/proc`. Only resource exhaustion is reported as an error.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError, RwLock};
use std::time::Instant;

use rustix::process::Pid;

use super::identity::{ProcessIdentity, ProcessInfo};
use super::system::is_out_of_resources;
use crate::sync::lock_mutex;

/// A read needs one descriptor. The others are used if another thread takes the one that was just released.
const SPARE_DESCRIPTOR_COUNT: usize = 4;
/// Bounds the number of reads of a child list that keeps changing.
const MAX_LIST_ROUNDS: usize = 4;

/// Descriptors that are kept open, so that one can be released when the host reaches its descriptor limit.
static SPARES: RwLock<Vec<File>> = RwLock::new(Vec::new());
/// The `children` files require `CONFIG_PROC_CHILDREN`, which most distributions enable.
static KERNEL_LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

pub fn reserve_descriptors() -> io::Result<()> {
    if SPARES.read().unwrap_or_else(PoisonError::into_inner).len() == SPARE_DESCRIPTOR_COUNT {
        return Ok(());
    }
    refill_spares(&mut SPARES.write().unwrap_or_else(PoisonError::into_inner))
}

fn refill_spares(spares: &mut Vec<File>) -> io::Result<()> {
    while spares.len() < SPARE_DESCRIPTOR_COUNT {
        spares.push(File::open("/dev/null")?);
    }
    Ok(())
}

/// Runs `read`, which may open one file at a time. `None` means that the process has exited or is inaccessible.
fn read_with_spare_descriptor<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<Option<T>> {
    let mut try_read = || match read() {
        Err(error) if is_out_of_resources(&error) => Err(error),
        result => Ok(result.ok()),
    };
    let mut result = {
        // The read lock prevents this call from taking a descriptor that another call has just released from `SPARES`.
        let _spares = SPARES.read();
        try_read()
    };
    if result.is_err() {
        let mut spares = SPARES.write().unwrap_or_else(PoisonError::into_inner);
        while result.is_err() && spares.pop().is_some() {
            result = try_read();
        }
        refill_spares(&mut spares).ok();
    }
    result
}

pub fn read_process(pid: Pid) -> io::Result<Option<ProcessInfo>> {
    let mut stat = [0; 1024];
    let length = read_with_spare_descriptor(|| File::open(format!("/proc/{pid}/stat"))?.read(&mut stat))?;
    Ok(length.and_then(|length| parse_stat(pid, &stat[..length])))
}

fn parse_stat(pid: Pid, stat: &[u8]) -> Option<ProcessInfo> {
    // The process name ends at the last parenthesis, and may contain arbitrary bytes.
    let after_name = &stat[memchr::memrchr(b')', stat)? + 1..];
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(20).collect();
    // Fields 3, 4, 9, 20 and 22 in proc_pid_stat(5).
    let [state, parent, _, _, _, _, flags, .., threads, _, start_time] = fields[..] else { return None };
    // The main thread can be a zombie while other threads are still running.
    if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
        return None;
    }
    Some(ProcessInfo {
        identity: ProcessIdentity { pid, start_time: start_time.parse().ok()? },
        parent: parse_pid(parent),
        is_exiting: flags.parse::<u32>().ok()? & libc::PF_EXITING.cast_unsigned() != 0,
    })
}

/// Whether the stdin, stdout or stderr of `pid` is a pipe with one of `pipe_inodes`.
pub fn has_standard_pipe(pid: Pid, pipe_inodes: &[u64]) -> bool {
    let read_inode = |descriptor| {
        let target = fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?;
        target.to_str()?.strip_prefix("pipe:[")?.strip_suffix(']')?.parse().ok()
    };
    (0..=2).filter_map(read_inode).any(|inode| pipe_inodes.contains(&inode))
}

pub fn list_pids() -> io::Result<Vec<Pid>> {
    list_pid_entries("/proc")
}

/// Returns the children that `parent` had at `search_time` or later. The list may contain duplicates.
pub fn list_children(parent: Pid, search_time: Instant) -> io::Result<Vec<Pid>> {
    if *KERNEL_LISTS_CHILDREN { read_kernel_child_lists(parent) } else { scan_for_children(parent, search_time) }
}

fn read_kernel_child_lists(parent: Pid) -> io::Result<Vec<Pid>> {
    // The kernel may skip a child if another child or a thread exits during the read, so two consecutive reads must be
    // equal.
    let mut lists: Vec<Vec<Pid>> = Vec::new();
    while lists.len() < MAX_LIST_ROUNDS && !matches!(&lists[..], [.., before, last] if before == last) {
        let mut list = Vec::new();
        let threads = list_pid_entries(&format!("/proc/{parent}/task"))?;
        for thread in &threads {
            let text =
                read_with_spare_descriptor(|| fs::read_to_string(format!("/proc/{parent}/task/{thread}/children")))?;
            list.extend(text.unwrap_or_default().split_ascii_whitespace().filter_map(parse_pid));
        }
        // With one thread and no children, no entry can have been skipped.
        if threads.len() == 1 && list.is_empty() {
            break;
        }
        lists.push(list);
    }
    Ok(lists.concat())
}

/// Scans the entire process table. Sessions that close together share one scan.
fn scan_for_children(parent: Pid, search_time: Instant) -> io::Result<Vec<Pid>> {
    struct TableScan {
        start_instant: Instant,
        children: HashMap<Option<Pid>, Vec<Pid>>,
    }
    static LATEST_SCAN: Mutex<Option<TableScan>> = Mutex::new(None);

    let mut latest = lock_mutex(&LATEST_SCAN);
    let scan = match &mut *latest {
        Some(scan) if scan.start_instant >= search_time => scan,
        stale_scan => {
            let mut scan = TableScan { start_instant: Instant::now(), children: HashMap::new() };
            for pid in list_pids()? {
                if let Some(process) = read_process(pid)? {
                    scan.children.entry(process.parent).or_default().push(pid);
                }
            }
            stale_scan.insert(scan)
        }
    };
    Ok(scan.children.get(&Some(parent)).cloned().unwrap_or_default())
}

fn list_pid_entries(directory: &str) -> io::Result<Vec<Pid>> {
    let read_entries =
        || Ok(fs::read_dir(directory)?.flatten().filter_map(|entry| parse_pid(entry.file_name().to_str()?)).collect());
    Ok(read_with_spare_descriptor(read_entries)?.unwrap_or_default())
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_child_with_or_without_kernel_child_lists() {
        let own_pid = rustix::process::getpid();
        // The second child is spawned after the scan that found the first.
        for _ in 0..2 {
            let mut child = std::process::Command::new("sleep").arg("30").spawn().unwrap();
            let pid = Pid::from_child(&child);
            assert!(list_children(own_pid, Instant::now()).unwrap().contains(&pid));
            assert!(scan_for_children(own_pid, Instant::now()).unwrap().contains(&pid));
            assert_eq!(scan_for_children(pid, Instant::now()).unwrap(), []);
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}
