//! `jq`, whose filter can read the environment and load modules and data files.

use super::analyzer::CommandAnalyzer;
use super::script_text::get_script_text;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::NotReadOnlyReason;
use crate::policy::specs::ArgumentRole;
use crate::policy::syntax::shell::is_variable_name_char;

const FORBIDDEN_IDENTIFIERS: [&str; 5] = ["env", "ENV", "import", "include", "modulemeta"];

pub struct Jq;

impl CommandAnalyzer for Jq {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        for filter in command.iter_operands().filter(|operand| operand.role == ArgumentRole::Script) {
            if get_script_text(&filter.field).is_none_or(|text| has_forbidden_identifier(&text)) {
                return Err(NotReadOnlyReason::JqFilter(filter.field.as_ref().into()));
            }
        }
        Ok(())
    }
}

pub(super) fn has_forbidden_identifier(filter: &str) -> bool {
    // In a slice such as `.[0, env:]`, the identifier before the colon is not an object key.
    let subscript_offset =
        filter.match_indices('[').map(|(offset, _)| offset).find(|offset| !filter[offset + 1..].starts_with(']'));
    let mut occurrences = FORBIDDEN_IDENTIFIERS.iter().flat_map(|identifier| filter.match_indices(identifier));
    occurrences.any(|(offset, identifier)| {
        let (prefix, suffix) = (&filter[..offset], &filter[offset + identifier.len()..]);
        let is_field = (prefix.ends_with('.') && !prefix.ends_with(".."))
            || (prefix.ends_with("[\"") && suffix.starts_with("\"]"));
        let is_substring = prefix.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || suffix.starts_with(is_variable_name_char);
        let is_object_key = suffix.starts_with(':')
            && prefix.trim_end().ends_with(['{', ','])
            && subscript_offset.is_none_or(|subscript_offset| offset < subscript_offset);
        !(is_field || is_substring || is_object_key)
    })
}
