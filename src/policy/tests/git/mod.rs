//! Compares verdicts on Git commands with what real Git prints in temporary repositories.
#![cfg(unix)]

mod checkouts;
mod commands;
mod hard_links;
mod project;
mod repositories;
mod settings;
mod stores;
mod writes;
