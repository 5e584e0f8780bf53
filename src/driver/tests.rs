//! A panic must result in a denial, and must not crash the host. A deferred answer keeps its order among the inputs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;

use super::listener::Listener;
use super::session_driver::Driver;
use crate::error::ErrorCode;
use crate::json::Object;
use crate::log_file::RecordSink;
use crate::options::{Host, Options};
use crate::session::{Session, SessionKind};
use crate::sync::lock_mutex;
use crate::wire::{Batch, RequestObjects};

struct NoopListener;

impl Listener for NoopListener {
    fn send_notification(&self, _: Batch, _: Option<Object>) {}
    fn schedule_wakeup(&self) {}
    fn flush_wakeups(&self) {}
}

struct PanickingStore;

impl RecordSink for PanickingStore {
    fn append_record(&mut self, _: &str) -> io::Result<()> {
        panic!("forced")
    }
}

/// Creates a driver without a CLI process, and passes it a `can_use_tool` request. Also returns its shutdown receiver.
fn create_driver_with_request(options: &serde_json::Value) -> (Arc<Driver>, oneshot::Receiver<Duration>) {
    let options = Options::parse(&options.to_string(), Host { cwd: std::env::temp_dir(), ..Host::default() }).unwrap();
    let (driver, _, shutdown) =
        Driver::new(options, SessionKind::Session, Box::new(PanickingStore), Box::new(NoopListener)).unwrap();
    let request = json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "resource": "ls" } });
    let line = json!({ "type": "control_request", "request_id": "a", "request": request }).to_string();
    driver.step_session(|session| session.handle_request(RequestObjects::from_line(&line).unwrap()));
    driver.run_jobs();
    (driver, shutdown)
}

fn assert_denied_and_shut_down(driver: &Driver, mut shutdown: oneshot::Receiver<Duration>) {
    let written = lock_mutex(&driver.stdin).get_queued_text();
    assert!(written.contains(r#""behavior":"deny""#) && !written.contains("allow"), "{written}");
    assert_eq!(shutdown.try_recv(), Ok(Duration::ZERO));
    assert_eq!(driver.send_prompt(Vec::new()).unwrap_err().code, ErrorCode::Internal);
}

#[test]
fn denies_pending_call_after_panic_in_step() {
    let (driver, shutdown) = create_driver_with_request(&json!({ "canUseTool": { "$callback": 0 } }));
    assert_eq!(lock_mutex(&driver.stdin).get_queued_text(), "");
    assert_eq!(driver.step_session(|_| panic!("forced")), None::<()>);
    assert_denied_and_shut_down(&driver, shutdown);
}

#[test]
fn denies_allowed_call_after_panic_in_job() {
    let (driver, shutdown) = create_driver_with_request(&json!({ "allowedTools": ["Bash"], "auditLog": "unused" }));
    assert_denied_and_shut_down(&driver, shutdown);
}

#[test]
fn applies_queued_answer_before_later_input() {
    let (driver, _shutdown) = create_driver_with_request(&json!({ "canUseTool": { "$callback": 0 } }));
    let id = (1..10).find(|id| driver.step_session(|session| session.is_invocation_pending(*id)).unwrap()).unwrap();
    driver.queue_answer(id, Some(json!({ "behavior": "deny", "message": "from the handler" }).to_string()));
    assert_eq!(lock_mutex(&driver.stdin).get_queued_text(), "");
    driver.step_session(Session::request_close);
    let written = lock_mutex(&driver.stdin).get_queued_text();
    assert!(written.contains("from the handler") && written.matches("control_response").count() == 1, "{written}");
}
