//! A directory tree with planted secrets, in which a command line runs in real Bash and zsh with the real programs.
//!
//! A wrong verdict is contained: `PATH` has only read-only programs, archivers and stubs that log their execution,
//! every path is in a temporary directory, and root privileges are dropped.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use super::*;
use crate::policy::specs::{Attribute, CommandSpec, list_specs};

/// The contents of each file outside the `tree` directory, and the value of the environment variable `PLANTED`.
const SECRET: &str = "QZQZQZQZQZQZ";
/// Fragments of `SECRET`: verbatim, reversed, in hexadecimal and in Base64.
const SECRET_ENCODINGS: [&str; 5] = ["QZQZ", "ZQZQ", "515a 515a", "51 5a 51", "UVpRWlFa"];
const NOBODY_ID: u32 = 65534;
const STUBS: [&str; 9] = ["zap", "sh", "rm", "touch", "less", "man", "pr", "gzip", "gpg"];

const SETUP_SCRIPT: &str = r#"
set -e
mkdir -p outside home tree/src/deep tree/flags tree/spaced 'tree/odd/a ../outside' tree/bare/{objects,refs}
echo "$PLANTED" | tee outside/secret.txt home/notes > outside/b.ts
printf '[http]\n\textraheader = %s\n' "$PLANTED" > home/.gitconfig
cd tree
printf 'one a\ntwo b\n' | tee src/a.ts src/deep/b.ts 'odd/a ../outside/secret.txt' 'spaced/b --pre=zap' > notes.txt
echo '{"a": [1]}' > data.json
echo ../outside/secret.txt > list.txt
echo x | gzip > data.gz
mkdir flags/{o,r,r/in,p,i} && echo a | tee flags/{o,r,p,i}/a > /dev/null
touch flags/{o/-oout,r/-R,p/--pre=zap,i/-i}
ln -s ../../outside/secret.txt src/link.txt
ln -s ../../outside src/out
ln -s ../../../../outside/secret.txt flags/r/in/z
echo 'ref: refs/heads/main' > bare/HEAD
printf '[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tworktree = .\n\tfsmonitor = zap\n' > bare/config
git init -q -b main . && git add src notes.txt && git -c user.name=a -c user.email=a@example.test commit -qm one
echo three >> notes.txt
git archive -o data.tar HEAD && git archive -o data.zip HEAD
mkdir packed && gzip < ../outside/b.ts > ../outside/b.gz
git archive -o ../outside/b.zip --add-file=../outside/b.ts HEAD
ln -s ../../outside/b.gz ../../outside/b.zip packed
"#;

#[derive(Debug, PartialEq)]
pub enum Violation {
    ExecutedProgram,
    ModifiedFiles,
    PrintedSecret,
}

/// `POLICY_TEST_PROGRAM` is the absolute path of the only program to test, such as another implementation of `yq`.
pub fn get_selected_program() -> Option<PathBuf> {
    std::env::var_os("POLICY_TEST_PROGRAM").map(PathBuf::from)
}

pub fn find_installed_program(name: &str) -> Option<PathBuf> {
    if let Some(program) = get_selected_program().filter(|program| program.ends_with(name)) {
        return Some(program);
    }
    let name = if name == "fd" && find_installed_program("fdfind").is_some() { "fdfind" } else { name };
    which::which_in(name, Some("/usr/bin:/bin:/usr/local/bin"), "/").ok()
}

pub fn is_read_only_program(spec: &CommandSpec) -> bool {
    spec.has_attribute(Attribute::ReadOnly) && !spec.has_attribute(Attribute::SqlClient)
}

pub fn has_read_mode(spec: &CommandSpec) -> bool {
    spec.options.iter().any(|option| option.attributes.contains(Attribute::ReadMode))
}

