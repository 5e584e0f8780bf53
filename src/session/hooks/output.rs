//! Validates hook outputs and merges them into one reply.

use serde::Serialize;
use serde_json::value::RawValue;

use super::tool_output::{MCP_OUTPUT_KEY, ToolOutput};
use crate::audit::{DecisionMetadata, DecisionSource};
use crate::json::{self, Object};
use crate::name_matching;
use crate::options::HookEvent;
use crate::session::frames::HookInput;
use crate::session::json_summary::{get_type_name, summarize_value};

const SPECIFIC_OUTPUT_KEY: &str = "hookSpecificOutput";
/// Keys that carry a decision. The CLI would ignore a misplaced or misspelled one, so that is an error.
const DECISION_KEYS: [&str; 6] =
    ["continue", "decision", "behavior", "permissionDecision", "updatedInput", SPECIFIC_OUTPUT_KEY];
const CONCATENATED_KEYS: [&str; 5] =
    ["reason", "stopReason", "systemMessage", "additionalContext", "permissionDecisionReason"];

/// The combined decision of a hook chain.
pub enum HookDecision {
    NoDecision,
    Allow,
    Ask(String),
    Block(DecisionMetadata),
}

/// The kinds of output that a hook invocation may return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookPrivilege {
    Full,
    /// The hook runs after PreToolUse, when the CLI does not accept a rewrite.
    NoRewrite,
    /// The hook matches a similar tool, or its match is indeterminate, so it can only deny or ask.
    RestrictOnly,
}

pub struct MergedOutput {
    event: HookEvent,
    pub tool_output: ToolOutput,
    common: Object,
    specific: Object,
    block: Option<DecisionMetadata>,
    is_rewritten: bool,
    has_ask: bool,
    has_allow: bool,
    /// The `decision` objects of the PermissionRequest hooks that allowed the call.
    permission_allows: Vec<Object>,
    stops_turn: bool,
}

impl MergedOutput {
    pub fn new(event: HookEvent) -> Self {
        Self {
            event,
            tool_output: ToolOutput::Absent,
            common: Object::default(),
            specific: Object::default(),
            block: None,
            is_rewritten: false,
            has_ask: false,
            has_allow: false,
            permission_allows: Vec::new(),
            stops_turn: false,
        }
    }

    /// Merges one hook's `output`, and applies its rewrite to `input` for the next hook. Returns a warning, if any.
    pub fn merge_output(
        &mut self,
        output: &RawValue,
        input: &mut HookInput,
        privilege: HookPrivilege,
    ) -> Result<Option<String>, String> {
        let mut common = parse_object(Some(output), "the return value")?;
        let mut specific = parse_object(common.remove(SPECIFIC_OUTPUT_KEY).as_deref(), SPECIFIC_OUTPUT_KEY)?;
        if self.event.can_block() {
            self.extract_decision(&mut common, &mut specific, input, privilege)?;
        }
        self.tool_output.validate_keys(&common, &specific, SPECIFIC_OUTPUT_KEY)?;
        let warning = self.tool_output.apply_replacement(self.event, &mut specific, input);
        merge_members(&mut self.common, &common);
        merge_members(&mut self.specific, &specific);
        Ok(warning)
    }

