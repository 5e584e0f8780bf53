//! Suggests allow patterns for SQL statements.

mod patterns;

pub use patterns::{SqlSuggestions, can_widen_access, select_permission, suggest_patterns};
