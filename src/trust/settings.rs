//! Finds the keys of a settings file that make the CLI run project code, or that disable the SDK's hooks.

use jsonc_parser::ast::{Object, ObjectProp, Value};

use super::finding::Cause;
use crate::name_matching::normalize_name;

/// Returns a cause for each such key. Keys match in any letter case, and every occurrence of a duplicate key counts.
pub fn find_causes(root: &Object, loads_plugins: bool) -> Vec<Cause> {
    let mut causes = Vec::new();
    for ObjectProp { name, value, .. } in &root.properties {
        match (normalize_name(name.as_str()).as_str(), value) {
            // A JavaScript merge such as `Object.assign` makes the members of `__proto__` inherited properties.
            ("proto", Value::Object(prototype)) => causes.extend(find_causes(prototype, loads_plugins)),
            ("hooks", _) if has_entries(value) => causes.push(Cause::Hooks),
            ("disableallhooks", Value::NullKeyword(_)) => {}
            ("disableallhooks", Value::BooleanLit(flag)) if !flag.value => {}
            ("disableallhooks", _) => causes.push(Cause::DisableAllHooks),
            ("plugins", _) if loads_plugins && has_entries(value) => causes.push(Cause::PluginSetting("plugins")),
            ("enabledplugins", _) if loads_plugins && has_entries(value) => {
                causes.push(Cause::PluginSetting("enabledPlugins"));
            }
            _ => {}
        }
    }
    causes
}

/// `false` for `{}`, `{ "Stop": [] }` and `{ "Stop": [{ "matcher": "*", "hooks": [] }] }`.
/// The parser's nesting limit bounds the recursion.
fn has_entries(value: &Value) -> bool {
    let is_matcher =
        |property: &ObjectProp| property.name.as_str() == "matcher" && property.value.as_string_lit().is_some();
    match value {
        Value::NullKeyword(_) => false,
        Value::BooleanLit(flag) => flag.value,
        Value::StringLit(_) | Value::NumberLit(_) => true,
        Value::Array(array) => array.elements.iter().any(has_entries),
        Value::Object(object) => {
            object.properties.iter().any(|property| !is_matcher(property) && has_entries(&property.value))
        }
    }
}
