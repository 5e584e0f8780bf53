//! Maps a recorded call to its decision under the original and the new policy. Modes, hooks and grants are unchanged.

use serde::Serialize;

use crate::audit::{Decision, DecisionSource};
use crate::policy::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PolicyDecision {
    Allow,
    Ask,
    Deny,
}

#[derive(Serialize)]
pub struct RecordedDecision {
    pub decision: Decision,
    pub source: DecisionSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

/// How a recorded call was decided, for the cases that a policy can affect.
#[derive(Clone, Copy, Debug)]
pub enum Resolution {
    DecidedByRule(Decision),
    Asked,
    /// Approval was requested in plan mode, where an allow rule would not have prevented the prompt.
    AskedWhilePlanning,
    /// The call required approval, and the session had no handler, or its handler had no terminal.
    NoHandler,
    /// A grant, mode, hook or the CLI allowed the call. Only a deny or ask rule takes precedence over those.
    AllowedOtherwise,
}

impl Resolution {
    /// Returns `None` for a call that would be denied under every policy.
    pub fn from_record(decision: Option<(Decision, DecisionSource)>, is_planning: bool) -> Option<Self> {
        match decision {
            Some((decision, DecisionSource::Rule)) => Some(Self::DecidedByRule(decision)),
            Some((_, DecisionSource::Handler | DecisionSource::Timeout)) if is_planning => {
                Some(Self::AskedWhilePlanning)
            }
            Some((_, DecisionSource::Handler | DecisionSource::Timeout)) => Some(Self::Asked),
            Some((_, DecisionSource::NoHandler)) => Some(Self::NoHandler),
            Some((Decision::Allow, _)) | None => Some(Self::AllowedOtherwise),
            Some((Decision::Deny, _)) => None,
        }
    }

    pub fn get_recorded_decision(self) -> PolicyDecision {
        match self {
            Self::DecidedByRule(Decision::Allow) | Self::AllowedOtherwise => PolicyDecision::Allow,
            Self::DecidedByRule(Decision::Deny) | Self::NoHandler => PolicyDecision::Deny,
            Self::Asked | Self::AskedWhilePlanning => PolicyDecision::Ask,
        }
    }

    pub fn get_decision_under(self, verdict: &Verdict) -> PolicyDecision {
        match (verdict, self) {
            // Bypass mode allows a search that reaches only protected files.
            (Verdict::Deny { rule: None, suggested_command: Some(_), .. }, Self::AllowedOtherwise) => {
                PolicyDecision::Allow
            }
            (Verdict::Deny { .. }, _) => PolicyDecision::Deny,
            (Verdict::Allow { .. }, Self::AskedWhilePlanning) => PolicyDecision::Ask,
            (Verdict::Allow { .. }, _) | (Verdict::Unmatched { .. }, Self::AllowedOtherwise) => PolicyDecision::Allow,
            (_, Self::NoHandler) => PolicyDecision::Deny,
            (Verdict::Ask { .. } | Verdict::Unmatched { .. }, _) => PolicyDecision::Ask,
        }
    }
}
