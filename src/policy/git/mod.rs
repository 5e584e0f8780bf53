//! The files that Git reads, from a repository's index, config and object database. Git itself is never run.

mod checkout;
mod config;
mod config_file_set;
mod coverage;
mod credentials;
mod file_set;
mod index;
mod objects;
mod pathspec;
mod query;
mod refs;
mod repository;
mod scope;
mod settings;
mod store;
mod tracked;
mod untracked;
mod write_protection;

pub use checkout::{CheckoutChanges, CheckoutSource, list_checkout_changes};
pub use config_file_set::ConfigFileSet;
pub use credentials::find_config_with_credential;
pub use file_set::{GitFileSet, PathspecInsertion};
pub use query::run_query;
pub use repository::{RepositoryLocation, locate_repository};
pub use scope::{Condition, Contents, GitQuery, ObjectName, SubmoduleMode, UntrackedFiles, has_file_tag};
pub use settings::{list_alias_values, read_push_defaults};
pub use store::{GIT_DIRECTORY_NAME, StoreLocation, locate_store, split_at_git_directory};
pub use write_protection::{ExecutedPathCache, list_executed_paths};
