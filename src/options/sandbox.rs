//! Parses the `sandbox` option.

use serde_json::value::RawValue;

use super::reader::{OptionReader, create_option_error, create_type_error};
use crate::error::Result;
use crate::json::Object;
use crate::sandbox::SandboxOptions;

const LIST_NAMES: [&str; 3] = ["allowWrite", "allowRead", "denyRead"];

/// `saved` is the sandbox of the paused session, which a resumed session keeps.
pub fn read_sandbox_options(
    reader: &mut OptionReader,
    saved: Option<&SandboxOptions>,
) -> Result<Option<SandboxOptions>> {
    let options = match (reader.read_raw("sandbox")?.as_deref().map(parse_sandbox_option).transpose()?.flatten(), saved)
    {
        (Some(mut options), Some(saved)) => {
            options.deny_read.extend(
                saved.deny_read.iter().filter(|path| !options.deny_read.contains(path)).cloned().collect::<Vec<_>>(),
            );
            options
        }
        (Some(options), None) => options,
        (None, Some(saved)) => saved.clone(),
        (None, None) => return Ok(None),
    };
    if reader.read_option("autoUpdate", "true or false")? == Some(true) {
        return Err(create_option_error("autoUpdate", "it cannot be true with sandbox, where the CLI is read-only"));
    }
    reader.override_option("autoUpdate", Some(false));
    Ok(Some(options))
}

fn parse_sandbox_option(json: &RawValue) -> Result<Option<SandboxOptions>> {
    if let Ok(is_enabled) = serde_json::from_str::<bool>(json.get()) {
        return Ok(is_enabled.then(SandboxOptions::default));
    }
    let expected = "true, false or { allowWrite?, allowRead?, denyRead? }";
    let lists = Object::parse(json.get()).filter(|lists| lists.get("$callback").is_none());
    let lists = lists.ok_or_else(|| create_type_error("sandbox", expected, json))?;
    if let Some((name, _)) = lists.iter().find(|(name, _)| !LIST_NAMES.contains(name)) {
        return Err(create_option_error("sandbox", format!("unknown key {name:?}: expected {expected}")));
    }
    let [allow_write, allow_read, deny_read] = LIST_NAMES.map(|name| parse_path_list(&lists, name));
    Ok(Some(SandboxOptions { allow_write: allow_write?, allow_read: allow_read?, deny_read: deny_read? }))
}

fn parse_path_list(lists: &Object, name: &str) -> Result<Vec<String>> {
    let (Some(json), option) = (lists.get(name), format!("sandbox.{name}")) else { return Ok(Vec::new()) };
    let paths: Vec<String> =
        serde_json::from_str(json.get()).map_err(|_| create_type_error(&option, "an array of paths", json))?;
    for path in &paths {
        let cause = match path {
            _ if path.trim().is_empty() || path.contains('\0') => "is blank or contains NUL",
            // Either would name a path that does not exist, which `denyRead` accepts.
            _ if path.contains('*') => "is a glob. List a file or a directory, or put the pattern in a rule",
            _ if path.starts_with('$') || (path.starts_with('~') && path != "~" && !path.starts_with("~/")) => {
                "starts with a variable or a user name. Only ~ and ~/ are expanded"
            }
            _ => continue,
        };
        return Err(create_option_error(&option, format!("{path:?} {cause}")));
    }
    Ok(paths)
}
