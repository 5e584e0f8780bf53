//! `seq`, which prints integers if its operands are integers.

use super::analyzer::{AccessContext, CommandAnalyzer};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;

pub struct Seq;

impl CommandAnalyzer for Seq {
    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        let is_integer = |operand: &Field| operand.is_dynamic_number() || operand.text.parse::<u32>().is_ok();
        (command.arguments.options.is_empty() && command.iter_operand_fields().all(is_integer))
            .then_some(Value::NumberList)
    }
}
