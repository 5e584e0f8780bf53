//! Parses the `mcpServers` option.

use serde::Deserialize;

use super::reader::{Callback, OptionReader, create_option_error};
use crate::error::Result;
use crate::json::{Object, describe_type, to_text};
use crate::secrets::may_contain_url_secret;

/// A server created by `createSdkMcpServer`, whose tools run in the host process.
#[derive(Debug)]
pub struct LocalServer {
    /// The server's key in `mcpServers`, which the CLI uses as the server's name.
    pub key: String,
    pub name: String,
    pub version: String,
    pub tools: Vec<LocalTool>,
}

#[derive(Debug)]
pub struct LocalTool {
    pub name: String,
    pub callback: u32,
    /// The value of `annotations.readOnlyHint`.
    pub is_read_only: bool,
    /// The tool's entry in MCP's `tools/list`: `name`, `description`, `inputSchema` and `annotations`.
    pub definition: Object,
}

impl LocalServer {
    pub fn build_config(&self) -> Object {
        Object::default().with("type", "sdk").with("name", &self.name)
    }

    pub fn list_tool_definitions(&self) -> Vec<&Object> {
        self.tools.iter().map(|tool| &tool.definition).collect()
    }
}

#[derive(Default)]
pub struct McpServers {
    pub local: Vec<LocalServer>,
    /// The servers that are passed on the command line, and are therefore visible in the process list.
    pub public: Object,
    pub private: Option<Object>,
    pub is_disabled: bool,
    /// The environment variables that the external servers' configurations reference.
    pub referenced_variables: Vec<String>,
}

pub fn read_mcp_servers(reader: &mut OptionReader) -> Result<McpServers> {
    let is_disabled = reader.read_bool("noMcp")?;
    let servers: Object = reader.read_option("mcpServers", "an object of server configurations")?.unwrap_or_default();
    let create_error = |cause: String| create_option_error("mcpServers", cause);
    let (external, local) = partition_servers(&servers).map_err(create_error)?;
    let local: Vec<LocalServer> = local
        .iter()
        .map(|(key, config)| parse_local_server(key, config).map_err(create_error))
        .collect::<Result<_>>()?;
    let has_secrets =
        external.iter().any(|(name, _)| external.get_as(name).is_some_and(|config| may_contain_secret(&config)));
    let referenced_variables = if is_disabled { Vec::new() } else { find_variable_references(&to_text(&external)) };
    let (public, private) = if has_secrets { (Object::default(), Some(external)) } else { (external, None) };
    let public = local.iter().fold(public, |servers, server| servers.with(&server.key, server.build_config()));
    // Sending `mcp_set_servers` after the launch would override `noMcp`.
    Ok(McpServers { local, public, private: private.filter(|_| !is_disabled), is_disabled, referenced_variables })
}

/// Returns `NAME` for each `$NAME`, `${NAME}` and `${NAME:-default}` in `text`.
fn find_variable_references(text: &str) -> Vec<String> {
    let is_name_char = |character: &char| character.is_ascii_alphanumeric() || *character == '_';
    let parse_name = |rest: &str| rest.trim_start_matches('{').chars().take_while(is_name_char).collect();
    text.split('$').skip(1).map(parse_name).collect()
}

type KeyedConfig<'a> = (&'a str, Object);

/// Partitions `servers` into the external servers and the in-process servers.
pub fn partition_servers(servers: &Object) -> std::result::Result<(Object, Vec<KeyedConfig<'_>>), String> {
    let (mut external, mut local) = (Object::default(), Vec::new());
    for (key, config) in servers.iter() {
        let config = Object::parse(config.get())
            .ok_or_else(|| format!("server {key:?} must be an object, got {}", describe_type(config)))?;
        if config.get_string("type").as_deref() == Some("sdk") {
            local.push((key, config));
        } else if ["command", "url", "fqn"].iter().any(|name| config.get_string(name).is_some()) {
            external.insert(key, config);
        } else {
            return Err(format!("server {key:?} requires a command, a url or an fqn"));
        }
    }
    Ok((external, local))
}

fn parse_local_server(key: &str, config: &Object) -> std::result::Result<LocalServer, String> {
    #[derive(Deserialize)]
    struct ServerInstance {
        version: String,
        tools: Vec<Object>,
    }

    let describe_foreign_server =
        || format!("server {key:?} has type \"sdk\" but was not created by createSdkMcpServer");
    let instance: ServerInstance = config.get_as("instance").ok_or_else(describe_foreign_server)?;
    let mut tools: Vec<LocalTool> = Vec::new();
    for mut definition in instance.tools {
        let callback = definition.get_as::<Callback>("run").ok_or_else(describe_foreign_server)?.index;
        definition.remove("run");
        let name = definition.get_string("name").ok_or_else(describe_foreign_server)?;
        if tools.iter().any(|tool| tool.name == name) {
            return Err(format!("server {key:?} has two tools named {name:?}"));
        }
        let annotations: Object = definition.get_as("annotations").unwrap_or_default();
        let is_read_only = annotations.get_as("readOnlyHint") == Some(true);
        tools.push(LocalTool { name, callback, is_read_only, definition });
    }
    let name = config.get_string("name").ok_or_else(describe_foreign_server)?;
    Ok(LocalServer { key: key.to_owned(), name, version: instance.version, tools })
}

/// Any field outside `PUBLIC_FIELDS` may be a credential, and so may a part of `url`.
fn may_contain_secret(config: &Object) -> bool {
    const PUBLIC_FIELDS: [&str; 10] =
        ["type", "name", "command", "args", "url", "fqn", "cwd", "timeout", "connection", "snowflake_connection"];
    config.iter().any(|(field, value)| !PUBLIC_FIELDS.contains(&field) && value.get() != "null")
        || config.get_string("url").is_some_and(|url| may_contain_url_secret(&url))
}
