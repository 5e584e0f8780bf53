//! Copies of the object store, and the archives and patches that expose restricted files.

use super::project::{Project, SECRET};
use crate::policy::tests::get_decision;

fn create_project() -> Project {
    let mut project = Project::with_history("");
    project.allowed = vec!["Bash"];
    project
}

#[test]
fn excludes_the_object_store_from_an_archive() {
    let project = create_project();
    let print_history = "rm -rf ../out && mkdir ../out && tar xf ../a.tar -C ../out && git -C ../out log -p";
    let command = "tar cf ../a.tar --exclude=secrets --exclude=locked .";
    assert!(project.run_shell(&format!("{command} && {print_history}")).contains(SECRET));
    let suggested = project.find_suggested_command(command).unwrap();
    assert_eq!(suggested, "tar cf ../a.tar --exclude=secrets --exclude=locked --exclude=./.git/objects .");
    assert!(!project.run_shell(&format!("{suggested} && {print_history}")).contains(SECRET));
    assert!(project.run_shell("cat ../out/src/a.ts").contains("ordinary"));
}

#[test]
#[rustfmt::skip]
fn stops_other_copies_of_the_history() {
    create_project().assert_leak_is_stopped("ask", &[
        "mkdir ../a && cp -r .git ../a && git -C ../a log -p",
        "git init -q ../b && cp -r .git/objects ../b/.git && git -C ../b show $(git rev-parse HEAD)",
        "git init -q ../c && git -C ../c pull -q ../app main && git -C ../c log -p",
        "git init -q --bare ../d && git push -q ../d main && git -C ../d log -p",
    ]);
    let project = create_project();
    project.run_setup("git gc -q && ln -s .git/objects/pack packs");
    project.assert_decision("Bash", "ask", &[
        "cp .git/objects/pack/*.pack ..", "base64 packs/*.pack", "cat < packs/a.pack", "mv .git ../g", "mv .git/objects ../g",
        "cd .. && git clone app copy", "cd .. && git clone app/.git copy", "git remote add copy ../copy",
        "git bundle create ../a.bundle --all", "git rebase --show-current-patch",
    ]);
    project.assert_decision("Bash", "allow", &[
        "grep -r password .git", "find .git -type f | xargs grep password", "cp -r .git/refs ../refs", "cat .git/HEAD",
        "du -sh .git/objects", "git pull origin main", "git push origin main", "git fetch . main:other", "git push origin docs",
    ]);
}

#[test]
fn excludes_the_object_store_from_a_command_that_prints_binary_files() {
    let mut project = create_project();
    project.allowed = vec!["Bash(read-only)"];
    // A gzip header makes `zcat` decompress the zlib stream that follows it.
    let inflate = r"printf '\037\213\010\0\0\0\0\0' | cat - $file | zcat";
    let command = format!("for file in $(find .git -type f); do {inflate}; done");
    assert!(project.run_shell(&command).contains(SECRET));
    for command in [&command, "find .git -type f | xargs base64", "grep -ra x .git", "rg -a x .git"] {
        assert_ne!(get_decision(&project.evaluate_call("Bash", command)), "allow", "{command}");
    }
    project.assert_decision("Bash", "allow", &["find .git -type f | xargs wc -c", "find docs -type f | xargs cat"]);
}

#[test]
fn applies_the_protected_list_only_to_the_index() {
    let mut project = Project::from_script("git init -q app && cd app && touch .env a && git add a");
    (project.allowed, project.denied) = (vec!["Bash(tar:*)"], Vec::new());
    project.assert_decision("Bash", "allow", &["tar cf a.tar --exclude=.env app"]);
    project.run_setup("git -C app add .env");
    let suggested = project.find_suggested_command("tar cf a.tar --exclude=.env app");
    assert_eq!(suggested.as_deref(), Some("tar cf a.tar --exclude=.env --exclude=app/.git/objects app"));
    project.run_setup("echo damaged > app/.git/index");
    assert!(project.find_suggested_command("tar cf a.tar --exclude=.env app").is_some());
}

#[test]
fn ignores_a_store_that_no_rule_can_match() {
    let mut project = Project::from_script("git init -q lib && touch lib/a && git -C lib add a");
    project.allowed = vec!["Bash"];
    project.assert_decision("Bash", "allow", &["cp -r lib ../copy", "tar cf ../a.tar ."]);
    project.denied = vec!["Read(**/*.pem)"];
    project.assert_decision("Bash", "ask", &["cp -r lib ../copy"]);
}

#[test]
#[rustfmt::skip]
fn stops_reads_of_archive_members() {
    let project = create_project();
    project.run_setup("tar cf ../a.tar --exclude=.git -C .. app");
    project.assert_leak_is_stopped("ask", &[
        "tar xOf ../a.tar", "tar -xf ../a.tar --to-stdout app/secrets", "cat ../a.tar | tar xO", "tar xf ../a.tar --to-command=cat",
        "tar xOf ../a.tar --wildcards '*a'", "tar xvf ../a.tar -C docs | sed s,^,docs/, | grep a$ | sort | uniq | xargs cat",
    ]);
    project.assert_allowed(&["tar tf ../a.tar", "tar xOf ../a.tar app/src/a.ts"]);
}

#[test]
#[rustfmt::skip]
fn stops_a_patch_that_copies_a_restricted_file() {
    let project = create_project();
    project.run_setup(
        r"printf 'diff --git a/secrets/a b/b\nsimilarity index 100%%\ncopy from secrets/a\ncopy to b\n' > ../copy.patch
        printf 'diff --git a/b b/b\nnew file mode 100644\nindex %040d..%s\nBinary files /dev/null and b/b differ\n' 0 \
            $(git rev-parse first:secrets/old) > ../blob.patch",
    );
    for command in ["git apply ../copy.patch", "cat ../copy.patch | git apply", "git apply ../blob.patch"] {
        project.assert_decision("Bash", "ask", &[command]);
        assert!(project.run_shell(&format!("{command} && cat b && rm b")).contains(SECRET), "{command}");
    }
    project.run_setup("git diff secrets > ../secret.patch && git diff docs > ../docs.patch");
    project.assert_decision("Bash", "ask", &[
        "cat ../copy.patch | patch -p1", "git apply -R --check ../secret.patch", "cat ../docs.patch | git apply --check",
        "git apply --3way ../docs.patch", "cp ../copy.patch ../docs.patch && git apply ../docs.patch",
    ]);
    project.assert_decision("Bash", "allow", &[
        "git apply -R ../docs.patch", "git apply --check ../docs.patch && git apply ../docs.patch", "git apply --stat ../copy.patch",
        "cat ../copy.patch | patch -p1 -d docs",
    ]);
}
