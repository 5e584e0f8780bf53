//! Commands that follow a checkout in the same line.

use super::project::{Project, SECRET};

/// Only the branch `other` has `secrets/new`, `keys`, `notes.txt`, `src/link` and a repository in `docs`.
fn create_project() -> Project {
    let mut project = Project::from_script(
        r"git init -q && mkdir docs src && echo password ordinary | tee docs/a.md src/a.ts > a.md
        echo private.pem > .gitignore && git add -A && git commit -qm one && git tag -a -m one v1
        git checkout -qb edits && echo password ordinary | tee -a a.md > src/b.ts && git add -A && git commit -qm two
        git checkout -qb other main && mkdir secrets keys docs/objects docs/refs && touch docs/HEAD docs/{objects,refs}/a
        echo password PLANTED | tee secrets/new > keys/a.pem && ln -s private.pem notes.txt && ln -s ../private.pem src/link
        git add -A && git commit -qm three && git checkout -qb unignored main && git rm -q .gitignore && git commit -qm four
        git checkout -q main && ln -s private.pem stashed.txt && git add stashed.txt && git stash -q
        echo password PLANTED > private.pem",
    );
    (project.allowed, project.denied) = (vec!["Bash"], vec!["Read(secrets/**)", "Read(*.pem)"]);
    project
}

const RESET_SCRIPT: &str = "git reset -q --hard && git checkout -q main && git reset -q --hard v1";

#[test]
#[rustfmt::skip]
fn stops_reads_through_the_entries_of_a_checkout() {
    let project = create_project();
    project.run_setup("git clone -q --bare . ../origin.git && git remote add origin ../origin.git && git fetch -q");
    project.run_setup("git update-ref refs/remotes/origin/remote other && git pack-refs --all");
    for command in [
        "git checkout other && cat notes.txt", "git switch remote && cat < notes.txt", "git stash apply && cat stashed.txt",
        "git merge other && cat src/link", "git cherry-pick other; cat *.txt", "git reset --hard other~0 && grep -R password src",
        "git checkout other -- keys && grep -r password keys", "git restore -s other . && cat */*", "git checkout other && tar c keys",
        "git checkout other && find src -name link | xargs cat", "git checkout other && git ls-files src | xargs cat",
        "git checkout other && git ls-files src ':!secrets' ':!*.pem' | xargs cat",
        "git pull origin other && cat notes.txt", "git rebase other && grep -r password . --exclude=private.pem",
        "git branch -f copy other && git checkout copy && cat notes.txt", "git checkout other && sh -c 'cat notes.txt'",
    ] {
        project.assert_leak_is_stopped("ask", &[command]);
        project.run_setup(&format!("git clean -qfd -e private.pem && {RESET_SCRIPT}"));
    }
    project.assert_decision("Bash", "ask", &["git clone https://a.test/r.git && cat r/README.md"]);
}

#[test]
fn excludes_the_restricted_files_of_a_checkout() {
    let project = create_project();
    let mut commands = vec!["git checkout -q other && grep -r password . --exclude=private.pem"];
    commands.push("git checkout -q other && tar c --exclude=private.pem --exclude=.git .");
    for command in commands {
        let suggested = project.find_suggested_command(command).unwrap();
        project.assert_decision("Bash", "allow", &[&suggested]);
        let [original, actual] =
            [command, &suggested].map(|it| project.run_shell(&format!("{it}; git checkout -q main")));
        assert!(original.contains(SECRET) && !actual.contains(SECRET) && actual.contains("ordinary"), "{suggested}");
    }
    assert_eq!(project.find_suggested_command("git checkout edits && rg password"), None);
    let suggested = project.find_suggested_command("git checkout unignored && rg password");
    assert_eq!(suggested.as_deref(), Some("git checkout unignored && rg password -g '!/private.pem'"));
}

#[test]
#[rustfmt::skip]
fn allows_reads_that_a_checkout_does_not_affect() {
    create_project().assert_decision("Bash", "allow", &[
        "npm test && cat out.log", "git checkout -b x && ls", "git checkout -b x && cat notes.txt", "git checkout other && cat a.md",
        "git checkout edits && rg password", "git checkout edits && grep -r password src", "git checkout v1 && cat *.md",
        "git stash && git checkout edits && git stash pop && cat a.md", "cat notes.txt && git checkout other",
        "git reset --hard edits~1 && cat notes.txt", "git pull && npm test && ls && git status", "git checkout other && cat *.md",
        "git clone https://a.test/r.git && cat a.md",
    ]);
}

#[test]
fn rejects_git_in_a_directory_that_a_checkout_can_make_a_repository() {
    let mut project = create_project();
    project.allowed = vec!["Bash(git:*)"];
    project.assert_decision(
        "Bash",
        "ask",
        &["git checkout other && git -C docs status", "git pull && git -C src status"],
    );
    project.assert_decision(
        "Bash",
        "allow",
        &["git checkout edits && git -C docs status", "git checkout other && git status"],
    );
}

#[test]
fn names_the_earlier_command_as_the_cause() {
    let mut project = create_project();
    (project.allowed, project.denied) = (vec!["Bash(git pull)", "Bash(read-only)"], Vec::new());
    let (_, reason) = project.evaluate_call("Bash", "git pull && cat a.md").into_rule_and_reason();
    assert!(reason.contains("a.md`: an earlier command in the line can replace it"), "{reason}");
}

#[test]
fn treats_an_unreadable_commit_as_unknown() {
    let project = create_project();
    project.run_setup("rm -f .git/objects/$(git rev-parse edits^{tree} | sed 's,..,&/,')");
    project.assert_decision("Bash", "ask", &["git checkout edits && cat a.md"]);
}
