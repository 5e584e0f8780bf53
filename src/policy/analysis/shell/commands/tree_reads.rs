//! Selects the traversal of a command, and records the trees whose files it reads.

use std::rc::Rc;

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope};
use crate::policy::analysis::shell::field::{Expansion, Field};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::analysis::shell::urls::find_remote_host;
use crate::policy::base::Platform;
use crate::policy::fs::{FileKind, FileSystemCache};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::traversal::{TreeWalk, UnfilteredTree, UnknownFiles, WalkOptions};

/// `directory` is one of the command's working directories, and `roots` are its path operands.
pub fn create_walk(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    directory: String,
    roots: Vec<String>,
    fs_cache: &FileSystemCache,
) -> TreeWalk {
    let scope = TraversalScope { directory: &directory, roots: &roots, fs_cache };
    let (options, filter) = (analyzer.build_traversal(command, &scope))
        .unwrap_or_else(|| build_unfiltered_traversal(command, fs_cache.environment.platform));
    TreeWalk { directory, roots, options, filter }
}

fn build_unfiltered_traversal(command: &ParsedCommand, platform: Platform) -> ProgramTraversal {
    // BSD `cp -r`, unlike `cp -R`, copies the targets of symlinks.
    let is_bsd_copy = platform == Platform::MacOs && command.arguments.options.iter().any(|option| option.name == "-r");
    let follows_symlinks = command.arguments.has_attribute(Attribute::FollowsSymlinks) || is_bsd_copy;
    (WalkOptions { follows_symlinks, ..WalkOptions::default() }, Box::new(UnfilteredTree))
}

/// Records a file set for each working directory of a command that reads the files below its operands.
pub fn record_tree_reads(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer, resolver: &mut PathResolver) {
    let arguments = &command.arguments;
    if !analyzer.reads_recursively(command)
        || command.spec.has_attribute(Attribute::UsesRepository)
        || command.reads_only_metadata()
        || !resolver.has_budget()
    {
        return;
    }
    let fields: Vec<_> = match analyzer.list_tree_roots(command) {
        Some(Ok(fields)) => fields,
        Some(Err(argument)) => return resolver.record_file_set(Rc::new(UnknownFiles(argument))),
        None if !arguments.spec.roles().contains(&ArgumentRole::Read) => return,
        None => command.iter_operands().filter(|it| it.role == ArgumentRole::Read).map(|it| it.field).collect(),
    };
    let is_local =
        |field: &&Field| !arguments.has_attribute(Attribute::RemoteOperands) || find_remote_host(field).is_none();
    let mut roots = Vec::new();
    // A field whose texts are unknown has a dynamic file access, which no pattern allows.
    for field in fields.iter().map(AsRef::as_ref).filter(is_local) {
        let values = field.get_value_set();
        match field.get_possible_texts() {
            Some(texts) => roots.extend(texts.iter().filter(|text| !matches!(text.as_str(), "" | "-")).cloned()),
            None => roots.extend(values.iter().flat_map(|values| &values.roots).map(|(root, _)| root.clone())),
        }
        resolver.record_listed_files(field);
    }
    let may_have_no_root = command.has_conflicting_modes()
        || arguments.has_option("--recurse-patterns")
        || fields.iter().all(|field| field.expansion == Expansion::Split);
    if may_have_no_root && command.defaults_to_cwd() {
        roots.push(String::new());
    }
    for directory in command.directories.iter().filter(|_| !roots.is_empty()) {
        // Only the absolute roots are known in an unknown directory.
        let known_roots: Vec<_> =
            roots.iter().filter(|root| directory.is_some() || root.starts_with('/')).cloned().collect();
        let (directory, fs_cache) = (directory.clone().unwrap_or_default(), resolver.fs_cache);
        let get_kind = |root: &String| fs_cache.get_target_kind(&fs_cache.environment.join_path(&directory, root));
        if known_roots.iter().all(|root| matches!(get_kind(root), Some(FileKind::File | FileKind::Missing))) {
            continue;
        }
        let walk = create_walk(command, analyzer, directory, known_roots, fs_cache);
        resolver.record_file_set(Rc::new(walk));
    }
}
