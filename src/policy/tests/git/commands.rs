//! Which files each Git command prints, and the exclusions that are suggested for it.

use std::fs;

use proptest::prelude::*;
use proptest::sample::select;

use super::project::{Project, SECRET};
use crate::policy::specs::find_spec;
use crate::policy::tests::*;

#[test]
#[rustfmt::skip]
fn suggests_exclusions_that_keep_all_other_output() {
    let mut project = Project::with_history("");
    project.assert_suggested(&[
        "git diff", "git diff --cached", "git diff HEAD", "git diff first last", "git diff first...last --",
        "git diff src", "git diff -- src docs", "git diff first src/", "git diff --stat -p", "git diff --check",
        "git diff -- . ':!docs'", "git diff ':!docs'", "git diff 2>/dev/null | cat", "git -C src diff",
        "git diff-files -p", "git diff-index -p HEAD", "git diff-tree -p HEAD", "git diff $(git merge-base first last)",
        "git show", "git show only-secrets", "git show HEAD HEAD~1", "git show stash", "git show HEAD:src/a.ts HEAD",
        "git log -p", "git log -p --all --graph --oneline", "git log -3 -p", "git log -p first..last", "git log -c",
        "git log -U0 --reverse", "git reflog -p", "git reflog show -p", "git log -p -1 -- src",
        "git grep password", "git grep -e password --cached", "git grep password first", "git grep password -- src",
        "git grep -- password", "git grep password src", "git grep --untracked password", "git grep --no-index password",
        "git ls-files | xargs cat", "git ls-files -z src/ | xargs -0 cat", "cat $(git ls-files)",
        "git diff --name-only | xargs cat", "for f in $(git diff --name-only first); do cat \"$f\"; done",
        "cd src && git diff", "cd src && git log -p", "cd src && git grep password", "git diff; git show",
        "for c in $(git rev-list -2 HEAD); do git show $c; done",
    ]);
    project.allowed = vec!["Bash"];
    project.denied.extend(["Read(.env)", "Read(*.pem)"]);
    project.assert_suggested(&[
        "git format-patch --stdout --root", "git archive HEAD | tar xO", "git archive first src docs | tar xO",
        "cd src && git archive HEAD | tar xO", "git log -p --all", "git show first",
    ]);
}

#[test]
#[rustfmt::skip]
fn allows_commands_that_print_no_restricted_file() {
    let project = Project::with_history("");
    let commit = project.run_shell("git rev-parse --short HEAD");
    project.assert_allowed(&[
        "git diff --stat", "git diff --name-status first", "git show --stat", "git show -s", "git log --oneline --all",
        "git log --stat", "git status", "git stash list", "git stash show", "git stash show -u", "git stash show --stat",
        "git diff docs", "git diff first -- src/a.ts", "git log -p -- src/deep", "git show HEAD:src/a.ts",
        "git show HEAD:src", "git cat-file -p HEAD", "git blame src/a.ts", "git diff first:docs last:docs",
        "git grep password docs", "git grep password -- '*.ts'", "git -C src/deep grep password",
        "git ls-files '*.ts' | xargs cat", "git diff --name-only -- docs | xargs cat", "git log --follow -- src/a.ts",
        "git log -p -- . ':(exclude)secrets' ':!src/locked' ':^.env' ':!keys'", "git diff ':!secrets' ':!*locked*' ':!.env'",
        "git show -- ':(glob,exclude)*/l?cked/**' ':!*/locked' ':!sec*' ':!*.env' ':!*.pem' ':!*.pem/*'",
        &format!("git show {} -- docs", commit.trim()), &format!("git cat-file -p {commit}"),
    ]);
}

