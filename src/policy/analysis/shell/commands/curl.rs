//! `curl`, which expands `{a,b}` and `[1-9]` in the name of an uploaded file.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::fs::{AccessKind, FileAccess};

pub struct Curl;

impl CommandAnalyzer for Curl {
    fn find_command_accesses(&self, command: &ParsedCommand, _resolver: &mut PathResolver) -> Vec<FileAccess> {
        let uploads = command.arguments.options.iter().filter(|option| option.has_name("--upload-file"));
        let has_glob = uploads.filter_map(|option| option.get_value(&command.fields)).any(|file| {
            file.get_possible_texts().is_some_and(|texts| texts.iter().any(|text| text.contains(['{', '['])))
        });
        Vec::from_iter(has_glob.then(|| create_unnamed_access(AccessKind::Read)))
    }
}
