//! Parses the CLI's frames into types that hold every field the SDK uses.
//!
//! A missing or mistyped field parses as absent, because every request needs a reply regardless of its content.

use serde::{Deserialize, Serialize};

use crate::json::{self, Json, Object};
use crate::options::HookEvent;
use crate::wire::RequestObjects;

pub struct ControlRequest {
    pub id: Option<Json>,
    pub body: RequestBody,
}

pub enum RequestBody {
    CanUseTool(PermissionRequest),
    Hook(HookCall),
    /// A hook callback whose `callback_id` the SDK did not register.
    UnknownHook {
        callback_id: String,
    },
    McpToolCall {
        server: String,
        tool: String,
        /// `None` if the `arguments` field is present and not an object.
        arguments: Option<Object>,
    },
    McpMessage {
        server: String,
        message: Object,
    },
    Unknown {
        subtype: String,
    },
}

/// A `can_use_tool` request, or a PermissionRequest hook event.
pub struct PermissionRequest {
    pub tool_name: Option<String>,
    pub input: Option<Object>,
    pub details: CallDetails,
}

/// The request's optional fields about a call, other than its tool name and input.
#[derive(Default)]
pub struct CallDetails {
    pub tool_use_id: Option<String>,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub suggestions: Vec<Json>,
    pub blocked_path: Option<String>,
    pub decision_reason: Option<String>,
}

pub struct HookCall {
    pub event: HookEvent,
    pub tool_use_id: Option<String>,
    pub input: HookInput,
}

/// A hook's input, which is forwarded unchanged. `tool_input` may be large, so it is stored separately and shared.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HookInput {
    #[serde(flatten)]
    pub fields: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_input: Option<Object>,
}

impl ControlRequest {
    pub fn parse(RequestObjects([mut frame, request, input, tool_input]): RequestObjects) -> Self {
        let id = frame.as_mut().and_then(|frame| frame.remove("request_id"));
        let request = request.unwrap_or_default();
        let get_text = |name: &str| request.get_string(name).unwrap_or_default();
        let body = match get_text("subtype").as_str() {
            "can_use_tool" => RequestBody::CanUseTool(PermissionRequest {
                tool_name: request.get_string("tool_name"),
                input: input.map(|input| input.with_some("tool_input", tool_input)),
                details: CallDetails::from_fields(&request),
            }),
            "hook_callback" => {
                let input = HookInput { fields: input.unwrap_or_default(), tool_input };
                let get_event_from_input = || HookEvent::from_name(&input.fields.get_string("hook_event_name")?);
                let tool_use_id = request.get_string("tool_use_id").or_else(|| input.fields.get_string("tool_use_id"));
                match HookEvent::from_name(&get_text("callback_id")).or_else(get_event_from_input) {
                    Some(event) => RequestBody::Hook(HookCall { event, tool_use_id, input }),
                    None => RequestBody::UnknownHook { callback_id: get_text("callback_id") },
                }
            }
            "mcp_tool_call" => RequestBody::McpToolCall {
                server: get_text("server_name"),
                tool: get_text("tool_name"),
                arguments: parse_tool_arguments(&request),
            },
            "mcp_message" => RequestBody::McpMessage {
                server: get_text("server_name"),
                message: request.get_as("message").unwrap_or_default(),
            },
            subtype => RequestBody::Unknown { subtype: subtype.to_owned() },
        };
        Self { id, body }
    }
}

/// `parent.arguments`, which defaults to `{}`. Returns `None` if it is not an object.
pub fn parse_tool_arguments(parent: &Object) -> Option<Object> {
    parent.get("arguments").map_or(Some(Object::default()), |arguments| Object::parse(arguments.get()))
}

impl CallDetails {
    pub fn from_fields(fields: &Object) -> Self {
        let get_text = |name: &str| fields.get_string(name).filter(|text| !text.is_empty());
        Self {
            tool_use_id: get_text("tool_use_id"),
            agent_id: get_text("agent_id"),
            agent_type: get_text("agent_type"),
            suggestions: fields.get_as("permission_suggestions").unwrap_or_default(),
            blocked_path: get_text("blocked_path"),
            decision_reason: get_text("decision_reason"),
        }
    }
}

impl HookInput {
    pub fn get_tool_name(&self) -> Option<String> {
        self.fields.get_string("tool_name")
    }

