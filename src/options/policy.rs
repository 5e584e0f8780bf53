//! Builds a policy from the options of a session or of `createPolicy`.

use std::path::{Path, PathBuf};

use super::host::{CLI_PATH_VARIABLE, HOME_VARIABLE, Host, WIRE_LOG_VARIABLE, is_same_variable};
use super::reader::OptionReader;
use crate::error::Result;
use crate::json::{self, Object};
use crate::policy::{self, EnvironmentConfig, Permissions, Policy, Rules, split_rule_list};
use crate::trust::remove_parent_components;

const SNOWFLAKE_HOME_VARIABLE: &str = "SNOWFLAKE_HOME";
const CORTEX_HOME_VARIABLE: &str = "CORTEX_HOME";

/// The session options that `createPolicy` accepts without validating their values, so one object can serve both.
#[rustfmt::skip]
const SESSION_OPTIONS: [&str; 44] = [
    "abortController", "additionalDirectories", "agents", "allowDangerouslySkipPermissions", "appendSystemPrompt",
    "approvalTimeoutMs", "auditLog", "autoUpdate", "canUseTool", "cliPath", "connection", "continue", "effort", "env",
    "extraArgs", "forkSession", "hooks", "includePartialMessages", "inheritEnv", "maxTurns", "mcpServers", "metadata",
    "mode", "model", "noMcp", "onDecision", "onlyExplicitMcpServers", "onlyExplicitPlugins", "onlyExplicitSkills",
    "onPlan", "onQuestion", "outputFormat", "permissionMode", "permissionPromptToolName", "plugins", "profile", "resume",
    "resumeSessionAt", "sandbox", "sessionId", "settingSources", "stderr", "systemPrompt", "wireLog",
];

/// Parses the options of `createPolicy`. Returns the policy, its absolute `cwd`, and warnings about unknown options.
pub fn parse_policy_options(json: &str, host: &Host) -> Result<(Policy, PathBuf, Vec<String>)> {
    let mut reader = OptionReader::new(json)?;
    let (policy, _, cwd) = read_policy(&mut reader, host)?;
    reader.read_string_list("additionalDirectories")?;
    for name in SESSION_OPTIONS {
        // Reading the option marks its name as known.
        _ = reader.read_raw(name);
    }
    Ok((policy, cwd, reader.check_unknown_options()?))
}

impl Host {
    pub fn load_permissions(&self, file: &str) -> Result<Permissions> {
        let config = build_directory_config(self, &Object::default(), &self.cwd);
        policy::load_permissions(&self.resolve_path(file), &config)
    }
}

/// Returns the policy, its rules as text, and the absolute `cwd`.
pub fn read_policy(reader: &mut OptionReader, host: &Host) -> Result<(Policy, Rules, PathBuf)> {
    let cwd = remove_parent_components(host.resolve_path(&reader.read_string("cwd")?.unwrap_or_default()));
    let rules = Rules {
        allowed: read_rules(reader, "allowedTools")?,
        ask: read_rules(reader, "askTools")?,
        disallowed: read_rules(reader, "disallowedTools")?,
    };
    let env: Object = reader.peek_option("env").unwrap_or_default();
    let mut config = build_directory_config(host, &env, &cwd);
    let additional_directories: Vec<String> = reader.peek_option("additionalDirectories").unwrap_or_default();
    let agent_home = config.home_directories.first();
    config.additional_directories =
        additional_directories.iter().map(|directory| resolve_directory(directory, &cwd, agent_home)).collect();
    let wire_logs = [host.get_variable(WIRE_LOG_VARIABLE).map(str::to_owned), env.get_string(WIRE_LOG_VARIABLE)];
    let log_files = ["auditLog", "wireLog"].map(|name| reader.peek_option::<String>(name)).into_iter().chain(wire_logs);
    config.log_files =
        log_files.flatten().filter(|path| !path.trim().is_empty()).map(|path| host.resolve_path(&path)).collect();
    config.cli_programs = list_cli_programs(reader.peek_option("cliPath"), host, &env);
    config.exported_variables = host.env.keys().cloned().chain(env.iter().map(|(name, _)| name.to_owned())).collect();
    let get_agent_value = |name| match env.iter().any(|(key, _)| is_same_variable(key, name)) {
        true => get_env_value(&env, name),
        false => host.get_variable(name).map(str::to_owned),
    };
    config.variables =
        policy::TRAVERSAL_VARIABLES.into_iter().filter_map(|name| Some((name, get_agent_value(name)?))).collect();
    Ok((Policy::new(&rules, &config)?, rules, cwd))
}

