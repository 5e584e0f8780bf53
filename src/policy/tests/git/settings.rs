//! Aliases, tags and push settings, which change what a command does.

use super::project::Project;

#[test]
#[rustfmt::skip]
fn applies_restrictions_to_the_command_of_an_alias() {
    let mut project = Project::with_history("");
    project.run_setup(
        r#"git config alias.p 'push --force' && git config --global alias.Patches 'log "-p"' && git config alias.again patches
        git config alias.print '!cat' && git config alias.dump '!cat secrets/a' && git config alias.loop loop
        git config alias.lg 'log --format="%C(red)%h %s" --graph'"#,
    );
    project.allowed = vec!["Bash(git:*)"];
    project.denied.push("Bash(git push --force:*)");
    project.assert_leak_is_stopped("ask", &["git patches", "git again -1", "git -c alias.x=show x", "git print sec*/a"]);
    project.assert_leak_is_stopped("deny", &["git print secrets/a", "git -C docs dump"]);
    project.assert_decision("Bash", "deny", &["git p", "git -C src P origin"]);
    project.assert_decision("Bash", "ask", &["git loop"]);
    project.assert_allowed(&["git lg", "git -C src lg -1", "git patches -- docs", "git print src/a.ts", "git gc -q"]);
    project.allowed = vec!["Bash"];
    project.assert_leak_is_stopped("ask", &["git config alias.y show && git y"]);
}

#[test]
#[rustfmt::skip]
fn resolves_a_tag_that_points_to_a_blob_or_a_tree() {
    let mut project = Project::with_history("");
    project.run_setup("git tag blob HEAD:secrets/a && git tag -a -m a annotated HEAD:secrets/a && git tag tree HEAD:secrets");
    for setup in ["true", "git pack-refs --all"] {
        project.run_setup(setup);
        project.assert_leak_is_stopped("ask", &[
            "git show blob -- docs", "git show --stat annotated", "git cat-file -p tags/blob", "git show tree:a", "git show -s --tags",
            "git show $(git rev-parse blob) -- docs", "git for-each-ref --format='%(raw)' refs/tags/blob",
        ]);
        project.assert_allowed(&["git show last -- docs", "git show --stat first", "git diff $(git rev-parse first) -- docs"]);
    }
    project.allowed = vec!["Bash"];
    project.assert_leak_is_stopped("ask", &["git tag new blob && git show -s new"]);
}

#[test]
#[rustfmt::skip]
fn matches_the_branch_that_a_push_does_not_name() {
    let mut project = Project::from_script("git init -q && git commit -q --allow-empty -m one");
    (project.allowed, project.denied) = (vec!["Bash(git:*)"], vec!["Bash(git push origin main:*)"]);
    project.assert_decision("Bash", "ask", &["git push", "git push origin", "git push -u origin HEAD", "git push origin @"]);
    project.assert_decision("Bash", "allow", &["git push upstream", "git push --tags", "git push origin HEAD:topic"]);
    project.run_setup("git checkout -qb topic && git config branch.topic.merge refs/heads/main");
    project.assert_decision("Bash", "allow", &["git push", "git checkout -b next main && git push -u origin HEAD"]);
    project.assert_decision("Bash", "ask", &["git checkout main && git push", "git switch - && git push origin HEAD"]);
    for setting in ["push.default upstream", "push.default matching", "remote.origin.push HEAD:refs/heads/main"] {
        project.run_setup(&format!("git config {setting}"));
        project.assert_decision("Bash", "ask", &["git push"]);
        project.run_setup(&format!("git config --unset {setting}"));
    }
}

#[test]
fn protects_the_hooks_of_a_repository_below_a_copy() {
    let mut project = Project::from_script(
        "git init -q out/lib && git -C out/lib config core.hooksPath hooks && mkdir -p out/lib/hooks a/lib/hooks b/lib
        touch a/lib/hooks/pre-commit b/lib/a.ts",
    );
    (project.allowed, project.denied) = (vec!["Bash(cp:*)"], Vec::new());
    project.assert_decision("Bash", "ask", &["cp -r a/. out"]);
    project.assert_decision("Bash", "allow", &["cp -r b/. out"]);
}
