//! Helpers for programs that print paths, and for those that pass printed paths to a nested command.

use std::rc::Rc;

use super::analyzer::{AccessContext, CommandAnalyzer};
use super::tree_reads::create_walk;
use crate::policy::analysis::shell::field::{Expansion, Field, ValueSet};
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::LISTED_PATH_COPY_COST;
use crate::policy::fs::FileSystemCache;
use crate::policy::specs::{ArgumentRole, Attribute};

/// The listing of the path operands. `default_root` is the prefix that the program prints if it has none.
pub fn build_operand_listing(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    context: &AccessContext,
    default_root: &str,
) -> Option<Listing> {
    let arguments = &command.arguments;
    let (mut roots, mut has_operand, mut has_certain_operand) = (Vec::new(), false, false);
    for operand in command.iter_operands() {
        if matches!(operand.role, ArgumentRole::Read | ArgumentRole::Metadata) {
            roots.extend_from_slice(operand.field.get_possible_texts().filter(|_| !operand.field.has_tilde)?);
            has_operand = true;
            has_certain_operand |= operand.field.expansion != Expansion::Split;
        }
    }
    if !has_certain_operand && command.defaults_to_cwd() {
        roots.push(default_root.to_owned());
    } else if !has_operand {
        // Without a path to search, `grep -l` prints `(standard input)`.
        return None;
    }
    let create_directory_walk = |directory: &Option<String>| {
        Some(create_walk(command, analyzer, directory.clone()?, roots.clone(), context.fs_cache))
    };
    Some(Listing {
        walks: command.directories.iter().map(create_directory_walk).collect::<Option<Vec<_>>>()?.into(),
        traversal: context.file_accesses.iter().find_map(|access| access.traversal.clone()),
        is_nul_terminated: arguments.has_attribute(Attribute::NulTerminated),
        ..Listing::default()
    })
}

/// An approximation that is only precise enough to detect a search for a protected file name.
pub fn convert_regex_to_glob(regex: &str) -> String {
    let name = regex.replace(".*", "*").replace(['\\', '^', '$'], "");
    if name == "." { "*".to_owned() } else { format!("*{name}*") }
}

pub fn consume_copy_cost(paths: &ValueSet, fs_cache: &FileSystemCache) -> Option<()> {
    fs_cache.consume_budget(LISTED_PATH_COPY_COST * (paths.texts.len() + paths.roots.len()))
}

/// Replaces `token` in each of `fields` with one of `paths`, or with any text once the step budget is empty.
pub fn substitute_paths(
    fields: &[Field],
    token: &str,
    paths: Option<&Rc<ValueSet>>,
    fs_cache: &FileSystemCache,
) -> Vec<Field> {
    let substitute_field = |field: &Field| {
        let paths = paths.filter(|paths| field.text.contains(token) && consume_copy_cost(paths, fs_cache).is_some());
        field.replace_token(token, paths)
    };
    fields.iter().map(substitute_field).collect()
}
