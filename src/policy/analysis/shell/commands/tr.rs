//! `tr`, whose `-d` option keeps a number numeric, as in `wc -l | tr -d ' '`.

use super::analyzer::{AccessContext, CommandAnalyzer};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;

pub struct Tr;

impl CommandAnalyzer for Tr {
    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        (matches!(command.stdin, Some(Value::Number)) && command.fields.get(1)?.equals_literal("-d"))
            .then_some(Value::Number)
    }
}
