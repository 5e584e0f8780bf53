//! Determines from its subcommand and options whether a Git command prints the contents of files.

use crate::policy::analysis::shell::arguments::ParsedOption;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::urls::find_remote_host;

/// Each enables a patch. `--check` prints the lines that have whitespace errors.
#[rustfmt::skip]
const PATCH_OPTIONS: [&str; 11] = [
    "--patch", "--unified", "--patch-with-stat", "--patch-with-raw", "--binary", "--check", "--cc", "-c", "--dd",
    "--remerge-diff", "--diff-merges",
];
/// Each replaces the default patch.
#[rustfmt::skip]
const SUMMARY_OPTIONS: [&str; 14] = [
    "--no-patch", "--raw", "--stat", "--stat-width", "--stat-name-width", "--stat-count", "--compact-summary",
    "--numstat", "--shortstat", "--dirstat", "--summary", "--name-only", "--name-status", "--quiet",
];
/// Each makes `git commit` skip the editor, which would show the patch of `--verbose`.
const MESSAGE_OPTIONS: [&str; 4] = ["--message", "--file", "--reuse-message", "--no-edit"];
/// Each can select a tag that points to a blob.
pub const TAG_OPTIONS: [&str; 3] = ["--all", "--tags", "--glob"];
/// Subcommands without a spec that print or copy the files of any commit, and accept no exclusion.
const EXPORTING_SUBCOMMANDS: [&str; 7] =
    ["fast-export", "bundle", "checkout-index", "unpack-file", "merge-tree", "request-pull", "pack-objects"];

/// How a command selects the files that it prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContentOutput {
    /// Compares the work tree, the index and revisions.
    Diff,
    /// Compares commits or trees, which can be named by their IDs.
    TreeDiff,
    /// Walks commits, and drops those that no pathspec matches.
    Log,
    /// Like `Log`, but also prints blobs.
    Show,
    /// Prints a blob only if an operand is its ID.
    Object,
    Grep,
    Archive,
    /// Prints hunks as prompts. An exclusion would change what the command modifies.
    Interactive,
    /// Prints a patch only if `stash.showPatch` is set.
    ConfiguredStash,
    /// Can print any file of any commit.
    Unrestricted,
}

/// The first subcommand, or the first operand if it has no spec.
pub fn get_subcommand(command: &ParsedCommand) -> &str {
    let operand = command.arguments.operands.first();
    operand.map_or("", |operand| operand.subcommand.unwrap_or(&command.fields[operand.field_index].text))
}

/// The options after the first subcommand.
pub fn iter_subcommand_options(command: &ParsedCommand) -> impl Iterator<Item = &ParsedOption> {
    let subcommand_index = command.arguments.operands.first().map_or(usize::MAX, |operand| operand.field_index);
    command.arguments.options.iter().filter(move |option| option.field_index > subcommand_index)
}

pub fn has_any_option(command: &ParsedCommand, names: &[&str]) -> bool {
    iter_subcommand_options(command).any(|option| names.iter().any(|name| option.has_name(name)))
}

pub fn has_unlisted_option(command: &ParsedCommand) -> bool {
    iter_subcommand_options(command).any(|option| option.spec.is_none())
}

