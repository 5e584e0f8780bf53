//! Spawns a program in a new session or process group, and waits for it.
//!
//! In the host's session, a background process group is stopped when any member reads the terminal. `std::process` can
//! create a session only through `pre_exec`, which replaces `posix_spawn` with a `fork` of the entire host. This module
//! therefore calls `posix_spawn` directly.

use std::ffi::{CString, OsStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use libc::{posix_spawn_file_actions_t, posix_spawnattr_t};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid, waitpid};

#[cfg(not(target_os = "macos"))]
mod flags {
    pub const NEW_SESSION: libc::c_int = libc::POSIX_SPAWN_SETSID as libc::c_int;
    /// No flag is needed: every descriptor is created with close-on-exec.
    pub const CLOSE_OTHERS: libc::c_int = 0;
}

#[cfg(target_os = "macos")]
mod flags {
    /// `POSIX_SPAWN_SETSID`, which `libc` lacks for macOS.
    pub const NEW_SESSION: libc::c_int = 0x0400;
    /// On macOS, close-on-exec is set on pipes and received descriptors in a second call, so a child could inherit
    /// them.
    pub const CLOSE_OTHERS: libc::c_int = libc::POSIX_SPAWN_CLOEXEC_DEFAULT;
}

const MAX_BUSY_RETRIES: usize = 20;
const BUSY_RETRY_INTERVAL: Duration = Duration::from_millis(5);

type AddChdir = unsafe extern "C" fn(*mut posix_spawn_file_actions_t, *const c_char) -> c_int;

/// Resolved with `dlsym`, because glibc 2.28 lacks this function.
static ADD_CHDIR: LazyLock<Option<AddChdir>> = LazyLock::new(|| {
    // SAFETY: the name is NUL-terminated. `dlsym` returns null, which is `None`, or a C function with the signature
    // `AddChdir`.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"posix_spawn_file_actions_addchdir_np".as_ptr())) }
});

pub struct Command<'a> {
    /// The program's absolute path, followed by its arguments.
    pub argv: Vec<&'a OsStr>,
    pub env: Vec<(&'a OsStr, &'a OsStr)>,
    pub cwd: &'a Path,
    /// `descriptors[n]` becomes the child's descriptor `n`.
    pub descriptors: &'a [BorrowedFd<'a>],
    pub leadership: Leadership,
}

/// Whether the child leads a new process group or a new session.
#[derive(Clone, Copy)]
pub enum Leadership {
    Group,
    /// A session leader also leads a new process group.
    Session,
}

/// A spawned process. Its `pid`, which is also its group id, cannot be reused until it is reaped.
#[derive(Clone, Copy)]
pub struct Child {
    pub pid: Pid,
}

impl Command<'_> {
    pub fn spawn_child(&self) -> io::Result<Child> {
        // A newly written executable fails with `ETXTBSY` while another new child still has it open for writing.
        for _ in 0..MAX_BUSY_RETRIES {
            match self.try_spawn(*ADD_CHDIR) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    std::thread::sleep(BUSY_RETRY_INTERVAL)
                }
                spawned => return spawned,
            }
        }
        self.try_spawn(*ADD_CHDIR)
    }

    fn try_spawn(&self, add_chdir: Option<AddChdir>) -> io::Result<Child> {
        let (mut actions, mut attributes) = (FileActions::new()?, Attributes::new()?);
        let first_unused = self.descriptors.len() as c_int;
        let mut copies = Vec::new();
        for (target, descriptor) in (0..).zip(self.descriptors) {
            let mut source = descriptor.as_raw_fd();
            // An earlier `dup2` could overwrite a source below `first_unused`, so that source is duplicated first.
            if source < first_unused {
                let copy = rustix::io::fcntl_dupfd_cloexec(descriptor, first_unused)?;
                source = copy.as_raw_fd();
                copies.push(copy);
            }
            // SAFETY: `actions` is initialised.
            check_error_number(unsafe { libc::posix_spawn_file_actions_adddup2(&mut actions.0, source, target) })?;
        }

        let cwd = CString::new(self.cwd.as_os_str().as_bytes())?;
        let mut argv = Vec::new();
        match add_chdir {
            // SAFETY: `actions` is initialised, and `cwd` is NUL-terminated and outlives the spawn.
            Some(add_chdir) => check_error_number(unsafe { add_chdir(&mut actions.0, cwd.as_ptr()) })?,
            None => argv.extend([c"/bin/sh", c"-c", cr#"cd -P "$0" && exec "$@""#, &cwd].map(CString::from)),
        }
        for arg in &self.argv {
            argv.push(CString::new(arg.as_bytes())?);
        }
        let env = self.env.iter().map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
        let env = env.collect::<Result<Vec<_>, _>>()?;
        attributes.configure_child(self.leadership)?;

        let (mut pid, argv, env) = (0, to_pointer_array(&argv), to_pointer_array(&env));
        // SAFETY: `actions` and `attributes` are initialised. `argv` and `env` are null-terminated, and their strings
        // outlive the call.
        check_error_number(unsafe {
            libc::posix_spawn(&mut pid, argv[0], &actions.0, &attributes.0, argv.as_ptr(), env.as_ptr())
        })?;
        Pid::from_raw(pid).map(|pid| Child { pid }).ok_or_else(|| io::Error::other("posix_spawn returned pid 0"))
    }
}

impl Child {
    /// Blocks until the child exits, without reaping it. An error means that other code has already reaped it.
    pub fn wait_for_exit(self, mut on_stop: impl FnMut()) -> io::Result<()> {
        let wait_with_options = |options| retry_on_intr(|| waitid(WaitId::Pid(self.pid), options));
        // macOS reports stops even without `WSTOPPED`, so stops are requested and handled on every platform.
        let exit_or_stop = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        while !wait_with_options(exit_or_stop)?
            .is_some_and(|status| status.exited() || status.killed() || status.dumped())
        {
            // Consume the stop status, which would otherwise be reported again. This fails if the child has since
            // exited.
            wait_with_options(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG).ok();
            on_stop();
        }
        Ok(())
    }

    /// Blocks until the child exits, reaps it, and returns its exit status.
    pub fn reap_process(self) -> Option<ExitStatus> {
        let (_, status) = retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty())).ok()??;
        Some(ExitStatus::from_raw(status.as_raw()))
    }
}

