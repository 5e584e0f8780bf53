//! Finds the objects that a statement accesses, in one non-recursive pass over its tokens.
//!
//! The pass does not validate the grammar. It tracks only the state that determines where an object name is expected,
//! and an unexpected token in such a position marks the result as incomplete.
//!
//! `dispatch` selects a `scan_*` function for each token. Those functions share a `Scanner` and advance its `Cursor`.

mod calls;
mod commands;
mod cte;
mod cursor;
mod definitions;
mod dispatch;
mod dml;
mod expressions;
mod frame;
mod locations;
mod scanner;
mod sources;

pub use dispatch::find_references;
