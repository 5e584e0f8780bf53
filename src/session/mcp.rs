//! The JSON-RPC side of in-process MCP servers. JavaScript validates arguments and runs tool handlers.

use serde::Serialize;
use serde_json::json;

use super::frames::parse_tool_arguments;
use super::json_summary::get_type_name;
use super::outbox::Outbox;
use super::waits::WaitResult;
use crate::json::{Json, Object, to_json};
use crate::options::{LocalServer, Settings};

/// Newest first. The tool methods are the same in all of these versions.
const PROTOCOL_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
/// The CLI may drop `isError`, so the text of every error result starts with this.
const ERROR_PREFIX: &str = "Error";

/// The action to take for a request to an in-process server.
pub enum McpOutcome {
    Reply(Object),
    /// A tool call whose arguments are not an object. `reply` rejects it.
    Malformed {
        tool_name: String,
        reason: String,
        reply: Object,
    },
    /// A tool call, which executes if it is approved.
    Run(ToolRun),
    /// A cancellation of the JSON-RPC request `id`, which `reply` acknowledges. The cancelled request still gets an
    /// error result, because its enclosing control request needs a reply. MCP requires the client to ignore that
    /// result.
    Cancel {
        server: String,
        id: Json,
        reply: Object,
    },
}

pub struct ToolRun {
    /// The qualified name that rules match: `mcp__server__tool`.
    pub name: String,
    pub arguments: Object,
    pub callback: u32,
    server: String,
    /// The JSON-RPC request id, or `None` for an `mcp_tool_call` request.
    rpc_id: Option<Json>,
}

impl ToolRun {
    pub fn matches_request(&self, server: &str, id: &Json) -> bool {
        self.server == server && self.rpc_id.as_ref().is_some_and(|rpc_id| rpc_id.get() == id.get())
    }

    /// Builds the reply from the result of the tool's handler.
    pub fn into_reply(self, wait_result: WaitResult, outbox: &mut Outbox) -> Object {
        let name = &self.name;
        let reason = match wait_result {
            WaitResult::Returned(result) if result.get().starts_with('{') => {
                let result = label_error_result(&result, name).unwrap_or(result);
                return self.into_result_reply(result);
            }
            WaitResult::Returned(result) => {
                let actual = get_type_name(&result);
                outbox.push_warning(format!(
                    "An in-process tool's handler must return an object such as {{ content: [...] }} (got {actual})."
                ));
                format!("Tool {name} returned no result.")
            }
            WaitResult::Failed | WaitResult::JobFinished(_) => format!("Tool {name} failed."),
            WaitResult::TimedOut => format!("Tool {name} timed out."),
            WaitResult::Cancelled(reason) => reason.get_message().to_owned(),
        };
        self.into_error_reply(&reason)
    }

    pub fn into_error_reply(self, reason: &str) -> Object {
        self.into_result_reply(build_error_result(reason))
    }

    fn into_result_reply(self, result: impl Serialize) -> Object {
        match self.rpc_id {
            Some(id) => build_rpc_reply(Some(id), "result", result),
            None => Object::default().with("result", result),
        }
    }
}

/// Handles an `mcp_tool_call` request.
pub fn handle_tool_call(settings: &Settings, server: String, tool: &str, arguments: Option<Object>) -> McpOutcome {
    let build_reply = |message: &str| Object::default().with("result", build_error_result(message));
    let Some(arguments) = arguments else { return reject_arguments(&server, tool, build_reply) };
    match find_tool(settings, server, tool, arguments) {
        Ok(run) => McpOutcome::Run(run),
        Err(message) => McpOutcome::Reply(build_reply(&message)),
    }
}

