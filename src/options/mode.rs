//! Permission modes, and the opt-in that bypass mode requires.

use super::reader::{OptionReader, create_option_error, parse_choice};
use crate::error::{ErrorCode, Result};

/// Ordered by strictness: a greater mode is stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Bypass,
    AutoAcceptPlans,
    Default,
    Plan,
}

impl Mode {
    const ALL: [Self; 4] = [Self::Default, Self::Plan, Self::AutoAcceptPlans, Self::Bypass];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bypass => "bypassPermissions",
            Self::AutoAcceptPlans => "autoAcceptPlans",
            Self::Default => "default",
            Self::Plan => "plan",
        }
    }

    pub fn parse(name: &str) -> std::result::Result<Self, String> {
        let name = parse_choice(name, &Self::ALL.map(Self::as_str))?;
        Ok(Self::ALL.into_iter().find(|mode| mode.as_str() == name).unwrap_or(Self::Default))
    }

    /// Fails for `Bypass` unless `bypass_allowed` is set. The CLI accepts any change to bypass mode, so the SDK must
    /// enforce this.
    pub fn validate_bypass_opt_in(self, bypass_allowed: bool) -> Result<()> {
        if self == Self::Bypass && !bypass_allowed {
            return Err(ErrorCode::BypassNotAllowed.into_error(
                "permissionMode \"bypassPermissions\" requires allowDangerouslySkipPermissions: true in the session's options.",
            ));
        }
        Ok(())
    }
}

/// Reads `permissionMode`, and validates the `mode` option, which selects the transport.
pub fn read_mode(reader: &mut OptionReader, bypass_allowed: bool) -> Result<Mode> {
    if let Some(transport) = reader.read_string("mode")?.filter(|transport| transport != "cli") {
        return Err(create_option_error("mode", format!("only \"cli\" is supported, got {transport:?}")));
    }
    let Some(name) = reader.read_string("permissionMode")? else { return Ok(Mode::Default) };
    let mode = Mode::parse(&name).map_err(|cause| create_option_error("permissionMode", cause))?;
    mode.validate_bypass_opt_in(bypass_allowed).map(|()| mode)
}
