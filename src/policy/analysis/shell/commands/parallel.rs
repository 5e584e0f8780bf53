//! GNU `parallel`, which passes a command template to a shell for each input.

use super::analyzer::CommandAnalyzer;
use super::nested::NestedForm;
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::{Field, join_fields};
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, SourceText};

pub struct Parallel;

impl CommandAnalyzer for Parallel {
    /// The template ends at `:::`. An input replaces each `{}`, or is appended.
    fn rewrite_nested_command(&self, _arguments: &Arguments, fields: Vec<Field>) -> NestedForm {
        let template = fields.split(|field| field.text.starts_with(":::")).next().unwrap_or_default();
        let source = format!("{} {EXPANSION_PLACEHOLDER}", join_fields(template).replace("{}", "\0"));
        NestedForm::Source(SourceText::Posix(source))
    }
}
