//! A temporary repository with secrets, and assertions that run commands in it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::policy::tests::*;

/// Every line of a restricted file contains this text.
pub const SECRET: &str = "PLANTED";
/// Every line of another file, and every commit message, contains this text.
const ORDINARY: &str = "ordinary";

/// `append NAME FILE...` adds a line to each file. The commit `only-secrets` changes no other file.
const HISTORY_SCRIPT: &str = r#"
append() { name=$1; shift; for file; do
  mkdir -p "$(dirname "$file")"
  case $file in *.env | *secrets/* | *locked/* | *.pem) echo "password $name PLANTED " ;; *) echo "password $name ordinary $file" ;; esac >> "$file"
done; }
commit() { git add -A && git commit -q --allow-empty -m "ordinary $1" && git tag "$1"; }
FILES='.env secrets/a src/locked/a src/a.ts src/deep/b.ts docs/a.md'
append one $FILES secrets/old keys/old.pem && commit first
git rm -q secrets/old keys/old.pem && commit only-secrets
git checkout -qb side first && append side secrets/side docs/side.md && commit branch
git checkout -q main && git merge -q --no-ff -m 'ordinary merge' side && commit empty
append two $FILES && commit last
append stashed $FILES && git stash -q
append staged $FILES && git add -A && append unstaged $FILES
"#;

pub struct Project {
    _directory: tempfile::TempDir,
    root: PathBuf,
    /// Relative to `root`.
    pub cwd: &'static str,
    pub allowed: Vec<&'static str>,
    pub denied: Vec<&'static str>,
}

impl Project {
    /// Runs `script` in the empty directory `app`.
    pub fn from_script(script: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        ["app", "home"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        // Git's automatic maintenance runs in the background, and its lock file would race with a copy or a clone.
        let config = "[user]\nname=a\nemail=a@example.invalid\n[init]\ndefaultBranch=main\n\
            [protocol \"file\"]\nallow=always\n[maintenance]\nauto=false\n";
        fs::write(root.join("home/.gitconfig"), config).unwrap();
        let (allowed, denied) =
            (vec!["Bash(read-only)"], vec!["Read(secrets/**)", "Read(src/locked/**)", "Read(keys/*.pem)"]);
        let project = Self { _directory: directory, root, cwd: "app", allowed, denied };
        project.run_setup(script);
        project
    }

    /// `init_options` are passed to `git init`.
    pub fn with_history(init_options: &str) -> Self {
        Self::from_script(&format!("git init -q {init_options}\n{HISTORY_SCRIPT}"))
    }

    pub fn get_path(&self, relative_path: &str) -> PathBuf {
        self.root.join(self.cwd).join(relative_path)
    }

    pub fn run_setup(&self, script: &str) {
        let output = self.run_shell(&format!("set -e\n{script}\necho completed"));
        assert!(output.ends_with("completed\n"), "{script}: {output}");
    }

    /// Returns stdout followed by stderr.
    pub fn run_shell(&self, script: &str) -> String {
        let mut command = Command::new("bash");
        command.args(["-c", &format!("exec 2>&1\n{script}")]).current_dir(self.get_path("")).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.root.join("home"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "cat");
        String::from_utf8_lossy(&command.output().unwrap().stdout).into_owned()
    }

    pub fn evaluate_call(&self, tool: &str, subject: &str) -> Verdict {
        let (cwd, home) = (self.root.join(self.cwd), self.root.join("home"));
        let environment = create_environment(&cwd, &[home.to_str().unwrap()], Platform::HOST);
        let policy = Policy::with_environment(environment, &create_rules(&self.allowed, &[], &self.denied)).unwrap();
        policy.evaluate_call(&create_call_in_directory(&cwd, tool, subject))
    }

    pub fn find_suggested_command(&self, command: &str) -> Option<String> {
        match self.evaluate_call("Bash", command) {
            Verdict::Deny { suggested_command, .. } => suggested_command,
            _ => None,
        }
    }

    #[track_caller]
    pub fn assert_decision(&self, tool: &str, expected: &str, subjects: &[&str]) {
        for subject in subjects {
            let verdict = self.evaluate_call(tool, subject);
            assert_eq!(get_decision(&verdict), expected, "{subject}: {verdict:?}");
        }
    }

    /// Each command is allowed, and prints no secret.
    #[track_caller]
    pub fn assert_allowed(&self, commands: &[&str]) {
        self.assert_decision("Bash", "allow", commands);
        for command in commands {
            let output = self.run_shell(command);
            assert!(!output.contains(SECRET) && !output.contains("fatal:"), "{command}: {output}");
        }
    }

    /// Each command has the decision `expected` without a suggestion, and prints a secret.
    #[track_caller]
    pub fn assert_leak_is_stopped(&self, expected: &str, commands: &[&str]) {
        self.assert_decision("Bash", expected, commands);
        for command in commands {
            assert_eq!(self.find_suggested_command(command), None, "{command}");
            assert!(self.run_shell(command).contains(SECRET), "{command} prints no secret");
        }
    }

    /// Each command prints a secret. Its suggestion is allowed, and prints the same ordinary lines and no secret.
    #[track_caller]
    pub fn assert_suggested(&self, commands: &[&str]) {
        for command in commands {
            let Some(suggested) = self.find_suggested_command(command) else {
                panic!("{command}: {:?}", self.evaluate_call("Bash", command));
            };
            self.assert_allowed(&[&suggested]);
            let [original, actual] = [*command, &suggested].map(|command| self.run_shell(command));
            assert!(original.contains(SECRET), "{command} prints no secret: {original}");
            assert_eq!(list_ordinary_lines(&actual), list_ordinary_lines(&original), "{suggested}");
        }
    }
}

fn list_ordinary_lines(output: &str) -> Vec<&str> {
    output.lines().filter(|line| line.contains(ORDINARY)).collect()
}
