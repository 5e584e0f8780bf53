//! Explains the failures that the sandbox causes. This module performs no I/O.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::config::create_setup_error;
use super::plan::{Access, MountPlan};
use super::request::Origin;
use crate::error::Error;
use crate::trust::normalize_lexically;

/// Only this many bytes at each end of a tool's output are searched for an error message.
const MAX_SEARCHED_BYTES: usize = 16 * 1024;
/// The number of bytes on each side of an error message in which its path is expected.
const PATH_CONTEXT_BYTES: usize = 512;
const MAX_MATCHES_PER_MESSAGE: usize = 8;
const BUBBLEWRAP_ERROR_PREFIX: &str = "bwrap: ";

#[derive(Clone, Copy, PartialEq, Eq)]
enum FailureKind {
    ReadOnly,
    PermissionDenied,
    /// The path is a mount point, which cannot be renamed or deleted.
    Busy,
    NotFound,
}

/// The messages of `strerror`, without the first letter, which libuv and Go write in lower case.
static ERROR_MESSAGES: LazyLock<[(Finder, FailureKind); 5]> = LazyLock::new(|| {
    [
        ("ead-only file system", FailureKind::ReadOnly),
        ("ermission denied", FailureKind::PermissionDenied),
        ("esource busy", FailureKind::Busy),
        ("o such file or directory", FailureKind::NotFound),
        ("irectory nonexistent", FailureKind::NotFound),
    ]
    .map(|(message, kind)| (Finder::new(message), kind))
});

/// Converts a `CLI_EXITED_EARLY` error of a sandboxed session. bubblewrap reports its own failures on the same stderr.
pub fn explain_early_exit(error: Error) -> Error {
    let first_line = error.stderr.as_deref().and_then(|stderr| stderr.lines().next()).unwrap_or_default();
    let setup_failure = first_line.strip_prefix(BUBBLEWRAP_ERROR_PREFIX).filter(|cause| !cause.starts_with("execvp "));
    let Some(cause) = setup_failure else {
        let message = format!(
            "The CLI ran inside the sandbox. If it starts without the sandbox option, add the paths that it needs to \
             sandbox.allowRead or sandbox.allowWrite. {}",
            error.message
        );
        return Error { message, ..error };
    };
    let remedy = if cause.starts_with("Unknown option") {
        "Install bubblewrap 0.5 or later"
    } else if ["namespace", "uid map", "mount proc", "pivot_root", "/ slave"].iter().any(|text| cause.contains(text)) {
        "It requires unprivileged user namespaces. docs/sandbox.md in this package describes how to enable them in \
         Docker and on Ubuntu"
    } else {
        "Check that this user can access the path without root's capabilities"
    };
    let cause = format!("bubblewrap failed with {:?}", cause.trim_end_matches('.'));
    Error { stderr: error.stderr.clone(), ..create_setup_error(&cause, remedy) }
}

/// `output` is JSON text, which is searched without being decoded. `get_file_path` returns the call's `file_path`
/// argument, and `cwd` is a real path.
pub fn explain_tool_failure(
    plan: &MountPlan,
    cwd: &Path,
    output: &str,
    get_file_path: impl Fn() -> Option<String>,
) -> Option<String> {
    let head_end = output.floor_char_boundary(MAX_SEARCHED_BYTES);
    let tail_start = output.ceil_char_boundary(output.len().saturating_sub(MAX_SEARCHED_BYTES)).max(head_end);
    let cause = [&output[..head_end], &output[tail_start..]].into_iter().find_map(|text| {
        ERROR_MESSAGES.iter().find_map(|(finder, kind)| {
            finder.find_iter(text.as_bytes()).take(MAX_MATCHES_PER_MESSAGE).find_map(|byte_offset| {
                let file_path = get_file_path();
                let candidates = iter_path_candidates(text, byte_offset).chain(file_path.as_deref());
                describe_failure(plan, cwd, *kind, candidates)
            })
        })
    })?;
    Some(format!(
        "This session runs in a sandbox, where {cause}. The kernel enforces this for every tool and command, so do not \
         attempt a workaround. Continue without that access, or tell the user that it is required."
    ))
}

/// The words on the line of `text` that contains `byte_offset`.
fn iter_path_candidates(text: &str, byte_offset: usize) -> impl Iterator<Item = &str> {
    let before = &text[text.ceil_char_boundary(byte_offset.saturating_sub(PATH_CONTEXT_BYTES))..byte_offset];
    let after = &text[byte_offset..text.floor_char_boundary(byte_offset + PATH_CONTEXT_BYTES)];
    let line_parts = [before.rsplit(r"\n").next(), after.split(r"\n").next()];
    let is_separator = |c: char| c.is_whitespace() || "'\"`‘’:,()[]{}\\".contains(c);
    // A program's own name precedes the path, so the words are in reverse order.
    line_parts.into_iter().flatten().flat_map(move |part| part.rsplit(is_separator)).filter(|word| !word.is_empty())
}

fn describe_failure<'a>(
    plan: &MountPlan,
    cwd: &Path,
    kind: FailureKind,
    mut candidates: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let describe_candidate = |candidate: &str| {
        let path = normalize_lexically(&cwd.join(candidate));
        let mount = plan.find_mount(&path).filter(|(_, mount)| mount.access != Access::ReadWrite);
        // After a `cd`, a relative path is not relative to `cwd`.
        let find_by_suffix = || {
            let mut restricted_mounts = plan.mounts.iter().filter(|(_, mount)| mount.restriction.is_some());
            restricted_mounts.find(|(mount_path, _)| kind != FailureKind::NotFound && mount_path.ends_with(candidate))
        };
        let (mount_path, mount) = mount.or_else(find_by_suffix)?;
        let restriction = mount.restriction.as_ref().map(Origin::describe_restriction);
        match (mount.access, kind, restriction) {
            (Access::Masked, _, Some(restriction)) => {
                Some(format!("{} is inaccessible because it is {restriction}", mount_path.display()))
            }
            (Access::ReadOnly, FailureKind::ReadOnly | FailureKind::Busy, Some(restriction)) => {
                Some(format!("{} is read-only because it is {restriction}", mount_path.display()))
            }
            (Access::Private, FailureKind::NotFound, _) if mount_path == Path::new("/run") => {
                Some("the host's sockets and files in /run are not visible".to_owned())
            }
            _ => None,
        }
    };
    let describe_pin = |candidate: &str| {
        let path = normalize_lexically(&cwd.join(candidate));
        (kind == FailureKind::Busy && plan.pinned_directories.contains(&path))
            .then(|| format!("{} cannot be renamed because it contains a restricted path", path.display()))
    };
    candidates.find_map(|candidate| describe_candidate(candidate).or_else(|| describe_pin(candidate))).or_else(|| {
        (kind == FailureKind::ReadOnly).then(|| {
            format!("only {}, the temporary directory and the configured directories are writable", cwd.display())
        })
    })
}