pub fn classify_content_output(command: &ParsedCommand) -> Option<ContentOutput> {
    let arguments = &command.arguments;
    let has_option = |names: &[&str]| has_any_option(command, names);
    let is_dynamic = arguments.first_dynamic_index.is_some();
    let is_unknown = || is_dynamic || has_unlisted_option(command);
    let requests_patch = || is_unknown() || has_option(&PATCH_OPTIONS) || has_option(&["-L"]);
    let defaults_to_patch = || requests_patch() || !has_option(&SUMMARY_OPTIONS);
    let (output, prints_contents) = match (get_subcommand(command), arguments.spec.name) {
        ("diff", _) => (ContentOutput::Diff, defaults_to_patch()),
        ("diff-files", _) => (ContentOutput::Diff, requests_patch()),
        ("diff-index" | "diff-tree", _) => (ContentOutput::TreeDiff, requests_patch()),
        ("log" | "reflog", _) => (ContentOutput::Log, requests_patch()),
        ("format-patch", _) => (ContentOutput::Log, true),
        ("show", _) if defaults_to_patch() && (requests_patch() || !has_option(&["-q"])) => (ContentOutput::Show, true),
        ("show", _) if has_option(&TAG_OPTIONS) => (ContentOutput::Unrestricted, true),
        ("show", _) => (ContentOutput::Object, true),
        ("cat-file", _) if is_unknown() => (ContentOutput::Unrestricted, true),
        ("cat-file", _) => (ContentOutput::Object, !has_option(&["-t", "-s", "-e"])),
        ("grep", _) => (ContentOutput::Grep, true),
        ("archive", _) if has_option(&["--remote"]) => (ContentOutput::Unrestricted, true),
        ("archive", _) => (ContentOutput::Archive, true),
        ("range-diff", _) => (ContentOutput::Unrestricted, requests_patch() || !has_option(&["--no-patch"])),
        ("status", _) => (ContentOutput::Unrestricted, is_dynamic || has_option(&["--verbose"])),
        ("stash", "list") => (ContentOutput::Unrestricted, requests_patch()),
        ("stash", "show") => return classify_stash_show(command),
        ("commit", _)
            if has_option(&["--verbose"])
                && (has_option(&["--dry-run", "--edit", "--long"]) || !has_option(&MESSAGE_OPTIONS)) =>
        {
            (ContentOutput::Unrestricted, true)
        }
        ("add", _) => (ContentOutput::Interactive, has_option(&["--patch", "--interactive", "--edit"])),
        ("checkout" | "commit" | "reset" | "restore" | "stash", _) => {
            (ContentOutput::Interactive, has_option(&["--patch", "--interactive"]))
        }
        // Each copies the tracked files to paths that a rule does not match.
        ("worktree", "worktree") => {
            let action = command.iter_operand_fields().next();
            (ContentOutput::Unrestricted, is_dynamic || action.is_some_and(|field| field.equals_literal("add")))
        }
        ("clone", _) => {
            let source = command.iter_operand_fields().next();
            (ContentOutput::Unrestricted, source.is_some_and(|field| find_remote_host(field).is_none()))
        }
        ("am" | "rebase", _) => (ContentOutput::Unrestricted, has_option(&["--show-current-patch"])),
        ("for-each-ref" | "tag", _) => {
            // `%(raw)` prints the blob that a tag points to.
            let has_raw_field = |format: &Field| format.text.contains("(raw") || format.text.contains("(*raw");
            (ContentOutput::Unrestricted, command.fields.iter().any(has_raw_field))
        }
        ("difftool", _) => (ContentOutput::Unrestricted, true),
        (name, "git") => (ContentOutput::Unrestricted, is_dynamic || EXPORTING_SUBCOMMANDS.contains(&name)),
        _ => return None,
    };
    prints_contents.then_some(output)
}

/// In `git stash show`, `-u` is `--include-untracked`, and any diff option replaces the default summary.
fn classify_stash_show(command: &ParsedCommand) -> Option<ContentOutput> {
    let diff_options: Vec<_> = iter_subcommand_options(command).filter(|it| !selects_untracked_stash(it)).collect();
    let has_option = |names: &[&str]| diff_options.iter().any(|option| names.iter().any(|name| option.has_name(name)));
    let is_unknown = command.arguments.first_dynamic_index.is_some() || has_unlisted_option(command);
    match () {
        _ if diff_options.is_empty() && !is_unknown => Some(ContentOutput::ConfiguredStash),
        _ if is_unknown || has_option(&PATCH_OPTIONS) || !has_option(&SUMMARY_OPTIONS) => {
            Some(ContentOutput::Unrestricted)
        }
        _ => None,
    }
}

/// Whether `option` makes `git stash show` include the untracked files of a stash.
pub fn selects_untracked_stash(option: &ParsedOption) -> bool {
    option.name == "-u" || option.has_name("--include-untracked") || option.has_name("--only-untracked")
}