#[test]
#[rustfmt::skip]
fn asks_when_no_pathspec_can_exclude_a_file() {
    let mut project = Project::with_history("");
    project.assert_leak_is_stopped("ask", &[
        "git status -v", "git status -vv -- docs", "git stash show -p", "git stash show -w", "git stash list -p",
        "git log -p --full-diff -- docs", "git --literal-pathspecs diff -- . ':!secrets' ':!src' ':!.env'",
        "git grep password HEAD:src", "git diff first:src last:src", "git diff first:src last:src -- ':!src/locked'",
    ]);
    project.allowed = vec!["Bash"];
    project.assert_leak_is_stopped("ask", &[
        "git cat-file --batch --batch-all-objects", "git commit -v --dry-run", "yes n | git add -p",
        "yes n | git checkout -p", "git fast-export --all", "git archive HEAD:src | tar xO",
        "git worktree add -q ../linked last && grep -r password ../linked", "git clone -q . ../copy && grep -r password ../copy",
        "git -c stash.showPatch=true stash show", "cd .. && git --git-dir=app/.git show", "git -C .git show",
        "export GIT_LITERAL_PATHSPECS=1; git show -- . ':!secrets' ':!src'", "c=$(cat .git/refs/tags/last); git show $c",
    ]);
    project.assert_decision("Bash", "allow", &["git commit -v -m x", "git add -A", "git add -p docs"]);
}

#[test]
fn asks_about_object_ids_that_are_not_commits() {
    let project = Project::with_history("");
    for repack in ["true", "git gc -q"] {
        project.run_setup(repack);
        let [blob, tree] = ["first:secrets/old", "HEAD:secrets"]
            .map(|name| project.run_shell(&format!("git rev-parse --short {name}")).trim().to_owned());
        let commands = [
            format!("git show {blob}"),
            format!("git show {blob} -- docs"),
            format!("git show -s '{blob}^{{}}'"),
            format!("git show {tree}:a"),
            format!("git cat-file -p {blob}"),
            format!("git cat-file blob {}", blob.to_uppercase()),
            format!("git grep password {tree} -- ':!secrets' ':!src' ':!.env'"),
            format!("git diff HEAD:docs {tree}"),
            format!("git show $(git rev-parse {blob})"),
        ];
        project.assert_leak_is_stopped("ask", &commands.each_ref().map(String::as_str));
    }
}

#[test]
#[rustfmt::skip]
fn finds_the_path_in_each_revision_syntax() {
    let project = Project::with_history("");
    project.assert_leak_is_stopped("deny", &[
        "git show 'HEAD^{/:|last}:secrets/a'", "git cat-file -p 'HEAD^{/:*}:secrets/a'", "git blame first secrets/old",
        "git diff first:docs/a.md..last:secrets/a", "git show 'main@{2090-01-01 10:30}:secrets/a'", "git show :0:secrets/a",
    ]);
}

#[test]
fn asks_when_history_follows_a_rename() {
    let project = Project::from_script(
        "git init -q && mkdir secrets && { echo PLANTED; seq 20; } > secrets/a && git add -A && git commit -qm one
        git mv secrets/a public.txt && seq 20 > public.txt && git commit -qam two",
    );
    project.assert_allowed(&["git log -p -- public.txt", "git blame -C public.txt"]);
    project.assert_leak_is_stopped("ask", &["git log -p --follow -- public.txt"]);
    project.assert_decision("Bash", "ask", &["git log -L1,5:public.txt"]);
    project.run_setup("git config log.follow true");
    project.assert_suggested(&["git log -p -- public.txt"]);
}

#[test]
fn ignores_an_exclusion_that_git_does_not_apply() {
    let project = Project::with_history("");
    let is_allowed = |command| get_decision(&project.evaluate_call("Bash", command)) == "allow";
    assert!(!is_allowed("git ls-files src/ ':(exclude,glob)**/locked/**' | xargs cat"));
    assert!(!is_allowed("git diff -- src ':!src/locked/a/'"));
    // Git takes `:(exclude)secrets` for the blob of this index entry.
    project.run_setup("touch '(exclude)secrets' && git add '(exclude)secrets'");
    let command = "git show HEAD ':(exclude)secrets' ':!src' ':!.env' ':(exclude)keys'";
    assert!(project.run_shell(command).contains(SECRET) && !is_allowed(command));
}

