//! Reads one ignore file into a matcher of the `ignore` crate, and locates those that Git's configuration names.
//!
//! The installed ripgrep can be of any version. Where versions differ, the matcher ignores fewer files.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::context::TraversalContext;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{IGNORE_BYTE_COST, IGNORE_WILDCARD_COST, MAX_IGNORE_FILE_BYTES};
use crate::policy::fs::{Environment, FileKind};

/// Which lines of an ignore file every version of ripgrep applies in the same way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineSelection {
    All,
    /// Only patterns without a directory. For a file outside the search root, versions compute different relative
    /// paths. A `!` pattern with a directory is widened to its last component.
    Names,
    /// Only `!` patterns, widened likewise, because some versions do not read the file.
    Negations,
}

/// Returns `None` if the file is missing or has no selected line.
pub fn read_ignore_file(
    path: &str,
    mut selection: LineSelection,
    context: &TraversalContext,
) -> Result<Option<Gitignore>, TraversalError> {
    let Some(text) = read_text(path, context)? else { return Ok(None) };
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    let widens_negations = selection != LineSelection::All;
    for line in text.lines() {
        // Older versions stop at the first line that is not UTF-8.
        if line.contains(char::REPLACEMENT_CHARACTER) {
            selection = LineSelection::Negations;
        }
        let Some(line) = select_line(line, selection, widens_negations) else { continue };
        let wildcard_count = line.matches(['*', '?', '[', '{']).count();
        context.consume_budget(line.len() * IGNORE_BYTE_COST + wildcard_count * IGNORE_WILDCARD_COST)?;
        // ripgrep skips an invalid pattern.
        _ = builder.add_line(None, &line);
    }
    let matcher = builder.build().map_err(|_| TraversalError::MalformedFile(path.to_owned()))?;
    Ok((!matcher.is_empty()).then_some(matcher))
}

fn select_line(line: &str, selection: LineSelection, widens_negations: bool) -> Option<String> {
    // Only newer versions skip a byte order mark, and only older ones trim a trailing tab.
    let Some(negated) = line.trim_start_matches('\u{feff}').strip_prefix('!') else {
        let is_name = || !line.trim_start_matches("**/").trim_end().trim_end_matches('/').contains('/');
        let is_selected = selection == LineSelection::All || (selection == LineSelection::Names && is_name());
        return (is_selected && !line.is_empty() && !line.starts_with('#')).then(|| line.to_owned());
    };
    let negated = if negated.ends_with("\\ ") { negated } else { negated.trim_end() };
    let name_offset =
        negated.trim_end_matches('/').rfind('/').filter(|_| widens_negations).map_or(0, |slash| slash + 1);
    Some(format!("!{}", &negated[name_offset..]))
}

fn read_text(path: &str, context: &TraversalContext) -> Result<Option<String>, TraversalError> {
    if path == "/dev/null" {
        return Ok(None);
    }
    Ok(context.read_file(path, MAX_IGNORE_FILE_BYTES)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Reads `info/exclude` of the repository whose `.git` entry is in `directory`.
pub fn read_repository_excludes(
    directory: &str,
    selection: LineSelection,
    context: &TraversalContext,
) -> Result<Option<Gitignore>, TraversalError> {
    let git_path = context.resolve_path(&format!("{directory}/.git"))?;
    if context.get_file_kind(&git_path)? != FileKind::File {
        return read_ignore_file(&format!("{git_path}/info/exclude"), selection, context);
    }
    // In a linked worktree, `.git` is a file that points to a directory whose `commondir` points to the repository.
    let environment = context.fs_cache.environment;
    let link = read_text(&git_path, context)?.unwrap_or_default();
    let git_directory = environment.join_path(directory, link.trim_start_matches("gitdir:").trim());
    let Some(common_directory) = read_text(&format!("{git_directory}/commondir"), context)? else { return Ok(None) };
    let path = format!("{}/info/exclude", environment.join_path(&git_directory, common_directory.trim()));
    read_ignore_file(&path, LineSelection::Negations, context)
}

/// Reads the file that `core.excludesFile` names, or its default.
pub fn read_global_excludes(context: &TraversalContext) -> Result<Vec<Gitignore>, TraversalError> {
    let environment = context.fs_cache.environment;
    let find_setting = |config_path: Option<String>| -> Result<Option<String>, TraversalError> {
        let text = config_path.map(|path| read_text(&path, context)).transpose()?.flatten();
        Ok(text.and_then(|text| text.lines().find_map(parse_excludes_file).map(|path| environment.make_absolute(path))))
    };
    let get_variable = |name| environment.get_variable(name).map(str::to_owned);
    let home_setting = find_setting(environment.get_home_directory().map(|home| format!("{home}/.gitconfig")))?;
    let user_setting = home_setting.or(find_setting(get_config_path("git/config", environment))?);
    // Only newer versions read these two configuration files.
    let global_setting = find_setting(get_variable("GIT_CONFIG_GLOBAL"))?;
    let system_setting = find_setting(get_variable("GIT_CONFIG_SYSTEM").or(Some("/etc/gitconfig".to_owned())))?;
    let newer_path = global_setting.or(system_setting.filter(|_| user_setting.is_none()));
    let selection = if newer_path.is_some() { LineSelection::Negations } else { LineSelection::Names };
    let paths = [user_setting.or_else(|| get_config_path("git/ignore", environment)), newer_path];
    paths.iter().flatten().filter_map(|path| read_ignore_file(path, selection, context).transpose()).collect()
}

/// The absolute path of `relative_path` in the user's XDG configuration directory.
pub fn get_config_path(relative_path: &str, environment: &Environment) -> Option<String> {
    match environment.get_variable("XDG_CONFIG_HOME") {
        Some(directory) => Some(format!("{directory}/{relative_path}")),
        None => Some(format!("{}/.config/{relative_path}", environment.get_home_directory()?)),
    }
}

/// Like ripgrep, it ignores sections and includes, and rejects a value that contains whitespace.
fn parse_excludes_file(line: &str) -> Option<&str> {
    let (key, value) = line.split_once('=')?;
    let value = value.trim().trim_matches('"');
    (key.trim().eq_ignore_ascii_case("excludesfile") && !value.contains(char::is_whitespace)).then_some(value)
}
