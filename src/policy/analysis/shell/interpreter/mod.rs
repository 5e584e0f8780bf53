//! Abstract interpretation of a script: tracks the shell state through its instructions, and records their effects.

mod context;
mod flow;
mod git_commands;
mod instructions;
mod invocation;
mod loops;
mod simple_command;
mod source;
mod state_change;
