//! Builds the `initialize` request from the options.

use serde_json::json;

use super::hooks::HookEvent;
use super::reader::{OptionReader, create_option_error, create_type_error, parse_choice};
use super::settings::Settings;
use super::timeouts::CLI_HOOK_TIMEOUT;
use crate::error::Result;
use crate::json::{self, Object};

pub fn build_initialize_request(reader: &mut OptionReader, settings: &Settings) -> Result<Object> {
    let servers = &settings.local_servers;
    let (system_prompt, appended) = read_system_prompt(reader)?;
    let request = Object::default()
        .with("subtype", "initialize")
        .with("hooks", build_hook_registrations(settings))
        .with_some("systemPrompt", system_prompt)
        .with_some("appendSystemPrompt", appended)
        .with_some("agents", read_agents(reader)?)
        .with_some("sdkManagedPermissions", settings.routing.is_managed.then_some(true));
    if servers.is_empty() {
        return Ok(request);
    }
    let (mut definitions, mut configs) = (Object::default(), Object::default());
    for server in servers {
        definitions.insert(&server.key, server.list_tool_definitions());
        configs.insert(&server.key, server.build_config());
    }
    Ok(request
        .with("sdkMcpServers", servers.iter().map(|server| &server.key).collect::<Vec<_>>())
        .with("sdkMcpToolDefinitions", definitions)
        .with("mcpServers", configs))
}

/// Registers one callback per event, without a matcher. The SDK evaluates matchers itself, against every alias of a
/// tool.
fn build_hook_registrations(settings: &Settings) -> Object {
    let should_register = |event: &HookEvent| match event {
        // Rules and plan mode require PreToolUse, even if the user has no hooks.
        HookEvent::PreToolUse => true,
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure if settings.needs_call_outcomes() => true,
        // In the CLI this event races `can_use_tool`, so the SDK emits it itself unless `permissionPromptToolName` is
        // set.
        HookEvent::PermissionRequest => settings.routing.has_prompt_tool(),
        _ => event.is_registered_in(&settings.hooks),
    };
    HookEvent::ALL.into_iter().filter(should_register).map(HookEvent::as_str).fold(
        Object::default(),
        |registrations, name| {
            registrations.with(
                name,
                json!([{ "matcher": null, "hookCallbackIds": [name], "timeout": CLI_HOOK_TIMEOUT.as_secs() }]),
            )
        },
    )
}

/// Returns the prompt that replaces the CLI's default, and the text to append.
fn read_system_prompt(reader: &mut OptionReader) -> Result<(Option<String>, Option<String>)> {
    let (mut replacement, mut appended) = (None, Vec::new());
    if let Some(prompt) = reader.read_raw("systemPrompt")? {
        let expected = "a string or { type: \"preset\", append?: string }";
        let create_error = || create_type_error("systemPrompt", expected, &prompt);
        if let Some(preset) = Object::parse(prompt.get()) {
            if preset.get_string("type").as_deref() != Some("preset") {
                return Err(create_error());
            }
            if preset.get("append").is_some() {
                appended.push(preset.get_string("append").ok_or_else(create_error)?);
            }
        } else {
            replacement = Some(json::decode_string(&prompt).ok_or_else(create_error)?.into_owned());
        }
    }
    if let Some(text) = reader.read_raw("appendSystemPrompt")? {
        let text =
            json::decode_string(&text).ok_or_else(|| create_type_error("appendSystemPrompt", "a string", &text))?;
        appended.push(text.into_owned());
    }
    appended.retain(|text| !text.is_empty());
    Ok((replacement, (!appended.is_empty()).then(|| appended.join("\n"))))
}

fn read_agents(reader: &mut OptionReader) -> Result<Option<Object>> {
    let agents: Option<Object> = reader.read_option("agents", "an object of agent definitions")?;
    for (name, definition) in agents.iter().flat_map(Object::iter) {
        let fields = Object::parse(definition.get()).unwrap_or_default();
        if fields.get_string("description").is_none() || fields.get_string("prompt").is_none() {
            return Err(create_option_error(
                "agents",
                format!("agent {name:?} requires a string description and a string prompt"),
            ));
        }
        if fields.get("permissionMode").is_some() {
            return Err(create_option_error("agents", format!("agent {name:?} cannot set its own permissionMode")));
        }
    }
    Ok(agents)
}

pub fn read_setting_sources(reader: &mut OptionReader) -> Result<Option<Vec<&'static str>>> {
    let sources: Option<Vec<String>> = reader.read_option("settingSources", "an array of strings")?;
    let parse_source = |source: &String| {
        parse_choice(source, &["user", "project", "local"])
            .map_err(|cause| create_option_error("settingSources", cause))
    };
    sources.map(|sources| sources.iter().map(parse_source).collect()).transpose()
}
