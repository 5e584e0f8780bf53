//! `createPolicy` and `loadPermissions`: the rule engine without a CLI process.

use std::path::PathBuf;

use napi_derive::napi;

use crate::error::ErrorCode;
use crate::json::{Object, parse_argument, to_text};
use crate::options::{Host, parse_policy_options};
use crate::policy::{Call, Policy, Verdict};

#[napi]
pub struct NativePolicy {
    policy: Policy,
    cwd: PathBuf,
    warnings: Vec<String>,
}

#[napi]
impl NativePolicy {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, host: String) -> napi::Result<Self> {
        let (policy, cwd, warnings) = parse_policy_options(&options, &parse_argument(&host)?)?;
        Ok(Self { policy, cwd, warnings })
    }

    #[napi(catch_unwind)]
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    #[napi(catch_unwind)]
    pub fn load_permissions(file: String, host: String) -> napi::Result<String> {
        Ok(to_text(&parse_argument::<Host>(&host)?.load_permissions(&file)?))
    }

    /// Returns `[decision, rule, reason, [[action, target], …], suggested_command]` as JSON, which V8 parses faster
    /// than objects.
    #[napi(catch_unwind)]
    pub fn check_call(&self, tool: String, input: String) -> napi::Result<String> {
        let input = Object::parse(&input).ok_or_else(|| {
            ErrorCode::InvalidArgument.into_error(format!("check(): input must be an object, but is {input:.100}."))
        })?;
        let call = Call::new(&tool, &input, &self.cwd);
        let (verdict, effects) =
            self.policy.analyze_call(&call, |analysis| (analysis.get_verdict(), analysis.list_effects()));
        let (decision, suggested_command) = match &verdict {
            Verdict::Deny { suggested_command, .. } => ("deny", suggested_command.clone()),
            Verdict::Ask { .. } | Verdict::Unmatched { .. } => ("ask", None),
            Verdict::Allow { .. } => ("allow", None),
        };
        let (rule, reason) = verdict.into_rule_and_reason();
        let effects: Vec<_> = effects.iter().map(|effect| (effect.action, &effect.target)).collect();
        Ok(to_text(&(decision, rule, reason, effects, suggested_command)))
    }
}
