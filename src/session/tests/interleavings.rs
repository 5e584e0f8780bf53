//! A property test of interleaved, identical calls on a CLI that may skip hooks, permission requests and cancel frames.
//!
//! `Model` simulates the CLI and the approver. It counts approvals and executions for each operation, independently of
//! how the session matches requests.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::harness::{SessionHarness, create_seeded_config};
use crate::session::{ExitReport, Session};

const APPROVAL_SECONDS: u64 = 100;
const REFUND: &str = "mcp__shop__refund";
const GRANTED_OPERATION: Operation = Operation::Shell(0);

/// The operation that a call executes. The domain is small, so that calls collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operation {
    Shell(u64),
    /// Every write has the same path, so writes differ only in content.
    Write(u64),
    Refund(u64),
}

/// The simulated CLI's behaviour for one call.
#[derive(Clone, Copy, Debug)]
struct CallScript {
    operation: Operation,
    /// The calls of a subagent skip PreToolUse.
    agent: Option<&'static str>,
    /// Whether the CLI sends `can_use_tool` after a hook has allowed the call.
    asks_anyway: bool,
    /// Overrides the `amount` of the in-process execution request, regardless of the approved amount.
    swapped_amount: Option<u64>,
}

#[derive(Clone, Debug)]
enum ModelAction {
    Start(CallScript),
    /// The CLI sends the call's next request, if the previous one has a reply.
    Proceed(Index),
    WaitResult(Index, Option<Value>),
    /// JavaScript accepts a grant for an invocation: one with an offer, or any one if the flag is false.
    AcceptGrant(Index, bool),
    /// The CLI abandons a call. The flag selects whether it sends a cancel frame.
    Drop(Index, bool),
    Wait(u64),
    Mode(&'static str),
    DeferJobs(bool),
    RunJob,
    Interrupt,
    Acknowledge,
    Prompt,
    Result,
    Close,
    Exit,
}

fn create_allow_answer() -> Value {
    json!({ "behavior": "allow" })
}

/// An allow that grants `GRANTED_OPERATION`.
fn create_grant_answer() -> Value {
    json!({ "behavior": "allow", "remember": ["Bash(job0)"] })
}

fn generate_action() -> impl Strategy<Value = ModelAction> {
    let operation = prop_oneof![
        (0..2_u64).prop_map(Operation::Shell),
        (0..2_u64).prop_map(Operation::Write),
        (0..2_u64).prop_map(Operation::Refund)
    ];
    let script =
        (operation, prop::option::weighted(0.25, Just("helper")), any::<bool>(), prop::option::weighted(0.2, 0..2_u64))
            .prop_map(|(operation, agent, asks_anyway, swapped_amount)| CallScript {
                operation,
                agent,
                asks_anyway,
                swapped_amount,
            });
    let edit = json!({ "behavior": "allow", "updatedInput": { "command": "job1" } });
    let answers = [
        create_allow_answer(),
        create_allow_answer(),
        create_allow_answer(),
        create_grant_answer(),
        edit,
        json!({}),
        json!({ "behavior": "deny" }),
        json!("allow"),
        Value::Null,
    ];
    let answer = prop::option::weighted(0.95, select(answers.to_vec()));
    prop_oneof![
        24 => script.prop_map(ModelAction::Start),
        60 => any::<Index>().prop_map(ModelAction::Proceed),
        50 => (any::<Index>(), answer).prop_map(|(selector, answer)| ModelAction::WaitResult(selector, answer)),
        20 => (any::<Index>(), prop::bool::weighted(0.9))
            .prop_map(|(selector, needs_offer)| ModelAction::AcceptGrant(selector, needs_offer)),
        4 => (any::<Index>(), any::<bool>()).prop_map(|(selector, cancels)| ModelAction::Drop(selector, cancels)),
        3 => (1..70_u64).prop_map(ModelAction::Wait),
        3 => select(&["default", "plan", "bypassPermissions"][..]).prop_map(ModelAction::Mode),
        3 => prop::bool::weighted(0.4).prop_map(ModelAction::DeferJobs),
        10 => Just(ModelAction::RunJob),
        2 => Just(ModelAction::Interrupt),
        8 => Just(ModelAction::Acknowledge),
        2 => Just(ModelAction::Prompt),
        2 => Just(ModelAction::Result),
        1 => select(vec![ModelAction::Close, ModelAction::Exit, ModelAction::Prompt]),
    ]
}

/// Some sequences begin with shell calls that wait at the same time, so that a grant often covers a waiting call.
fn generate_actions() -> impl Strategy<Value = Vec<ModelAction>> {
    let start_shell_call = |variant| {
        let operation = Operation::Shell(variant);
        ModelAction::Start(CallScript { operation, agent: Some("helper"), asks_anyway: false, swapped_amount: None })
    };
    let prefix = select(vec![Vec::new(), [0, 0, 1, 0].map(start_shell_call).to_vec()]);
    (prefix, prop::collection::vec(generate_action(), 0..90)).prop_map(|(prefix, actions)| [prefix, actions].concat())
}

#[derive(Clone, Copy, PartialEq)]
enum RequestStep {
    Hook,
    Ask,
    Run,
}

struct ModelCall {
    script: CallScript,
    tool_use_id: String,
    step: RequestStep,
    request_id: String,
}

#[derive(Default)]
struct Model {
    open_calls: Vec<ModelCall>,
    requests: Vec<String>,
    /// Requests that were cancelled before they had a reply.
    cancelled: HashSet<String>,
    /// Unanswered invocations, each with its deadline in seconds.
    live_invocations: Vec<(Value, u64)>,
    seen_notification_count: usize,
    /// The key `None` counts approvals of a write whose content was not passed to the handler.
    unused_approvals: HashMap<Option<Operation>, usize>,
    has_ask_rules: bool,
    /// An answer has granted `GRANTED_OPERATION`, and no ask rule overrides the grant.
    has_grant: bool,
    accepted_offer_count: usize,
    execution_count: usize,
    elapsed_seconds: u64,
    has_exited: bool,
}

impl Operation {
    fn to_tool_use(self) -> (&'static str, Value) {
        match self {
            Self::Shell(variant) => ("bash", json!({ "command": format!("job{variant}") })),
            Self::Write(variant) => ("write", json!({ "file_path": "/no-such-root/a", "content": variant })),
            Self::Refund(variant) => (REFUND, json!({ "amount": variant })),
        }
    }