fn read_rules(reader: &mut OptionReader, option: &'static str) -> Result<Vec<String>> {
    Ok(reader.read_string_list(option)?.iter().flat_map(|entry| split_rule_list(entry)).map(str::to_owned).collect())
}

/// Lists each path at which `locate_cli` searches. A file that the agent creates at one could shadow the real program.
fn list_cli_programs(cli_path: Option<String>, host: &Host, env: &Object) -> Vec<PathBuf> {
    let iter_values =
        |variable| get_env_value(env, variable).into_iter().chain(host.get_variable(variable).map(str::to_owned));
    let mut names: Vec<_> = cli_path.into_iter().chain(iter_values(CLI_PATH_VARIABLE)).collect();
    names.retain(|name| !name.trim().is_empty());
    if names.is_empty() {
        names.push("cortex".to_owned());
    }
    let mut programs = Vec::new();
    for name in names.iter().map(|name| name.trim()) {
        if name.contains(std::path::is_separator) {
            programs.push(host.resolve_path(name));
            continue;
        }
        for search_path in iter_values("PATH") {
            programs.extend(std::env::split_paths(&search_path).map(|directory| host.cwd.join(directory).join(name)));
        }
    }
    programs
}

/// Sets `cwd` and the directories that the host's variables and the `env` option name.
fn build_directory_config(host: &Host, env: &Object, cwd: &Path) -> EnvironmentConfig {
    let agent_home = get_env_value(env, HOME_VARIABLE).map(|home| cwd.join(home));
    let home_directories: Vec<_> = agent_home.into_iter().chain(host.get_home_directory()).collect();
    // The CLI resolves a relative value against `cwd`, and the host resolves its own value against `host.cwd`.
    // Programs differ on whether they expand `~`, so every interpretation is included.
    let list_directories = |variable: &str| {
        let host_value = host.get_variable(variable);
        let mut directories: Vec<_> = host_value.map(|value| host.resolve_path(value)).into_iter().collect();
        for value in get_env_value(env, variable).as_deref().into_iter().chain(host_value) {
            directories.extend([resolve_directory(value, cwd, home_directories.first()), cwd.join(value)]);
        }
        directories.sort();
        directories.dedup();
        directories
    };
    EnvironmentConfig {
        cwd: cwd.to_owned(),
        snowflake_homes: list_directories(SNOWFLAKE_HOME_VARIABLE),
        cortex_homes: list_directories(CORTEX_HOME_VARIABLE),
        home_directories,
        ..EnvironmentConfig::default()
    }
}

/// Joins `directory` to `cwd`, or expands its leading `~` to `home`.
fn resolve_directory(directory: &str, cwd: &Path, home: Option<&PathBuf>) -> PathBuf {
    match (Path::new(directory).strip_prefix("~"), home) {
        (Ok(relative_path), Some(home)) => home.join(relative_path),
        _ => cwd.join(directory),
    }
}

/// Returns the value of `variable` in the `env` option, unless it is blank.
fn get_env_value(env: &Object, variable: &str) -> Option<String> {
    let (_, value) = env.iter().filter(|(name, _)| is_same_variable(name, variable)).last()?;
    json::decode_string(value).filter(|value| !value.trim().is_empty()).map(Into::into)
}
