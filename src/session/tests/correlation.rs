//! Tests request matching when the CLI skips, repeats or reorders the requests for one call.

use serde_json::{Value, json};

use super::harness::{SessionHarness, create_ask_options};

#[test]
fn asks_again_after_approval_is_consumed_or_invalidated() {
    let tool_result = json!({ "type": "user", "message": { "content": [{ "tool_use_id": "hook" }] } });
    let invalidations: [&dyn Fn(&mut SessionHarness); 5] = [
        &|harness| {
            harness.receive_can_use_tool("first", "ls");
            assert_eq!(harness.get_reply_decisions("first"), [true]);
        },
        &|harness| harness.receive_frame(&tool_result),
        &|harness| harness.receive_frame(&json!({ "type": "result" })),
        &|harness| harness.send_interrupt(),
        &|harness| harness.set_mode("default"),
    ];
    for invalidate in invalidations {
        let mut harness = SessionHarness::new(&create_ask_options());
        harness.receive_pre_tool_use("hook", "ls");
        harness.answer_latest_invocation(json!({ "behavior": "allow" }));
        invalidate(&mut harness);
        harness.acknowledge_control();
        harness.receive_can_use_tool("again", "ls");
        assert_eq!((harness.get_reply_decisions("again"), harness.get_invocations().len()), (vec![], 2));
    }
}

#[test]
fn applies_mcp_approval_only_to_equal_arguments() {
    for (arguments, replies) in [(r#"{ "id": 1 }"#, vec![true]), (r#"{"id":2}"#, vec![])] {
        let mut harness = SessionHarness::new(&json!({ "canUseTool": { "$callback": 0 }, "askTools": ["mcp__shop"] }));
        let input = json!({ "tool_name": "mcp__shop__refund", "tool_input": { "id": 1 } });
        harness.receive_request(
            "hook",
            &json!({ "subtype": "hook_callback", "callback_id": "PreToolUse", "input": input }),
        );
        harness.answer_latest_invocation(json!({ "behavior": "allow" }));
        let input = json!({ "resource": format!("mcp__shop__refund\nInput: {arguments}") });
        harness.receive_request("ask", &json!({ "subtype": "can_use_tool", "tool_name": "MCP", "input": input }));
        assert_eq!(harness.get_reply_decisions("ask"), replies);
    }
}

#[test]
fn denies_call_after_hook_cancellation() {
    let hooks = json!({ "PreToolUse": [{ "hooks": [{ "$callback": 1 }] }] });
    let mut harness =
        SessionHarness::new(&json!({ "canUseTool": { "$callback": 0 }, "allowedTools": ["Bash"], "hooks": hooks }));
    harness.receive_pre_tool_use("hook", "ls");
    harness.receive_frame(&json!({ "type": "control_cancel_request", "request_id": "hook" }));
    harness.receive_can_use_tool("ask", "ls");
    assert_eq!(harness.get_reply_decisions("ask"), [false]);
}

#[test]
fn keeps_planning_after_post_tool_use_of_rejected_plan() {
    let mut harness = SessionHarness::new(
        &json!({ "canUseTool": { "$callback": 0 }, "allowedTools": ["Write"], "permissionMode": "plan" }),
    );
    let create_request =
        |tool: &str, input: Value| json!({ "subtype": "can_use_tool", "tool_name": tool, "input": input });
    harness.receive_request("plan", &create_request("ExitPlanMode", json!({ "plan": "p" })));
    harness.answer_latest_invocation(json!({ "behavior": "deny" }));
    let input = json!({ "tool_name": "exit_plan_mode", "tool_input": {} });
    harness
        .receive_request("after", &json!({ "subtype": "hook_callback", "callback_id": "PostToolUse", "input": input }));
    harness.receive_request("write", &create_request("Write", json!({ "resource": "/a" })));
    assert_eq!(harness.get_reply_decisions("write"), [false]);
}

#[test]
fn blocks_non_object_tool_input() {
    let mut harness = SessionHarness::new(&create_ask_options());
    let input = json!({ "tool_name": "bash", "tool_input": "rm a" });
    harness.receive_request("a", &json!({ "subtype": "hook_callback", "callback_id": "PreToolUse", "input": input }));
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn treats_equal_numbers_as_unedited_input() {
    let mut harness = SessionHarness::new(&create_ask_options());
    harness.receive_request("a", &json!({ "subtype": "can_use_tool", "tool_name": "new", "input": { "n": [1.0] } }));
    harness.answer_latest_invocation(json!({ "behavior": "allow", "updatedInput": { "n": [1] } }));
    assert_eq!(harness.get_reply_decisions("a"), [true]);
}
