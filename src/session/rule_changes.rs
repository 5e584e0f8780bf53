//! Parses and applies the rule changes in an allow: `remember` and `updatedPermissions`.

use std::sync::Arc;

use serde::Deserialize;

use super::json_summary::summarize_value;
use crate::json::{Json, Object, to_json};
use crate::policy::{Connection, Policy, split_grant_list};

#[derive(Debug)]
enum RuleChange {
    Grant(Vec<String>),
    Revoke(Vec<String>),
    RevokeAll,
    Ask(Vec<String>),
    Deny(Vec<String>),
}

#[derive(Debug)]
pub struct RuleChanges {
    changes: Vec<RuleChange>,
    connection: Connection,
    by: Option<String>,
    /// The updates that are forwarded to the CLI, which are those that cannot evade the SDK's restrictions.
    pub cli_updates: Vec<Object>,
    /// A permission mode to request, with the same checks as `setPermissionMode`.
    pub mode: Option<String>,
    /// Validation warnings for the author of the answer.
    pub warnings: Vec<String>,
}

/// The result of applying `RuleChanges` to the policy `before`.
#[derive(Debug)]
pub struct PolicyUpdate {
    pub before: Arc<Policy>,
    pub after: Arc<Policy>,
    pub remembered: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RuleValue {
    tool_name: String,
    rule_content: Option<String>,
}

impl RuleValue {
    fn into_rule_text(self) -> String {
        match self.rule_content {
            Some(pattern) => format!("{}({pattern})", self.tool_name),
            None => self.tool_name,
        }
    }
}

impl RuleChanges {
    /// Parses the changes in `answer`, whose SQL grants apply to `connection`. Returns `None` if it has none.
    pub fn from_answer(answer: &Object, connection: &Connection) -> Option<Self> {
        let (remember, updates) = (answer.get("remember"), answer.get("updatedPermissions"));
        if remember.is_none() && updates.is_none() {
            return None;
        }
        let mut parsed = Self {
            changes: Vec::new(),
            connection: connection.clone(),
            by: answer.get_string("by"),
            cli_updates: Vec::new(),
            mode: None,
            warnings: Vec::new(),
        };
        match remember.map(|rules| serde_json::from_str::<Vec<String>>(rules.get())) {
            Some(Ok(entries)) => {
                let rules = entries.iter().flat_map(|entry| split_grant_list(entry)).map(str::to_owned);
                parsed.changes.push(RuleChange::Grant(rules.collect()));
            }
            Some(Err(_)) => parsed.add_warning(format!(
                "Nothing was remembered: remember must be an array of rules (got {}).",
                summarize_value(remember)
            )),
            None => {}
        }
        match updates.map(|updates| serde_json::from_str::<Vec<Object>>(updates.get())) {
            Some(Ok(updates)) => updates.into_iter().for_each(|update| parsed.parse_update(update)),
            Some(Err(_)) => parsed.add_warning(format!(
                "updatedPermissions was ignored: it must be an array of updates (got {}).",
                summarize_value(updates)
            )),
            None => {}
        }
        Some(parsed)
    }

    /// Returns the `updatedPermissions` value for the reply.
    pub fn get_cli_updates(&self) -> Option<Json> {
        (!self.cli_updates.is_empty()).then(|| to_json(&self.cli_updates))
    }

    pub fn apply_to_policy(&self, before: Arc<Policy>) -> PolicyUpdate {
        let mut policy = Policy::clone(&before);
        let (mut remembered, mut warnings) = (Vec::new(), self.warnings.clone());
        for change in &self.changes {
            let format_enforcement_warning =
                |error| format!("An entry of updatedPermissions is not enforced by the SDK. {error}");
            match change {
                RuleChange::Grant(rules) => match policy.add_grants(rules, &self.connection, self.by.as_deref()) {
                    Ok(()) => remembered.extend_from_slice(rules),
                    Err(error) => warnings.push(format!("Nothing was remembered. {error}")),
                },
                RuleChange::Revoke(rules) => rules.iter().for_each(|rule| _ = policy.revoke_grant(rule)),
                RuleChange::RevokeAll => policy.list_grants().iter().for_each(|rule| _ = policy.revoke_grant(rule)),
                RuleChange::Ask(rules) => {
                    warnings.extend(policy.add_restrictions(rules, &[]).err().map(format_enforcement_warning))
                }
                RuleChange::Deny(rules) => {
                    warnings.extend(policy.add_restrictions(&[], rules).err().map(format_enforcement_warning))
                }
            }
        }
        PolicyUpdate { before, after: Arc::new(policy), remembered, warnings }
    }

    fn add_warning(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    fn parse_update(&mut self, update: Object) {
        let update_type = update.get_string("type").unwrap_or_default();
        match update_type.as_str() {
            "setMode" => self.mode = Some(update.get_string("mode").unwrap_or_default()),
            "addRules" | "replaceRules" | "removeRules" => self.parse_rule_update(&update_type, update),
            "addDirectories" | "removeDirectories" => self.cli_updates.push(update),
            _ => self.add_warning(format!(
                "An entry of updatedPermissions was ignored: its type {update_type:?} is unknown."
            )),
        }
    }

    fn parse_rule_update(&mut self, update_type: &str, update: Object) {
        let Some(rules) = update.get_as::<Vec<RuleValue>>("rules") else {
            return self.add_warning(format!(
                "An entry of updatedPermissions was ignored: rules must be an array of {{ toolName, ruleContent? }} \
                 (got {}).",
                summarize_value(update.get("rules"))
            ));
        };
        let rules: Vec<String> = rules.into_iter().map(RuleValue::into_rule_text).collect();
        let is_grant = is_session_grant(&update);
        match (update.get_string("behavior").unwrap_or_default().as_str(), update_type) {
            (_, "removeRules") if is_grant => self.changes.push(RuleChange::Revoke(rules)),
            (_, "replaceRules") if is_grant => self.changes.extend([RuleChange::RevokeAll, RuleChange::Grant(rules)]),
            _ if is_grant => self.changes.push(RuleChange::Grant(rules)),
            ("deny", "addRules" | "replaceRules") => self.changes.push(RuleChange::Deny(rules)),
            ("ask", "addRules" | "replaceRules") => self.changes.push(RuleChange::Ask(rules)),
            // A deny or ask rule is never removed during a session.
            _ => {}
        }
        self.cli_updates.extend((!is_grant).then_some(update));
    }
}

/// Whether `update` changes allow rules that are not written to a settings file. Those are not forwarded, because the
/// CLI matches rules less strictly than the SDK.
fn is_session_grant(update: &Object) -> bool {
    let is_persistent = update.get_string("destination").is_some_and(|destination| destination.ends_with("Settings"));
    !is_persistent && update.get_string("behavior").as_deref() == Some("allow")
}
