//! Converts a `MountPlan` to bubblewrap's options. This module performs no I/O.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::plan::{Access, MountPlan};

/// bubblewrap's descriptors 0 to 2 are the CLI's. It reads its options from the next one.
pub const OPTIONS_DESCRIPTOR: usize = 3;
/// bubblewrap writes the pid of the sandbox's init process here.
const INFO_DESCRIPTOR: usize = 4;
/// bubblewrap reads the content of each masked file from a separate descriptor, which it then closes.
const FIRST_MASK_DESCRIPTOR: usize = 5;

/// Without `--unshare-user --cap-drop ALL`, root could unmount a mask.
///
/// `--die-with-parent` is omitted: it would send SIGKILL when the host or the spawning thread exits, before the watchdog
/// can interrupt the turn. `--new-session` is omitted because bubblewrap is spawned in a session without a terminal.
const ISOLATION_OPTIONS: [&str; 5] = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"];

#[derive(Debug, Default)]
pub struct BubblewrapOptions {
    pub words: Vec<OsString>,
    /// The number of empty descriptors that must follow `INFO_DESCRIPTOR`.
    pub mask_descriptor_count: usize,
}

impl BubblewrapOptions {
    /// `env` is passed as options, so that a variable such as `LD_PRELOAD` cannot affect bubblewrap itself.
    pub fn from_plan(plan: &MountPlan, cwd: &Path, env: &BTreeMap<String, String>) -> Self {
        let mut options = Self::default();
        options.push_option(&ISOLATION_OPTIONS, &[]);
        options.push_option(&["--info-fd", &INFO_DESCRIPTOR.to_string(), "--ro-bind", "/", "/"], &[]);
        // The kernel refuses to rename a mount point even if a later mount covers it. A visible mount would also make
        // `rename` fail with EXDEV for every file that is moved into the directory.
        for directory in &plan.pinned_directories {
            options.push_option(&["--ro-bind"], &[directory, directory]);
        }
        let mut masked_directories = Vec::new();
        for (path, mount) in &plan.mounts {
            match mount.access {
                Access::ReadWrite => options.push_option(&["--bind"], &[path, path]),
                Access::ReadOnly => options.push_option(&["--ro-bind"], &[path, path]),
                Access::Private if path == Path::new("/dev") => options.push_option(&["--dev"], &[path]),
                Access::Private if path == Path::new("/proc") => options.push_option(&["--proc"], &[path]),
                Access::Private => options.push_option(&["--tmpfs"], &[path]),
                // A mask has mode 000, because Git would commit a readable one as an empty file or as a deletion.
                Access::Masked if mount.is_directory => {
                    let mode = if plan.has_nested_entries(path) { "0555" } else { "0000" };
                    options.push_option(&["--perms", mode, "--tmpfs"], &[path]);
                    masked_directories.push(path);
                }
                Access::Masked => {
                    let descriptor = (FIRST_MASK_DESCRIPTOR + options.mask_descriptor_count).to_string();
                    options.push_option(&["--perms", "0000", "--ro-bind-data", &descriptor], &[path]);
                    options.mask_descriptor_count += 1;
                }
            }
        }
        for (path, target) in &plan.recreated_symlinks {
            options.push_option(&["--symlink"], &[target, path]);
        }
        // This must follow the creation of the mount points and symlinks inside these directories.
        for directory in masked_directories {
            options.push_option(&["--remount-ro"], &[directory]);
        }
        options.push_option(&["--chdir"], &[cwd]);
        for (name, value) in env {
            options.push_option(&["--setenv", name, value], &[]);
        }
        options
    }

    fn push_option(&mut self, words: &[&str], paths: &[&Path]) {
        let paths = paths.iter().map(|path| path.as_os_str());
        self.words.extend(words.iter().map(OsStr::new).chain(paths).map(OsStr::to_owned));
    }

    /// Returns the NUL-terminated words, which is the format of `--args`.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.as_encoded_bytes().iter().copied().chain([0])).collect()
    }
}