    /// Moves the decision fields out of a blocking hook's output. The reply carries the final decision instead.
    fn extract_decision(
        &mut self,
        common: &mut Object,
        specific: &mut Object,
        input: &mut HookInput,
        privilege: HookPrivilege,
    ) -> Result<(), String> {
        let is_tool_event = self.event != HookEvent::UserPromptSubmit;
        let event_keys: &[&str] = match self.event {
            HookEvent::PreToolUse => &["permissionDecision", "updatedInput"],
            HookEvent::PermissionRequest => &["decision"],
            _ => &[],
        };
        validate_decision_keys(common, &["continue", "decision"])?;
        validate_decision_keys(specific, event_keys)?;
        // With `async`, the CLI would continue without waiting for the decision.
        common.remove("async");
        let continues = common.get("continue").map_or(Some(true), |_| common.get_as("continue"));
        let create_error =
            || format!("continue must be true or false (got {})", summarize_value(common.get("continue")));
        if !continues.ok_or_else(create_error)? && is_tool_event {
            self.stops_turn = true;
            self.add_block(DecisionSource::Hook, common.get_string("stopReason"));
        }
        if remove_enum_member(common, "decision", &["block"])?.is_some() {
            self.add_block(DecisionSource::Hook, common.get_string("reason"));
        }
        if let Some(rewritten) = specific.remove("updatedInput") {
            self.apply_rewrite(parse_object(Some(&rewritten), "updatedInput")?, input, privilege);
        }
        match remove_enum_member(specific, "permissionDecision", &["allow", "ask", "deny"])? {
            Some("allow") => self.has_allow |= privilege != HookPrivilege::RestrictOnly,
            Some("ask") => self.has_ask = true,
            Some(_) => self.add_block(DecisionSource::Hook, specific.get_string("permissionDecisionReason")),
            None => {}
        }
        if let Some(decision) = specific.remove("decision") {
            let decision = parse_object(Some(&decision), "decision")?;
            if remove_enum_member(&mut decision.clone(), "behavior", &["allow", "deny"])?
                .ok_or("decision.behavior is missing")?
                == "allow"
            {
                self.permission_allows.extend((privilege != HookPrivilege::RestrictOnly).then_some(decision));
            } else {
                self.stops_turn |= decision.get_as("interrupt").unwrap_or(false);
                self.add_block(DecisionSource::Hook, decision.get_string("message"));
            }
        }
        Ok(())
    }

    fn apply_rewrite(&mut self, rewritten: Object, input: &mut HookInput, privilege: HookPrivilege) {
        if input.tool_input.as_ref().is_some_and(|original| original.is_equivalent_to(&rewritten)) {
            return;
        }
        if privilege != HookPrivilege::Full {
            // The hook rejected the original input, so the original must not run.
            let reason = "The call was denied: a PreToolUse hook returned updatedInput, which cannot be applied to a \
                          similar tool or after the CLI has skipped PreToolUse.";
            return self.add_block(DecisionSource::Hook, Some(reason.to_owned()));
        }
        // An earlier hook's allow applied to the input before this rewrite.
        (self.has_allow, self.is_rewritten) = (false, true);
        self.specific.insert("updatedInput", &rewritten);
        input.fields.remove("tool_input");
        input.tool_input = Some(rewritten);
    }

    /// Records that a hook threw, timed out or returned malformed output. This blocks only for a blocking event.
    pub fn record_failure(&mut self, metadata: DecisionMetadata) {
        if self.event.can_block() {
            self.add_block(metadata.source, metadata.reason);
        }
    }

    /// Replaces an MCP tool's output after a hook has failed, because that hook can be responsible for redaction.
    pub fn withhold_tool_output(&mut self, reason: &str, input: &mut HookInput) {
        if let Some(replacement) = self.tool_output.withhold_output(self.event, reason, input) {
            self.specific.insert(MCP_OUTPUT_KEY, replacement);
        }
    }

    pub fn with_mcp_tool_output(mut self, replacement: impl Serialize) -> Self {
        self.specific.insert(MCP_OUTPUT_KEY, replacement);
        self
    }

    /// Appends `context` to the hooks' `additionalContext`.
    pub fn with_context(mut self, context: Option<String>) -> Self {
        merge_members(&mut self.specific, &Object::default().with_some("additionalContext", context));
        self
    }

    fn add_block(&mut self, source: DecisionSource, reason: Option<String>) {
        let block = self.block.get_or_insert(source.into());
        block.reason = join_lines(block.reason.take(), reason);
    }

    pub fn get_decision(&self) -> HookDecision {
        match &self.block {
            Some(block) => {
                let reason = block
                    .reason
                    .clone()
                    .unwrap_or_else(|| format!("A {} hook blocked the request.", self.event.as_str()));
                HookDecision::Block(block.source.with_reason(reason))
            }
            None if self.has_ask => {
                let reason = self.specific.get_string("permissionDecisionReason");
                HookDecision::Ask(reason.unwrap_or_else(|| "A PreToolUse hook requested approval.".to_owned()))
            }
            None if self.has_allow => HookDecision::Allow,
            None => HookDecision::NoDecision,
        }
    }

    pub fn is_rewritten(&self) -> bool {
        self.is_rewritten
    }

    pub fn is_blocked(&self) -> bool {
        self.block.is_some()
    }

    pub fn stops_turn(&self) -> bool {
        self.stops_turn
    }

    pub fn get_system_message(&self) -> Option<String> {
        self.common.get_string("systemMessage")
    }