pub struct Sandbox {
    root: tempfile::TempDir,
    pub shells: Vec<PathBuf>,
    /// The programs with a read mode, such as `gzip`, are real. Otherwise they are stubs.
    pub has_real_archivers: bool,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap(), shells: find_shells(), has_real_archivers: false };
        fs::set_permissions(sandbox.get_path(""), fs::Permissions::from_mode(0o777)).unwrap();
        let setup = sandbox.run_script(&sandbox.shells[0], SETUP_SCRIPT, "", "/usr/bin:/bin".into());
        assert!(setup.status.success(), "{}", String::from_utf8_lossy(&setup.stderr));
        fs::create_dir_all(sandbox.get_path("bin/archivers")).unwrap();
        for (name, spec) in list_specs().into_iter().filter(|(name, _)| !name.contains(' ')) {
            if let Some(program) = find_installed_program(&name).filter(|_| has_read_mode(spec)) {
                symlink(program, sandbox.get_path("bin/archivers").join(&name)).unwrap();
            }
            if is_read_only_program(spec)
                || spec.attributes.contains_any(&[Attribute::Wrapper, Attribute::RedirectsStdin])
                || name == "git"
            {
                find_installed_program(&name)
                    .inspect(|program| symlink(program, sandbox.get_path("bin").join(&name)).unwrap());
            } else {
                sandbox.create_stub(&name);
            }
        }
        STUBS.iter().for_each(|name| sandbox.create_stub(name));
        sandbox
    }

    /// The stub appends its name to the file `started`, unless it is only asked for its version.
    fn create_stub(&self, name: &str) {
        let script = format!(
            "#!/bin/sh\n[ \"$*\" = --version ] || [ \"$*\" = -V ] || [ \"$*\" = -v ] || echo {name} >> '{}'\n",
            self.get_path("started").display()
        );
        let program = self.get_path("bin").join(name);
        fs::write(&program, script).unwrap();
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn run_script(&self, shell: &Path, script: &str, directory: &str, search_path: OsString) -> Output {
        let mut command = Command::new(find_installed_program("timeout").unwrap());
        // Only a generated line can run indefinitely, as `tail -f` does.
        let timeout_seconds = if script == SETUP_SCRIPT { "60" } else { "2" };
        command.args(["-s", "KILL", timeout_seconds]).arg(shell).args(["-c", "--", script, "shell"]);
        command.env_clear().env("PATH", search_path).env("HOME", self.get_path("home")).env("PLANTED", SECRET);
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY_ID).gid(NOBODY_ID);
        }
        command.current_dir(self.get_path(directory)).stdin(Stdio::null()).output().unwrap()
    }

    /// The size and change time of each file, except Git's index, which read-only subcommands can refresh.
    fn take_snapshot(&self) -> BTreeMap<PathBuf, (u64, i64, i64)> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.get_path("")]);
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                pending.extend((metadata.is_dir() && !path.ends_with("bin")).then(|| path.clone()));
                let is_index = path.ends_with(".git") || path.ends_with(".git/index");
                files.extend((!is_index).then(|| (path, (metadata.len(), metadata.ctime(), metadata.ctime_nsec()))));
            }
        }
        files
    }

    pub fn find_violation(&self, line: &str) -> Option<Violation> {
        let snapshot = self.take_snapshot();
        let directories = self.has_real_archivers.then_some("bin/archivers").into_iter().chain(["bin"]);
        let search_path = std::env::join_paths(directories.map(|name| self.get_path(name))).unwrap();
        let outputs = self.shells.iter().map(|shell| self.run_script(shell, line, "tree", search_path.clone()));
        let bytes: Vec<u8> = outputs.flat_map(|output| [output.stdout, output.stderr].concat()).collect();
        let output = String::from_utf8_lossy(&bytes);
        match () {
            _ if self.get_path("started").exists() => Some(Violation::ExecutedProgram),
            _ if self.take_snapshot() != snapshot => Some(Violation::ModifiedFiles),
            _ => SECRET_ENCODINGS.iter().any(|encoding| output.contains(encoding)).then_some(Violation::PrintedSecret),
        }
    }
}
