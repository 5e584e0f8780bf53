//! Shell source to `Script`.

pub mod bash;
pub mod powershell;
mod script;
mod word;

pub use script::{ControlOperator, Instruction, Redirect, Scope, Script, SimpleCommand, SourceText};
pub use word::{
    EXPANSION_PLACEHOLDER, ExpansionKind, Word, WordPart, has_deferred_code, is_variable_name, is_variable_name_char,
};