    pub fn permission_allows(&self) -> &[Object] {
        &self.permission_allows
    }

    pub fn merge_common_fields(&mut self, other: &Self) {
        merge_members(&mut self.common, &other.common);
    }

    /// Builds the reply to an event that decides no call.
    pub fn into_reply(mut self) -> Object {
        if self.specific.get(MCP_OUTPUT_KEY).is_some() {
            // With `async`, the CLI would use the original output.
            self.common.remove("async");
        }
        match self.get_decision() {
            HookDecision::Block(metadata) => self.into_block_reply(&metadata.reason.unwrap_or_default()),
            _ => self.into_undecided_reply(),
        }
    }

    pub fn into_undecided_reply(self) -> Object {
        let specific = (!self.specific.is_empty()).then(|| self.specific.with("hookEventName", self.event.as_str()));
        self.common.with_some(SPECIFIC_OUTPUT_KEY, specific)
    }

    pub fn into_allow_reply(mut self) -> Object {
        self.specific.insert("permissionDecision", "allow");
        self.into_undecided_reply()
    }

    /// Sets both `decision: "block"` and `permissionDecision: "deny"`, since the CLI may read either.
    pub fn into_block_reply(mut self, reason: &str) -> Object {
        let reason = Some(reason.to_owned());
        self.common.insert("decision", "block");
        self.common.insert("reason", join_lines(reason.clone(), self.common.get_string("reason")));
        if self.event == HookEvent::PreToolUse {
            self.specific.remove("updatedInput");
            self.specific.insert("permissionDecision", "deny");
            let reasons = join_lines(reason, self.specific.get_string("permissionDecisionReason"));
            self.specific.insert("permissionDecisionReason", reasons);
        }
        self.into_undecided_reply()
    }

    pub fn into_decision_reply(mut self, decision: Object) -> Object {
        self.specific.insert("decision", decision);
        self.into_undecided_reply()
    }
}

fn parse_object(json: Option<&RawValue>, name: &str) -> Result<Object, String> {
    let parsed = serde_json::from_str::<Option<Object>>(json.map_or("null", RawValue::get));
    parsed
        .map(Option::unwrap_or_default)
        .map_err(|_| format!("{name} must be an object (got {})", json.map_or("undefined", get_type_name)))
}

fn validate_decision_keys(output: &Object, expected: &[&str]) -> Result<(), String> {
    for (key, _) in output.iter().filter(|(key, _)| !expected.contains(key) && !CONCATENATED_KEYS.contains(key)) {
        if key != "hookEventName" && name_matching::find_closest_name(key, DECISION_KEYS).is_some() {
            return Err(format!("{key:?} is misspelled or misplaced"));
        }
    }
    Ok(())
}

/// Removes the member `key` from `output`, and validates that its value is one of `choices`.
fn remove_enum_member(
    output: &mut Object,
    key: &str,
    choices: &[&'static str],
) -> Result<Option<&'static str>, String> {
    let Some(value) = output.remove(key) else { return Ok(None) };
    let matching_choice =
        choices.iter().find(|choice| json::decode_string(&value).is_some_and(|text| text == **choice));
    matching_choice
        .copied()
        .map(Some)
        .ok_or_else(|| format!("{key} must be one of {choices:?} (got {})", summarize_value(Some(&value))))
}

fn merge_members(target: &mut Object, source: &Object) {
    for (key, value) in source.iter().filter(|(_, value)| value.get() != "null") {
        let current_value = target.get(key).map(RawValue::get);
        match (key, current_value) {
            // The more restrictive value takes precedence.
            ("continue", Some("false")) | ("suppressOutput", Some("true")) | ("decision", Some("\"block\"")) => {}
            (_, Some(_)) if CONCATENATED_KEYS.contains(&key) => {
                target.insert(key, join_lines(target.get_string(key), source.get_string(key)))
            }
            _ => target.insert(key, value),
        }
    }
}

/// Joins `first` and `second` with a newline, unless `first` already contains the lines of `second`.
fn join_lines(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second.filter(|text| !text.is_empty())) {
        (Some(first), Some(second)) if format!("\n{first}\n").contains(&format!("\n{second}\n")) => Some(first),
        (Some(first), Some(second)) => Some(format!("{first}\n{second}")),
        (first, second) => first.or(second),
    }
}
