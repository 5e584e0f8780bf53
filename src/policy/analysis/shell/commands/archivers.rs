//! `7z` and `jar`, when they add files to an archive. Both follow symlinks, and read arguments from an `@file`.

use std::borrow::Cow;

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope, TreeRoots};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::traversal::{UnfilteredTree, WalkOptions};

pub struct SevenZip;

impl CommandAnalyzer for SevenZip {
    /// `7z` expands wildcards itself, and `-r` matches each operand in every directory.
    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        let arguments = &command.arguments;
        let is_pattern = |text: &String| text.starts_with('@') || text.contains(['*', '?']);
        let mut files = command.iter_operands().filter(|operand| operand.role == ArgumentRole::Read);
        let pattern = files.find(|file| file.field.get_possible_texts().is_some_and(|it| it.iter().any(is_pattern)));
        let index = pattern.map(|file| file.field_index).or(arguments.first_unlisted_index);
        index.map(|index| Err(command.format_field(index)))
    }

    fn build_traversal(&self, _command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_following_traversal())
    }
}

pub struct Jar;

impl CommandAnalyzer for Jar {
    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_attribute(Attribute::WritesArchive) || command.fields.iter().any(is_argument_file)
    }

    /// `-C directory` applies only to the operand that follows it.
    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        let (fields, arguments) = (&command.fields, &command.arguments);
        if let Some(index) = fields.iter().position(is_argument_file) {
            return Some(Err(command.format_field(index)));
        }
        let resolve_root = |index: usize| {
            let field = &fields[index];
            let mut options = arguments.options.iter().filter(|option| option.has_name("-C"));
            match options.find(|option| option.value_position.is_some_and(|(value_index, _)| value_index + 1 == index))
            {
                Some(option) => {
                    let path = format!("{}/{}", option.get_value(fields)?.get_single_text()?, field.get_single_text()?);
                    Some(Cow::Owned(Field::from_literal(&path)))
                }
                None => (field.is_literal() || field.get_value_set().is_some()).then_some(Cow::Borrowed(field)),
            }
        };
        let indexes = arguments.iter_positionals().map(|operand| operand.field_index);
        Some(indexes.map(|index| resolve_root(index).ok_or_else(|| command.format_field(index))).collect())
    }

    fn build_traversal(&self, _command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_following_traversal())
    }

    /// The operand after `-C` is otherwise resolved only in the working directory.
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let roots = self.list_tree_roots(command).filter(|_| self.reads_recursively(command)).and_then(Result::ok);
        let joined_roots = roots.iter().flatten().filter(|root| matches!(root, Cow::Owned(_)));
        joined_roots.flat_map(|root| resolver.resolve_field(root, AccessKind::Read, None)).collect()
    }
}

fn is_argument_file(field: &Field) -> bool {
    field.text.starts_with('@')
}

fn build_following_traversal() -> ProgramTraversal {
    (WalkOptions { follows_symlinks: true, ..WalkOptions::default() }, Box::new(UnfilteredTree))
}
