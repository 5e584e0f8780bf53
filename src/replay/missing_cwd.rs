//! Distinguishes a verdict that changed with the rules from one that changed because its `cwd` no longer exists.

use super::policy_cache::DirectoryPolicy;
use super::resolution::Resolution;
use crate::audit::Decision;
use crate::policy::{RecordedCall, Verdict};

/// Whether the files that `directory.cwd` had can explain why `verdict` differs from the recorded decision. A
/// difference that follows from the text of the call and of the rules is a change wherever the call ran.
pub fn depends_on_cwd(
    directory: &DirectoryPolicy,
    call: &RecordedCall,
    resolution: Resolution,
    recorded_rule: Option<&str>,
    verdict: &Verdict,
) -> bool {
    let policy = &directory.policy;
    let dependency = policy.analyze_call(&call.to_call(&directory.cwd), |analysis| analysis.get_file_dependency());
    match (resolution, verdict) {
        // A deny rule that is still in the policy matched a file that the call reached through a search or a symlink.
        (Resolution::DecidedByRule(Decision::Deny), _) => match recorded_rule {
            Some(rule) => dependency.has_paths && policy.has_deny_rule(rule),
            None => dependency.lists_files,
        },
        // The call can have required approval because of a file that it reached.
        (_, Verdict::Allow { .. }) => dependency.lists_files,
        // The allow rule is still in the policy, and a path resolves differently or a pattern no longer expands.
        (Resolution::DecidedByRule(Decision::Allow), Verdict::Unmatched { .. }) => {
            dependency.is_blocked_by_path
                && (dependency.lists_files || !dependency.is_script)
                && recorded_rule.is_some_and(|rule| policy.has_allow_rule(rule))
        }
        _ => false,
    }
}
