//! Separates the revisions of a Git command from its pathspecs.

use super::mutations::ScriptMutations;
use super::revision::{find_object_id, find_object_name, is_relative_tree_path, iter_range_ends, iter_tree_paths};
use crate::policy::analysis::shell::arguments::Operand;
use crate::policy::analysis::shell::field::{AbstractValue, Expansion, Field};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::fs::{FileKind, FileSystemCache};
use crate::policy::git::ObjectName;
use crate::policy::specs::ArgumentRole;
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;

/// A pathspec that selects the entire work tree.
pub const ROOT_PATHSPEC: &str = ":/";

/// The operands that are revisions if there is no `--`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RevisionOperands {
    None,
    First,
    /// Those before the first that names a file or has a wildcard.
    UntilPath,
}

#[derive(Default)]
pub struct GitOperands {
    pub pathspecs: Vec<String>,
    /// The index entries that Git would read in place of a pathspec, as it reads `!a` for `:!a`.
    pub shadowing_entries: Vec<String>,
    /// A literal pathspec for the path of each `revision:path`.
    pub tree_pathspecs: Vec<String>,
    /// Some revision has no path.
    pub has_commit: bool,
    pub object_names: Vec<ObjectName>,
    /// A `--` precedes the pathspecs.
    pub has_separator: bool,
    /// Without `--`, some operand is or can be a pathspec.
    pub has_unseparated_path: bool,
    /// Some operand that is counted as a revision can instead be a pathspec.
    pub has_ambiguous_operand: bool,
    /// The index of a field whose value is unknown, and can be any object.
    pub unknown_index: Option<usize>,
}

pub struct OperandClassifier<'a> {
    pub command: &'a ParsedCommand,
    pub revision_operands: RevisionOperands,
    /// Whether the command prints the files of a tree that an object ID names.
    pub reads_trees: bool,
    pub mutations: ScriptMutations,
    pub fs_cache: &'a FileSystemCache<'a>,
}

