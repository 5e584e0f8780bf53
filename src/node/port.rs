//! The sessions of one JS thread, keyed by id. No method blocks: asynchronous results arrive as notifications.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use napi::bindgen_prelude::{External, Function};
use napi::{CleanupEnvHook, Env};
use napi_derive::napi;

use super::dispatcher::{DispatchArguments, Dispatcher, SessionListener};
use super::packed::PackedBatch;
use crate::driver::Driver;
use crate::error::{ErrorCode, Result};
use crate::json::{Object, parse_argument, to_text};
use crate::options::Options;
use crate::process::ReaperConfig;
use crate::session::Session;
use crate::sync::lock_mutex;
use crate::wire::{NotificationPacker, build_message_frame, build_text_frame};

type SessionMap = Arc<Mutex<HashMap<u32, Arc<Driver>>>>;

#[napi]
pub struct Port {
    reaper: Arc<ReaperConfig>,
    sessions: SessionMap,
    /// `None` while there are no sessions, so that no Node handle stays open after the last one.
    node_handles: Option<NodeHandles>,
}

/// The Node resources that open sessions require.
struct NodeHandles {
    dispatcher: Arc<Dispatcher>,
    cleanup: CleanupEnvHook<SessionMap>,
}

impl NodeHandles {
    fn new(env: &Env, dispatch: Function<DispatchArguments, ()>, sessions: &SessionMap) -> napi::Result<Self> {
        let dispatcher = Dispatcher::new(dispatch)?;
        // Closes the sessions of a terminated worker. Cleanup hooks run in reverse order, so the dispatcher is still
        // valid here.
        let cleanup = env.add_env_cleanup_hook(Arc::clone(sessions), |sessions| {
            for (_, driver) in lock_mutex(&sessions).drain() {
                driver.step_session(Session::request_close);
            }
        })?;
        Ok(Self { dispatcher, cleanup })
    }
}

#[napi]
impl Port {
    #[napi(constructor, catch_unwind)]
    pub fn new(runtime: String, addon: String) -> Self {
        let reaper = Arc::new(ReaperConfig { runtime: runtime.into(), addon: addon.into() });
        Self { reaper, sessions: SessionMap::default(), node_handles: None }
    }

    /// `dispatch` must be the same function for every session. The caller must release `session` even if this fails.
    #[napi(catch_unwind)]
    pub fn open_session(
        &mut self,
        env: &Env,
        dispatch: Function<DispatchArguments, ()>,
        session: u32,
        options: String,
        host: String,
        session_kind: String,
    ) -> napi::Result<()> {
        let options = Options::parse(&options, parse_argument(&host)?)?;
        let node_handles = match &self.node_handles {
            Some(node_handles) => node_handles,
            None => self.node_handles.insert(NodeHandles::new(env, dispatch, &self.sessions)?),
        };
        let listener = Box::new(SessionListener { dispatcher: Arc::clone(&node_handles.dispatcher), session });
        let driver =
            Driver::start_session(options, parse_argument(&session_kind)?, Arc::clone(&self.reaper), listener)?;
        lock_mutex(&self.sessions).insert(session, driver);
        Ok(())
    }

    /// Drops the driver of an ended `session`. Releasing the last session also releases `node_handles`.
    #[napi(catch_unwind)]
    pub fn release_session(&mut self, env: &Env, session: u32) -> napi::Result<()> {
        let mut sessions = lock_mutex(&self.sessions);
        sessions.remove(&session);
        let Some(node_handles) = self.node_handles.take_if(|_| sessions.is_empty()) else { return Ok(()) };
        node_handles.dispatcher.release_functions();
        // napi-rs leaks the few bytes of a removed hook.
        env.remove_env_cleanup_hook(node_handles.cleanup)
    }

    /// `prompt` is the text if `is_text` is set, and otherwise an `SDKUserMessage` as JSON.
    #[napi(catch_unwind)]
    pub fn send_prompt(&self, session: u32, prompt: String, is_text: bool) -> napi::Result<(u32, u32, bool)> {
        let frame = if is_text { build_text_frame(prompt) } else { build_message_frame(&prompt)? };
        Ok(self.get_driver(session)?.send_prompt(frame)?)
    }

    #[napi(catch_unwind)]
    pub fn send_control_request(&self, session: u32, id: u32, request: String) -> napi::Result<()> {
        self.get_driver(session)?.send_control_request(|session| session.handle_control(id, &request));
        Ok(())
    }

