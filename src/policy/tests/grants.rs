use super::*;
use crate::policy::rules::RuleError;

fn add_grants(policy: &mut Policy, rules: &[&str]) -> Result<(), RuleError> {
    policy.add_grants(&to_strings(rules), &Connection::Active(0), None)
}

#[test]
fn adds_grants_atomically_and_without_duplicates() {
    let mut policy = create_policy(&[], &[], &[]);
    assert!(add_grants(&mut policy, &["Read", "Bash("]).unwrap_err().to_string().starts_with("remember"));
    add_grants(&mut policy, &["Bash(ls)", "Bash(ls)"]).unwrap();
    assert_eq!(policy.list_grants(), ["Bash(ls)"]);
    assert!(policy.revoke_grant("Bash(ls)") && !policy.revoke_grant("Bash(ls)"));
    assert_eq!(evaluate_subject(&policy, "Bash", "ls"), "ask");
}

#[test]
fn reports_grant_only_when_allow_rules_are_insufficient() {
    let mut policy = create_policy(&["Bash(ls)"], &[], &[]);
    add_grants(&mut policy, &["Bash(ls:*)"]).unwrap();
    let evaluate_command = |command| policy.evaluate_call(&create_call("Bash", command));
    assert!(matches!(evaluate_command("ls"), Verdict::Allow { granted: false, .. }));
    assert!(
        matches!(evaluate_command("ls; ls -l"), Verdict::Allow { granted: true, rule, .. } if rule == "Bash(ls:*)")
    );
}

#[test]
fn ranks_deny_and_ask_rules_above_grants() {
    let mut policy = create_policy(&[], &["Bash(git push:*)"], &["Bash(rm:*)"]);
    add_grants(&mut policy, &["Bash"]).unwrap();
    assert_eq!(
        ["git push", "rm x", "ls"].map(|command| evaluate_subject(&policy, "Bash", command)),
        ["ask", "deny", "allow"]
    );
}

#[cfg(unix)]
#[test]
fn suggests_rule_that_excludes_similar_calls() {
    for (name, subject, expected, similar_subject) in [
        ("Bash", "cd app && npm  test 2>&1", "Bash(npm test)", "npm test -u"),
        ("Bash", "echo '*'", "Bash(echo '*')", "echo x"),
        ("Bash", "echo \"a:*\" \"it's\"", r"Bash(echo 'a:*' 'it'\''s')", "echo a"),
        ("Bash", "rm -r '~'", "Bash(rm -r '~')", "rm -r ~"),
        ("SQL", "delete from a.b.t where a = 'x';", "SQL(DELETE on A.B.T)", "delete from a.b.u where a = 'x'"),
        ("Write", "app/[id]/*.ts", "Write(/no-such-root/app/app/[[]id[]]/[*].ts)", "app/i/a.ts"),
        ("Read", "src", "Read(/no-such-root/app/src)", "src/a"),
        ("WebFetch", "https://Example.com/a", "WebFetch(domain:example.com)", "https://a.example.com"),
    ] {
        let mut policy = create_policy(&["Bash(cd:*)"], &[], &[]);
        assert_eq!(describe_call(&policy, &create_call(name, subject)).suggested_rule.as_deref(), Some(expected));
        add_grants(&mut policy, &[expected]).unwrap();
        assert_eq!(
            [subject, similar_subject].map(|subject| evaluate_subject(&policy, name, subject)),
            ["allow", "ask"],
            "{expected}"
        );
    }
}

#[test]
fn omits_suggestion_when_no_rule_is_safe() {
    let policy = create_policy(&[], &[], &[]);
    for command in ["ls && ls *", "ls *", "echo $X", "ls > $X", "", &"a".repeat(20_000)] {
        assert_eq!(describe_call(&policy, &create_call("Bash", command)).suggested_rule, None, "{command}");
    }
    for name in ["python_repl", "WebSearch", "AskUserQuestion", "unknown", "mcp__shop", "mcp__shop__*"] {
        assert_eq!(describe_call(&policy, &create_call(name, "x")).suggested_rule, None, "{name}");
    }
    assert_eq!(describe_call(&policy, &create_call("SQL", "delete from t where a in (1) *")).suggested_rule, None);
    assert_eq!(
        describe_call(&policy, &create_call("mcp__shop__stock", "")).suggested_rule.as_deref(),
        Some("mcp__shop__stock")
    );
}