impl OperandClassifier<'_> {
    pub fn classify_operands(&self) -> GitOperands {
        let (fields, arguments) = (&self.command.fields, &self.command.arguments);
        let (patterns, operands): (Vec<&Operand>, Vec<_>) =
            arguments.iter_positionals().partition(|operand| operand.role == ArgumentRole::Pattern);
        // In `git grep -- pattern HEAD -- src`, the first `--` only ends the options.
        let separator_index = match patterns.first() {
            Some(pattern) if pattern.follows_separator => {
                operands.iter().map(|it| it.field_index).find(|&index| fields[index].equals_literal("--"))
            }
            _ => arguments.separator_index,
        };
        let mut result = GitOperands { has_separator: separator_index.is_some(), ..GitOperands::default() };
        let mut follows_path = false;
        for (position, operand) in operands.iter().enumerate().filter(|(_, it)| Some(it.field_index) != separator_index)
        {
            let field = &fields[operand.field_index];
            let is_path = match (self.revision_operands, separator_index) {
                (RevisionOperands::None, _) => true,
                (RevisionOperands::First, _) => position > 0,
                (RevisionOperands::UntilPath, Some(index)) => index < operand.field_index,
                (RevisionOperands::UntilPath, None) => follows_path || (!operand.may_be_value && self.is_path(field)),
            };
            follows_path = is_path;
            result.has_unseparated_path |= is_path && separator_index.is_none();
            if is_path && !operand.may_be_value {
                add_pathspecs(field, &mut result.pathspecs);
            } else {
                self.add_possible_revision(operand, &mut result);
            }
        }
        if result.has_ambiguous_operand && !result.pathspecs.is_empty() {
            result.pathspecs.push(ROOT_PATHSPEC.to_owned());
        }
        result
    }

    /// Whether `text` names a file, for each possible working directory.
    fn iter_file_existence(&self, text: &str) -> impl Iterator<Item = bool> {
        self.command.directories.iter().flatten().map(move |directory| {
            let kind = self.fs_cache.get_file_kind(&self.fs_cache.environment.join_path(directory, text));
            kind.is_some_and(|kind| kind != FileKind::Missing)
        })
    }

    /// Git rejects an operand that is both a file and a revision, unless the revision has an operator.
    fn is_path(&self, field: &Field) -> bool {
        // The name of a file that another command removes is parsed as a revision.
        let is_file =
            |text: &str| !self.mutations.may_remove_files && self.iter_file_existence(text).all(|exists| exists);
        let is_path_text =
            |text: &String| !text.contains([':', '^', '{']) && (text.contains(['*', '?', '[']) || is_file(text));
        field.expansion != Expansion::Split
            && field.get_possible_texts().is_some_and(|texts| !texts.is_empty() && texts.iter().all(is_path_text))
    }

    fn add_possible_revision(&self, operand: &Operand, result: &mut GitOperands) {
        let field = &self.command.fields[operand.field_index];
        let is_from_listing = field.get_value_set().is_some_and(|values| !values.roots.is_empty());
        let texts = match (field.get_possible_texts(), &field.abstract_value) {
            (Some(texts), _) => texts,
            (None, Some(AbstractValue::Revision | AbstractValue::Number)) => std::slice::from_ref(&field.text),
            _ => return result.unknown_index = Some(operand.field_index),
        };
        result.has_unseparated_path |= is_from_listing || operand.may_be_value;
        // A listing can be empty, which selects the default revision.
        result.has_commit |= is_from_listing;
        for text in texts {
            let is_magic = [":(", ":!", ":^"].iter().any(|prefix| text.starts_with(prefix)) || text == ROOT_PATHSPEC;
            result.has_unseparated_path |= is_magic;
            if is_magic && field.is_literal() && !operand.may_be_value && !result.has_separator {
                result.pathspecs.push(text.clone());
                result.shadowing_entries.push(text[1..].to_owned());
                continue;
            }
            if !result.has_separator && (is_magic || self.may_be_pathspec(text)) {
                (result.has_commit, result.has_unseparated_path, result.has_ambiguous_operand) = (true, true, true);
            }
            // Another command can create a file with this name.
            result.has_ambiguous_operand |=
                !result.has_separator && self.mutations.has_mutating_command && !text.starts_with("HEAD");
            iter_range_ends(text).for_each(|revision| self.add_revision(revision, result));
        }
    }

    /// Whether Git can take `text` as a pathspec, although it can also be a revision, as `:/text` and `*[!:]` can.
    fn may_be_pathspec(&self, text: &str) -> bool {
        let before_colon = text.split(':').next().unwrap_or(text);
        text.starts_with(ROOT_PATHSPEC)
            || before_colon.contains(['*', '?', '['])
            || text.split('/').any(|name| name == "..")
            || self.iter_file_existence(text).any(|exists| exists)
    }

    fn add_revision(&self, text: &str, result: &mut GitOperands) {
        let mut add_object_name = |revision: &str, reads_tree: bool| {
            // A substitution that fails expands to nothing.
            let revision = revision.replace(EXPANSION_PLACEHOLDER, "");
            let hex_prefix = find_object_id(&revision).map(str::to_owned);
            let text = find_object_name(&revision).map(str::to_owned);
            result.object_names.extend(text.map(|text| ObjectName { text, hex_prefix, reads_tree }));
        };
        // `:/text` searches the commit messages.
        let tree_paths: Vec<_> = iter_tree_paths(text).filter(|_| !text.starts_with(":/")).collect();
        if tree_paths.is_empty() {
            add_object_name(text, self.reads_trees);
            result.has_commit = true;
        }
        for (revision, path) in tree_paths {
            add_object_name(revision, true);
            result.tree_pathspecs.push(match path {
                _ if path.contains(EXPANSION_PLACEHOLDER) => ROOT_PATHSPEC.to_owned(),
                _ if is_relative_tree_path(path) => format!(":(literal){path}"),
                _ => format!(":(top,literal){}", path.trim_end_matches('/')),
            });
        }
    }
}

/// A field that can expand to nothing, or to an exclusion, selects the entire work tree.
fn add_pathspecs(field: &Field, pathspecs: &mut Vec<String>) {
    let is_reliable = |texts: &&[String]| {
        field.is_literal()
            || (field.expansion != Expansion::Split && !texts.is_empty() && !texts.iter().any(|it| it.starts_with(':')))
    };
    match field.get_possible_texts().filter(is_reliable) {
        Some(texts) if !(field.has_tilde && field.text.starts_with('~')) => pathspecs.extend_from_slice(texts),
        _ => pathspecs.push(ROOT_PATHSPEC.to_owned()),
    }
}
