#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::prop;
use proptest::sample::select;

use super::*;
use crate::policy::base::limits::MAX_LOOKUPS;
use crate::policy::base::wildcard;
use crate::policy::fs::{FileKind, FileSystem};

/// Evaluates a `Write` call for each of `paths`, in a temporary directory that contains `app/src/deep` and `links`.
fn evaluate_writes_with_symlinks<const N: usize>(
    links: &[(&str, &str)],
    cwd: &str,
    rules: &Rules,
    paths: [&str; N],
) -> [&'static str; N] {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("app/src/deep")).unwrap();
    for (link, target) in links {
        symlink(target, root.path().join(link)).unwrap();
    }
    let cwd = root.path().join(cwd);
    let policy = Policy::with_environment(create_environment(&cwd, &[], Platform::HOST), rules).unwrap();
    paths.map(|path| get_decision(&policy.evaluate_call(&create_call_in_directory(&cwd, "Write", path))))
}

#[test]
fn follows_dangling_symlink() {
    let links = [("app/src/away", "../../new"), ("app/src/hook", "../locked/new"), ("app/src/near", "deep/new")];
    let rules = create_rules(&["Write(src/**)"], &[], &["Write(locked/**)"]);
    assert_eq!(
        evaluate_writes_with_symlinks(&links, "app", &rules, ["src/away", "src/hook", "src/near"]),
        ["ask", "deny", "allow"]
    );
}

#[test]
fn asks_about_symlink_loop() {
    let rules = create_rules(&["Write"], &[], &["Write(locked/**)"]);
    assert_eq!(
        evaluate_writes_with_symlinks(&[("app/a", "b"), ("app/b", "a")], "app", &rules, ["a", "c"]),
        ["ask", "allow"]
    );
}

#[test]
fn applies_rules_when_cwd_is_a_symlink() {
    let rules = create_rules(&["Write(src/**)"], &[], &["Write(locked/**)"]);
    let paths = ["src/a", "../app/src/a", "../app/locked/a"];
    assert_eq!(evaluate_writes_with_symlinks(&[("alias", "app")], "alias", &rules, paths), ["allow", "allow", "deny"]);
}

#[test]
fn ignores_symlinked_directory_of_relative_allow_pattern() {
    assert_eq!(
        evaluate_writes_with_symlinks(
            &[("app/out", "..")],
            "app",
            &create_rules(&["Write(out/**)"], &[], &[]),
            ["out/a"]
        ),
        ["ask"]
    );
}

#[test]
fn requires_both_resolutions_of_parent_segment_after_symlink() {
    let links = [("app/src/in", "deep/er")];
    assert_eq!(
        evaluate_writes_with_symlinks(&links, "app", &create_rules(&["Write(src/**)"], &[], &[]), ["src/in/../../a"]),
        ["ask"]
    );
}

#[test]
fn expands_tilde_in_deny_rule_to_both_home_directories() {
    let environment = create_environment(CWD, &[HOME, "/no-such-root/host"], Platform::Linux);
    let policy =
        Policy::with_environment(environment, &create_rules(&["Bash"], &[], &["Read(~/notes/**)", "Bash(rm -rf ~)"]))
            .unwrap();
    for home in [HOME, "/no-such-root/host"] {
        assert_eq!(evaluate_subject(&policy, "Bash", &format!("cat {home}/notes/a")), "deny");
        assert_eq!(evaluate_subject(&policy, "Bash", &format!("rm -rf {home}")), "deny");
    }
}

/// An infinite directory tree that counts its lookups.
#[derive(Debug)]
struct InfiniteFileSystem(AtomicUsize);

impl FileSystem for InfiniteFileSystem {
    fn get_file_kind(&self, _: &str) -> Option<FileKind> {
        self.0.fetch_add(1, Relaxed);
        Some(FileKind::Directory)
    }

    fn read_symlink(&self, _: &str) -> Option<String> {
        None
    }

    fn read_directory(&self, _: &str, max_entries: usize) -> Option<Vec<(String, FileKind)>> {
        self.0.fetch_add(1, Relaxed);
        (max_entries >= 10).then(|| (0..10).map(|n| (format!("d{n}"), FileKind::Directory)).collect())
    }

    fn canonicalize_path(&self, _: &str) -> Option<String> {
        None
    }
}

#[test]
fn treats_path_as_unknown_after_lookup_budget_is_exhausted() {
    static FILE_SYSTEM: InfiniteFileSystem = InfiniteFileSystem(AtomicUsize::new(0));
    let environment =
        Environment::new(&EnvironmentConfig { cwd: CWD.into(), ..Default::default() }, Platform::Linux, &FILE_SYSTEM);
    let policy = Policy::with_environment(environment, &create_rules(&["Bash(read-only)"], &[], &[])).unwrap();
    let operands: String = (0..15_000).map(|n| format!(" {n}/a")).collect();
    for (command, expected) in [
        ("cat */*", "allow"),
        ("cat */*/*/*/*/*/*", "ask"),
        ("find . -name x | xargs cat", "ask"),
        (&format!("cat{operands}"), "ask"),
    ] {
        FILE_SYSTEM.0.store(0, Relaxed);
        assert_eq!(evaluate_subject(&policy, "Bash", command), expected, "{command:.40}");
        assert!(FILE_SYSTEM.0.load(Relaxed) <= MAX_LOOKUPS);
    }
}

#[test]
fn matches_wildcards_like_globset() {
    let pattern =
        prop::collection::vec(select(&["a", "b", "é", "*", "?", "[ab]", "[!a]", "[a-c]", r"\*", "."][..]), 0..6);
    for (pattern, text) in
        generate_samples((pattern, prop::collection::vec(select(&["a", "b", "c", "*", "."][..]), 0..6)), 1000)
    {
        let (pattern, text) = (pattern.concat(), text.concat());
        let Ok(glob) = globset::GlobBuilder::new(&pattern).backslash_escape(true).build() else { continue };
        assert_eq!(
            wildcard::matches_text(&pattern, &text),
            glob.compile_matcher().is_match(&text),
            "{pattern} on {text}"
        );
    }
}

#[test]
fn expands_tilde_in_rules_paths_and_commands() {
    let policy = create_policy(&["Bash", "Edit(~/notes/*.md)"], &[], &["Read(~/.ssh/**)"]);
    assert_eq!(evaluate_subject(&policy, "Edit", &format!("{HOME}/notes/a.md")), "allow");
    assert_eq!(evaluate_subject(&policy, "Read", "~/.ssh/key"), "deny");
    for command in ["cat ~/.ssh/key", "cat $HOME/.ssh/key", "cd && cat .ssh/key"] {
        assert_eq!(evaluate_subject(&policy, "Bash", command), "deny", "{command}");
    }
    assert_eq!(evaluate_subject(&policy, "Bash", "ls ../home/.ssh"), "ask");
}

#[test]
fn excludes_ancestors_of_cwd_from_denied_name() {
    let policy = create_policy(&["Read"], &[], &["Read(app)"]);
    assert_eq!(
        ["a", "lib/app/a", "/other/app"].map(|path| evaluate_subject(&policy, "Read", path)),
        ["allow", "deny", "deny"]
    );
}
