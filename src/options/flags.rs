//! Builds the CLI's command line.

use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;

use super::mcp::McpServers;
use super::mode::Mode;
use super::reader::{OptionReader, create_option_error, parse_choice};
use super::routing::PermissionRouting;
use crate::error::Result;
use crate::json::{Object, to_text};
use crate::name_matching::normalize_name;
use crate::policy::{Policy, Rules};

/// `(option, flag)` for each string option that becomes the value of a flag.
const STRING_FLAGS: [(&str, &str); 6] = [
    ("model", "model"),
    ("connection", "connection"),
    ("profile", "profile"),
    ("resume", "resume"),
    ("resumeSessionAt", "resume-session-at"),
    ("sessionId", "session-id"),
];

/// `(option, flag)` for each boolean option that adds a flag when it is `true`.
const BOOLEAN_FLAGS: [(&str, &str); 6] = [
    ("continue", "continue"),
    ("forkSession", "fork-session"),
    ("includePartialMessages", "include-partial-messages"),
    ("onlyExplicitMcpServers", "only-explicit-mcp-servers"),
    ("onlyExplicitPlugins", "only-explicit-plugins"),
    ("onlyExplicitSkills", "only-explicit-skills"),
];

/// `(prefix, advice)` for the flags that would change permissions or the protocol without the SDK's knowledge. Each
/// prefix is in lower case and has no separators.
const RESERVED_FLAGS: [(&str, &str); 14] = [
    ("bypass", BYPASS_ADVICE),
    ("dangerously", BYPASS_ADVICE),
    ("allowdangerously", BYPASS_ADVICE),
    ("allowall", BYPASS_ADVICE),
    ("autoaccept", "use permissionMode: \"autoAcceptPlans\""),
    ("plan", "use permissionMode: \"plan\""),
    ("permissionmode", "use permissionMode"),
    ("permissionprompttool", "use canUseTool or permissionPromptToolName"),
    ("allowedtools", "use allowedTools"),
    ("disallowedtools", "use disallowedTools"),
    ("workdir", "use cwd"),
    ("inputformat", "the SDK sets it"),
    ("outputformat", "the SDK sets it; for structured output use outputFormat"),
    ("print", "send the prompt with send() or query()"),
];
const BYPASS_ADVICE: &str = "use permissionMode: \"bypassPermissions\" with allowDangerouslySkipPermissions: true";

/// Prefixes of the flags that run tools on a server, where path rules would be evaluated against the wrong file system.
const REMOTE_FLAGS: [&str; 2] = ["cloud", "snowflakesandbox"];

pub struct CommandLine(Vec<String>);

impl CommandLine {
    pub fn new(cwd: &Path) -> Result<Self> {
        let protocol = ["--output-format", "stream-json", "--input-format", "stream-json"];
        let mut command_line = Self(protocol.map(String::from).into());
        command_line.push_values("cwd", "workdir", Some(cwd.to_string_lossy()))?;
        Ok(command_line)
    }

    /// Appends `--flag value` for each of `values`. Rejects a value that the CLI could parse as a flag.
    pub fn push_values(
        &mut self,
        option: &str,
        flag: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        for value in values {
            let value = value.as_ref();
            if value.trim_start().starts_with('-') {
                return Err(create_option_error(
                    option,
                    format!("{value:?} starts with \"-\" and could be parsed as a flag"),
                ));
            }
            if value.contains('\0') {
                return Err(create_option_error(option, format!("the value for --{flag} contains a NUL character")));
            }
            self.0.extend([format!("--{flag}"), value.to_owned()]);
        }
        Ok(())
    }

    fn push_switch(&mut self, flag: &str, is_enabled: bool) {
        self.0.extend(is_enabled.then(|| format!("--{flag}")));
    }

    pub fn push_permission_flags(
        &mut self,
        routing: &PermissionRouting,
        mode: Mode,
        rules: &Rules,
        policy: &Policy,
    ) -> Result<()> {
        let mode = routing.get_cli_mode(mode);
        self.push_switch("plan", mode == Mode::Plan);
        self.push_switch("auto-accept-plans", mode == Mode::AutoAcceptPlans);
        self.push_switch("dangerously-allow-all-tool-calls", mode == Mode::Bypass);
        let prompt_tool = routing.prompt_tool.as_deref().or(routing.is_managed.then_some("stdio"));
        self.push_values("permissionPromptToolName", "permission-prompt-tool", prompt_tool)?;
        // The CLI treats `--allowed-tools` as a closed list, so the flag is passed only with
        // `permissionPromptToolName`.
        let allowed = rules.allowed.iter().filter(|_| routing.has_prompt_tool());
        self.push_values("allowedTools", "allowed-tools", allowed.map(|rule| rule.trim()))?;
        self.push_values("disallowedTools", "disallowed-tools", policy.list_cli_denials())
    }

