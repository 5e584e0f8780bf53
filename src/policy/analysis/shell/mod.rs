//! Converts shell source into a `ScriptAnalysis`: its commands, file accesses, hosts and SQL.
//!
//! `interpreter` walks the instructions of a script, tracks a `ShellState`, and expands words into fields. Each command
//! is parsed by its spec into a `ParsedCommand`. The stages `accesses`, `side_effects`, `read_only`, `nested_commands`
//! and `output` each compute a value from it, and call its analyzer in `commands` for program-specific behavior.

mod accesses;
mod argument_parser;
mod arguments;
mod cache_directories;
mod changes;
mod command;
mod commands;
mod directories;
mod directory_change;
mod expand;
mod field;
mod glob;
mod interpreter;
mod listed_files;
mod listing;
mod lowering;
mod nested_commands;
mod output;
mod parsed_command;
mod paths;
mod read_only;
mod script;
mod side_effects;
mod state;
mod unnamed_reads;
mod urls;
mod value;
pub mod variables;
mod writes;

pub use argument_parser::AfterUnknownOption;
pub use arguments::{Arguments, Operand, OptionForm, ParsedOption};
pub use command::CommandAnalysis;
pub use directory_change::DirectoryChange;
pub use field::{Expansion, Field};
pub use parsed_command::get_program_name;
pub use script::ScriptAnalysis;
