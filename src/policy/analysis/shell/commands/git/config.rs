//! Git's configuration, which can name programs to execute and can hold credentials.

use super::printing::{get_subcommand, has_any_option};
use super::repository::resolve_from_root;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::specs::{ArgumentRole, Attribute};

/// Prefixes of the settings that affect only the output format.
#[rustfmt::skip]
const OUTPUT_SETTINGS: [&str; 8] = [
    "color.", "advice.", "core.quotepath=", "core.abbrev=", "diff.noprefix=", "diff.renames=", "log.date=", "log.decorate=",
];
/// Prefixes of the keys that name no program or included file, and hold no credential.
#[rustfmt::skip]
const UNRESTRICTED_KEYS: [&str; 16] = [
    "user.name", "user.email", "branch.", "color.", "advice.", "init.defaultbranch", "pull.rebase", "pull.ff", "push.default",
    "push.autosetupremote", "fetch.prune", "core.autocrlf", "core.eol", "core.filemode", "core.ignorecase", "core.quotepath",
];

/// `setting` is the `name=value` of `git -c`.
pub fn is_output_setting(setting: &Field) -> bool {
    (setting.is_literal() && setting.starts_with_any(&OUTPUT_SETTINGS)) || setting.equals_literal("core.pager=cat")
}

/// The config file that a `git config` command reads or writes, unless it uses only one unrestricted key.
pub fn find_config_accesses(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    let has_any_option = |names: &[&str]| has_any_option(command, names);
    // A regular expression can match any key, whatever it starts with.
    let key = command.iter_operand_fields().next().filter(|_| !has_any_option(&["--get-regexp", "--regexp"]));
    let has_key_prefix = |prefixes: &[&str]| key.is_some_and(|key| key.starts_with_any(prefixes));
    let is_unrestricted = has_key_prefix(&UNRESTRICTED_KEYS)
        && !has_any_option(&["--rename-section"])
        && arguments.spec.name != "rename-section";
    let is_remote_url = has_key_prefix(&["remote."]) && key.is_some_and(|key| key.text.ends_with("url"));
    match (writes_config(command), command.find_option_value("--file")) {
        (true, Some(file)) => resolver.resolve_field(&file, AccessKind::Write, None),
        // The role of `--file` already records the read.
        (false, Some(_)) => Vec::new(),
        _ if is_unrestricted || is_remote_url => Vec::new(),
        (true, None) if has_any_option(&["--global", "--system"]) => resolve_global_config(AccessKind::Write, resolver),
        (true, None) => resolve_from_root(".git/config", AccessKind::Write, None, true, resolver),
        (false, None) if has_any_option(&["--local", "--worktree"]) || has_key_prefix(&["core."]) => Vec::new(),
        (false, None) => resolve_global_config(AccessKind::Read, resolver),
    }
}

/// `command` is a `git config` command.
fn writes_config(command: &ParsedCommand) -> bool {
    let arguments = &command.arguments;
    let has_value = arguments.operands.iter().any(|operand| operand.role == ArgumentRole::Mutation);
    arguments.has_attribute(Attribute::Mutates)
        || !arguments.has_attribute(Attribute::ReadOnly)
        || (has_value && !arguments.has_attribute(Attribute::Query))
}

/// Whether `command` can print a value from `.git/config`, such as a remote's URL with its token.
pub fn prints_repository_config(command: &ParsedCommand) -> bool {
    let has_operand = |text: &str| command.iter_operand_fields().next().is_some_and(|field| field.text == text);
    match get_subcommand(command) {
        "config" => !writes_config(command) && !has_any_option(command, &["--global", "--system", "--file"]),
        "remote" => {
            command.arguments.spec.name == "get-url" || has_operand("show") || has_any_option(command, &["--verbose"])
        }
        "ls-remote" => has_any_option(command, &["--get-url"]),
        "var" => command.arguments.options.iter().any(|option| option.name == "-l"),
        _ => false,
    }
}

fn resolve_global_config(kind: AccessKind, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let Some(home) = resolver.fs_cache.environment.get_home_directory() else { return Vec::new() };
    resolver.resolve_text(&format!("{home}/.gitconfig"), kind, None, true)
}
