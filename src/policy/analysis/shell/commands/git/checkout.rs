//! Classifies the Git commands that put files of a commit into a work tree.

use super::printing::{get_subcommand, has_any_option};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::git::CheckoutSource;
use crate::policy::specs::Attribute;

/// The files that these check out depend on a remote, or on commits that no operand names.
#[rustfmt::skip]
const UNPREDICTABLE_SUBCOMMANDS: [&str; 9] =
    ["pull", "rebase", "revert", "bisect", "submodule", "sparse-checkout", "read-tree", "checkout-index", "filter-branch"];
/// These point no ref at a commit whose files are not already on disk, in the index or in `HEAD`.
const REF_PRESERVING_SUBCOMMANDS: [&str; 6] = ["add", "commit", "push", "mv", "rm", "clean"];

pub enum CheckoutKind {
    /// The command checks out files of the index, of `HEAD` or of these sources.
    Known(Vec<CheckoutSource>),
    /// The command can create any file or symlink in its work tree.
    Unknown,
    /// The command creates a work tree at this path, or in its working directory if the path is unknown.
    NewWorkTree(Option<String>),
    /// The command creates no file, but can change the commit that a name denotes.
    ChangesRefs,
}

/// `command` is a mutating Git command. Returns `None` if it affects no checkout.
pub fn classify_checkout(command: &ParsedCommand) -> Option<CheckoutKind> {
    let arguments = &command.arguments;
    let operands: Vec<_> = command.iter_operand_fields().collect();
    let action = operands.first().map_or("", |field| field.text.as_str());
    let get_path =
        |field: Option<&&Field>| Some(field?.get_single_text()?.to_owned()).filter(|_| arguments.is_fully_parsed());
    let sources = match get_subcommand(command) {
        "clone" if operands.len() > 1 => return Some(CheckoutKind::NewWorkTree(get_path(operands.get(1)))),
        "clone" => return Some(CheckoutKind::NewWorkTree(get_path(operands.first()).map(|url| get_clone_name(&url)))),
        "worktree" if action == "add" => return Some(CheckoutKind::NewWorkTree(get_path(operands.get(1)))),
        "stash" if arguments.spec.name == "push" || matches!(action, "" | "save") => Some(Vec::new()),
        "stash" if matches!(action, "pop" | "apply" | "branch") => {
            (operands.len() == 1).then(|| vec![CheckoutSource::Stash])
        }
        "checkout" | "switch"
            if operands.is_empty()
                && arguments.is_fully_parsed()
                && !has_any_option(command, &["--force", "--patch"]) =>
        {
            return None;
        }
        "merge" | "cherry-pick" if operands.is_empty() && !has_any_option(command, &["--abort"]) => None,
        "checkout" | "switch" | "reset" | "merge" | "cherry-pick" => {
            let revisions = arguments
                .iter_positionals()
                .filter(|operand| !operand.follows_separator || arguments.spec.name != "checkout");
            revisions.map(|operand| parse_source(&command.fields[operand.field_index])).collect()
        }
        "restore" => command.find_option_value("--source").iter().map(|field| parse_source(field)).collect(),
        name if UNPREDICTABLE_SUBCOMMANDS.contains(&name) => None,
        name => return (!REF_PRESERVING_SUBCOMMANDS.contains(&name)).then_some(CheckoutKind::ChangesRefs),
    };
    let is_predictable = arguments.is_fully_parsed() && !arguments.has_attribute(Attribute::Executes);
    Some(sources.filter(|_| is_predictable).map_or(CheckoutKind::Unknown, CheckoutKind::Known))
}

/// Whether `command` can remove an untracked ignore file.
pub fn removes_untracked_files(command: &ParsedCommand) -> bool {
    get_subcommand(command) == "stash" && has_any_option(command, &["--include-untracked", "--all"])
}

fn parse_source(field: &Field) -> Option<CheckoutSource> {
    Some(CheckoutSource::Revision(field.get_single_text()?.to_owned()))
}

/// The directory that `git clone` derives from `url`.
fn get_clone_name(url: &str) -> String {
    let path = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    path.rsplit(['/', ':']).next().unwrap_or(path).trim_end_matches(".bundle").to_owned()
}
