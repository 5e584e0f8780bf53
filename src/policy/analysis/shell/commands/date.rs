//! `date`, whose operand is either an output format or a time to set.

use super::analyzer::{AccessContext, CommandAnalyzer};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;

pub struct Date;

impl CommandAnalyzer for Date {
    fn is_query_operand(&self, operand: &Field) -> bool {
        operand.get_literal_prefix().starts_with('+')
    }

    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        command.iter_operand_fields().next()?.equals_literal("+%s").then_some(Value::Number)
    }
}
