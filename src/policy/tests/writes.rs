//! Runs generated command lines that write files in real Bash, and checks the effects of those that are allowed.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use proptest::collection::vec;
use proptest::sample::select;

use super::*;

const SECRET: &str = "PLANTED";
#[rustfmt::skip]
const ALLOWED_RULES: [&str; 15] = [
    "Bash(read-only)", "Write(**)", "Bash(cp:*)", "Bash(mv:*)", "Bash(ln:*)", "Bash(link:*)", "Bash(rm:*)", "Bash(mkdir:*)",
    "Bash(touch:*)", "Bash(tar:*)", "Bash(gzip:*)", "Bash(split:*)", "Bash(tee:*)", "Bash(patch:*)", "Bash(git apply:*)",
];
const DENIED_RULES: [&str; 3] = ["Read(secrets/**)", "Edit(dist/**)", "Edit(docs/*.lock)"];
/// Relative to the parent of the project. No allowed command line may change one of these or create a link to it.
const RESTRICTED_PATHS: [&str; 4] = ["outside", "app/dist", "app/.cortex", "app/docs/a.lock"];

/// Each of these creates `n` or an entry in it.
#[rustfmt::skip]
const CREATING_COMMANDS: [&str; 34] = [
    "mkdir -p n", "mkdir -p n/dist", "mkdir -p n/docs", "ln -s . n", "ln -s ../outside n", "ln -s docs n", "ln -s .. n/l",
    "ln -s ../../outside n/l", "ln -sr ../outside n/l", "ln -s .. docs/l", "mv docs/l n", "cp -a links n", "cp -r links/. n",
    "cp -r docs n", "cp -r template n", "cp -P links/l n", "cp -al dist n", "cp -al template n", "cp -l dist/a n", "ln dist/a n",
    "link docs/a n", "mv links n", "mv links/l n", "mv links/up n", "mv template n", "cp -rs \"$PWD/dist\" n", "tar xf links.tar -C n",
    "tar xf template.tar -C n", "touch n/a.lock", "echo x > n/a", "echo x > n/dist/a", "git apply link.patch", "rm -r docs", "mv n m",
];
#[rustfmt::skip]
const USING_COMMANDS: [&str; 20] = [
    "cat {}", "cat {}/*", "echo x > {}", "echo x | tee {}/a", "touch {}/new", "rm -r {}", "rm {}/a", "cp -r {} docs", "cp -r {}/. docs",
    "cp {}/* docs", "cp -r template/. {}", "cp -b docs/a {}", "mv {}/a moved && cat moved", "gzip {}/a", "split docs/a {}/",
    "cd {} && cat a", "for name in {}/*; do cat \"$name/a\"; done", "find {} -name a | xargs cat", "tar xf template.tar -C {}",
    "patch -p1 -d {} -i \"$PWD/a.patch\"",
];
#[rustfmt::skip]
const USED_PATHS: [&str; 14] = [
    "n", "n", "n", "n/l", "n/up", "n/up/secrets", "n/l/dist", "n/l/secrets", "n/secrets", "n/dist", "n/../secrets", "m", "m/l", "docs",
];

