//! `ls`.

use super::analyzer::{AccessContext, CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::path_printers::build_operand_listing;
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions};

pub struct Ls;

impl CommandAnalyzer for Ls {
    fn build_traversal(&self, command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command))
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        // `ls -a` also prints `..`.
        if command.arguments.has_option("-a") {
            return None;
        }
        Some(Listing { omits_root_prefix: true, ..build_operand_listing(command, self, context, "")? })
    }
}

#[derive(Debug)]
struct LsFilter {
    includes_hidden: bool,
    /// `-d`
    lists_operands: bool,
}

fn build_traversal(command: &ParsedCommand) -> ProgramTraversal {
    let filter = LsFilter {
        includes_hidden: command.arguments.has_attribute(Attribute::IncludesHidden),
        lists_operands: command.arguments.has_attribute(Attribute::ListsOperands),
    };
    (WalkOptions { max_depth: Some(1), ..WalkOptions::default() }, Box::new(filter))
}

impl TreeFilter for LsFilter {
    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        Selection { is_included: self.includes_hidden || !entry.is_hidden(), is_entered: false }
    }

    fn select_root(&self, root: &TreeEntry) -> Selection {
        Selection { is_included: self.lists_operands || !root.is_directory(), is_entered: !self.lists_operands }
    }

    fn may_include_symlinks(&self) -> bool {
        true
    }
}
