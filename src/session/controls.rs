//! Control requests from the SDK to the CLI. Each completes with a response, a timeout or the CLI's exit.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::frames::ControlResponse;
use crate::error::{Error, ErrorCode, Result};
use crate::json::{Json, Object, to_json, to_text};
use crate::options::{Mode, Settings, partition_servers};
use crate::wire::frame;

const CONTROL_TIMEOUT: Duration = Duration::from_secs(60);
const ID_PREFIX: &str = "sdk_";

/// A control request. JavaScript and the wire protocol use the same JSON format.
#[derive(Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum Control {
    Interrupt,
    SetPermissionMode {
        mode: String,
    },
    SetModel {
        model: Option<String>,
    },
    StopTask {
        task_id: String,
    },
    McpStatus,
    McpSetServers {
        #[cfg_attr(test, ts(type = "unknown"))]
        servers: serde_json::Map<String, serde_json::Value>,
    },
    #[serde(rename_all = "camelCase")]
    McpToggle {
        server_name: String,
        enabled: bool,
    },
    #[serde(rename_all = "camelCase")]
    McpReconnect {
        server_name: String,
    },
    #[serde(rename_all = "camelCase")]
    McpAuthenticate {
        server_name: String,
    },
    LoadSession {
        session_id: String,
        fork: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        resume_session_at: Option<String>,
    },
    ListAgents,
    SendAgentMessage {
        agent_id: String,
        content: String,
    },
}

impl Control {
    /// Returns the request body, and the permission mode that takes effect if it succeeds.
    fn to_wire_request(&self, settings: &Settings) -> Result<(Object, Option<Mode>)> {
        let request = Object::parse(&to_text(self)).unwrap_or_default();
        match self {
            Self::SetPermissionMode { mode } => {
                let mode = Mode::parse(mode).map_err(|cause| {
                    ErrorCode::InvalidArgument.into_error(format!("Invalid permission mode: {cause}."))
                })?;
                mode.validate_bypass_opt_in(settings.bypass_allowed)?;
                Ok((request.with("mode", settings.routing.get_cli_mode(mode).as_str()), Some(mode)))
            }
            Self::McpSetServers { .. } => {
                let servers = get_external_servers(&request, settings)?;
                Ok((request.with("servers", servers), None))
            }
            _ => Ok((request, None)),
        }
    }
}

/// In-process servers are registered only in the handshake, and `mcp_set_servers` does not affect them.
fn get_external_servers(request: &Object, settings: &Settings) -> Result<Object> {
    let create_error = |cause: String| ErrorCode::InvalidArgument.into_error(format!("setMcpServers: {cause}."));
    let servers = request.get_as("servers").unwrap_or_default();
    let (external, local) = partition_servers(&servers).map_err(create_error)?;
    match local.iter().find(|(key, _)| settings.find_local_server(key).is_none()) {
        Some((key, _)) => {
            Err(create_error(format!("in-process server {key:?} can only be set in the mcpServers option")))
        }
        None => Ok(external),
    }
}

/// The recipient of a control request's result.
#[derive(Clone, Copy)]
pub enum Caller {
    Host(u32),
    /// A handshake request, whose deadline `Lifecycle` tracks.
    Handshake,
    /// A request that the session originated. A failure is reported as a warning.
    Session,
}

struct PendingControl {
    caller: Caller,
    subtype: String,
    mode: Option<Mode>,
    sent_at: Instant,
}

/// A control request that has succeeded or failed.
pub struct CompletedControl {
    pub caller: Caller,
    pub result: Result<ControlSuccess>,
}

pub struct ControlSuccess {
    pub payload: Object,
    /// The value that the JavaScript method resolves to.
    pub value: Option<Json>,
    pub mode: Option<Mode>,
    /// The session id that a `load_session` request switched to.
    pub session_id: Option<String>,
}

#[derive(Default)]
pub struct Controls {
    /// Keyed by request id, which is also deadline order.
    pending: BTreeMap<u64, PendingControl>,
    last_id: u64,
    /// The number of entries in `pending` with subtype `interrupt`.
    interrupt_count: usize,
}

