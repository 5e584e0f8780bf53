//! A `RuleSet` and a `CallAnalysis` to a verdict.
//!
//! A restriction (a deny or ask rule) applies if it matches any one subject of the call. Allow rules must cover every
//! subject. No pattern allows a call whose analysis is incomplete, and each restriction that could match it asks.

pub mod allow;
mod plan_mode;
mod reason;
pub mod recursive;
pub mod restriction;
mod subject;
mod verdict;

pub use plan_mode::{PlanModeClass, classify_for_plan_mode, iter_plan_file_patterns};
pub use subject::Subject;
pub use verdict::{Verdict, evaluate_call, reaches_protected_path};