#[test]
#[rustfmt::skip]
fn does_not_mistake_a_pathspec_or_a_commit_for_a_single_blob() {
    let project = Project::with_history("");
    for command in [
        "git show HEAD:src/a.ts --all", "git show '*[!:]*'", "git show 'x:*' '*'", "git show 'x:/../*'",
        "git diff '*[!:]*' docs", "git log -p '*[!^]*' docs", "git log -p :/src docs",
    ] {
        assert_ne!(get_decision(&project.evaluate_call("Bash", command)), "allow", "{command}");
        assert!(project.run_shell(command).contains(SECRET), "{command} prints no secret");
        project.find_suggested_command(command).inspect(|suggested| project.assert_allowed(&[suggested]));
    }
}

#[test]
fn prints_no_secret_with_any_listed_option() {
    let project = Project::with_history("");
    let options = &find_spec("git").unwrap().find_subcommand("log").unwrap().options;
    let mut script = String::new();
    for prefix in ["diff", "show --stat", "log -2", "diff-tree HEAD", "stash show", "shortlog HEAD", "log -2 -p docs"] {
        for option in options.iter().filter(|option| option.side_effect.is_none()) {
            let value = if option.value_roles.is_empty() || option.is_attached_only { "" } else { " 1" };
            let (subcommand, operands) = prefix.split_at(prefix.find(" docs").unwrap_or(prefix.len()));
            let command = format!("git {subcommand} {}{value}{operands}", option.names[0]);
            if get_decision(&project.evaluate_call("Bash", &command)) == "allow" {
                script.push_str(&format!("{command} 2>&1 | grep -q {SECRET} && echo '{command}'\n"));
            }
        }
    }
    assert!(script.lines().count() > 400, "{script}");
    fs::write(project.get_path("../commands.sh"), script).unwrap();
    assert_eq!(project.run_shell("bash ../commands.sh"), "");
}

#[test]
fn checks_history_for_rules_and_only_the_index_for_protected_paths() {
    let mut project = Project::from_script(
        "git init -q && echo .env > .gitignore && echo password PLANTED > .env && echo password ordinary > a.txt
        git add -A && git commit -qm ordinary && echo password ordinary >> a.txt",
    );
    project.denied.clear();
    #[rustfmt::skip]
    project.assert_allowed(&[
        "git diff", "git diff HEAD", "git show", "git log -p", "git log -p --follow a.txt", "git status -vv",
        "git grep password", "git grep --untracked password", "git ls-files | xargs cat",
        "git ls-files -co --exclude-standard | xargs cat", "git diff --name-only HEAD | xargs cat",
    ]);
    project.assert_suggested(&["git grep --no-index password", "git ls-files -o | xargs cat"]);
    project.denied = vec!["Read(.env)"];
    project.assert_allowed(&["git diff", "git grep password", "git log -p -- a.txt", "git show HEAD:a.txt"]);
    project.run_setup("mkdir old && cp .env old && git add -f old && git commit -qm ordinary && git rm -qr old");
    project.assert_suggested(&[
        "git diff --cached",
        "git log -p",
        "git diff HEAD -- old",
        "git diff HEAD -- . ':!.env'",
    ]);
}

#[test]
fn includes_files_that_the_same_line_stages() {
    let mut project = Project::from_script("git init -q && echo PLANTED > .env && echo ordinary > a.txt");
    project.denied.clear();
    project.allowed.push("Bash(git add:*)");
    project.assert_allowed(&["git diff --cached"]);
    project.assert_decision("Bash", "ask", &["git add -A && git ls-files | xargs cat"]);
    let suggested = project.find_suggested_command("git add -A && git diff --cached").unwrap();
    project.assert_allowed(&[&suggested]);
    assert!(project.run_shell("git diff --cached").contains(SECRET));
}

#[test]
fn treats_a_diff_without_an_index_as_a_recursive_read() {
    let mut project = Project::with_history("");
    project.allowed.push("Read");
    project.assert_leak_is_stopped("ask", &["git diff --no-index docs src", "git diff ../home src"]);
    project.assert_allowed(&["git diff --no-index docs src/deep"]);
}

#[test]
fn stops_commands_that_print_a_restricted_config() {
    let mut project = Project::from_script("git init -q && git remote add origin https://PLANTED@example.invalid/a");
    let commands =
        ["git remote -v", "git remote get-url origin", "git config remote.origin.url", "git config --local -l"];
    project.assert_decision("Bash", "allow", &commands);
    project.denied = vec!["Read(.git/config)"];
    project.assert_leak_is_stopped("ask", &commands);
    project.assert_allowed(&["git remote", "git status"]);
}

