//! Searches for input that makes the rule engine panic, hang or return inconsistent results. No command is executed.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/json/mod.rs"]
mod json;
#[path = "../../src/policy/mod.rs"]
mod policy;
#[path = "../../src/settings_json.rs"]
mod settings_json;
#[path = "../../src/name_matching.rs"]
mod name_matching;

use std::sync::LazyLock;

use policy::{Call, EnvironmentConfig, Policy, Rules, Verdict};

const CWD: &str = "/no-such-root/app";
/// Longer input is fuzzed only as a command, because parsing it as a rule would reduce throughput.
const MAX_PATTERN_BYTES: usize = 100;

fn create_policy(allowed: &[&str], disallowed: &[&str]) -> Option<Policy> {
    let to_strings = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
    let rules = Rules { allowed: to_strings(allowed), ask: Vec::new(), disallowed: to_strings(disallowed) };
    let home_directories = vec!["/no-such-root/home".into()];
    Policy::new(&rules, &EnvironmentConfig { cwd: CWD.into(), home_directories, ..Default::default() }).ok()
}

static READ_ONLY_POLICY: LazyLock<Option<Policy>> = LazyLock::new(|| create_policy(&["Bash(read-only)"], &[]));
static RESTRICTED_POLICY: LazyLock<Option<Policy>> = LazyLock::new(|| {
    let allowed = ["Bash(git * main)", "Bash(find:*)", "Bash(sed -i:*)", "Bash(uv run:*)", "Write"];
    let denied_commands = ["Bash(rm -rf ~:*)", "Bash(git push -f*)", "Bash(* --target prod*)", "Bash(curl -X POST:*)"];
    let denied_effects = ["Read(**/.env*)", "Edit(src/**)", "WebFetch(domain:a.test)", "SQL(DROP:*)"];
    create_policy(&allowed, &[denied_commands, denied_effects].concat())
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let call = Call::new("Bash", &json::Object::default().with("command", text), CWD.as_ref());
    let (Some(read_only_policy), Some(restricted_policy)) = (&*READ_ONLY_POLICY, &*RESTRICTED_POLICY) else {
        panic!("READ_ONLY_POLICY or RESTRICTED_POLICY has a malformed rule")
    };
    let (verdict, effects) = read_only_policy.analyze_call(&call, |analysis| (analysis.get_verdict(), analysis.list_effects()));
    if matches!(verdict, Verdict::Allow { .. }) {
        let mut actions = effects.iter().map(|effect| serde_json::json!(effect.action));
        assert!(actions.all(|action| action == "run" || action == "read"), "{effects:?}");
    }
    restricted_policy.analyze_call(&call, |analysis| (analysis.get_verdict(), analysis.describe_call(), analysis.get_plan_mode_class()));
    // `text` is also parsed as the pattern of an allow rule and of a deny rule.
    for rule in [format!("Bash({text})"), format!("Read({text})")].iter().filter(|_| text.len() < MAX_PATTERN_BYTES) {
        for policy in [create_policy(&[rule], &[]), create_policy(&[], &[rule])].into_iter().flatten() {
            policy.analyze_call(&call, |analysis| analysis.get_verdict());
        }
    }
});
