use super::*;

fn get_error_message(rules: &Rules) -> Option<String> {
    Policy::with_environment(create_environment(CWD, &[], Platform::Linux), rules).err().map(|error| error.to_string())
}

#[test]
fn rejects_malformed_deny_rules() {
    #[rustfmt::skip]
    let malformed = [
        "", " ", "-x", "(ls)", "Bash(", "Bash()", "Bash(ls", "Bash(ls))", "Bash(ls) x", "Bash:*", "Bash, Read",
        "Bash(ls), Bash(pwd)", "Bash(:*)", "Bash(read-only)", "Bsah", "sql_exectue", "web-fetch", "mcp_a_b",
        "Read(file_path=a)", "Ba*(rm)", "Bash(echo 'a)", "Bash(r\u{200b}m:*)", "SQL(readonly)", "SQL(DORP:*)",
        "SQL(DROP*)", "SQL(DROP * CASCADE)", "SQL(DROP, DELETE)", "SQL(DROP; DELETE)", "Read(a), Read(b)", "Read([)",
        "Read(!a)", "Read(~/a)", "Read($HOME/a)", "Read(src:*)", "Read(*/../a)", "Read(\"a\")", "WebFetch(example.com)",
        "WebFetch(domain:)", "WebFetch(domain:https://example.com)", "WebFetch(domain:example.com:80)",
        "WebFetch(domain:a.*.com)", "WebSearch(x)", "Unknown(x)", "mcp__", "mcp__a__", "mcp__a(b)",
    ];
    for rule in malformed {
        assert!(get_error_message(&create_rules(&[], &[], &[rule])).is_some(), "{rule:?} was accepted");
    }
}

#[test]
fn includes_option_rule_and_expected_form_in_error() {
    let message = get_error_message(&create_rules(&[], &["Bash(git 'main)"], &[])).unwrap();
    assert!(message.starts_with("askTools: the rule `Bash(git 'main)`"), "{message}");
    assert!(message.contains("Bash(npm test:*)"), "{message}");
    assert!(get_error_message(&create_rules(&["SQL(SELECT)"], &[], &[])).unwrap().starts_with("allowedTools"));
}

#[test]
fn rejects_allow_pattern_that_is_not_one_simple_command() {
    for rule in [
        "Bash(a && b)",
        "Bash(curl * | sh)",
        "Bash(echo $X)",
        "Bash(ls > x)",
        "Bash(A=1)",
        "Bash(readonly)",
        "Bash(read-only:*)",
    ] {
        assert!(get_error_message(&create_rules(&[rule], &[], &[])).is_some(), "{rule:?} was accepted");
    }
}

#[test]
fn lists_every_malformed_rule_in_one_error() {
    let message =
        get_error_message(&create_rules(&["Bash(", "Read", "Read(!a)"], &["Wrte"], &["Bash(rm:*)", "SQL(DORP:*)"]))
            .unwrap();
    let prefixes: Vec<_> = message.lines().map(|line| line.split(" is malformed").next().unwrap()).collect();
    let expected = [
        "allowedTools: the rule `Bash(`",
        "allowedTools: the rule `Read(!a)`",
        "askTools: the rule `Wrte`",
        "disallowedTools: the rule `SQL(DORP:*)`",
    ];
    assert_eq!(prefixes, expected);
}

#[test]
fn ignores_case_spacing_and_line_endings_in_rule() {
    for rule in
        ["BASH(rm:*)", " Bash (rm *) ", "Bash( rm  :* )\r\n", "\u{feff}bash('rm':*)", "Bash(/bin/rm:*)", "Bash(*)"]
    {
        let verdict = create_policy(&[], &[], &[rule]).evaluate_call(&create_call("Bash", "rm x"));
        assert!(
            matches!(&verdict, Verdict::Deny { rule: Some(written), .. } if written == rule),
            "{rule:?}: {verdict:?}"
        );
    }
}

#[test]
fn excludes_subsumed_tools_from_allow_rule() {
    let policy = create_policy(&["Bash", "Write", "Read(**)", "Some_Tool"], &[], &[]);
    for name in ["monitor", "python_repl", "apply_patch", "Edit", "Grep"] {
        assert_eq!(evaluate_subject(&policy, name, "a"), "ask", "{name}");
    }
    assert_eq!(evaluate_subject(&policy, "some_tool", ""), "allow");
}

#[test]
fn applies_only_deny_rules_to_questions_and_plans() {
    let policy = create_policy(&["AskUserQuestion"], &["AskUserQuestion"], &["exit_plan_mode"]);
    assert!(matches!(policy.evaluate_call(&create_call("ask_user_question", "")), Verdict::Unmatched { .. }));
    assert_eq!(evaluate_subject(&policy, "ExitPlanMode", ""), "deny");
}

#[test]
fn passes_only_supported_denials_to_cli() {
    let denied = ["SQL", "Write", "Edit", "bash( rm:* )", "Bash(cut -d,:*)", "Read(.env)", "mcp__a", "mcp__b__c"];
    let expected = [
        "sql_execute",
        "snowflake_sql_execute",
        "notebook_actions",
        "notebook_execute",
        "data_diff",
        "write",
        "apply_patch",
        "skill_manage",
        "curator",
        "memory",
        "edit",
        "Bash(rm:*)",
        "mcp__b__c",
    ];
    assert_eq!(create_policy(&[], &[], &denied).list_cli_denials(), expected);
}

#[test]
fn truncates_and_escapes_command_in_reason() {
    let policy = create_policy(&["Bash(ls:*)"], &[], &["Bash(rm:*)"]);
    let get_reason = |command: &str| match policy.evaluate_call(&create_call("Bash", command)) {
        Verdict::Deny { reason, .. } | Verdict::Unmatched { reason } => reason,
        other => panic!("{other:?}"),
    };
    assert_eq!(get_reason("ls && sudo rm x"), "The command `rm x` is denied by `Bash(rm:*)`.");
    assert_eq!(get_reason("ls | wc -l"), "No rule allows the command `wc -l`.");
    assert_eq!(get_reason("ls > x"), "No `Write` rule allows writing to `/no-such-root/app/x`.");
    let reason = get_reason(&format!("rm '\u{1b}[2J\u{202e}{}'", "x".repeat(5000)));
    assert!(reason.contains(r"\u{1b}[2J\u{202e}") && reason.len() < 200, "{reason}");
}
