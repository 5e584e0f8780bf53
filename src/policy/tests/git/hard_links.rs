//! Hard links that exist before a call.

use super::project::Project;

#[test]
#[rustfmt::skip]
fn applies_the_restrictions_of_each_link_to_a_file() {
    let mut project = Project::from_script(
        "mkdir -p secrets dist docs node_modules/a node_modules/b ../home/.ssh && echo PLANTED | tee .env secrets/a > ../home/.ssh/id_rsa
        touch dist/a.js a.ts && ln .env env.txt && ln secrets/a docs/a.md && ln ../home/.ssh/id_rsa key.txt && ln dist/a.js b.js
        ln a.ts b.ts && touch node_modules/a/.env && ln node_modules/a/.env node_modules/b/index.js",
    );
    project.allowed = vec!["Read", "Write", "Bash(read-only)", "Bash(rm:*)"];
    project.denied.push("Edit(dist/**)");
    project.assert_leak_is_stopped("deny", &["cat docs/a.md", "cat docs/*.md", "head < docs/a.md"]);
    project.assert_leak_is_stopped("ask", &["cat env.txt", "cat key.txt"]);
    project.assert_decision("Read", "deny", &["docs/a.md"]);
    project.assert_decision("Write", "deny", &["b.js"]);
    project.assert_allowed(&["cat b.ts b.js", "ls -l docs/a.md", "cat node_modules/b/index.js", "rm b.js"]);
}
