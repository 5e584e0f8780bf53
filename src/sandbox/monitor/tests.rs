//! The detection of new paths beyond inotify's limits. `sandbox-changes.test.ts` tests it through sessions.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::new_paths::{Author, NewPathTracker};
use super::system::Notifier;
use crate::policy::{EnvironmentConfig, Policy, Rules};
use crate::sandbox::plan::MountPlan;
use crate::sandbox::request::{Inventory, Origin, PathKind, PathRequest, WatchDepth};

/// Exceeds `MAX_EVENT_COUNT`, so events are lost whatever the size of the kernel's queue.
const OVERFLOWING_EVENT_COUNT: usize = 100_002;

struct WatchedProject {
    _directory: tempfile::TempDir,
    cwd: PathBuf,
    plan: MountPlan,
    policy: Policy,
    tracker: NewPathTracker,
}

impl WatchedProject {
    /// `files` are written between the traversal and the start of the watches.
    fn new(notifier: Option<Notifier>, files: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let (cwd, start_time) = (directory.path().canonicalize().unwrap(), SystemTime::now());
        let inventory = Inventory {
            cwd: cwd.clone(),
            requests: vec![PathRequest { path: cwd.clone(), kind: PathKind::Directory, origin: Origin::Workspace }],
            watched_directories: BTreeMap::from([(cwd.clone(), WatchDepth::Root)]),
            ..Inventory::default()
        };
        files.iter().for_each(|name| write_file(&cwd.join(name), ""));
        let environment = EnvironmentConfig { cwd: cwd.clone(), ..EnvironmentConfig::default() };
        let policy = Policy::new(&Rules::default(), &environment).unwrap();
        let plan = MountPlan::from_inventory(&inventory).unwrap();
        let tracker = NewPathTracker::new(inventory, start_time, notifier);
        Self { _directory: directory, cwd, plan, policy, tracker }
    }

    fn find_violation(&mut self, author: Author) -> Option<String> {
        let changes = self.tracker.take_changes(&self.plan);
        self.tracker.inspect_changes(changes, author, &self.plan, &self.policy);
        self.tracker.violation.take()
    }

    fn write_and_check(&mut self, author: Author, name: &str, text: &str) -> Option<String> {
        write_file(&self.cwd.join(name), text);
        self.find_violation(author)
    }
}

fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn attributes_files_with_or_without_inotify() {
    for notifier in [Notifier::new(), None] {
        let mut project = WatchedProject::new(notifier, &[]);
        assert_eq!(project.write_and_check(Author::Agent, "a/.env", "1"), None);
        assert_eq!(project.write_and_check(Author::Agent, "a/.env", "12"), None);
        assert_eq!(project.write_and_check(Author::Host, "a/b/model.sql", ""), None);
        for (author, name) in [(Author::Host, "a/.env"), (Author::Host, "a/b/.env"), (Author::Agent, "c/.mcp.json")] {
            let violation = project.write_and_check(author, name, "123").unwrap();
            assert!(violation.contains(name), "{violation}");
            fs::remove_file(project.cwd.join(name)).unwrap();
        }
    }
}

#[test]
fn finds_file_that_was_written_before_its_watch() {
    let violation = WatchedProject::new(Notifier::new(), &["a/.env"]).find_violation(Author::Host).unwrap();
    assert!(violation.contains("a/.env"), "{violation}");
}

#[test]
fn finds_file_whose_event_was_lost() {
    let mut project = WatchedProject::new(Notifier::new(), &["a/model.sql"]);
    assert_eq!(project.find_violation(Author::Host), None);
    // The kernel merges only consecutive events that are equal.
    let files = ["1.log", "2.log"].map(|name| fs::File::create(project.cwd.join(name)).unwrap());
    for mut file in files.iter().cycle().take(OVERFLOWING_EVENT_COUNT) {
        std::io::Write::write_all(&mut file, b"x").unwrap();
    }
    let violation = project.write_and_check(Author::Host, "a/.env", "").unwrap();
    assert!(violation.contains("a/.env"), "{violation}");
}
