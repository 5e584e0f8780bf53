//! Tests that an allow depends on a recent confirmation of the conversation lease.

use serde_json::json;

use super::harness::SessionHarness;
use crate::session::Session;

const VALIDITY_MS: u64 = 2000;

fn start_leased_session() -> SessionHarness {
    let mut harness = SessionHarness::new(&json!({ "canUseTool": { "$callback": 0 }, "allowedTools": ["Bash(make)"] }));
    harness.run_step(Session::require_lease);
    harness.send_prompt();
    harness
}

#[test]
fn reuses_confirmation_until_it_expires() {
    let mut harness = start_leased_session();
    harness.receive_can_use_tool("a", "make");
    assert!(harness.get_reply_decisions("a").is_empty());
    harness.answer_latest_invocation(json!(VALIDITY_MS));
    harness.receive_can_use_tool("b", "make");
    assert_eq!([harness.get_reply_decisions("a"), harness.get_reply_decisions("b")], [[true], [true]]);
    harness.advance_clock(2);
    harness.receive_can_use_tool("c", "make");
    assert!(harness.get_reply_decisions("c").is_empty());
    assert_eq!(harness.get_invocations().len(), 2);
}

#[test]
fn denies_call_after_three_expired_confirmations() {
    let mut harness = start_leased_session();
    harness.receive_can_use_tool("a", "make");
    for _ in 0..3 {
        assert!(harness.get_reply_decisions("a").is_empty());
        harness.advance_clock(2);
        harness.answer_latest_invocation(json!(VALIDITY_MS));
    }
    assert_eq!(harness.get_reply_decisions("a"), [false]);
}

#[test]
fn denies_every_call_after_lease_is_lost() {
    let mut harness = start_leased_session();
    harness.receive_can_use_tool("a", "make");
    harness.answer_latest_invocation(json!(VALIDITY_MS));
    harness.run_step(Session::handle_lost_lease);
    harness.acknowledge_control();
    harness.receive_can_use_tool("b", "make");
    harness.receive_pre_tool_use("c", "make");
    assert_eq!([harness.get_reply_decisions("b"), harness.get_reply_decisions("c")], [[false], [false]]);
}