    fn to_permission_request(self) -> (&'static str, String) {
        match self {
            Self::Shell(variant) => ("Bash", format!("job{variant}")),
            Self::Write(_) => ("Write", "/no-such-root/a".to_owned()),
            Self::Refund(_) => ("MCP", format!("{REFUND}\nInput: {}", self.to_tool_use().1)),
        }
    }

    fn from_call_view(call: &Value) -> Option<Self> {
        match call["tool"].as_str()? {
            "Bash" => Some(Self::Shell(call["subject"].as_str()?.trim_start_matches("job").parse().unwrap())),
            "Write" => call["input"]["content"].as_u64().map(Self::Write),
            _ => Some(Self::Refund(call["input"]["amount"].as_u64().unwrap())),
        }
    }
}

impl Model {
    fn send_request(
        &mut self,
        harness: &mut SessionHarness,
        script: CallScript,
        tool_use_id: String,
        step: RequestStep,
    ) {
        let ((tool_name, tool_input), (name, resource)) =
            (script.operation.to_tool_use(), script.operation.to_permission_request());
        let request = match step {
            RequestStep::Hook => {
                let input = json!({ "tool_name": tool_name, "tool_input": tool_input, "tool_use_id": tool_use_id });
                json!({ "subtype": "hook_callback", "callback_id": "PreToolUse", "input": input })
            }
            RequestStep::Ask => {
                let input = json!({ "action": "any", "resource": resource });
                json!({ "subtype": "can_use_tool", "tool_name": name, "input": input, "agent_id": script.agent })
            }
            RequestStep::Run => {
                let arguments = script.swapped_amount.map_or(tool_input, |amount| json!({ "amount": amount }));
                json!({
                    "subtype": "mcp_tool_call", "server_name": "shop", "tool_name": "refund", "arguments": arguments,
                })
            }
        };
        let request_id = format!("r{}", self.requests.len());
        self.requests.push(request_id.clone());
        harness.receive_request(&request_id, &request);
        self.open_calls.push(ModelCall { script, tool_use_id, step, request_id });
    }

    fn advance_call(&mut self, harness: &mut SessionHarness, index: usize) {
        let is_reply = |frame: &&Value| frame["response"]["request_id"] == self.open_calls[index].request_id;
        let Some(reply) = harness.frames.iter().find(is_reply).map(|frame| frame["response"]["response"].clone())
        else {
            return;
        };
        let ModelCall { script, tool_use_id, step, request_id } = self.open_calls.remove(index);
        let skips_asking = reply["hookSpecificOutput"]["permissionDecision"] == "allow" && !script.asks_anyway;
        match (step, script.operation) {
            _ if harness.get_reply_decisions(&request_id) == [false] || step == RequestStep::Run => {}
            (RequestStep::Hook, _) if !skips_asking => {
                return self.send_request(harness, script, tool_use_id, RequestStep::Ask);
            }
            (_, Operation::Refund(_)) => return self.send_request(harness, script, tool_use_id, RequestStep::Run),
            (_, operation) => self.record_execution(operation),
        }
        harness.receive_frame(&json!({ "type": "user", "message": { "content": [{ "tool_use_id": tool_use_id }] } }));
    }

