//! `go`, whose linker flags can name a program to execute.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;

/// The options of `go tool link` that select the external linker, its flags and the archiver.
const EXECUTING_LINKER_FLAGS: [&str; 2] = ["-extld", "-extar"];

pub struct Go;

impl CommandAnalyzer for Go {
    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        let has_linker_program =
            |index: &usize| EXECUTING_LINKER_FLAGS.iter().any(|flag| command.fields[*index].text.contains(flag));
        (1..command.fields.len()).filter(has_linker_program).collect()
    }
}
