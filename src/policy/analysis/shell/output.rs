//! Predicts the output of a read-only command, for the commands that consume it.

use std::rc::Rc;

use super::commands::{AccessContext, CommandAnalyzer};
use super::parsed_command::ParsedCommand;
use super::value::Value;
use crate::policy::specs::Attribute;

pub fn predict_output(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    context: &AccessContext,
) -> Option<Value> {
    if command.arguments.first_dynamic_index.is_some() {
        return None;
    }
    analyzer.predict_output(command, context).or_else(|| derive_from_spec(command, analyzer, context))
}

fn derive_from_spec(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer, context: &AccessContext) -> Option<Value> {
    let arguments = &command.arguments;
    let has_file_operand = || arguments.iter_positionals().any(|operand| operand.role.reads_contents());
    let mut format_options = (arguments.options.iter())
        .filter(|option| !option.has_attribute(Attribute::PreservesLines) && !option.has_attribute(Attribute::Ignored));
    if command.copies_stdin() {
        return command.stdin.clone();
    }
    if arguments.has_attribute(Attribute::PrintsCount) {
        let prints_one_number = format_options.count() == 1
            && !has_file_operand()
            && !arguments.attributes.contains_any(&[Attribute::Recursive, Attribute::PrintsPaths]);
        return prints_one_number.then_some(Value::Number);
    }
    if arguments.first_unlisted_index.is_some() || format_options.next().is_some() {
        return None;
    }
    match &command.stdin {
        _ if arguments.has_attribute(Attribute::PrintsPaths) => {
            Some(Value::Paths(Rc::new(analyzer.build_listing(command, context)?)))
        }
        Some(Value::Paths(listing)) if arguments.has_attribute(Attribute::LineFilter) => {
            let reads_only_stdin = !has_file_operand()
                && !arguments.has_attribute(Attribute::DefaultsToCwd)
                && arguments.iter_positionals().count() <= 1;
            (reads_only_stdin && !listing.is_nul_terminated).then(|| Value::Paths(Rc::clone(listing)))
        }
        _ => None,
    }
}
