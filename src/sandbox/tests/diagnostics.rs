//! The note for the agent, and the errors of a failed launch.

use std::path::Path;

use super::support::{CWD, create_plan, deny_reads, deny_writes};
use crate::error::{Error, ErrorCode};
use crate::json::to_text;
use crate::sandbox::diagnostics::{explain_early_exit, explain_tool_failure};

fn build_note(output: &str, file_path: Option<&str>) -> Option<String> {
    let plan = create_plan(&[("/srv/app/secrets/", deny_reads()), ("/srv/app/dist/", deny_writes())]);
    explain_tool_failure(&plan, Path::new(CWD), &to_text(&output), || file_path.map(str::to_owned))
}

#[test]
fn finds_restricted_path_in_error_formats() {
    let long_output = format!("{}cat: secrets/a: Permission denied", "é\n".repeat(100_000));
    for output in [
        "cat: secrets/a: Permission denied",
        "PermissionError: [Errno 13] Permission denied: '/srv/app/secrets/a'",
        "EACCES: permission denied, open \"models/../secrets/a\"",
        "ls: cannot open directory ‘secrets’: Permission denied",
        &long_output,
    ] {
        assert!(
            build_note(output, None)
                .unwrap()
                .contains("/srv/app/secrets is inaccessible because it is denied by `Read(x)`")
        );
    }
    assert!(build_note("Read-only file system", Some("dist/a b")).unwrap().contains("/srv/app/dist is read-only"));
}

#[test]
fn ignores_errors_on_unrestricted_paths() {
    for output in [
        "secrets/a\ncat: own: Permission denied",
        "dist/run: Permission denied",
        "dist/a: No such file or directory",
        "",
    ] {
        assert_eq!(build_note(output, None), None, "{output}");
    }
}

#[test]
fn distinguishes_bubblewrap_failure_from_cli_failure() {
    for (stderr, expected_code, expected_text) in [
        ("bwrap: setting up uid map: Permission denied", ErrorCode::SandboxUnavailable, "on Ubuntu"),
        (
            "bwrap: Can't mount proc on /newroot/proc: Operation not permitted",
            ErrorCode::SandboxUnavailable,
            "in Docker",
        ),
        ("bwrap: Creating new namespace failed: Resource temporarily unavailable", ErrorCode::SpawnFailed, "limit"),
        ("bwrap: Unknown option --perms", ErrorCode::SandboxUnavailable, "0.5 or later"),
        ("bwrap: Can't find source path /srv/app: Permission denied", ErrorCode::SandboxUnavailable, "/srv/app"),
        ("bwrap: execvp /opt/cortex: No such file or directory", ErrorCode::CliExitedEarly, "inside the sandbox"),
        ("No connection is configured", ErrorCode::CliExitedEarly, "inside the sandbox"),
    ] {
        let error =
            explain_early_exit(Error { stderr: Some(stderr.to_owned()), ..ErrorCode::CliExitedEarly.into_error("") });
        assert_eq!(error.code, expected_code, "{stderr}");
        assert!(error.message.contains(expected_text), "{error}");
    }
}
