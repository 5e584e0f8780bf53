//! `ps`, which prints the environment of each process with `e` or `-E`, and with `-e` if it falls back to BSD syntax.

use std::borrow::Cow;

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::arguments::{Arguments, ParsedOption};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::NotReadOnlyReason;

pub struct Ps;

impl CommandAnalyzer for Ps {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        let (fields, arguments) = (&command.fields, &command.arguments);
        let e_option = (arguments.find_option("-e"))
            .or_else(|| arguments.options.iter().find(|option| has_bsd_option_value(option, fields)));
        let unsafe_field = (command.iter_operand_fields().find(|operand| !is_safe_operand(operand)))
            .or_else(|| e_option.filter(|_| may_use_bsd_syntax(arguments)).map(|option| &fields[option.field_index]))
            .or_else(|| fields.iter().find(|field| may_name_environment_column(field)));
        unsafe_field.map_or(Ok(()), |field| Err(NotReadOnlyReason::PrintsEnvironment(field.into())))
    }
}

/// These options take no value in BSD syntax, where a value that contains `e` is a cluster of options.
fn has_bsd_option_value(option: &ParsedOption, fields: &[Field]) -> bool {
    let may_contain_e =
        |value: Cow<Field>| !value.has_numeric_placeholders() && (!value.is_literal() || value.text.contains('e'));
    matches!(option.name.as_str(), "-u" | "-g" | "-G" | "-C" | "-t")
        && option.get_value(fields).is_some_and(may_contain_e)
}

/// Whether `operand` is a list of process IDs, or a cluster of BSD options without `e`.
fn is_safe_operand(operand: &Field) -> bool {
    operand.is_dynamic_number()
        || operand.is_literal() && operand.text.chars().all(|c| c.is_ascii_digit() || "auxwfjlrcmv,".contains(c))
}

fn may_name_environment_column(field: &Field) -> bool {
    field.text.to_ascii_lowercase().contains("env") || (!field.is_literal() && field.abstract_value.is_none())
}

/// `ps` parses its arguments again with BSD syntax if they are invalid or conflict in POSIX syntax.
fn may_use_bsd_syntax(arguments: &Arguments) -> bool {
    let iter_names = || arguments.options.iter().map(|option| option.name.as_str());
    let is_standard_option = |name: &str| {
        matches!(name, "-e" | "-f" | "-F" | "-l" | "-w" | "-o" | "-p" | "-C" | "-L" | "-H") || name.starts_with("--")
    };
    let mixes_formats = arguments.has_option("-o") && iter_names().any(|name| matches!(name, "-f" | "-F" | "-l"));
    let mixes_threads_and_tree =
        arguments.has_option("-L") && (arguments.has_option("-H") || arguments.has_option("--forest"));
    !iter_names().all(is_standard_option) || mixes_formats || mixes_threads_and_tree || !arguments.operands.is_empty()
}