    /// `answer` is the callback's result as JSON, or `None` if the callback failed.
    #[napi(catch_unwind)]
    pub fn submit_answer(&self, session: u32, id: u32, answer: Option<String>) {
        let should_defer = self.node_handles.as_ref().is_some_and(|handles| handles.dispatcher.is_contended());
        if let Ok(driver) = self.get_driver(session) {
            driver.submit_answer(id, answer, should_defer);
        }
    }

    #[napi(catch_unwind)]
    pub fn abort_turn(&self, session: u32) -> napi::Result<()> {
        self.get_driver(session)?.send_control_request(Session::handle_abort);
        Ok(())
    }

    /// Associates invocation `id` with the inbox request `request_id`. Returns the session id and the saved call, as
    /// JSON.
    #[napi(catch_unwind)]
    pub fn attach_inbox_request(&self, session: u32, id: u32, request_id: String, save: bool) -> Option<String> {
        self.step_session(session, |session| to_text(&session.handle_attach(id, request_id, save)))
    }

    #[napi(catch_unwind)]
    pub fn is_invocation_pending(&self, session: u32, id: u32) -> bool {
        self.step_session(session, |session| session.is_invocation_pending(id)).unwrap_or_default()
    }

    /// Evaluates a `Read` of `path` outside the session's lock. Returns true if the session has been released.
    #[napi(catch_unwind)]
    pub fn is_read_restricted(&self, session: u32, path: String) -> bool {
        self.step_session(session, |session| session.get_policy()).is_none_or(|policy| policy.restricts_read(&path))
    }

    /// Returns whether invocation `id` is the call of its batch that may pause.
    #[napi(catch_unwind)]
    pub fn claim_pause(&self, session: u32, id: u32) -> bool {
        self.step_session(session, |session| session.claim_pause(id)).unwrap_or_default()
    }

    /// Returns the permission mode to set before the paused call's answer is consumed.
    #[napi(catch_unwind)]
    pub fn select_resume_mode(&self, session: u32) -> Option<String> {
        self.step_session(session, Session::select_resume_mode).flatten().map(|mode| mode.as_str().to_owned())
    }

    /// Records and applies the paused call's answer. The `Resolve` notification `id` has the prompt to send.
    #[napi(catch_unwind)]
    pub fn resume_paused_call(&self, session: u32, id: u32) {
        self.step_session(session, |session| session.handle_resume(id));
    }

    #[napi(catch_unwind)]
    pub fn require_lease(&self, session: u32) {
        self.step_session(session, Session::require_lease);
    }

    #[napi(catch_unwind)]
    pub fn report_lost_lease(&self, session: u32) {
        self.step_session(session, Session::handle_lost_lease);
    }

    #[napi(catch_unwind)]
    pub fn set_input_ended(&self, session: u32, ended: bool) {
        self.step_session(session, |session| session.handle_input_ended(ended));
    }

    #[napi(catch_unwind)]
    pub fn close_session(&self, session: u32) {
        self.step_session(session, Session::request_close);
    }

    #[napi(catch_unwind)]
    pub fn has_open_turn(&self, session: u32) -> bool {
        self.step_session(session, |session| session.has_open_turn()).unwrap_or_default()
    }

    #[napi(catch_unwind)]
    pub fn list_grants(&self, session: u32) -> Vec<String> {
        self.step_session(session, |session| session.get_policy().list_grants()).unwrap_or_default()
    }

    #[napi(catch_unwind)]
    pub fn revoke_grant(&self, session: u32, rule: String) -> bool {
        self.step_session(session, |session| session.revoke_grant(&rule)).unwrap_or_default()
    }

    /// After a `null` result, no events are available until `dispatch` is next called for `session`.
    #[napi(catch_unwind)]
    pub fn take_events(&self, session: u32, notifications_received: u32) -> napi::Result<Option<PackedBatch>> {
        Ok(self.get_driver(session)?.take_events(notifications_received).map(PackedBatch))
    }

    /// Returns the large input that a notification omitted, as a batch of one item. It remains readable after its
    /// session ends.
    #[napi(catch_unwind)]
    pub fn read_input(&self, input: &External<Object>) -> Option<PackedBatch> {
        NotificationPacker::default().pack_notification(&**input).map(PackedBatch)
    }

    #[napi(catch_unwind)]
    pub fn take_stderr(&self, session: u32) -> napi::Result<String> {
        Ok(self.get_driver(session)?.take_stderr())
    }

    fn get_driver(&self, session: u32) -> Result<Arc<Driver>> {
        lock_mutex(&self.sessions)
            .get(&session)
            .cloned()
            .ok_or_else(|| ErrorCode::SessionClosed.into_error("The session is closed."))
    }

    fn step_session<T>(&self, session: u32, handler: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.get_driver(session).ok()?.step_session(handler)
    }
}
