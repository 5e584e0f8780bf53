//! Program-specific analysis that a spec cannot express: one `CommandAnalyzer` for each program or family.

mod analyzer;
mod arithmetic;
mod awk;
mod builtins;
mod cd;
mod compress;
mod date;
mod dbt;
mod dd;
mod echo;
mod env;
mod eval;
mod fd;
mod find;
pub(super) mod git;
mod jq;
mod kubectl;
mod ls;
mod make;
mod nested;
mod package_runners;
mod parallel;
mod path_printers;
mod printf;
mod ps;
mod registry;
mod script_text;
mod search;
mod sed;
mod seq;
mod shell_options;
mod shells;
mod snow_subcommands;
mod split;
mod sql_clients;
mod strings;
mod test;
mod tr;
mod unexpanded;
mod xargs;
mod zip;

pub use analyzer::{AccessContext, CommandAnalyzer, SqlText, StateChange, StateContext, VariableUpdate};
pub use nested::{NestedCommand, NestedCommands, NestedForm};
pub use package_runners::get_package_program;
pub use path_printers::convert_regex_to_glob;
pub use registry::find_analyzer;
pub use test::{is_file_test_operand, is_numeric_comparison, is_variable_test};
pub use unexpanded::{
    StateWrites, find_deferred_code, has_only_assignment_operands, may_change_directory, scan_state_writes,
};
