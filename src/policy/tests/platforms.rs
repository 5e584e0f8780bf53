use super::*;

fn create_platform_policy(platform: Platform, cwd: &str, rules: &Rules) -> Policy {
    Policy::with_environment(create_environment(cwd, &[r"Q:\Users\me"], platform), rules).unwrap()
}

fn assert_decisions(policy: &Policy, name: &str, expected: &str, subjects: &[&str]) {
    for subject in subjects {
        // An empty `cwd` keeps `Call::new` from applying the host's path conventions to `subject`.
        let verdict = policy.evaluate_call(&create_call_in_directory(Path::new(""), name, subject));
        assert_eq!(get_decision(&verdict), expected, "{subject}: {verdict:?}");
    }
}

#[test]
fn allows_only_literal_words_on_windows() {
    let policy = create_platform_policy(Platform::Windows, r"Q:\app", &create_rules(&["Bash(npm test:*)"], &[], &[]));
    assert_decisions(&policy, "Bash", "allow", &["npm test", r"NPM test -- .\src\a.ts"]);
    let unmatched =
        ["npm test; npm test", "npm test (calc)", "npm test 'a'", "npm test @args", "npm test --% a", r"npm te\st"];
    assert_decisions(&policy, "Bash", "ask", &unmatched);
}

#[test]
fn denies_despite_case_extension_or_alias_on_windows() {
    let rules = create_rules(&["Bash"], &[], &["Bash(rm:*)", "Bash(git push:*)", "Read(keys/**)"]);
    let policy = create_platform_policy(Platform::Windows, r"Q:\app", &rules);
    #[rustfmt::skip]
    assert_decisions(&policy, "Bash", "deny", &[
        "Remove-Item x", "ls; DEL x", "ls | ForEach-Object { ri $_ }", r"& 'Q:\Program Files\Git\GIT.EXE' push",
        "$out = git push", "echo (rm x)", "echo \"$(rm x)\"", "r`m x", "cmd /c del x", "iex 'rm x'", r"echo 'a\'; rm x",
        "foreach ($a in git push) { }", r"type KEYS\a",
    ]);
    let dynamic = ["& $tool x", "& (gcm r*) x", ". $tool", "git $x", "pwsh -enc AAAA", "echo ‘a’"];
    assert_decisions(&policy, "Bash", "ask", &dynamic);
    let typical = ["git commit -m 'rm it; push'", "ls | Where-Object { $_.Length -gt 1 }", "npm test 2>&1 > $null"];
    assert_decisions(&policy, "Bash", "allow", &typical);
}

#[test]
fn restricts_text_that_windows_shells_parse_differently() {
    let restricted = create_platform_policy(
        Platform::Windows,
        r"Q:\app",
        &create_rules(&["Bash"], &[], &["Bash(rm:*)", "Read(.env)"]),
    );
    let cmd_lines = ["echo 'a & del x'", "d^el x", "%TOOL% x", "echo a # & del x"];
    assert_decisions(&restricted, "Bash", "ask", &cmd_lines);
    let bash_lines = [r"r\m x", r"cat .e\nv", r#"echo \"; rm x; echo \""#];
    assert_decisions(&restricted, "Bash", "deny", &bash_lines);

    let read_only = create_platform_policy(Platform::Windows, r"Q:\app", &create_rules(&["Bash(read-only)"], &[], &[]));
    assert_decisions(&read_only, "Bash", "allow", &["git status", r"cat src\a.ts", "ls src", "rg -n total src"]);
    let unmatched = ["ls env:", "cat env:TOKEN", "sort /O out a", "date 01-01-01", r"cat ..\a", r"git log --out\put=x"];
    assert_decisions(&read_only, "Bash", "ask", &unmatched);
}

#[test]
fn ignores_case_separators_and_name_suffixes_on_windows() {
    let rules = create_rules(&[r"Read(src\**)", "Read(~/notes/*)"], &[], &["Read(.env)", r"Read(Q:\Keys\**)"]);
    let policy = create_platform_policy(Platform::Windows, r"Q:\app", &rules);
    assert_decisions(
        &policy,
        "Read",
        "allow",
        &[r"q:\APP\Src\a.ts", "src/a.ts", r"\\?\Q:\app\src\a", r"Q:\Users\me\notes\a"],
    );
    assert_decisions(&policy, "Read", "ask", &[r"src\..\a.ts", r"R:\app\src\a.ts"]);
    let denied = [r"src\.ENV", r"src\.env. ", r"src\.env::$DATA", "Q:.env", r"\keys\a", r"..\keys\a", r"\\?\q:\keys\a"];
    assert_decisions(&policy, "Read", "deny", &denied);
}

#[cfg(unix)]
#[test]
fn ignores_case_in_deny_rules_on_macos_but_not_linux() {
    let rules = create_rules(&["Read(src/**)", "Bash"], &[], &["Read(Secrets/**)", "Bash(rm:*)"]);
    let (mac, linux) =
        (create_platform_policy(Platform::MacOs, CWD, &rules), create_platform_policy(Platform::Linux, CWD, &rules));
    assert_decisions(&mac, "Read", "deny", &["SECRETS/a", "ſecrets/a"]);
    assert_decisions(&mac, "Read", "ask", &["SRC/a"]);
    assert_decisions(&mac, "Bash", "deny", &["RM x"]);
    assert_decisions(&linux, "Read", "ask", &["SECRETS/a"]);
    assert_decisions(&linux, "Bash", "allow", &["RM x"]);
}
