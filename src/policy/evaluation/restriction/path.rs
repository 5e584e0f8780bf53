//! Matches the path pattern of a deny or ask rule against a file access.

use super::tree_write::{can_move_match, can_write_match};
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::Match;
use crate::policy::base::limits::{FILTER_MATCH_COST, PATH_MATCH_BYTES_PER_STEP, TRAVERSAL_MATCH_COST};
use crate::policy::fs::{
    AccessKind, Environment, FileAccess, FileKind, ResolvedPath, WriteEffect, strip_directory_prefix,
};
use crate::policy::rules::{PathGlob, PathPattern};

pub fn match_access(pattern: &PathPattern, is_write_rule: bool, access: &FileAccess, analysis: &CallAnalysis) -> Match {
    let max_match = match (is_write_rule, access.kind) {
        // `test -f .env` does not output the file's contents, so an approver can allow it.
        (false, AccessKind::Metadata) if analysis.is_shell() => Match::Maybe,
        (_, AccessKind::Unknown)
        | (true, AccessKind::Write)
        | (false, AccessKind::Metadata | AccessKind::ReadWithoutOutput | AccessKind::Read) => Match::Yes,
        // A command that modifies a file can also print it, or move it to a readable path.
        (false, AccessKind::Write) if analysis.is_shell() && !access.target.is_dynamic() => Match::Maybe,
        _ => Match::No,
    };
    max_match.and_then(|| match_target(pattern, is_write_rule, access, analysis))
}

fn match_target(pattern: &PathPattern, is_write_rule: bool, access: &FileAccess, analysis: &CallAnalysis) -> Match {
    let fs_cache = analysis.fs_cache;
    let path = access.resolve_path(fs_cache);
    if fs_cache.consume_budget(1 + path.written.len() / PATH_MATCH_BYTES_PER_STEP).is_none() {
        return Match::Maybe;
    }
    if matches_any_alias(pattern, path, fs_cache.environment) {
        return if access.is_certain { Match::Yes } else { Match::Maybe };
    }
    if !path.is_resolved() {
        // A dynamic field counts as a path only if the program is known to print or modify it.
        let is_path = !access.target.is_dynamic() || matches!(access.kind, AccessKind::Read | AccessKind::Write);
        return Match::from_possibility(is_path);
    }
    if access.kind == AccessKind::Write {
        let can_match = if is_write_rule { can_write_match } else { can_move_match };
        if can_match(pattern, access, fs_cache) {
            return Match::Maybe;
        }
        // Extracting an archive or applying a patch does not read the files that it replaces.
        if access.effect.as_deref() == Some(&WriteEffect::Unknown) {
            return Match::No;
        }
    }
    Match::from_possibility(access.traversal.is_some() && can_traversal_match(pattern, access, analysis))
}

fn can_traversal_match(pattern: &PathPattern, access: &FileAccess, analysis: &CallAnalysis) -> bool {
    let fs_cache = analysis.fs_cache;
    let filter_cost: usize = access.iter_filters().map(|filter| FILTER_MATCH_COST + filter.len()).sum();
    if fs_cache.consume_budget(TRAVERSAL_MATCH_COST + filter_cost).is_none() {
        return true;
    }
    let environment = fs_cache.environment;
    // Inside `cwd`, listing names is not a read, and `evaluation::recursive` matches the files of a recursive read.
    let is_read_in_cwd =
        |root: &str| access.kind != AccessKind::Write && environment.strip_cwd_alias_prefix(root).is_some();
    let has_file_set = matches!(access.kind, AccessKind::Read | AccessKind::ReadWithoutOutput)
        && access.traversal.as_ref().is_some_and(|traversal| !traversal.skips_git_directory)
        && analysis.iter_file_sets().next().is_some();
    // Elsewhere it matches them too, unless the restricted path is missing, since another process can create it.
    let is_traversed =
        |base: &str| has_file_set && fs_cache.get_file_kind(base).is_some_and(|it| it != FileKind::Missing);
    let contains_base_directory = |root: &str, glob: &PathGlob| {
        let base = glob.base_directory.as_ref().filter(|_| glob.components.len() == 1);
        base.is_some_and(|base| strip_directory_prefix(root, base).is_some() && !is_traversed(base))
    };
    let is_selected = |glob: &PathGlob| !glob.example_name.is_empty() && access.filters_select_name(&glob.example_name);
    let mut roots = access.resolve_path(fs_cache).aliases.iter().filter(|root| !is_read_in_cwd(root));
    roots.any(|root| pattern.globs.iter().any(|glob| contains_base_directory(root, glob)))
        || access.get_filter_examples(fs_cache).iter().any(|example| matches_any_alias(pattern, example, environment))
        || (access.kind == AccessKind::Read
            && access.iter_filters().next().is_some()
            && pattern.globs.iter().any(is_selected))
}

fn matches_any_alias(pattern: &PathPattern, path: &ResolvedPath, environment: &Environment) -> bool {
    let mut globs = pattern.globs.iter().filter(|glob| glob.bigram_bits & !path.bigram_bits == 0);
    globs.any(|glob| path.aliases.iter().any(|alias| matches_alias(glob, alias, environment)))
}

/// `alias` is folded like an element of `ResolvedPath::aliases`.
pub fn matches_alias(glob: &PathGlob, alias: &str, environment: &Environment) -> bool {
    match glob.base_directory {
        // An unanchored glob does not match the ancestors of `cwd`.
        None => glob.matches_path(environment.strip_cwd_alias_prefix(alias).unwrap_or(alias)),
        Some(_) => glob.matches_path(alias),
    }
}
