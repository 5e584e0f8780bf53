//! Writes that would make Git run a program.

use super::project::Project;

fn create_project(script: &str) -> Project {
    let mut project = Project::from_script(&format!("git init -q && mkdir -p src/deep tools/hooks && {script}"));
    project.allowed = vec!["Write", "Bash(read-only)", "Bash(cp:*)", "Bash(mv:*)", "Bash(mkdir:*)", "Bash(git:*)"];
    project.denied.clear();
    project
}

#[test]
fn protects_the_hook_directory() {
    let mut project = create_project("git config core.hooksPath tools/hooks && ln -s tools/hooks link");
    project.assert_decision(
        "Write",
        "ask",
        &["tools/hooks/pre-commit", "link/pre-push", "src/../tools/hooks/lib/a.sh"],
    );
    project.assert_decision("Write", "allow", &["tools/a.sh", "tools/hooks.md", "src/hooks/a.ts"]);
    project.assert_decision(
        "Bash",
        "ask",
        &["cp a tools/hooks/pre-commit", "cp -r src/. tools", "echo a >> link/pre-push"],
    );
    project.assert_decision("Bash", "allow", &["cat tools/hooks/pre-commit", "git restore .", "cp -r tools src"]);
    project.allowed.push("Write(tools/hooks/**)");
    project.assert_decision("Write", "allow", &["tools/hooks/pre-commit"]);
}

#[test]
fn resolves_each_form_of_hooks_path() {
    for (hooks_path, protected, unprotected) in [
        (".husky/_", ".husky/pre-commit", ".huskyrc"),
        ("../hooks/", "../hooks/pre-commit", "hooks/pre-commit"),
        ("'~/hooks'", "../home/hooks/pre-commit", "hooks/pre-commit"),
        (".", "pre-commit", "src/a.ts"),
    ] {
        let project = create_project(&format!("git config core.hooksPath {hooks_path}"));
        project.assert_decision("Write", "ask", &[protected]);
        project.assert_decision("Write", "allow", &[unprotected]);
    }
}

#[test]
fn protects_included_files_and_the_paths_that_they_name() {
    let project = create_project(
        r#"git config include.path ../shared.conf && git config includeIf.onbranch:x.path ../missing.conf
        printf '[Include]\n path = "tools/b.conf" # a\n' > shared.conf && printf '[CORE] HooksPath = h\n' > tools/b.conf
        git config --global include.path .gitconfig.local"#,
    );
    let protected = ["shared.conf", "missing.conf", "tools/b.conf", "h/pre-commit", "../home/.gitconfig.local"];
    project.assert_decision("Write", "ask", &protected);
    project.assert_decision("Write", "allow", &["b.conf", "../home/notes.md"]);
}

#[test]
fn protects_the_hooks_of_nested_repositories_and_worktrees() {
    let mut project = create_project(
        "git config core.hooksPath h && git commit -q --allow-empty -m one && git worktree add -q ../linked
        git init -q src/deep && git -C src/deep config core.hooksPath inner",
    );
    project.assert_decision("Write", "ask", &["src/deep/inner/pre-commit", "../linked/h/pre-commit"]);
    project.cwd = "app/src";
    project.assert_decision("Write", "ask", &["../h/pre-commit"]);
}

#[test]
#[rustfmt::skip]
fn rejects_git_in_a_repository_that_the_line_can_create() {
    let project = create_project("touch src/a.ts");
    project.assert_decision("Bash", "ask", &[
        "cp -r tools h && git -C h status", "mv tools h && cd h/hooks && git log", "cp -r tools/. src && git -C src status",
        "cp -S it src/a.ts src/.g && git -C src/deep status", "mkdir src/objects && git -C src status",
        "git mv tools h && git -C h status", "git checkout other && git -C h status",
    ]);
    project.assert_decision("Bash", "allow", &[
        "cp -r tools h && git status", "cp src/a.ts src/b.ts && git -C src status", "mkdir n && cd n && git init",
        "cd src && git add . && git commit -m x && git status", "git clone https://a.test/r copy && git -C copy log",
    ]);
}
