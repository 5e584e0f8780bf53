//! The remote and the branches of a `git push` that does not name them.

use super::printing::{get_subcommand, has_any_option, iter_subcommand_options};
use crate::policy::analysis::shell::arguments::ParsedOption;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::MAX_GIT_SETTINGS_COST;
use crate::policy::fs::FileSystemCache;
use crate::policy::git::{read_push_defaults, run_query};
use crate::policy::traversal::TraversalContext;

const BRANCH_CREATING_OPTIONS: [&str; 5] = ["-b", "-B", "--orphan", "--create", "--force-create"];

/// The fields that can name the current branch after `command`.
pub fn list_entered_branches(command: &ParsedCommand) -> Vec<Field> {
    let is_creation = |option: &&ParsedOption| BRANCH_CREATING_OPTIONS.iter().any(|name| option.has_name(name));
    let created = iter_subcommand_options(command).filter(is_creation).find_map(|it| it.get_value(&command.fields));
    match (get_subcommand(command), created) {
        ("checkout" | "switch", Some(branch)) => vec![branch.into_owned()],
        ("checkout" | "switch" | "symbolic-ref", _) => command.iter_operand_fields().cloned().collect(),
        ("branch", _) if has_any_option(command, &["--move", "-M"]) => command.iter_operand_fields().cloned().collect(),
        ("rebase", _) => command.iter_operand_fields().skip(1).cloned().collect(),
        _ => Vec::new(),
    }
}

/// Whether the `git push` can use a remote or a branch that `matches_rule` matches, and that no operand names.
pub fn may_push_by_default(
    command: &ParsedCommand,
    entered_branches: &[Field],
    matches_rule: &dyn Fn(&str) -> bool,
    fs_cache: &FileSystemCache,
) -> bool {
    let operands: Vec<_> = command.iter_operand_fields().map(|field| field.text.trim_start_matches('+')).collect();
    let refspecs = operands.get(1..).unwrap_or_default();
    let sources = refspecs.iter().filter(|it| !it.contains(':')).map(|&name| if name == "@" { "HEAD" } else { name });
    let pushes_current_branch = refspecs.is_empty() && !has_any_option(command, &["--tags"]);
    let mut sources: Vec<_> = sources.chain(pushes_current_branch.then_some("HEAD")).collect();
    for field in entered_branches.iter().filter(|_| sources.contains(&"HEAD")).collect::<Vec<_>>() {
        let Some(name) = field.get_single_text().filter(|name| *name != "-" && !name.contains('@')) else {
            return true;
        };
        // `git checkout --track origin/main` enters `main`.
        sources.extend([name].into_iter().chain(name.match_indices('/').map(|(offset, _)| &name[offset + 1..])));
    }
    command.directories.iter().any(|directory| {
        let Some(directory) = directory else { return sources.contains(&"HEAD") };
        let query = |context: &TraversalContext| read_push_defaults(directory, &sources, !refspecs.is_empty(), context);
        let Ok(defaults) = run_query(fs_cache, MAX_GIT_SETTINGS_COST, query) else { return true };
        let remotes = defaults.remotes.iter().filter(|_| operands.is_empty());
        defaults.branches.as_ref().is_none_or(|branches| branches.iter().chain(remotes).any(|name| matches_rule(name)))
    })
}
