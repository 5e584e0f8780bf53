//! `dd`, whose operands `if=` and `of=` name its files.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::fs::{AccessKind, FileAccess};

const OUTPUT_PREFIX: &str = "of=";

pub struct Dd;

impl CommandAnalyzer for Dd {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        for operand in command.iter_operand_fields() {
            let prefix = operand.get_literal_prefix();
            if prefix.starts_with(OUTPUT_PREFIX) {
                accesses.extend(resolver.resolve_field(
                    &operand.skip_bytes(OUTPUT_PREFIX.len()),
                    AccessKind::Write,
                    None,
                ));
            } else if !operand.is_literal() && OUTPUT_PREFIX.starts_with(prefix) {
                accesses.push(create_unnamed_access(AccessKind::Write));
            }
        }
        accesses.iter_mut().for_each(|access| access.is_certain = false);
        accesses
    }
}
