//! The pattern in `Bash(…)`.

mod allow_pattern;
mod command_pattern;
mod operand_pattern;
mod pattern;
mod restriction_pattern;

pub use allow_pattern::{AllowPattern, WORD_SEPARATOR};
pub use command_pattern::{CommandPattern, OptionPattern};
pub use operand_pattern::OperandPattern;
pub use pattern::ShellPattern;
pub use restriction_pattern::{Interpretation, RestrictionPattern, compact_text, compute_initial_bit};
