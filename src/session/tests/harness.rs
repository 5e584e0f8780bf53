//! Drives a `Session` with a virtual clock and collects its outputs.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::json::to_json;
use crate::log_file::RecordSink;
use crate::options::{Host, Options};
use crate::session::{Job, Output, Session, SessionKind, Timestamp};
use crate::wire::{FrameKind, RequestObjects};

pub fn create_seeded_config() -> Config {
    Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn create_ask_options() -> Value {
    json!({ "canUseTool": { "$callback": 0 }, "askTools": ["Bash"] })
}

/// A session that has completed its handshake, with all of its outputs since then.
pub struct SessionHarness {
    pub session: Session,
    pub now: Instant,
    pub frames: Vec<Value>,
    pub notifications: Vec<Value>,
    pub is_shut_down: bool,
    /// Jobs accumulate here while `defers_jobs` is true, which simulates a slow file system.
    jobs: Vec<(Option<u32>, Job)>,
    pub defers_jobs: bool,
    pub records: RecordStore,
}

#[derive(Default)]
pub struct RecordStore(pub Vec<Value>);

impl RecordSink for RecordStore {
    fn append_record(&mut self, record: &str) -> io::Result<()> {
        self.0.push(serde_json::from_str(record)?);
        Ok(())
    }
}

impl SessionHarness {
    pub fn new(options: &Value) -> Self {
        let host = Host { cwd: std::env::temp_dir(), ..Host::default() };
        let Options { settings, policy, .. } = Options::parse(&options.to_string(), host).unwrap();
        let now = Instant::now();
        let session = Session::new(
            settings,
            policy,
            SessionKind::Session,
            0,
            Timestamp { instant: now, wall: SystemTime::UNIX_EPOCH },
        );
        let (frames, notifications, jobs, records) = Default::default();
        let mut harness =
            Self { session, now, frames, notifications, is_shut_down: false, jobs, defers_jobs: false, records };
        harness.run_step(|session| session.handle_spawned(1));
        harness.acknowledge_control();
        assert_eq!(harness.notifications.pop().unwrap()["kind"], "ready");
        harness.frames.clear();
        harness
    }

    pub fn run_step<T>(&mut self, handle_input: impl FnOnce(&mut Session) -> T) -> T {
        let result = self.session.run_step(Timestamp { instant: self.now, wall: SystemTime::UNIX_EPOCH }, handle_input);
        while let Some(output) = self.session.poll_output() {
            match output {
                Output::Write(frame) => self.frames.push(serde_json::from_slice(&frame).unwrap()),
                Output::Notify(notification) | Output::End(notification) => {
                    self.notifications.push(serde_json::from_str(to_json(&notification).get()).unwrap());
                }
                Output::RunJob { id, job } => self.jobs.push((id, job)),
                Output::Shutdown { .. } => self.is_shut_down = true,
                Output::Event(_) => {}
            }
        }
        while !self.defers_jobs && self.run_job() {}
        result
    }

    /// Runs the oldest queued job. Returns false if the queue is empty.
    pub fn run_job(&mut self) -> bool {
        let Some((id, job)) = (!self.jobs.is_empty()).then(|| self.jobs.remove(0)) else { return false };
        let job_result = job.run_to_completion(&mut self.records);
        self.run_step(|session| session.handle_job_result(id, job_result));
        true
    }

    pub fn send_control(&mut self, request: &Value) {
        self.run_step(|session| session.handle_control(0, &request.to_string()));
    }

    pub fn send_interrupt(&mut self) {
        self.send_control(&json!({ "subtype": "interrupt" }));
    }

    pub fn set_mode(&mut self, mode: &str) {
        self.send_control(&json!({ "subtype": "set_permission_mode", "mode": mode }));
    }

    /// Advances the clock by `seconds`, and steps the session at each deadline as the driver does.
    pub fn advance_clock(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(deadline) = self.session.get_next_deadline().filter(|deadline| *deadline <= end) {
            self.now = deadline;
            self.run_step(|_| ());
        }
        self.now = end;
    }

    pub fn receive_frame(&mut self, frame: &Value) {
        self.forwards_frame(frame);
    }

    /// Delivers `frame`, and returns whether the session forwards it to the event stream.
    pub fn forwards_frame(&mut self, frame: &Value) -> bool {
        let line = frame.to_string();
        if let Some(request) = RequestObjects::from_line(&line) {
            self.run_step(|session| session.handle_request(request));
            return false;
        }
        self.run_step(|session| session.handle_line(FrameKind::from_line(&line).unwrap(), &line))
    }

    /// Responds to the session's latest control request with success.
    pub fn acknowledge_control(&mut self) {
        if let Some(request) = self.frames.iter().rfind(|frame| frame["type"] == "control_request") {
            let response = json!({ "subtype": "success", "request_id": request["request_id"] });
            self.receive_frame(&json!({ "type": "control_response", "response": response }));
        }
    }

    pub fn send_prompt(&mut self) {
        self.run_step(|session| session.handle_prompt(b"{}\n".to_vec())).ok();
    }

    pub fn receive_request(&mut self, id: &str, request: &Value) {
        self.receive_frame(&json!({ "type": "control_request", "request_id": id, "request": request }));
    }

    pub fn receive_can_use_tool(&mut self, id: &str, command: &str) {
        let request = json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "resource": command } });
        self.receive_request(id, &request);
    }

    pub fn receive_pre_tool_use(&mut self, id: &str, command: &str) {
        let input = json!({ "tool_name": "bash", "tool_input": { "command": command }, "tool_use_id": id });
        let request = json!({ "subtype": "hook_callback", "callback_id": "PreToolUse", "input": input });
        self.receive_request(id, &request);
    }

    pub fn get_invocations(&self) -> Vec<Value> {
        self.notifications.iter().filter(|notification| notification["kind"] == "invoke").cloned().collect()
    }

    pub fn answer_invocation(&mut self, invocation: &Value, answer: Option<Value>) {
        let id = invocation["id"].as_u64().unwrap() as u32;
        self.run_step(|session| session.handle_answer(id, answer.map(|answer| to_json(&answer))));
    }

    pub fn answer_latest_invocation(&mut self, answer: Value) {
        let latest = self.get_invocations().pop().unwrap();
        self.answer_invocation(&latest, Some(answer));
    }

    /// Returns one flag for each reply to the request `id`: true unless the reply is a denial.
    pub fn get_reply_decisions(&self, id: &str) -> Vec<bool> {
        let replies = self.frames.iter().map(|frame| &frame["response"]).filter(|reply| reply["request_id"] == id);
        let is_denial = |reply: &Value| {
            reply["behavior"] == "deny" || reply["decision"] == "block" || reply["result"]["isError"] == true
        };
        replies.map(|reply| !is_denial(&reply["response"])).collect()
    }
}
