//! Projects a `CallAnalysis` to the public list of effects.

use std::fmt::Display;

use foldhash::{HashSet, HashSetExt};

use super::call::CallAnalysis;
use super::effect::{Action, Effect};
use super::sql;
use crate::policy::base::limits::MAX_LISTED_EFFECTS;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, normalize_path};

/// Lists commands, files, hosts and SQL objects, then the reasons that the list can be incomplete, without duplicates.
///
/// Speculative and implied file accesses are omitted, except `deciding_access`, on which the verdict depends.
/// `restricted_reads` are the effects of the restricted files that the call reads without naming them.
pub fn list_effects(
    analysis: &CallAnalysis,
    deciding_access: Option<&FileAccess>,
    restricted_reads: Vec<Effect>,
) -> Vec<Effect> {
    let mut commands = analysis.iter_commands().filter(|command| !command.is_speculative);
    let mut effects: Vec<_> = (commands.by_ref().take(MAX_LISTED_EFFECTS))
        .map(|command| Effect { action: Action::Run, target: command.to_string() })
        .collect();
    let mut accesses = analysis.iter_file_accesses().filter(|access| is_listed(access));
    effects.extend(accesses.by_ref().take(MAX_LISTED_EFFECTS).map(describe_access));
    effects.extend(restricted_reads.into_iter().take(MAX_LISTED_EFFECTS));
    let mut dynamic_host = analysis.find_dynamic_host();
    effects.extend(analysis.iter_host_results().filter_map(|result| match result {
        Ok(host) => Some(Effect { action: Action::Fetch, target: host.to_owned() }),
        Err(_) => dynamic_host.take().map(create_unknown_effect),
    }));
    effects.extend(analysis.iter_statements().flat_map(sql::list_effects));
    effects.extend(deciding_access.filter(|access| !is_listed(access)).map(|access| {
        let path = match &access.target {
            AccessTarget::Path(path) => format_path(path),
            AccessTarget::Dynamic(text) | AccessTarget::Replaced(text) => text.clone(),
        };
        create_unknown_effect(format_args!("it may access the path {path}"))
    }));
    effects.extend(analysis.get_incomplete_reason().map(create_unknown_effect));
    effects.extend(analysis.get_sql_incomplete_reason().map(create_unknown_effect));
    for (is_truncated, noun) in [(commands.next().is_some(), "commands"), (accesses.next().is_some(), "paths")] {
        if is_truncated {
            effects.push(create_unknown_effect(format_args!("only its first {MAX_LISTED_EFFECTS} {noun} are listed")));
        }
    }
    effects.extend(analysis.find_dynamic_program().map(create_unknown_effect));
    remove_duplicates(&mut effects);
    effects
}

fn is_listed(access: &FileAccess) -> bool {
    !access.is_implied && (access.is_certain || access.kind != AccessKind::Unknown)
}

fn describe_access(access: &FileAccess) -> Effect {
    let action = if access.kind == AccessKind::Write { Action::Write } else { Action::Read };
    match &access.target {
        AccessTarget::Path(path) => Effect { action, target: format_path(path) },
        AccessTarget::Dynamic(text) => create_unknown_effect(format_args!("the path {text} is computed at run time")),
        AccessTarget::Replaced(text) => {
            create_unknown_effect(format_args!("an earlier command can replace the path {text}"))
        }
    }
}

/// A path with `..` is not normalized, since `..` after a symlink does not cancel the preceding component.
fn format_path(path: &str) -> String {
    let path = if path.contains("..") { path.to_owned() } else { normalize_path(path) };
    if path.is_empty() { "/".to_owned() } else { path }
}

fn create_unknown_effect(reason: impl Display) -> Effect {
    Effect { action: Action::Unknown, target: reason.to_string() }
}

fn remove_duplicates(effects: &mut Vec<Effect>) {
    if effects.len() > 1 {
        let mut seen = HashSet::with_capacity(effects.len());
        let mut is_first = effects.iter().map(|effect| seen.insert(effect)).collect::<Vec<_>>().into_iter();
        effects.retain(|_| is_first.next() == Some(true));
    }
}
