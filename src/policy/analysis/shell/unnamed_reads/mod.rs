//! The reads whose paths are in an archive or a patch, and not in the command line.

mod archive;
mod patch;

use super::script::ScriptAnalysis;
use crate::policy::fs::FileSystemCache;
use crate::policy::specs::Attribute;

/// Must run after `propagate_changes`, which determines whether the script can replace a patch.
pub fn record_unnamed_reads(analysis: &mut ScriptAnalysis, fs_cache: &FileSystemCache) {
    let mut file_sets = Vec::new();
    for command in &analysis.commands {
        if command.arguments.has_attribute(Attribute::AppliesPatch) {
            file_sets.extend(patch::find_patch_reads(command, analysis, fs_cache));
        } else if command.arguments.attributes.contains_any(&[Attribute::Extracts, Attribute::RenamesMembers]) {
            file_sets.extend(archive::find_member_reads(command, analysis, fs_cache));
        }
    }
    analysis.file_sets.extend(file_sets);
}