    /// Returns `tool_input`, which defaults to `{}`, or `None` if it is not an object.
    pub fn get_valid_tool_input(&self) -> Option<Object> {
        self.tool_input.clone().or_else(|| self.fields.get("tool_input").is_none().then(Object::default))
    }

    pub fn get_session_id(&self) -> Option<String> {
        self.fields.get_string("session_id")
    }

    pub fn get_transcript_path(&self) -> String {
        self.fields.get_string("transcript_path").unwrap_or_default()
    }

    pub fn reports_bypass_mode(&self) -> bool {
        self.fields.get_string("permission_mode").is_some_and(|mode| mode.to_ascii_lowercase().contains("bypass"))
    }

    /// Returns the value that a matcher is tested against, for an event that has no tool.
    pub fn get_matcher_value(&self, event: HookEvent) -> Option<String> {
        match event {
            HookEvent::Notification => self.fields.get_string("notification_type"),
            HookEvent::PreCompact => self.fields.get_string("trigger"),
            _ => None,
        }
    }
}

pub struct ControlResponse {
    pub id: Option<String>,
    /// The success payload, or the CLI's error message.
    pub result: Result<Object, String>,
}

impl ControlResponse {
    pub fn parse(line: &str) -> Self {
        let [_, response, payload] = json::parse_nested_objects(line, &["response", "response"]);
        let response = response.unwrap_or_default();
        let result = match response.get_string("subtype").as_deref() {
            Some("success") => Ok(payload.unwrap_or_default()),
            _ => Err(response.get_string("error").unwrap_or_else(|| "the response has no error field".to_owned())),
        };
        Self { id: response.get_string("request_id"), result }
    }
}

/// Returns the `request_id` of a `control_cancel_request` frame.
pub fn parse_cancelled_id(line: &str) -> Option<Json> {
    Object::parse(line)?.remove("request_id")
}

/// A `result` event.
pub struct TurnResult {
    pub event: Object,
    pub is_error: bool,
}

impl TurnResult {
    /// Returns `None` for a subagent's result, which does not end a turn.
    pub fn parse(line: &str) -> Option<Self> {
        let event = Object::parse(line).filter(|event| event.get("parent_tool_use_id").is_none())?;
        let has_error_subtype = event.get_string("subtype").is_some_and(|subtype| subtype.starts_with("error"));
        Some(Self { is_error: has_error_subtype || event.get_as("is_error") == Some(true), event })
    }

    pub fn has_same_outcome(&self, other: &Self) -> bool {
        let get_raw_field = |result: &Self, name: &str| result.event.get(name).map(ToString::to_string);
        ["subtype", "result", "errors"].iter().all(|name| get_raw_field(self, name) == get_raw_field(other, name))
    }
}

pub enum SystemEvent {
    Init { session_id: Option<String> },
    TaskStarted { task_id: String },
    TaskProgress,
    TaskEnded { task_id: String },
    Other,
}

impl SystemEvent {
    pub fn parse(line: &str) -> Self {
        let event = Object::parse(line).unwrap_or_default();
        let get_task_id = || event.get_string("task_id").unwrap_or_default();
        match event.get_string("subtype").unwrap_or_default().as_str() {
            "init" => Self::Init { session_id: event.get_string("session_id").filter(|id| !id.is_empty()) },
            "task_started" => Self::TaskStarted { task_id: get_task_id() },
            "task_progress" => Self::TaskProgress,
            "task_notification" => Self::TaskEnded { task_id: get_task_id() },
            _ => Self::Other,
        }
    }
}

/// Returns `(tool_use_id, is_error)` for each tool result in a `user` event.
pub fn parse_tool_results(line: &str) -> impl Iterator<Item = (String, bool)> {
    #[derive(Deserialize)]
    struct Event {
        message: Message,
    }
    #[derive(Deserialize)]
    struct Message {
        content: Vec<Block>,
    }
    #[derive(Deserialize)]
    struct Block {
        tool_use_id: Option<String>,
        is_error: Option<Json>,
    }

    let blocks = serde_json::from_str::<Event>(line).map(|event| event.message.content);
    blocks
        .into_iter()
        .flatten()
        .filter_map(|block| Some((block.tool_use_id?, block.is_error.is_some_and(|value| value.get() != "false"))))
}
