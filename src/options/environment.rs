//! Builds the CLI's environment: the variables inherited from the host, overridden by the `env` option.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use super::host::{Host, INITIALIZE_TIMEOUT_VARIABLE, WIRE_LOG_VARIABLE, is_same_variable};
use super::reader::{OptionReader, create_option_error};
use crate::error::Result;
use crate::secrets::{has_secret_name, has_secret_value};

/// The variables that a program needs to start and to find its settings. They are always inherited.
#[rustfmt::skip]
const ESSENTIAL_VARIABLES: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
    "SystemRoot", "SystemDrive", "ComSpec", "PATHEXT", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
    "CORTEX_CODE_CLI_PATH", INITIALIZE_TIMEOUT_VARIABLE, WIRE_LOG_VARIABLE,
];
/// The prefixes of Snowflake's, Cortex's and dbt's own variables. `SF_` is excluded because Salesforce uses it too.
const AGENT_VARIABLE_PREFIXES: [&str; 4] = ["SNOWFLAKE_", "SNOWSQL_", "CORTEX_", "DBT_"];
/// The Snowflake CLI reads the passphrase for key-pair authentication from this unprefixed variable.
const SNOWFLAKE_PASSPHRASE_VARIABLE: &str = "PRIVATE_KEY_PASSPHRASE";
/// Values of feature flags such as `SKIP_SECRET_SCAN=1`. They are never secret, whatever the variable's name.
const FLAG_VALUES: [&str; 5] = ["", "0", "1", "true", "false"];
const GIT_CONFIG_KEY_PREFIX: &str = "GIT_CONFIG_KEY_";
const GIT_CONFIG_VALUE_PREFIX: &str = "GIT_CONFIG_VALUE_";

#[derive(Deserialize)]
#[serde(untagged)]
enum InheritEnv {
    AllOrNone(bool),
    Names(Vec<String>),
}

/// Replaces `host.env` with the CLI's environment, and returns the names of the secrets withheld by default.
/// `mcp_variables` are the variables that the `mcpServers` option references.
pub fn build_cli_environment(
    reader: &mut OptionReader,
    host: &mut Host,
    cwd: &Path,
    mcp_variables: &[String],
) -> Result<Vec<String>> {
    let inherit_env = reader.read_option("inheritEnv", "true, false or an array of variable names")?;
    let overrides = reader.read_string_map("env")?;
    let mut withheld_names = Vec::new();
    match inherit_env {
        None => withheld_names = withhold_secrets(host, &overrides.keys().chain(mcp_variables).collect::<Vec<_>>()),
        Some(InheritEnv::AllOrNone(true)) => {}
        Some(InheritEnv::AllOrNone(false)) => retain_variables(host, &[])?,
        Some(InheritEnv::Names(names)) => retain_variables(host, &names)?,
    }
    for (name, value) in overrides {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(create_option_error(
                "env",
                format!("the variable name {name:?} is empty, or contains \"=\" or NUL"),
            ));
        }
        if value.as_ref().is_some_and(|value| value.contains('\0')) {
            return Err(create_option_error("env", format!("the value of {name:?} contains NUL")));
        }
        host.set_variable(&name, value);
    }
    host.set_variable("CORTEX_CODE_ENTRYPOINT", Some("sdk-ts".to_owned()));
    host.set_variable("PWD", Some(cwd.to_string_lossy().into_owned()));
    Ok(withheld_names)
}

/// Returns the warning for the first non-empty `withheld_names` in this process, across all worker threads.
pub fn take_withheld_variables_warning(withheld_names: &[String]) -> Option<String> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);

    let names: Vec<_> = withheld_names.iter().map(|name| name.escape_debug().to_string()).collect();
    (!names.is_empty() && !HAS_WARNED.swap(true, Ordering::Relaxed)).then(|| {
        format!(
            "Environment variables that may hold secrets were withheld from the agent: {}. To pass one, set \
             env: {{ NAME: process.env.NAME }}. To pass all, set inheritEnv: true.",
            names.join(", ")
        )
    })
}

/// Removes every variable except `names` and `ESSENTIAL_VARIABLES`.
fn retain_variables(host: &mut Host, names: &[String]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| name.trim().is_empty() || name.contains(['*', '=', ','])) {
        return Err(create_option_error("inheritEnv", format!("{name:?} is not the exact name of one variable")));
    }
    let retained_names: Vec<_> =
        names.iter().map(|name| name.trim()).chain(ESSENTIAL_VARIABLES.iter().copied()).collect();
    host.env.retain(|name, _| retained_names.iter().any(|retained| is_same_variable(retained, name)));
    Ok(())
}

/// Removes the secrets that are not among `explicit_names`, and returns their names.
fn withhold_secrets(host: &mut Host, explicit_names: &[&String]) -> Vec<String> {
    let should_withhold = |name: &String, value: &mut String| {
        is_secret(name, value)
            && !is_always_inherited(name)
            && !explicit_names.iter().any(|explicit| is_same_variable(explicit, name))
    };
    let withheld_names: Vec<_> = host.env.extract_if(.., should_withhold).map(|(name, _)| name).collect();
    // Git fails on a missing entry below `GIT_CONFIG_COUNT`, so a withheld entry is replaced with an inert one.
    for index in withheld_names.iter().filter_map(|name| parse_git_config_index(name)) {
        host.set_variable(&format!("{GIT_CONFIG_KEY_PREFIX}{index}"), Some("cortex.withheld".to_owned()));
        host.set_variable(&format!("{GIT_CONFIG_VALUE_PREFIX}{index}"), Some("true".to_owned()));
    }
    withheld_names
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_flag = FLAG_VALUES.iter().any(|flag| flag.eq_ignore_ascii_case(value));
    // `KEY` in `GIT_CONFIG_KEY_0` means the name of a Git setting.
    has_secret_value(value) || (has_secret_name(name) && !is_flag && parse_git_config_index(name).is_none())
}

fn is_always_inherited(name: &str) -> bool {
    let upper_name = name.to_ascii_uppercase();
    AGENT_VARIABLE_PREFIXES.iter().any(|prefix| upper_name.starts_with(prefix))
        || upper_name == SNOWFLAKE_PASSPHRASE_VARIABLE
        || (upper_name.ends_with("_PROXY") && !has_secret_name(name))
        || ESSENTIAL_VARIABLES.iter().any(|essential| is_same_variable(essential, name))
}

/// Returns `N` of `GIT_CONFIG_KEY_N` or `GIT_CONFIG_VALUE_N`.
fn parse_git_config_index(name: &str) -> Option<u32> {
    name.strip_prefix(GIT_CONFIG_KEY_PREFIX).or_else(|| name.strip_prefix(GIT_CONFIG_VALUE_PREFIX))?.parse().ok()
}