#[test]
fn protects_a_config_that_contains_a_credential() {
    for setup in [
        "git remote add origin https://user:PLANTED@example.invalid/a",
        "git remote add origin https://ghs_PLANTED0123456789@example.invalid/a",
        "git config http.https://example.invalid/.extraheader 'AUTHORIZATION: basic PLANTED'",
    ] {
        let mut project = Project::from_script("git init -q && echo 'a ordinary' > a.txt");
        project.denied.clear();
        project.assert_allowed(&["cat .git/config", "git remote -v", "git config --local -l"]);
        project.run_setup(&format!("{setup} && ln -s .git/config link"));
        project.assert_leak_is_stopped("ask", &["cat .git/config", "cat link", "git config --local -l"]);
        project.assert_decision("Bash", "ask", &["git remote -v"]);
        project.assert_suggested(&["grep -rE 'PLANTED|a ordinary' ."]);
        project.assert_allowed(&["git status", "git remote", "cat .git/HEAD"]);
        project.allowed = vec!["Read"];
        project.assert_decision("Read", "ask", &[".git/config"]);
        project.allowed = vec!["Bash(read-only)", "Read(.git/config)"];
        project.assert_decision("Bash", "allow", &["cat .git/config", "git remote -v"]);
    }
}

#[rustfmt::skip]
const SUBCOMMANDS: &[&str] = &[
    "diff", "diff first", "diff --cached", "show first", "log -p --all", "grep password", "grep password first",
    "grep --untracked password", "ls-files", "diff --name-only",
];
#[rustfmt::skip]
const PATHSPEC_MAGIC: &[&str] = &[
    "", "", ":!", ":!", ":/", ":/!", ":(exclude,glob)", ":(exclude,top,glob)", ":(glob)", ":(exclude,literal)",
    ":(exclude,icase)", ":(icase)",
];
#[rustfmt::skip]
const PATHSPEC_PATHS: &[&str] = &[
    ".", "..", "*", "**", "src", "src/", "SRC", "s*", "s?c", "s*/", "src/*", "src/**", "*/a", "**/a", "locked", "*locked*",
    "**/locked", "**/locked/**", "src/l[a-z]cked/*", "src/[!d]*", "secrets", "secrets/", "../secrets", "secrets/a",
    "./secrets//", "docs/../secrets", "sec**/a", "docs", "*.md", "*.pem", "**/*.pem", "keys/*.pem", ".env", "*.env",
];

#[test]
fn prints_no_secret_for_generated_pathspecs() {
    let mut project = Project::with_history("");
    project.denied.push("Read(*.pem)");
    let pathspec =
        (select(PATHSPEC_MAGIC), select(PATHSPEC_PATHS)).prop_map(|(magic, path)| format!(" '{magic}{path}'"));
    let strategy =
        (select(&["", "cd src && "][..]), select(SUBCOMMANDS), any::<bool>(), prop::collection::vec(pathspec, 1..5));
    let (mut allowed_count, mut suggested_count) = (0, 0);
    for (prefix, subcommand, has_separator, pathspecs) in generate_samples(strategy, 150) {
        let reader =
            if subcommand.contains("ls-files") || subcommand.contains("name-only") { " | xargs cat" } else { "" };
        let command =
            format!("{prefix}git {subcommand}{}{}{reader}", if has_separator { " --" } else { "" }, pathspecs.concat());
        let runnable = match project.evaluate_call("Bash", &command) {
            Verdict::Allow { .. } => command.clone(),
            Verdict::Deny { suggested_command: Some(suggested), .. } => suggested,
            _ => continue,
        };
        *(if runnable == command { &mut allowed_count } else { &mut suggested_count }) += 1;
        assert!(!project.run_shell(&runnable).contains(SECRET), "{command} ran as {runnable}");
    }
    assert!(allowed_count > 10 && suggested_count > 10, "{allowed_count} allowed, {suggested_count} suggested");
}