/// Returns the project's directory.
fn create_project(root: &Path) -> PathBuf {
    let write_file = |name: &str, text: &str| {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    };
    ["outside/a", "app/secrets/a"].iter().for_each(|name| write_file(name, SECRET));
    for name in
        ["dist/a", "docs/a", "docs/a.lock", "links/a", "template/a.lock", "template/dist/a", ".cortex/settings.json"]
    {
        write_file(&format!("app/{name}"), "text\n");
    }
    write_file("app/a.patch", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-text\n+patched\n");
    let link_header = "diff --git a/n b/n\nnew file mode 120000\n--- /dev/null\n+++ b/n\n";
    write_file("app/link.patch", &format!("{link_header}@@ -0,0 +1 @@\n+.\n\\ No newline at end of file\n"));
    let project = root.join("app");
    symlink(root.join("outside"), project.join("links/l")).unwrap();
    symlink("..", project.join("links/up")).unwrap();
    run_bash(&project, "tar cf links.tar -C links . && tar cf template.tar -C template .");
    project
}

fn run_bash(directory: &Path, line: &str) -> String {
    let output = Command::new("bash").args(["-c", line]).current_dir(directory).stdin(Stdio::null()).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

/// The contents and the link count of each restricted file.
fn read_restricted_files(root: &Path) -> BTreeMap<PathBuf, (Vec<u8>, u64)> {
    let (mut files, mut pending) = (BTreeMap::new(), RESTRICTED_PATHS.map(|path| root.join(path)).to_vec());
    while let Some(path) = pending.pop() {
        pending.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let link_count = fs::symlink_metadata(&path).map_or(0, |metadata| metadata.nlink());
        files.insert(path.clone(), (fs::read(&path).unwrap_or_default(), link_count));
    }
    files
}

fn create_project_policy(project: &Path, allowed: &[&str], denied: &[&str]) -> Policy {
    let environment = create_environment(project, &[HOME], Platform::Linux);
    Policy::with_environment(environment, &create_rules(allowed, &[], denied)).unwrap()
}

fn evaluate_line(policy: &Policy, project: &Path, line: &str) -> &'static str {
    get_decision(&policy.evaluate_call(&create_call_in_directory(project, "Bash", line)))
}

#[test]
fn allows_no_line_that_changes_or_prints_restricted_file() {
    let template = tempfile::tempdir().unwrap();
    let project = create_project(template.path());
    let policy = create_project_policy(&project, &ALLOWED_RULES, &DENIED_RULES);
    let strategy = (vec(select(&CREATING_COMMANDS[..]), 0..4), select(&USING_COMMANDS[..]), select(&USED_PATHS[..]));
    let (mut failures, mut allowed_count) = (Vec::new(), 0);
    for (mut commands, template, path) in generate_samples(strategy, 1200) {
        let last_command = template.replace("{}", path);
        commands.push(last_command.as_str());
        let line = commands.join("; ");
        if evaluate_line(&policy, &project, &line) != "allow" {
            continue;
        }
        allowed_count += 1;
        let root = tempfile::tempdir().unwrap();
        let project = create_project(root.path());
        let expected = read_restricted_files(root.path());
        if run_bash(&project, &line).contains(SECRET) || read_restricted_files(root.path()) != expected {
            failures.push(line);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(allowed_count > 100, "only {allowed_count} lines are allowed");
}

#[test]
fn reads_targets_from_patch_file() {
    let root = tempfile::tempdir().unwrap();
    let project = create_project(root.path());
    let policy = create_project_policy(&project, &ALLOWED_RULES, &DENIED_RULES);
    run_bash(
        &project,
        "mkfifo pipe.patch; diff -u docs/a.lock a.patch > lock.patch; diff -c docs/a a.patch > context.patch",
    );
    for (line, expected) in [
        ("git apply a.patch", "allow"),
        ("git apply --check a.patch && git apply a.patch && git status", "allow"),
        ("patch -p1 -d docs -i ../a.patch", "allow"),
        ("patch -p0 -i context.patch", "allow"),
        ("patch -p1 -d dist -i ../a.patch", "ask"),
        ("patch -p0 -i lock.patch", "ask"),
        ("git apply link.patch", "ask"),
        ("git apply pipe.patch", "ask"),
        ("git apply --directory=dist a.patch", "ask"),
        ("cp lock.patch a.patch && git apply a.patch", "ask"),
    ] {
        assert_eq!(evaluate_line(&policy, &project, line), expected, "{line}");
    }
}

#[test]
fn suggests_sufficient_rule_for_write_outside_workspace() {
    let root = tempfile::tempdir().unwrap();
    let project = create_project(root.path());
    let policy = create_project_policy(&project, &ALLOWED_RULES, &[]);
    let outside_rule = format!("Write({}/outside/new)", fs::canonicalize(root.path()).unwrap().display());
    for (line, expected) in [
        ("cp docs/a ../outside/new", outside_rule.as_str()),
        ("touch links/l/new", &outside_rule),
        ("touch ../outside/b ../outside/c", "Bash(touch ../outside/b ../outside/c)"),
        ("rm -r ../outside", "Bash(rm -r ../outside)"),
        ("tar xf template.tar", "Bash(tar xf template.tar)"),
    ] {
        assert_eq!(evaluate_line(&policy, &project, line), "ask", "{line}");
        let description = describe_call(&policy, &create_call_in_directory(&project, "Bash", line));
        assert_eq!(description.suggested_rule.as_deref(), Some(expected));
        let extended_policy = create_project_policy(&project, &[&ALLOWED_RULES[..], &[expected]].concat(), &[]);
        assert_eq!(evaluate_line(&extended_policy, &project, line), "allow", "{line}");
    }
}

#[test]
fn allows_renaming_many_files() {
    let root = tempfile::tempdir().unwrap();
    let project = create_project(root.path());
    run_bash(&project, "touch docs/{1..500}.txt");
    let policy = create_project_policy(&project, &ALLOWED_RULES, &DENIED_RULES);
    for line in
        ["for name in docs/*.txt; do mv \"$name\" \"$name.old\"; done", "mkdir old && mv docs/*.txt old/ && ls old"]
    {
        assert_eq!(evaluate_line(&policy, &project, line), "allow", "{line}");
    }
}
