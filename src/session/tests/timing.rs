//! Tests deadlines and inactivity timeouts.

use serde_json::{Value, json};

use super::harness::{SessionHarness, create_ask_options};

const SECONDS_PER_HOUR: u64 = 3600;

fn create_hook_options(timeout: Option<u64>) -> Value {
    let mut options = create_ask_options();
    options["hooks"] = json!({ "PreToolUse": [{ "timeout": timeout, "hooks": [{ "$callback": 1 }] }] });
    options
}

fn start_query(count: usize) -> SessionHarness {
    let mut harness = SessionHarness::new(&create_ask_options());
    (0..count).for_each(|_| harness.send_prompt());
    harness.run_step(|session| session.handle_input_ended(true));
    harness
}

#[test]
fn times_out_hook_after_60_seconds() {
    let mut harness = SessionHarness::new(&create_hook_options(None));
    harness.receive_pre_tool_use("a", "ls");
    harness.advance_clock(59);
    assert!(harness.get_reply_decisions("a").is_empty());
    harness.advance_clock(1);
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn times_out_handler_after_24_hours_regardless_of_hook_timeout() {
    let mut harness = SessionHarness::new(&create_hook_options(Some(1)));
    harness.receive_pre_tool_use("a", "ls");
    harness.answer_latest_invocation(json!({}));
    harness.advance_clock(24 * SECONDS_PER_HOUR - 1);
    assert!(harness.get_reply_decisions("a").is_empty());
    harness.advance_clock(1);
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn denies_call_before_cli_hook_timeout() {
    let mut harness = SessionHarness::new(&create_hook_options(Some(24 * SECONDS_PER_HOUR)));
    harness.receive_pre_tool_use("a", "ls");
    harness.advance_clock(20 * SECONDS_PER_HOUR);
    harness.answer_latest_invocation(json!({}));
    harness.advance_clock(5 * SECONDS_PER_HOUR - 1);
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn rejects_allow_received_between_deadline_and_timer() {
    let mut harness = SessionHarness::new(&create_ask_options());
    harness.receive_can_use_tool("a", "ls");
    harness.now = harness.session.get_next_deadline().unwrap();
    harness.answer_latest_invocation(json!({ "behavior": "allow" }));
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn times_out_control_request_and_ignores_late_response() {
    let mut harness = SessionHarness::new(&json!({ "allowDangerouslySkipPermissions": true }));
    harness.run_step(|session| {
        session.handle_control(7, r#"{"subtype":"set_permission_mode","mode":"bypassPermissions"}"#)
    });
    harness.advance_clock(59);
    assert!(harness.notifications.is_empty());
    harness.advance_clock(1);
    assert_eq!(harness.notifications[0]["failure"]["code"], "CONTROL_TIMEOUT");
    harness.acknowledge_control();
    harness.receive_can_use_tool("a", "ls");
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn denies_request_during_interrupt_without_invoking_handler() {
    let mut harness = SessionHarness::new(&create_ask_options());
    harness.send_interrupt();
    harness.receive_can_use_tool("a", "ls");
    assert_eq!((harness.get_reply_decisions("a"), harness.get_invocations().len()), (vec![false], 0));
}

#[test]
fn omits_callback_turn_after_merged_prompts() {
    let mut harness = SessionHarness::new(&create_ask_options());
    harness.send_prompt();
    harness.send_prompt();
    harness.receive_can_use_tool("a", "ls");
    harness.receive_frame(&json!({ "type": "result" }));
    harness.send_prompt();
    harness.receive_can_use_tool("b", "ls");
    let turns: Vec<_> = harness.get_invocations().iter().map(|invocation| invocation["turn"].clone()).collect();
    assert_eq!(turns, [json!(1), Value::Null]);
}

/// Starts a query whose first turn has been interrupted and has received its result.
fn start_query_with_interrupted_turn(prompts: usize) -> (SessionHarness, Value) {
    let mut harness = start_query(prompts);
    let error = json!({ "type": "result", "is_error": true });
    harness.send_interrupt();
    harness.acknowledge_control();
    assert!(harness.forwards_frame(&error));
    (harness, error)
}

#[test]
fn drops_duplicate_result_after_interrupt() {
    let (mut harness, error) = start_query_with_interrupted_turn(2);
    harness.advance_clock(3);
    assert!(!harness.forwards_frame(&error));
    harness.advance_clock(14);
    harness.receive_frame(&json!({ "type": "assistant" }));
    harness.advance_clock(SECONDS_PER_HOUR);
    assert!(!harness.is_shut_down);
    assert!(harness.forwards_frame(&error) && harness.is_shut_down);
}

#[test]
fn ends_turn_with_deferred_result_after_inactivity() {
    let (mut harness, error) = start_query_with_interrupted_turn(2);
    assert!(!harness.forwards_frame(&error));
    harness.advance_clock(15);
    assert!(harness.is_shut_down);
}

#[test]
fn forwards_successful_or_late_result_after_interrupt() {
    let (mut harness, _) = start_query_with_interrupted_turn(2);
    assert!(harness.forwards_frame(&json!({ "type": "result", "is_error": false })) && harness.is_shut_down);
    let (mut harness, error) = start_query_with_interrupted_turn(2);
    harness.advance_clock(11);
    assert!(harness.forwards_frame(&error) && harness.is_shut_down);
}

#[test]
fn shuts_down_cli_10_seconds_after_ignored_abort() {
    for ends_turn in [true, false] {
        let mut harness = SessionHarness::new(&create_ask_options());
        harness.send_prompt();
        harness.run_step(|session| session.handle_abort());
        harness.acknowledge_control();
        harness.advance_clock(9);
        if ends_turn {
            harness.receive_frame(&json!({ "type": "result" }));
            harness.send_prompt();
        }
        assert!(!harness.is_shut_down);
        harness.advance_clock(1);
        assert_eq!(harness.is_shut_down, !ends_turn);
    }
}

#[test]
fn restarts_abort_timer_for_next_turn() {
    let mut harness = SessionHarness::new(&create_ask_options());
    harness.send_prompt();
    harness.run_step(|session| session.handle_abort());
    harness.acknowledge_control();
    harness.receive_frame(&json!({ "type": "result" }));
    harness.advance_clock(5);
    harness.send_prompt();
    harness.run_step(|session| session.handle_abort());
    harness.acknowledge_control();
    harness.advance_clock(9);
    assert!(!harness.is_shut_down);
    harness.advance_clock(1);
    assert!(harness.is_shut_down);
}

#[test]
fn times_out_audit_function_after_30_seconds() {
    let mut harness = SessionHarness::new(&json!({ "allowedTools": ["Bash"], "auditLog": { "$callback": 0 } }));
    harness.receive_can_use_tool("a", "ls");
    harness.advance_clock(29);
    assert!(harness.get_reply_decisions("a").is_empty());
    harness.advance_clock(1);
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn keeps_query_open_during_inactive_turn() {
    let mut harness = start_query(2);
    harness.advance_clock(SECONDS_PER_HOUR);
    harness.receive_frame(&json!({ "type": "result" }));
    harness.advance_clock(59);
    harness.receive_frame(&json!({ "type": "assistant" }));
    harness.advance_clock(SECONDS_PER_HOUR);
    assert!(!harness.is_shut_down);
    harness.receive_frame(&json!({ "type": "result" }));
    assert!(harness.is_shut_down);
}

#[test]
fn closes_query_with_merged_prompts_after_60_idle_seconds() {
    let mut harness = start_query(2);
    harness.receive_frame(&json!({ "type": "result" }));
    harness.advance_clock(59);
    assert!(!harness.is_shut_down);
    harness.advance_clock(1);
    assert!(harness.is_shut_down);
}

#[test]
fn suspends_idle_timer_while_reading_is_paused() {
    let mut harness = start_query(2);
    harness.receive_frame(&json!({ "type": "result" }));
    assert!(!harness.run_step(|session| session.handle_backlog(usize::MAX)));
    harness.advance_clock(SECONDS_PER_HOUR);
    assert!(harness.run_step(|session| session.handle_backlog(0)));
    harness.advance_clock(59);
    assert!(!harness.is_shut_down);
}

#[test]
fn cancels_pending_request_at_end_of_turn() {
    let mut harness = start_query(1);
    harness.receive_can_use_tool("a", "ls");
    harness.receive_frame(&json!({ "type": "result" }));
    harness.answer_latest_invocation(json!({ "behavior": "allow" }));
    assert_eq!((harness.get_reply_decisions("a"), harness.is_shut_down), (vec![false], true));
}

#[cfg(unix)]
#[test]
fn detects_symlink_created_during_approval() {
    let cwd = tempfile::tempdir().unwrap();
    let mut harness = SessionHarness::new(
        &json!({ "cwd": cwd.path(), "canUseTool": { "$callback": 0 }, "disallowedTools": ["Write(locked/**)"] }),
    );
    harness.receive_request(
        "a",
        &json!({ "subtype": "can_use_tool", "tool_name": "Write", "input": { "resource": "out/a" } }),
    );
    std::os::unix::fs::symlink("locked", cwd.path().join("out")).unwrap();
    harness.advance_clock(1);
    harness.answer_latest_invocation(json!({ "behavior": "allow" }));
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}