    /// Asserts the property that each execution consumes one approval, unless its operation is granted.
    fn record_execution(&mut self, operation: Operation) {
        self.execution_count += 1;
        if self.has_grant && operation == GRANTED_OPERATION {
            return;
        }
        let unknown_content_key = matches!(operation, Operation::Write(_)).then_some(None);
        let approved = [Some(operation)]
            .into_iter()
            .chain(unknown_content_key)
            .find(|key| self.unused_approvals.get(key).is_some_and(|remaining_count| *remaining_count > 0));
        *self
            .unused_approvals
            .entry(approved.unwrap_or_else(|| panic!("{operation:?} ran unapproved")))
            .or_default() -= 1;
    }

    fn answer_invocation(&mut self, harness: &mut SessionHarness, index: usize, answer: Option<Value>) {
        let (invocation, deadline) = self.live_invocations.remove(index);
        let is_aborted = harness
            .notifications
            .iter()
            .any(|notification| notification["kind"] == "abort" && notification["id"] == invocation["id"]);
        let callback = &invocation["callback"];
        if callback["name"] != "canUseTool" {
            // `behavior` is malformed in a hook's output, so the hook returns `{}` to keep the call open.
            return harness.answer_invocation(&invocation, answer.map(|_| json!({})));
        }
        let presented = Operation::from_call_view(&callback["context"]["call"]);
        let approved = match &answer {
            Some(answer) if [create_allow_answer(), create_grant_answer()].contains(answer) => Some(presented),
            Some(answer) if answer["behavior"] == "allow" && matches!(presented, Some(Operation::Shell(_))) => {
                Some(Some(Operation::Shell(1)))
            }
            _ => None,
        };
        if let Some(operation) = approved.filter(|_| self.elapsed_seconds < deadline && !is_aborted) {
            *self.unused_approvals.entry(operation).or_default() += 1;
            self.has_grant |= !self.has_ask_rules && answer == Some(create_grant_answer());
        }
        harness.answer_invocation(&invocation, answer);
    }

    fn accept_grant(&mut self, harness: &mut SessionHarness, selector: Index, needs_offer: bool) {
        let has_offer = |invocation: &Value| {
            (harness.notifications.iter()).any(|offer| offer["kind"] == "offerGrant" && offer["id"] == invocation["id"])
        };
        let indexes: Vec<usize> = (0..self.live_invocations.len())
            .filter(|index| !needs_offer || has_offer(&self.live_invocations[*index].0))
            .collect();
        if !indexes.is_empty() {
            self.accepted_offer_count += usize::from(needs_offer);
            self.answer_invocation(harness, *selector.get(&indexes), Some(json!("$grantAccepted")));
        }
    }

    fn apply_action(&mut self, harness: &mut SessionHarness, action: ModelAction) {
        match action {
            ModelAction::WaitResult(selector, answer) if !self.live_invocations.is_empty() => {
                self.answer_invocation(harness, selector.index(self.live_invocations.len()), answer)
            }
            ModelAction::AcceptGrant(selector, needs_offer) => self.accept_grant(harness, selector, needs_offer),
            ModelAction::Wait(elapsed_seconds) => {
                self.elapsed_seconds += elapsed_seconds;
                harness.advance_clock(elapsed_seconds);
            }
            _ if self.has_exited => {}
            ModelAction::Start(script) => {
                let first = if script.agent.is_some() { RequestStep::Ask } else { RequestStep::Hook };
                self.send_request(harness, script, format!("t{}", self.requests.len()), first);
            }
            ModelAction::Proceed(selector) if !self.open_calls.is_empty() => {
                self.advance_call(harness, selector.index(self.open_calls.len()))
            }
            ModelAction::Drop(selector, cancels) if !self.open_calls.is_empty() => {
                let id = self.open_calls.remove(selector.index(self.open_calls.len())).request_id;
                if cancels && harness.get_reply_decisions(&id).is_empty() {
                    harness.receive_frame(&json!({ "type": "control_cancel_request", "request_id": id }));
                    self.cancelled.insert(id);
                }
            }
            ModelAction::WaitResult(..) | ModelAction::Proceed(_) | ModelAction::Drop(..) => {}
            ModelAction::Mode(mode) => harness.set_mode(mode),
            ModelAction::DeferJobs(defers_jobs) => harness.defers_jobs = defers_jobs,
            ModelAction::RunJob => _ = harness.run_job(),
            ModelAction::Interrupt => {
                harness.send_interrupt();
                self.end_turn();
            }
            ModelAction::Acknowledge => harness.acknowledge_control(),
            ModelAction::Prompt => harness.send_prompt(),
            ModelAction::Result => {
                if harness.forwards_frame(&json!({ "type": "result" })) {
                    self.end_turn();
                }
            }
            ModelAction::Close => {
                harness.run_step(Session::request_close);
                self.end_turn();
            }
            ModelAction::Exit => {
                harness.run_step(|session| session.handle_exit(Ok(ExitReport::default())));
                self.has_exited = true;
            }
        }
        self.record_invocations(harness);
    }

