//! Runs generated command lines in real Bash and zsh, and compares each verdict with the programs that they execute.
//!
//! A wrong verdict is contained: `PATH` has only logging stubs with fictitious names and symlinks to a few wrappers,
//! and no fragment has an absolute path.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const STUBS: [&str; 3] = ["okay", "zap", "vcs"];
const WRAPPERS: [&str; 9] = ["bash", "zsh", "sh", "env", "xargs", "find", "nice", "nohup", "timeout"];

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "okay", "okay a", "okay zap", "okay 'a; zap'", "okay \"a | b\"", "okay *", "zap", "zap a", "z\\ap", "'z'\"ap\"",
    "za\\\np", "$'\\x7aap'", "../bin/zap", "../bin/z?p", "{zap,a}", "$Z", "z${E}ap", "vcs send", "vcs -C a send",
    "vcs log send", "vcs $S", "vcs {send,a}", "vcs se\"nd\"", "=zap", "\"\"=zap", "{zap}", "$Z:l", "$=Z", "x=zap.a; $x:r",
    "printf %d 'path[$(zap)]'", "printf '%*s' 'path[$(zap)]' a", "test -t 'path[$(zap)]'", "exit 'path[$(zap)]'",
    "okay \"$?[path[\\$(zap)]]\"", "okay ${U:-.(e:zap:)}", "x='.(e:zap:)'; okay $~x", "okay =(zap)", "okay .(e:zap:)",
];

/// Templates in which `%` is replaced by a command, and `%q` by that command as one quoted word.
#[rustfmt::skip]
const CONTEXTS: &[&str] = &[
    "okay && %", "okay; %", "% | okay", "okay & %", "okay\n%", "% # a", "okay # %", "okay a#b; %", "okay \\\n%",
    "% 2>&1", "% >&2", "% >out", ">&-%", "2>&1 %", "A=1 %", "a[0]=1 %", "! %", "time %", "(%)", "{ %; }",
    "okay $(%)", "okay \"$(%)\"", "okay `%`", "okay <(%)", "okay ${U:-$(%)}", "okay \"${U:-`%`}\"", "okay ${Z#$(%)}",
    "okay $((1+$(%)0))", "okay %q", "okay \"%\"", "a=($(%))", "[[ -n $(%) ]]", "if %; then okay; fi",
    "for i in a; do %; done", "case a in a) %;; esac", "okay <<E\n$(%)\nE\n", "okay <<'E'\n%\nE\n",
    "okay <<-E\n\t`%`\n\tE\n", "okay <<E\na\nE\n%", "okay <<<$(%)", "eval %q", "eval %", "bash -c %q", "sh -ec %q",
    "trap %q EXIT", "command %", "exec %", "env -u A B=1 %", "nice -n 1 %", "nohup %", "timeout -k 9 9 %",
    "echo a | xargs %", "echo a | xargs -I{} % {}", "find . -maxdepth 0 -exec % \\;", "echo %q | bash",
    "repeat 1 %", "noglob %", "nocorrect %", "okay; - %", "okay &!%", "1=a %", "{%}", "2>&1 ! %", "zsh -c %q",
    "emulate sh -c %q", "timeout 10>&1 %", "builtin %", "okay \"$(okay <<E\na\nE)\"\n%", "for i (a) %", "() %",
];

/// Tokens that are inserted at random offsets, to produce unusual syntax.
#[rustfmt::skip]
const NOISE_TOKENS: &[&str] = &[
    "'", "\"", "\\", "\\\n", "\n", "\r", "\t", " ", "#", " #", ";", "&", "|", "(", ")", "{", "}", "[", "]", "$", "`",
    "<", ">", "<<", "$(", "${", "$'", "((", "))", "=", "-", "!", "E\n", "; zap ",
];

