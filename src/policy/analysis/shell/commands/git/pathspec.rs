//! The file accesses of revisions and pathspecs.

use super::repository::{may_leave_repository, resolve_from_root};
use super::revision::{is_relative_tree_path, iter_range_ends, iter_tree_paths};
use crate::policy::analysis::shell::field::{AbstractValue, Field};
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, Traversal};
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;

/// A path without its revision prefix or its `:(magic)` signature.
enum Pathspec<'a> {
    /// The text has no `:` that is Git syntax.
    WithoutPrefix(&'a str),
    FromWorkingDirectory(&'a str),
    FromRoot(&'a str),
    Excluded,
    /// It matches case-insensitively, or by an attribute.
    Unsupported,
}

/// Git interprets `field` as a path if `is_path` is set or the file exists. `HEAD:x` and `:/x` also contain a path.
pub fn resolve_revision(
    field: &Field,
    is_path: bool,
    kind: AccessKind,
    traversal: Option<&Traversal>,
    resolver: &mut PathResolver,
) -> Vec<FileAccess> {
    let mut accesses = Vec::new();
    let is_from_listing = field.get_value_set().is_some_and(|values| !values.roots.is_empty());
    let Some(texts) = field.get_possible_texts().filter(|_| !is_from_listing) else {
        return if is_dynamic_revision(field, resolver) {
            accesses
        } else {
            resolver.resolve_field(field, kind, traversal)
        };
    };
    // A pattern can select files that `field` does not name.
    let pattern_kind = if kind == AccessKind::Write { kind } else { AccessKind::Read };
    let is_certain = field.is_literal();
    for text in texts {
        if !text.starts_with(':') && (is_path || may_leave_repository(text) || resolver.may_exist(text)) {
            resolver.push_accesses(text, kind, traversal, is_certain, &mut accesses);
        }
        let mut pathspecs = parse_pathspecs(text);
        if pathspecs.is_empty() {
            pathspecs.push(Pathspec::WithoutPrefix(text));
        }
        for pathspec in pathspecs {
            let path = match pathspec {
                Pathspec::Excluded => continue,
                Pathspec::Unsupported => {
                    accesses.push(FileAccess::new(pattern_kind, AccessTarget::Dynamic(text.clone())));
                    continue;
                }
                Pathspec::FromWorkingDirectory(path) => {
                    resolver.push_accesses(path, kind, traversal, is_certain, &mut accesses);
                    path
                }
                Pathspec::FromRoot(path) => {
                    accesses.extend(resolve_from_root(path, kind, traversal, is_certain, resolver));
                    path
                }
                Pathspec::WithoutPrefix(path) => path,
            };
            if path.contains(['*', '?', '[']) {
                let traversal = Traversal { filters: vec![path.to_owned()], ..traversal.cloned().unwrap_or_default() };
                resolver.push_accesses(".", pattern_kind, Some(&traversal), false, &mut accesses);
            }
        }
    }
    accesses
}

/// `origin/$(git branch --show-current)` is a revision unless a directory `origin` exists.
fn is_dynamic_revision(field: &Field, resolver: &PathResolver) -> bool {
    let is_remote_branch = |(remote, branch): (&str, &str)| {
        !remote.is_empty()
            && !branch.contains('/')
            && !remote.contains(EXPANSION_PLACEHOLDER)
            && !resolver.may_exist(remote)
    };
    matches!(field.abstract_value, Some(AbstractValue::Revision | AbstractValue::Number))
        && !field.text.contains(':')
        && field.text.split_once('/').is_none_or(is_remote_branch)
}

/// The paths that follow a magic signature or a revision in `text`. A range such as `a:x..b:y` has several.
fn parse_pathspecs(text: &str) -> Vec<Pathspec<'_>> {
    let convert_path = |(_, path)| match is_relative_tree_path(path) {
        true => Pathspec::FromWorkingDirectory(path),
        false => Pathspec::FromRoot(path),
    };
    match parse_magic_pathspec(text) {
        Some(pathspec) => vec![pathspec],
        None if !text.contains(':') => Vec::new(),
        None => iter_range_ends(text).flat_map(iter_tree_paths).map(convert_path).collect(),
    }
}

fn parse_magic_pathspec(text: &str) -> Option<Pathspec<'_>> {
    if let Some((magic, path)) = text.strip_prefix(":(").and_then(|rest| rest.split_once(')')) {
        let has_magic = |name: &str| magic.split(',').any(|word| word == name);
        return Some(match () {
            _ if has_magic("exclude") => Pathspec::Excluded,
            _ if !magic.split(',').all(|word| matches!(word, "top" | "glob" | "literal" | "")) => Pathspec::Unsupported,
            _ if has_magic("top") => Pathspec::FromRoot(path),
            _ => Pathspec::FromWorkingDirectory(path),
        });
    }
    if let Some(rest) = text.strip_prefix(':').filter(|rest| rest.starts_with(['/', '!', '^'])) {
        let path = rest.trim_start_matches(['/', '!', '^']);
        let is_excluded = rest[..rest.len() - path.len()].contains(['!', '^']);
        return Some(if is_excluded { Pathspec::Excluded } else { Pathspec::FromRoot(path.trim_start_matches(':')) });
    }
    None
}