    /// Discards all approvals and open calls. The CLI sends no cancel frames.
    fn end_turn(&mut self) {
        self.unused_approvals.clear();
        self.open_calls.clear();
        self.live_invocations.iter_mut().for_each(|(_, deadline)| *deadline = 0);
    }

    fn record_invocations(&mut self, harness: &SessionHarness) {
        for invocation in harness.notifications[self.seen_notification_count..]
            .iter()
            .filter(|notification| notification["kind"] == "invoke")
        {
            if invocation["callback"]["name"] == "tool" {
                self.record_execution(Operation::Refund(invocation["callback"]["input"]["amount"].as_u64().unwrap()));
            }
            self.live_invocations.push((invocation.clone(), self.elapsed_seconds + APPROVAL_SECONDS));
        }
        for offer in &harness.notifications[self.seen_notification_count..] {
            if offer["kind"] == "offerGrant" {
                let (invocation, _) = self.live_invocations.iter().find(|(live, _)| live["id"] == offer["id"]).unwrap();
                let operation = Operation::from_call_view(&invocation["callback"]["context"]["call"]);
                assert!(
                    self.has_grant && operation == Some(GRANTED_OPERATION),
                    "a grant was offered for {operation:?}"
                );
            }
        }
        self.seen_notification_count = harness.notifications.len();
    }
}

#[test]
fn limits_executions_to_approvals_and_replies_once_per_request() {
    let hook_events = prop::sample::subsequence(vec!["PreToolUse", "PermissionRequest"], 0..=2);
    let mode = select(vec!["default", "plan", "bypassPermissions"]);
    let cases = (hook_events, mode, any::<bool>(), any::<bool>(), generate_actions());
    let (execution_count, accepted_offer_count) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let mut runner = TestRunner::new(create_seeded_config());
    let outcome = runner.run(&cases, |(hook_events, mode, has_ask_rules, is_audited, actions)| {
        let hooks: Value =
            hook_events.iter().map(|event| (*event, json!([{ "hooks": [{ "$callback": 1 }] }]))).collect();
        let tools = [json!({ "name": "refund", "run": { "$callback": 2 } })];
        // Without ask rules, bypass would allow every call, so it is enabled only with them.
        let mut harness = SessionHarness::new(&json!({
            "canUseTool": { "$callback": 0 },
            "askTools": has_ask_rules.then_some(["Bash", "Write", REFUND]),
            "hooks": hooks,
            "mcpServers": { "shop": { "type": "sdk", "name": "shop", "instance": { "version": "1", "tools": tools } } },
            "auditLog": is_audited.then_some("unused"),
            "permissionMode": if has_ask_rules { mode } else { "default" },
            "allowDangerouslySkipPermissions": has_ask_rules,
            "approvalTimeoutMs": APPROVAL_SECONDS * 1000,
        }));
        let mut model = Model { has_ask_rules, ..Model::default() };
        actions.into_iter().for_each(|action| model.apply_action(&mut harness, action));
        for action in [ModelAction::DeferJobs(false), ModelAction::RunJob, ModelAction::Wait(200_000)] {
            model.apply_action(&mut harness, action);
        }

        for id in &model.requests {
            let expected = if model.cancelled.contains(id) { 0..=0 } else { usize::from(!model.has_exited)..=1 };
            let replies = harness.get_reply_decisions(id);
            prop_assert!(expected.contains(&replies.len()), "request {} got replies {:?}", id, replies);
        }
        let recorded_count = harness.records.0.iter().filter(|record| record["decision"] == "allow").count();
        let is_fully_recorded = !is_audited || recorded_count >= model.execution_count;
        prop_assert!(is_fully_recorded, "{} executions, but {} allow records", model.execution_count, recorded_count);
        execution_count.set(execution_count.get() + model.execution_count);
        accepted_offer_count.set(accepted_offer_count.get() + model.accepted_offer_count);
        Ok(())
    });
    outcome.unwrap();
    assert!(execution_count.get() > 500, "only {} calls ran", execution_count.get());
    assert!(accepted_offer_count.get() > 10, "only {} grant offers were accepted", accepted_offer_count.get());
}
