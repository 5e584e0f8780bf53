//! Matches the `Bash(…)` pattern of a deny or ask rule against a script.

use super::command::CommandMatcher;
use crate::policy::analysis::shell::{CommandAnalysis, ScriptAnalysis};
use crate::policy::base::{Match, wildcard};
use crate::policy::fs::FileSystemCache;
use crate::policy::rules::shell::{CommandPattern, Interpretation, RestrictionPattern, compact_text};

/// The result with the command that produced it. The command is `None` for a match on the script's text.
type ScriptMatch<'s> = (Match, Option<&'s CommandAnalysis>);

const NO_MATCH: ScriptMatch = (Match::No, None);

pub fn match_script<'s>(
    pattern: &RestrictionPattern,
    script: &'s ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> ScriptMatch<'s> {
    // `max_by_key` returns the last maximum, so reversing prefers the pattern as written.
    let results = pattern.interpretations.iter().rev().map(|it| match_interpretation(it, script, fs_cache));
    results.max_by_key(|(result, _)| *result).unwrap_or(NO_MATCH)
}

fn match_interpretation<'s>(
    interpretation: &Interpretation,
    script: &'s ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> ScriptMatch<'s> {
    let results = interpretation.commands.iter().map(|alternatives| find_command(alternatives, script, fs_cache));
    let command_match = results.min_by_key(|(result, _)| *result).unwrap_or(NO_MATCH);
    let matches_text =
        |pattern: &str| wildcard::matches_text(pattern, script.compact_text.get_or_init(|| compact_text(&script.text)));
    match &interpretation.text_pattern {
        Some((pattern, result)) if *result > command_match.0 && matches_text(pattern) => (*result, None),
        _ => command_match,
    }
}

/// Returns the first command with the best result for any of `alternatives`.
fn find_command<'s>(
    alternatives: &[CommandPattern],
    script: &'s ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> ScriptMatch<'s> {
    let is_candidate_group = |indexes: &&Vec<usize>| {
        let command = &script.commands[indexes[0]];
        alternatives.iter().any(|pattern| CommandMatcher { pattern, command, fs_cache }.can_match_program())
    };
    let mut best_match = NO_MATCH;
    for &index in script.group_by_program().iter().filter(is_candidate_group).flatten() {
        let command = &script.commands[index];
        let results = alternatives.iter().map(|pattern| match_with_ancestors(pattern, command, script, fs_cache));
        match results.max().unwrap_or(Match::No).min(if command.is_speculative { Match::Maybe } else { Match::Yes }) {
            Match::Yes => return (Match::Yes, Some(command)),
            result if result > best_match.0 => best_match = (result, Some(command)),
            _ => {}
        }
    }
    best_match
}

fn match_with_ancestors(
    pattern: &CommandPattern,
    command: &CommandAnalysis,
    script: &ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> Match {
    let result = CommandMatcher { pattern, command, fs_cache }.match_command();
    let Some(pattern) = &pattern.ancestor else { return result };
    let get_parent = |command: &CommandAnalysis| command.parent_index.map(|index| &script.commands[index]);
    let ancestors = std::iter::successors(get_parent(command), |command| get_parent(command));
    let ancestor_results = ancestors.map(|command| CommandMatcher { pattern, command, fs_cache }.match_command());
    result.and_then(|| ancestor_results.max().unwrap_or(Match::No))
}
