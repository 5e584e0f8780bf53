//! Extracts the paths from the text of an `apply_patch` call.

use super::name::strip_prefix_ignore_case;
use crate::policy::base::CallIncompleteReason;

const PATH_HEADERS: [&str; 4] = ["Add File:", "Update File:", "Delete File:", "Move to:"];
const DELIMITER_HEADERS: [&str; 3] = ["Begin Patch", "End Patch", "End of File"];

#[derive(Default)]
pub struct Patch<'a> {
    pub paths: Vec<&'a str>,
    /// The first reason that `paths` can be incomplete.
    pub incomplete_reason: Option<CallIncompleteReason>,
}

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut patch = Self::default();
        for line in text.split(['\n', '\r']) {
            match parse_header(line) {
                Ok(path) => patch.paths.extend(path),
                Err(reason) => _ = patch.incomplete_reason.get_or_insert(reason),
            }
        }
        if patch.paths.is_empty() {
            patch.incomplete_reason.get_or_insert(CallIncompleteReason::PatchWithoutPaths);
        }
        patch
    }
}

/// Returns the path in `line`, or `None` if `line` is a delimiter or part of a hunk.
fn parse_header(line: &str) -> Result<Option<&str>, CallIncompleteReason> {
    let reject_header = || Err(CallIncompleteReason::UnsupportedPatchHeader(line.to_owned()));
    // Implementations of `apply_patch` trim each line, so an indented header can take effect.
    let Some(header) = line.trim().strip_prefix("***").map(str::trim_start) else {
        return if line.starts_with("diff --git ") { reject_header() } else { Ok(None) };
    };
    match PATH_HEADERS.iter().find_map(|name| strip_prefix_ignore_case(header, name)).map(str::trim) {
        Some("") => Err(CallIncompleteReason::PatchHeaderWithoutPath(line.to_owned())),
        None if !DELIMITER_HEADERS.contains(&header) && !line.starts_with(' ') => reject_header(),
        path => Ok(path),
    }
}
