use super::*;
use crate::json::to_json;

fn parse_call(name: &str, input: &str) -> Call {
    Call::new(name, &Object::parse(input).unwrap(), Path::new(CWD))
}

fn build_permission_form(name: &str, input: &str) -> (String, String) {
    let (name, input) = parse_call(name, input).to_permission_form(&Object::parse(input).unwrap());
    (name, to_json(&input).get().to_owned())
}

#[test]
fn resolves_every_alias_to_the_same_tool() {
    for name in ["SQL", "sql", "sql_execute", "Snowflake_SQL_Execute"] {
        assert_eq!(parse_call(name, "{}").tool.get_name(), "SQL");
    }
    assert_eq!(Tool::Sql.list_aliases(), ["SQL", "sql_execute", "snowflake_sql_execute"]);
    assert_eq!(parse_call("mcp__a__b", "{}").tool.list_aliases(), ["mcp__a__b", "MCP"]);
    assert_eq!(parse_call("NotebookEdit", "{}").tool, parse_call("notebook_actions", "{}").tool);
    assert_eq!(parse_call("Agent", "{}").tool.get_name(), "task");
}

#[test]
fn parses_same_tool_and_subject_from_both_input_forms() {
    for (name, input) in [
        ("bash", r#"{"command":"ls","description":"List"}"#),
        ("sql_execute", r#"{"query":"select 1"}"#),
        ("write", r#"{"file_path":"./src/../a","content":"secret"}"#),
        ("web_fetch", r#"{"url":"https://example.com"}"#),
        ("grep", r#"{"pattern":"x"}"#),
        ("mcp__shop__stock", r#"{"resource":"mcp__other__tool"}"#),
    ] {
        let (original, (name, input)) = (parse_call(name, input), build_permission_form(name, input));
        let requested = parse_call(&name, &input);
        assert_eq!((requested.tool, requested.subject), (original.tool, original.subject));
    }
}

#[test]
fn includes_name_and_arguments_in_mcp_permission_form() {
    let expected = r#"{"action":"execute_command","resource":"mcp__a__b\nInput: {\"n\":1}"}"#;
    assert_eq!(build_permission_form("mcp__a__b", r#"{"n":1}"#), ("MCP".to_owned(), expected.to_owned()));
    assert_eq!(build_permission_form("MCP", expected).1, expected);
}

#[cfg(unix)]
#[test]
fn uses_patch_paths_as_subject() {
    let patch = "*** Begin Patch\n*** Add File: a\n+secret\n*** Delete File: /b\n*** End Patch";
    assert_eq!(create_call("apply_patch", patch).subject, format!("{CWD}/a, /b"));
}

#[test]
fn denies_conflicting_subject_keys() {
    let policy = create_policy(&["Bash(ls)", "SQL(read-only)", "Grep(src/**)", "mcp__safe"], &[], &["Bash(rm:*)"]);
    for (name, input, expected) in [
        ("bash", r#"{"command":"rm x","action":"execute_command","resource":"ls"}"#, "deny"),
        ("bash", r#"{"command":"ls","resource":"rm x"}"#, "deny"),
        ("bash", r#"{"command":["rm"],"resource":"ls"}"#, "deny"),
        ("bash", r#"{"command":"ls","resource":"ls"}"#, "allow"),
        ("SQL", r#"{"sql":"select 1","query":"drop table t"}"#, "deny"),
        ("SQL", r#"{"sql":"select 1","command":"select 2"}"#, "deny"),
        ("SQL", r#"{"command":"select 1","query":""}"#, "allow"),
        ("read", r#"{"file_path":"a","path":"b"}"#, "deny"),
        ("grep", r#"{"pattern":"x","resource":"src"}"#, "deny"),
        ("MCP", r#"{"resource":"mcp__safe__tool","amount":1}"#, "ask"),
    ] {
        assert_eq!(get_decision(&policy.evaluate_call(&parse_call(name, input))), expected, "{input}");
    }
    assert!(changes_data(
        &policy,
        &parse_call("SQL", r#"{"action":"execute_command","resource":"select 1\ndrop table t"}"#)
    ));
}

#[test]
fn asks_about_missing_subject_only_under_a_pattern() {
    let restricted = create_policy(&["Bash", "MCP"], &[], &["Bash(rm:*)", "mcp__shop__refund"]);
    assert!(matches!(restricted.evaluate_call(&parse_call("bash", "{}")), Verdict::Ask { .. }));
    assert!(matches!(restricted.evaluate_call(&parse_call("MCP", "{}")), Verdict::Ask { .. }));
    assert_eq!(get_decision(&create_policy(&["Bash"], &[], &[]).evaluate_call(&parse_call("bash", "{}"))), "allow");
}

#[cfg(unix)]
#[test]
fn matches_search_filters_as_paths() {
    let policy = create_policy(&["Glob(src/**)", "Grep"], &[], &["Read(.env)", "Read(keys/**)"]);
    for (name, input, expected) in [
        ("glob", r#"{"pattern":"keys/*"}"#, "deny"),
        ("grep", r#"{"pattern":"KEY","glob":".env"}"#, "deny"),
        ("grep", r#"{"pattern":".env"}"#, "allow"),
        ("glob", r#"{"path":"src","pattern":"**/*.{js,ts}"}"#, "allow"),
        ("glob", r#"{"path":"src","pattern":"../*"}"#, "ask"),
        ("glob", r#"{"path":"src","pattern":"{..,a}/*"}"#, "ask"),
    ] {
        assert_eq!(get_decision(&policy.evaluate_call(&parse_call(name, input))), expected, "{input}");
    }
}

#[test]
fn names_the_argument_or_header_in_each_incomplete_reason() {
    for (name, input, expected) in [
        ("bash", "{}", "no `command` argument"),
        ("SQL", r#"{"query":1}"#, "`query` argument is not a string"),
        ("read", r#"{"file_path":"a","path":"b"}"#, "`file_path` and `path`"),
        ("grep", r#"{"include":"{..,a}/*"}"#, "`include` argument `{..,a}/*`"),
        ("apply_patch", r#"{"input":"*** Add File: a\n*** Copy File: b"}"#, "header `*** Copy File: b`"),
        ("apply_patch", r#"{"input":"*** Add File:"}"#, "`*** Add File:` in its patch has no path"),
        ("memory", "{}", "`memory`"),
        ("MCP", r#"{"resource":"shop"}"#, "`shop`"),
    ] {
        let reason = parse_call(name, input).incomplete_reason.unwrap().to_string();
        assert!(reason.contains(expected), "{reason}");
    }
}
