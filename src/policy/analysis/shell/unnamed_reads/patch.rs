//! The files that an unknown patch reads. It can copy or rename any file below its directory, and whether it applies
//! reveals the contents of that file.

use std::rc::Rc;

use crate::policy::analysis::shell::command::CommandAnalysis;
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::analysis::shell::writes::{is_patch_check, list_base_directories, list_patched_paths};
use crate::policy::fs::{AccessKind, FileSystemCache, WriteEffect};
use crate::policy::git::GitFileSet;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{FileSet, TreeWalk, UnfilteredTree, UnknownFiles, WalkOptions};

/// `command` has the attribute `applies-patch`.
pub fn find_patch_reads(
    command: &CommandAnalysis,
    analysis: &ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> Vec<Rc<dyn FileSet>> {
    let is_unknown = match is_patch_check(command) {
        true => may_write_patch(command, analysis) || list_patched_paths(command, fs_cache).is_none(),
        false => command.iter_file_accesses().any(|access| access.effect.as_deref() == Some(&WriteEffect::Unknown)),
    };
    // A binary patch and a three-way merge take a blob from the object store by its ID.
    let reads_objects =
        command.spec.has_attribute(Attribute::UsesRepository) && (is_unknown || command.arguments.has_option("--3way"));
    let mut file_sets = Vec::<Rc<dyn FileSet>>::new();
    for directory in list_base_directories(command, fs_cache).iter().filter(|_| is_unknown || reads_objects) {
        let Some(directory) = directory.clone() else { return vec![Rc::new(UnknownFiles(command.to_string()))] };
        if reads_objects {
            file_sets.push(Rc::new(GitFileSet::from_history(&directory)));
        }
        if is_unknown {
            let (roots, filter) = (vec![String::new()], Box::new(UnfilteredTree));
            file_sets.push(Rc::new(TreeWalk { directory, roots, options: WalkOptions::default(), filter }));
        }
    }
    file_sets
}

/// Whether a command other than a patch program, or a redirect, can write the file that `command` checks.
fn may_write_patch(command: &CommandAnalysis, analysis: &ScriptAnalysis) -> bool {
    let is_mutation = |other: &CommandAnalysis| {
        other.not_read_only_reason.is_some()
            && !other.is_transparent_wrapper()
            && !other.arguments.has_attribute(Attribute::AppliesPatch)
    };
    command.file_accesses.iter().any(|access| access.kind == AccessKind::Read)
        && (analysis.commands.iter().any(is_mutation)
            || analysis.redirects.iter().any(|redirect| redirect.value.kind == AccessKind::Write))
}