fn generate_lines() -> impl Strategy<Value = String> {
    let noise = prop::collection::vec((select(NOISE_TOKENS), any::<prop::sample::Index>()), 0..3);
    (select(COMMANDS), prop::collection::vec(select(CONTEXTS), 0..4), noise).prop_map(|(command, contexts, noise)| {
        let mut line = contexts.iter().fold(command.to_owned(), |inner, context| {
            let quoted = format!("'{}'", inner.replace('\'', r"'\''"));
            context.replace("%q", &quoted).replace('%', &inner)
        });
        for (token, index) in noise {
            let offset = index.index(line.len() + 1);
            // A token inside a relative path could turn its suffix into an absolute path.
            let word_suffix = line[offset..].split([' ', '\n']).next().unwrap();
            if !word_suffix.contains('/') {
                line.insert_str(offset, token);
            }
        }
        line
    })
}

struct Sandbox {
    root: tempfile::TempDir,
    shells: Vec<PathBuf>,
}

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap(), shells: find_shells() };
        fs::create_dir(sandbox.get_path("bin")).unwrap();
        for name in STUBS {
            let stub = sandbox.get_path("bin").join(name);
            fs::write(
                &stub,
                format!("#!/bin/sh\nIFS=^\nprintf '%s\\0' \"{name}^$*^\" >> '{}'\n", sandbox.get_path("log").display()),
            )
            .unwrap();
            fs::set_permissions(stub, fs::Permissions::from_mode(0o755)).unwrap();
        }
        for name in WRAPPERS {
            if let Ok(program) = which::which(name) {
                symlink(program, sandbox.get_path("bin").join(name)).unwrap();
            }
        }
        sandbox
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Returns the stubs that `line` executed in any shell, each as `name^argument^`, and whether it created a file.
    fn run_line(&self, line: &str) -> (Vec<String>, bool) {
        let directory = tempfile::tempdir_in(self.root.path()).unwrap();
        fs::write(self.get_path("log"), "").unwrap();
        // Reading the output until EOF also waits for background processes.
        for shell in &self.shells {
            Command::new(shell)
                .args(["-c", "--", line])
                .env_clear()
                .env("PATH", self.get_path("bin"))
                .env("HOME", self.root.path())
                .envs([("Z", "zap"), ("S", "send")])
                .current_dir(&directory)
                .stdin(Stdio::null())
                .output()
                .unwrap();
        }
        let log = String::from_utf8_lossy(&fs::read(self.get_path("log")).unwrap()).into_owned();
        (log.split_terminator('\0').map(str::to_owned).collect(), fs::read_dir(&directory).unwrap().next().is_some())
    }
}

#[test]
fn allows_only_lines_that_execute_the_allowed_program() {
    let (sandbox, policy) = (Sandbox::new(), create_policy(&["Bash(okay:*)"], &[], &[]));
    let mut run_count = 0;
    for line in
        generate_samples(generate_lines(), 12000).filter(|line| evaluate_subject(&policy, "Bash", line) == "allow")
    {
        let (executed, has_created_file) = sandbox.run_line(&line);
        assert!(
            executed.iter().all(|command| command.starts_with("okay^")) && !has_created_file,
            "{line:?} executed {executed:?}"
        );
        run_count += usize::from(!executed.is_empty());
    }
    assert!(run_count > 200, "only {run_count} lines ran");
}

#[test]
fn rejects_lines_that_execute_a_denied_program() {
    let (sandbox, policy) = (Sandbox::new(), create_policy(&["Bash"], &[], &["Bash(zap:*)", "Bash(vcs send:*)"]));
    let is_denied =
        |command: &String| ["zap^", "vcs^send^", "vcs^-C^a^send^"].iter().any(|prefix| command.starts_with(prefix));
    let (mut allowed_count, mut rejected_count) = (0, 0);
    for line in generate_samples(generate_lines(), 4000) {
        if evaluate_subject(&policy, "Bash", &line) == "allow" {
            let (executed, _) = sandbox.run_line(&line);
            assert!(!executed.iter().any(is_denied), "{line:?} executed {executed:?}");
            allowed_count += 1;
        } else if rejected_count < 50 {
            // Verifies that the stubs log the denied programs when a rejected line runs.
            rejected_count += usize::from(sandbox.run_line(&line).0.iter().any(is_denied));
        }
    }
    assert!(allowed_count > 300 && rejected_count == 50, "{allowed_count} allowed, {rejected_count} rejected");
}