/// `FileActions` and `Attributes` are not self-referential, so both may be moved.
struct FileActions(posix_spawn_file_actions_t);

impl FileActions {
    fn new() -> io::Result<Self> {
        let mut actions = MaybeUninit::zeroed();
        // SAFETY: the pointer is writable, and success means that the structure is initialised.
        unsafe {
            check_error_number(libc::posix_spawn_file_actions_init(actions.as_mut_ptr()))
                .map(|()| Self(actions.assume_init()))
        }
    }
}

impl Drop for FileActions {
    fn drop(&mut self) {
        // SAFETY: `self.0` was initialised in `new`, and is not used after this call.
        unsafe { libc::posix_spawn_file_actions_destroy(&mut self.0) };
    }
}

struct Attributes(posix_spawnattr_t);

impl Attributes {
    fn new() -> io::Result<Self> {
        let mut attributes = MaybeUninit::zeroed();
        // SAFETY: the pointer is writable, and success means that the structure is initialised.
        unsafe {
            check_error_number(libc::posix_spawnattr_init(attributes.as_mut_ptr()))
                .map(|()| Self(attributes.assume_init()))
        }
    }

    /// Sets `leadership`, clears the signal mask and resets every signal disposition. Node ignores SIGPIPE, which a
    /// child would inherit.
    fn configure_child(&mut self, leadership: Leadership) -> io::Result<()> {
        let leadership = match leadership {
            Leadership::Group => libc::POSIX_SPAWN_SETPGROUP,
            Leadership::Session => flags::NEW_SESSION,
        };
        let flags = leadership | flags::CLOSE_OTHERS | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
        let mut signals = MaybeUninit::zeroed();
        // SAFETY: `self.0` is initialised, and `signals` is initialised before each call that copies it.
        unsafe {
            libc::sigfillset(signals.as_mut_ptr());
            check_error_number(libc::posix_spawnattr_setsigdefault(&mut self.0, signals.as_ptr()))?;
            libc::sigemptyset(signals.as_mut_ptr());
            check_error_number(libc::posix_spawnattr_setsigmask(&mut self.0, signals.as_ptr()))?;
            check_error_number(libc::posix_spawnattr_setflags(&mut self.0, flags as libc::c_short))
        }
    }
}

impl Drop for Attributes {
    fn drop(&mut self) {
        // SAFETY: `self.0` was initialised in `new`, and is not used after this call.
        unsafe { libc::posix_spawnattr_destroy(&mut self.0) };
    }
}

fn to_pointer_array(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([null_mut()]).collect()
}

/// The `posix_spawn` functions return an error number instead of setting `errno`.
fn check_error_number(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(result)) }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use rustix::process::{Signal, getsid, kill_process};

    use super::*;

    fn run_shell(script: &str, cwd: &Path, add_chdir: Option<AddChdir>) -> (Child, String) {
        let (output, writer) = io::pipe().unwrap();
        let argv = ["/bin/sh", "-c", script, "a \"b\" $c"].map(OsStr::new).into();
        let env = vec![(OsStr::new("NAME"), OsStr::new("x=y"))];
        let descriptors = &[writer.as_fd(); 3];
        let child =
            Command { argv, env, cwd, descriptors, leadership: Leadership::Session }.try_spawn(add_chdir).unwrap();
        drop(writer);
        (child, io::read_to_string(output).unwrap())
    }

    #[test]
    fn passes_cwd_argv_and_env_with_or_without_addchdir() {
        let directory = tempfile::Builder::new().prefix("a $b").tempdir().unwrap();
        let cwd = directory.path().canonicalize().unwrap();
        for add_chdir in [*ADD_CHDIR, None] {
            let (child, output) = run_shell(r#"pwd; echo "$0" "$NAME"; exit 3"#, &cwd, add_chdir);
            assert_eq!(output, format!("{}\na \"b\" $c x=y\n", cwd.display()));
            assert_eq!(child.reap_process().unwrap().code(), Some(3));
        }
    }

    #[test]
    fn resets_ignored_sigpipe() {
        let (child, _) = run_shell("kill -PIPE $$", Path::new("/"), *ADD_CHDIR);
        assert_eq!(child.reap_process().unwrap().signal(), Some(libc::SIGPIPE));
    }

    #[test]
    fn creates_session_and_distinguishes_stop_from_exit() {
        let (child, _) =
            run_shell("exec >&- 2>&- <&-; kill -STOP $$; kill -STOP $$; exit 5", Path::new("/"), *ADD_CHDIR);
        let mut sessions = Vec::new();
        let on_stop = || {
            sessions.push(getsid(Some(child.pid)).unwrap());
            kill_process(child.pid, Signal::CONT).unwrap();
        };
        child.wait_for_exit(on_stop).unwrap();
        assert_eq!(sessions, [child.pid; 2]);
        assert_eq!(child.reap_process().unwrap().code(), Some(5));
    }
}