impl Controls {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_interrupting(&self) -> bool {
        self.interrupt_count > 0
    }

    /// Validates and registers `control`. Returns the frame to write.
    pub fn start_request(
        &mut self,
        caller: Caller,
        control: &Control,
        settings: &Settings,
        now: Instant,
    ) -> Result<Vec<u8>> {
        let (request, mode) = control.to_wire_request(settings)?;
        Ok(self.register_request(caller, &request, mode, now))
    }

    pub fn start_handshake_request(&mut self, request: &Object, now: Instant) -> Vec<u8> {
        self.register_request(Caller::Handshake, request, None, now)
    }

    fn register_request(&mut self, caller: Caller, request: &Object, mode: Option<Mode>, sent_at: Instant) -> Vec<u8> {
        let subtype = request.get_string("subtype").unwrap_or_default();
        self.last_id += 1;
        self.interrupt_count += usize::from(subtype == "interrupt");
        self.pending.insert(self.last_id, PendingControl { caller, subtype, mode, sent_at });
        frame::encode_request(&format!("{ID_PREFIX}{}", self.last_id), request)
    }

    pub fn handle_response(&mut self, ControlResponse { id, result }: ControlResponse) -> Option<CompletedControl> {
        self.complete_request(id?.strip_prefix(ID_PREFIX)?.parse().ok()?, |subtype| {
            result.map_err(|cause| ErrorCode::ControlFailed.into_error(format!("The CLI rejected {subtype}: {cause}")))
        })
    }

    pub fn get_next_deadline(&self) -> Option<Instant> {
        self.find_next_expiry().map(|(_, deadline)| deadline)
    }

    /// Fails and returns the oldest request whose deadline is at or before `now`.
    pub fn expire_next_request(&mut self, now: Instant) -> Option<CompletedControl> {
        let (id, _) = self.find_next_expiry().filter(|(_, deadline)| *deadline <= now)?;
        self.complete_request(id, |subtype| {
            Err(ErrorCode::ControlTimeout
                .into_error(format!("The CLI did not respond to {subtype} within {} s.", CONTROL_TIMEOUT.as_secs())))
        })
    }

    pub fn fail_oldest_request(&mut self, failure: &Error) -> Option<CompletedControl> {
        self.complete_request(*self.pending.keys().next()?, |_| Err(failure.clone()))
    }

    fn find_next_expiry(&self) -> Option<(u64, Instant)> {
        let (id, pending) = self.pending.iter().find(|(_, pending)| !matches!(pending.caller, Caller::Handshake))?;
        Some((*id, pending.sent_at + CONTROL_TIMEOUT))
    }

    fn complete_request(
        &mut self,
        id: u64,
        get_result: impl FnOnce(&str) -> Result<Object>,
    ) -> Option<CompletedControl> {
        let PendingControl { caller, subtype, mode, .. } = self.pending.remove(&id)?;
        self.interrupt_count -= usize::from(subtype == "interrupt");
        let result = get_result(&subtype).and_then(|payload| {
            let session_id = payload.get_string("session_id").filter(|_| subtype == "load_session");
            Ok(ControlSuccess { value: extract_return_value(&subtype, &payload)?, payload, mode, session_id })
        });
        Some(CompletedControl { caller, result })
    }
}

/// Returns the method's resolved value. An empty `payload` means that the CLI does not support `subtype`.
fn extract_return_value(subtype: &str, payload: &Object) -> Result<Option<Json>> {
    let get_field = |name: &str| payload.get(name).map(ToOwned::to_owned);
    let result = match subtype {
        "mcp_status" => get_field("mcpServers"),
        "list_agents" => get_field("agents"),
        "load_session" => get_field("session_id"),
        "send_agent_message" => get_field("status").map(|_| to_json(payload)),
        "mcp_set_servers" => {
            get_field("added").or(get_field("removed")).or(get_field("errors")).map(|_| to_json(payload))
        }
        _ => return Ok(None),
    };
    let create_unsupported_error = || {
        ErrorCode::ControlUnsupported
            .into_error(format!("This version of the Cortex Code CLI does not support {subtype}. Update it."))
    };
    result.map(Some).ok_or_else(create_unsupported_error)
}