/// Handles an `mcp_message` request for the server registered under `key`.
pub fn handle_rpc_message(settings: &Settings, key: String, mut message: Object) -> McpOutcome {
    let method = message.get_string("method").unwrap_or_default();
    let mut params: Object = message.get_as("params").unwrap_or_default();
    let Some(id) = message.remove("id") else {
        // A JSON-RPC notification has no response, but its enclosing control request needs one.
        let reply = build_rpc_reply(None, "result", Object::default());
        return match params.remove("requestId").filter(|_| method == "notifications/cancelled") {
            Some(id) => McpOutcome::Cancel { server: key, id, reply },
            None => McpOutcome::Reply(reply),
        };
    };
    let build_error_reply = |id, code: i32, message: String| {
        build_rpc_reply(Some(id), "error", json!({ "code": code, "message": message }))
    };
    McpOutcome::Reply(match (settings.find_local_server(&key), method.as_str()) {
        (None, _) => build_error_reply(id, METHOD_NOT_FOUND, format!("Server {key:?} not found")),
        (Some(server), "initialize") => build_rpc_reply(Some(id), "result", build_initialize_result(server, &params)),
        (Some(_), "ping") => build_rpc_reply(Some(id), "result", Object::default()),
        (Some(server), "tools/list") => {
            build_rpc_reply(Some(id), "result", Object::default().with("tools", server.list_tool_definitions()))
        }
        (Some(_), "tools/call") => {
            let tool = params.get_string("name").unwrap_or_default();
            let Some(arguments) = parse_tool_arguments(&params) else {
                return reject_arguments(&key, &tool, |message| {
                    build_error_reply(id, INVALID_PARAMS, message.to_owned())
                });
            };
            match find_tool(settings, key, &tool, arguments) {
                Ok(run) => return McpOutcome::Run(ToolRun { rpc_id: Some(id), ..run }),
                Err(message) => build_error_reply(id, INVALID_PARAMS, message),
            }
        }
        (Some(_), _) => build_error_reply(id, METHOD_NOT_FOUND, format!("Method {method:?} not found")),
    })
}

fn find_tool(settings: &Settings, server: String, tool: &str, arguments: Object) -> Result<ToolRun, String> {
    let definition = settings
        .find_local_server(&server)
        .and_then(|server| server.tools.iter().find(|candidate| candidate.name == tool));
    let callback = definition.ok_or_else(|| format!("Tool {tool:?} not found on server {server:?}."))?.callback;
    Ok(ToolRun { name: format!("mcp__{server}__{tool}"), arguments, callback, server, rpc_id: None })
}

fn reject_arguments(server: &str, tool: &str, build_reply: impl FnOnce(&str) -> Object) -> McpOutcome {
    let reason = format!("The arguments of tool {tool:?} must be an object.");
    McpOutcome::Malformed { tool_name: format!("mcp__{server}__{tool}"), reply: build_reply(&reason), reason }
}

fn build_error_result(reason: &str) -> serde_json::Value {
    json!({ "content": [build_error_block(reason)], "isError": true })
}

fn build_error_block(reason: &str) -> serde_json::Value {
    json!({ "type": "text", "text": format!("{ERROR_PREFIX}: {reason}") })
}

/// Prepends an error label to a result with `isError: true`. Returns `None` if `result` needs none.
fn label_error_result(result: &Json, tool_name: &str) -> Option<Json> {
    let result = Object::parse(result.get()).filter(|result| result.get_as("isError") == Some(true))?;
    let mut blocks: Vec<Json> = result.get("content").map_or(Some(Vec::new()), |_| result.get_as("content"))?;
    let first_text =
        blocks.first().and_then(|block| Object::parse(block.get())?.get_string("text")).unwrap_or_default();
    if first_text.get(..ERROR_PREFIX.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(ERROR_PREFIX)) {
        return None;
    }
    blocks.insert(0, to_json(&build_error_block(&format!("Tool {tool_name} failed."))));
    Some(to_json(&result.with("content", blocks)))
}

fn build_rpc_reply(id: Option<Json>, field: &str, value: impl Serialize) -> Object {
    let response = Object::default().with("jsonrpc", "2.0").with_some("id", id).with(field, value);
    Object::default().with("mcp_response", response)
}

fn build_initialize_result(server: &LocalServer, params: &Object) -> serde_json::Value {
    let requested_version = params.get_string("protocolVersion").unwrap_or_default();
    let version =
        PROTOCOL_VERSIONS.into_iter().find(|candidate| *candidate == requested_version).unwrap_or(PROTOCOL_VERSIONS[0]);
    json!({
        "protocolVersion": version,
        "capabilities": { "tools": {} },
        "serverInfo": { "name": server.name, "version": server.version },
    })
}
