mod calls;
mod cases;
mod git;
mod grants;
mod limits;
mod paths;
mod platforms;
mod program_sandbox;
mod read_only;
mod real_shell;
mod rule_text;
mod sql_objects;
mod sql_properties;
mod writes;

use std::path::Path;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::json::Object;
use crate::policy::CallDescription;
use crate::policy::base::Platform;
use crate::policy::evaluation::{PlanModeClass, Verdict};
use crate::policy::fs::EnvironmentConfig;
use crate::policy::fs::{Environment, HostFileSystem};
use crate::policy::tool::{Call, Connection, Tool};
use crate::policy::{Policy, Rules};

/// This directory does not exist, so no symlink can affect a test.
const CWD: &str = "/no-such-root/app";
const HOME: &str = "/no-such-root/home";

fn to_strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

fn create_rules(allowed: &[&str], ask: &[&str], disallowed: &[&str]) -> Rules {
    Rules { allowed: to_strings(allowed), ask: to_strings(ask), disallowed: to_strings(disallowed) }
}

fn create_policy(allowed: &[&str], ask: &[&str], disallowed: &[&str]) -> Policy {
    Policy::with_environment(create_environment(CWD, &[HOME], Platform::Linux), &create_rules(allowed, ask, disallowed))
        .unwrap()
}

fn create_environment(cwd: impl AsRef<Path>, homes: &[&str], platform: Platform) -> Environment {
    let home_directories = homes.iter().map(Into::into).collect();
    Environment::new(
        &EnvironmentConfig { cwd: cwd.as_ref().into(), home_directories, ..EnvironmentConfig::default() },
        platform,
        &HostFileSystem,
    )
}

/// Creates a call with `subject` under the tool's own argument key.
fn create_call_in_directory(cwd: &Path, name: &str, subject: &str) -> Call {
    let key = match Tool::from_name(name) {
        Tool::Bash | Tool::Monitor => "command",
        Tool::Sql => "sql",
        Tool::Read | Tool::Write | Tool::Edit => "file_path",
        Tool::Glob | Tool::Grep => "path",
        Tool::WebFetch => "url",
        Tool::WebSearch => "query",
        Tool::ApplyPatch => "input",
        _ => "code",
    };
    Call::new(name, &Object::default().with(key, subject), cwd)
}

fn create_call(name: &str, subject: &str) -> Call {
    create_call_in_directory(Path::new(CWD), name, subject)
}

fn get_decision(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Deny { .. } => "deny",
        Verdict::Ask { .. } | Verdict::Unmatched { .. } => "ask",
        Verdict::Allow { .. } => "allow",
    }
}

fn evaluate_subject(policy: &Policy, name: &str, subject: &str) -> &'static str {
    get_decision(&policy.evaluate_call(&create_call(name, subject)))
}

fn describe_call(policy: &Policy, call: &Call) -> CallDescription {
    policy.analyze_call(call, |analysis| analysis.describe_call())
}

fn changes_data(policy: &Policy, call: &Call) -> bool {
    policy.analyze_call(call, |analysis| analysis.get_plan_mode_class()) == PlanModeClass::ChangesData
}

/// Generates `count` values from a fixed seed. The variable `POLICY_TEST_SCALE` multiplies `count`.
fn generate_samples<S: Strategy>(strategy: S, count: usize) -> impl Iterator<Item = S::Value> {
    let scale = std::env::var("POLICY_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut runner = TestRunner::deterministic();
    (0..count * scale).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

/// The absolute paths of Bash and, if it is installed, zsh. With `REQUIRE_TEST_PROGRAMS` set, zsh must be installed.
#[cfg(unix)]
fn find_shells() -> Vec<std::path::PathBuf> {
    use std::io::Write;

    let zsh = which::which("zsh").ok();
    if zsh.is_none() {
        assert!(std::env::var_os("REQUIRE_TEST_PROGRAMS").is_none(), "zsh is not in PATH");
        // The test harness captures `eprintln!`, but not a direct write.
        writeln!(std::io::stderr(), "zsh is not in PATH, so the generated command lines run only in Bash.").unwrap();
    }
    [which::which("bash").unwrap()].into_iter().chain(zsh).collect()
}
