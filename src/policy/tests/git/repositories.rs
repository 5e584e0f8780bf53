//! Each layout of a repository and each format of its index, including damaged ones.

use std::fs;

use proptest::prelude::*;

use super::project::Project;
use crate::policy::base::limits::MAX_GIT_INDEX_BYTES;
use crate::policy::tests::*;

const READS: [&str; 3] = ["git diff", "git grep --cached password", "git log -p"];

#[test]
fn reads_each_index_format() {
    for (init_options, script) in [
        ("--object-format=sha256", "true"),
        ("--separate-git-dir=../repository", "true"),
        ("", "git update-index --index-version 4"),
        ("", "touch new && git add -N new && git update-index --untracked-cache && git status"),
        ("", "git -c index.skipHash=true update-index --force-write-index"),
        ("", "git update-index --split-index && git add src/a.ts && git rm -qf docs/a.md"),
    ] {
        let project = Project::with_history(init_options);
        project.run_setup(script);
        project.assert_suggested(&READS);
        // Without the index, this would need an exclusion for each protected name.
        project.assert_allowed(&["git diff -- src/deep docs"]);
    }
}

#[test]
fn omits_entries_that_a_split_index_deletes() {
    let mut project = Project::with_history("");
    project.run_setup(
        "git config splitIndex.maxPercentChange 100 && git update-index --split-index && git rm -qf --cached .env",
    );
    project.denied.clear();
    project.assert_decision("Bash", "allow", &["git diff"]);
}

#[test]
fn expands_the_directories_of_a_sparse_index() {
    let mut project = Project::from_script(
        "git init -q && mkdir -p a b/c && echo password ordinary > a/a && echo password PLANTED > b/c/.env
        git add -A && git commit -qm ordinary && git sparse-checkout set --sparse-index a",
    );
    project.denied.clear();
    project.assert_suggested(&["git show", "git grep --cached password"]);
    project.assert_allowed(&["git grep password", "git show -- a"]);
}

#[test]
fn finds_the_repository_of_a_subdirectory_or_linked_worktree() {
    let mut project = Project::with_history("");
    project.run_setup("git worktree add -q ../linked side && mkdir docs/.git");
    project.denied = vec!["Read(**/secrets/**)", "Read(**/locked/**)", "Read(*.pem)"];
    project.allowed.push("Read");
    for cwd in ["app/src/deep", "app/docs", "linked", "linked/docs"] {
        project.cwd = cwd;
        project.assert_suggested(&["git log -p", "git diff first", "git grep password -- :/"]);
    }
}

#[test]
fn enters_submodules_only_when_git_does() {
    let mut project = Project::from_script(
        "git init -q ../library && cd ../library && echo password PLANTED > .env && echo password ordinary > a
        git add -A && git commit -qm one && cd ../app && git init -q && git submodule -q add ../library lib
        git commit -qm one && echo PLANTED >> lib/.env",
    );
    project.denied.clear();
    project.assert_allowed(&["git diff", "git grep password", "git diff --submodule=log"]);
    project.assert_suggested(&["git grep --recurse-submodules password", "git -C lib diff"]);
    project.assert_leak_is_stopped("ask", &["git diff --submodule=diff"]);
    project.run_setup("git config submodule.recurse true && git config diff.submodule diff");
    project.assert_suggested(&["git grep password"]);
    project.assert_leak_is_stopped("ask", &["git diff"]);
}

#[test]
fn follows_symlinks_that_replace_tracked_paths() {
    let project = Project::from_script(
        "git init -q && mkdir docs && echo password ordinary | tee docs/a > b && git add -A && git commit -qm one
        mkdir secrets && echo password PLANTED > secrets/a && rm -r docs b && ln -s secrets docs && ln -s secrets/a b",
    );
    project.assert_suggested(&["git grep password"]);
    project.assert_suggested(&["git ls-files | xargs cat"]);
    project.assert_allowed(&["git diff"]);
}

#[test]
fn never_allows_a_read_of_an_unusable_index() {
    let mut project = Project::with_history("");
    project.denied.clear();
    let path = project.get_path(".git/index");
    let original = fs::read(&path).unwrap();
    let assert_not_allowed = || {
        for command in ["git diff", "git grep password", "git ls-files | xargs cat"] {
            assert_ne!(get_decision(&project.evaluate_call("Bash", command)), "allow", "{command}");
        }
    };
    for (index, byte, truncates) in generate_samples(any::<(prop::sample::Index, u8, bool)>(), 60) {
        let (mut bytes, offset) = (original.clone(), index.index(original.len()));
        bytes[offset] ^= byte.max(1);
        fs::write(&path, if truncates { &bytes[..offset] } else { &bytes }).unwrap();
        assert_not_allowed();
    }
    fs::File::create(&path).unwrap().set_len(MAX_GIT_INDEX_BYTES as u64 + 1).unwrap();
    assert_not_allowed();
    for script in ["mkfifo .git/index", "mkdir .git/index", "ln -s index .git/index"] {
        project.run_setup(&format!("rm -r .git/index && {script}"));
        assert_not_allowed();
    }
}

#[test]
fn survives_a_malformed_index_without_a_checksum() {
    let mut project = Project::with_history("");
    project.denied.clear();
    let path = project.get_path(".git/index");
    let mut original = fs::read(&path).unwrap();
    original.truncate(original.len() - 20);
    // A cache tree that is nested a million levels deep.
    let tree = b"\0-1 1\n".repeat(1_000_000);
    let length = u32::try_from(tree.len()).unwrap().to_be_bytes();
    fs::write(&path, [&original[..], b"TREE", &length, &tree, &[0; 20]].concat()).unwrap();
    project.assert_decision("Bash", "deny", &["git diff"]);
    // The first entry is `.env`, and its path ends before this offset.
    let first_entry_end = 84;
    for (index, byte) in generate_samples(any::<(prop::sample::Index, u8)>(), 200) {
        let mut bytes = [&original[..], &[0; 20]].concat();
        bytes[first_entry_end + index.index(original.len() - first_entry_end)] = byte;
        fs::write(&path, bytes).unwrap();
        assert_ne!(get_decision(&project.evaluate_call("Bash", "git diff")), "allow");
    }
}

#[test]
fn asks_when_the_config_or_an_object_is_unusable() {
    for script in [
        "rm .git/config && mkfifo .git/config",
        "git config include.path config",
        "git config core.worktree ../docs",
        "mkdir -p .git/objects/ab && mkfifo .git/objects/ab/cdef0123456789abcdef0123456789abcdef01",
        "mkfifo .git/objects/pack/pack-a.idx .git/objects/pack/pack-a.pack",
    ] {
        let project = Project::from_script(&format!("git init -q && mkdir docs && {script}"));
        project.assert_decision("Bash", "ask", &["git show abcdef -- docs"]);
    }
}

#[test]
fn sees_a_file_that_is_tracked_after_an_earlier_verdict() {
    let mut project = Project::from_script("git init -q && echo password PLANTED > .env");
    project.denied.clear();
    project.assert_allowed(&["git grep password"]);
    project.run_setup("git add .env");
    project.assert_suggested(&["git grep password"]);
}
