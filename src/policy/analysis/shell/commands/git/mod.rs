//! Git.

mod alias;
mod analyzer;
mod checkout;
mod config;
mod mutations;
mod operands;
mod output;
mod pathspec;
mod printing;
mod push;
mod reads;
mod repository;
mod revision;
mod transfer;

pub use alias::{configures_alias, find_alias_index};
pub use analyzer::Git;
pub use checkout::{CheckoutKind, classify_checkout, removes_untracked_files};
pub use mutations::{REPOSITORY_VARIABLES, ScriptMutations, replaces_tracked_files};
pub use printing::get_subcommand;
pub use push::list_entered_branches;
pub use reads::find_file_sets;
pub use transfer::find_transferred_histories;