    pub fn push_mcp_flags(&mut self, servers: &McpServers) -> Result<()> {
        self.push_switch("no-mcp", servers.is_disabled);
        let config =
            (!servers.public.is_empty()).then(|| to_text(&Object::default().with("mcpServers", &servers.public)));
        self.push_values("mcpServers", "mcp-config", config)
    }

    /// Appends the flags of the options that only the CLI interprets.
    pub fn push_passthrough_flags(&mut self, reader: &mut OptionReader) -> Result<()> {
        for (option, flag) in STRING_FLAGS {
            // An empty string usually comes from an unset environment variable or form field, so it counts as unset.
            self.push_values(option, flag, reader.read_string(option)?.filter(|text| !text.is_empty()))?;
        }
        for (option, flag) in BOOLEAN_FLAGS {
            self.push_switch(flag, reader.read_bool(option)?);
        }
        self.push_switch("no-auto-update", reader.read_option("autoUpdate", "true or false")? == Some(false));
        let max_turns: Option<NonZeroU32> = reader.read_option("maxTurns", "an integer above 0")?;
        self.push_values("maxTurns", "max-turns", max_turns.map(|turns| turns.to_string()))?;
        self.push_values("effort", "effort", read_effort(reader)?)?;
        self.push_values("additionalDirectories", "add-dir", reader.read_string_list("additionalDirectories")?)?;
        self.push_values("plugins", "plugin-dir", read_plugin_paths(reader)?)?;
        self.push_values("outputFormat", "json-schema", read_output_schema(reader)?)
    }

    pub fn into_args(self) -> Vec<String> {
        self.0
    }

    pub fn push_extra_args(&mut self, reader: &mut OptionReader, needs_local_tools: bool) -> Result<()> {
        for (key, value) in reader.read_string_map("extraArgs")? {
            let flag = key.trim().trim_start_matches('-');
            let name = normalize_name(flag);
            let is_reserved = |(prefix, _): &&(&str, &str)| {
                name.starts_with(prefix) || name.strip_prefix("no").is_some_and(|name| name.starts_with(prefix))
            };
            if let Some((_, advice)) = RESERVED_FLAGS.iter().find(is_reserved) {
                return Err(create_option_error("extraArgs", format!("{key:?} is a reserved flag: {advice}")));
            }
            if needs_local_tools && REMOTE_FLAGS.iter().any(|prefix| name.starts_with(prefix)) {
                let cause = format!(
                    "{key:?} runs tools on a server, where the session's path rules and sandbox cannot be enforced"
                );
                return Err(create_option_error("extraArgs", cause));
            }
            if name.len() < 2 || !flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                return Err(create_option_error("extraArgs", format!("{key:?} is not the name of a long flag")));
            }
            self.push_switch(flag, value.is_none());
            self.push_values("extraArgs", flag, value)?;
        }
        Ok(())
    }
}

pub fn iter_flag_values<'a>(args: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a String> {
    args.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1])
}

fn read_effort(reader: &mut OptionReader) -> Result<Option<&'static str>> {
    let levels = ["minimal", "low", "medium", "high", "xhigh", "max"];
    let Some(level) = reader.read_string("effort")?.filter(|level| !level.trim().is_empty()) else { return Ok(None) };
    parse_choice(&level, &levels).map(Some).map_err(|cause| create_option_error("effort", cause))
}

fn read_plugin_paths(reader: &mut OptionReader) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(tag = "type", rename_all = "lowercase")]
    enum Plugin {
        Local {
            path: String,
        },
        #[serde(untagged)]
        Path(String),
    }

    let plugins: Option<Vec<Plugin>> =
        reader.read_option("plugins", "an array of paths or { type: \"local\", path }")?;
    Ok(plugins.into_iter().flatten().map(|(Plugin::Local { path } | Plugin::Path(path))| path).collect())
}

fn read_output_schema(reader: &mut OptionReader) -> Result<Option<String>> {
    let expected = "{ type: \"json_schema\", schema: object }";
    let Some(format) = reader.read_option::<Object>("outputFormat", expected)? else { return Ok(None) };
    match (format.get_string("type").as_deref(), format.get_as::<Object>("schema")) {
        (Some("json_schema"), Some(schema)) => Ok(Some(to_text(&schema))),
        (Some("json_schema"), None) => {
            Err(create_option_error("outputFormat", format!("expected {expected}, but schema is not an object")))
        }
        (actual, _) => Err(create_option_error(
            "outputFormat",
            format!("expected {expected}, but type is {:?}", actual.unwrap_or_default()),
        )),
    }
}
