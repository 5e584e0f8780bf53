//! Determines whether the CLI or the SDK decides each call, and which permission flags the CLI receives.

use super::callbacks::Callbacks;
use super::mode::Mode;
use super::reader::{OptionReader, create_option_error};
use crate::error::Result;
use crate::policy::Rules;

/// The options from which `PermissionRouting` is derived.
pub struct RoutingInputs<'a> {
    pub rules: &'a Rules,
    /// `allowedTools` is set, even if to an empty array.
    pub has_allowed_tools: bool,
    pub callbacks: Callbacks,
    /// A PreToolUse hook, a PermissionRequest hook or an audit target is set.
    pub has_hook_or_audit: bool,
    /// The `permissionMode` option, before a resumed call overrides it.
    pub mode: Mode,
    pub bypass_allowed: bool,
}

#[derive(Debug)]
pub struct PermissionRouting {
    pub prompt_tool: Option<String>,
    /// The CLI is launched with `sdkManagedPermissions`, so it sends `can_use_tool` for every call.
    pub is_managed: bool,
    /// `allowedTools` is set and `canUseTool` is not, so an unlisted call is denied.
    pub is_list_closed: bool,
    /// The SDK implements bypass mode and never sends it to the CLI. The CLI keeps sending `can_use_tool`, so
    /// restrictions apply even where hooks do not fire.
    pub emulates_bypass: bool,
    /// With bypass mode at launch, the vendor's SDK treats `allowedTools` as a closed list. This SDK must not allow
    /// more.
    pub denies_unlisted_calls: bool,
    /// The CLI is managed only because the mode may change to bypass. Until then, the SDK allows the reads that an
    /// unmanaged CLI would allow.
    pub emulates_cli_defaults: bool,
}

impl PermissionRouting {
    pub fn from_options(reader: &mut OptionReader, inputs: &RoutingInputs) -> Result<Self> {
        let RoutingInputs { rules, callbacks, mode, .. } = *inputs;
        let prompt_tool = reader.read_string("permissionPromptToolName")?;
        if let Some(name) = prompt_tool.as_ref().filter(|_| callbacks.can_use_tool) {
            return Err(create_option_error(
                "permissionPromptToolName",
                format!("{name:?} cannot be used together with canUseTool"),
            ));
        }
        if let Some(rule) = rules.ask.first().filter(|_| prompt_tool.is_some()) {
            let cause = format!(
                "the rule {rule:?} requires canUseTool, because the SDK cannot send a call to permissionPromptToolName"
            );
            return Err(create_option_error("askTools", cause));
        }
        let is_sdk_asked = prompt_tool.is_none();
        let is_list_closed =
            !callbacks.can_use_tool && (!rules.allowed.is_empty() || (inputs.has_allowed_tools && is_sdk_asked));
        let has_handler = callbacks.can_use_tool || callbacks.on_question || callbacks.on_plan;
        let has_rules = is_list_closed || !rules.ask.is_empty() || !rules.disallowed.is_empty();
        let emulates_bypass =
            is_sdk_asked && inputs.bypass_allowed && (has_handler || has_rules || inputs.has_hook_or_audit);
        let decides_every_call = callbacks.can_use_tool || is_list_closed;
        let is_managed = is_sdk_asked && (decides_every_call || emulates_bypass);
        Ok(Self {
            prompt_tool,
            is_managed,
            is_list_closed,
            emulates_bypass,
            denies_unlisted_calls: is_sdk_asked
                && mode == Mode::Bypass
                && (is_list_closed || !rules.allowed.is_empty()),
            emulates_cli_defaults: is_managed && !decides_every_call && mode != Mode::Bypass,
        })
    }

    pub fn has_prompt_tool(&self) -> bool {
        self.prompt_tool.is_some()
    }

    pub fn get_cli_mode(&self, mode: Mode) -> Mode {
        if mode == Mode::Bypass && self.emulates_bypass { Mode::Default } else { mode }
    }

    pub fn get_closed_list_warning(&self) -> Option<String> {
        (self.denies_unlisted_calls || (self.has_prompt_tool() && self.is_list_closed)).then(|| {
            "With bypassPermissions at launch or permissionPromptToolName, allowedTools is a closed list: unlisted \
             calls will be refused for the life of this session."
                .to_owned()
        })
    }
}
