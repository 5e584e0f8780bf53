//! The rule engine, which determines whether a tool call is denied, asked about or allowed.
//!
//! It is a pipeline. Each module imports only those before it in this list:
//!
//! | Module       | Input                        | Output                        |
//! | ------------ | ---------------------------- | ----------------------------- |
//! | `base`, `fs` |                              | Limits, reasons and paths     |
//! | `traversal`  | Roots and filters            | `FileSet`                     |
//! | `git`        | A `GitQuery`                 | `FileSet`                     |
//! | `tool`       | A tool name and JSON         | `Call`                        |
//! | `syntax`     | Shell or SQL text            | `Script`, `Statement`         |
//! | `specs`      | The program tables           | `CommandSpec`                 |
//! | `analysis`   | `Call`                       | `CallAnalysis`                |
//! | `rules`      | Rule text                    | `RuleSet`                     |
//! | `evaluation` | `RuleSet` and `CallAnalysis` | `Verdict`                     |
//! | `suggestion` | `RuleSet` and `CallAnalysis` | Rules that would allow a call |
//! | `settings`   | A settings file              | Rule text                     |

mod analysis;
mod base;
mod cli_defaults;
mod engine;
mod evaluation;
mod evaluator;
mod fs;
mod git;
mod path_rules;
mod rules;
mod settings;
mod specs;
mod suggestion;
mod syntax;
#[cfg(test)]
mod tests;
mod tool;
mod traversal;

pub use analysis::Effect;
pub use analysis::shell::DirectoryChange;
pub use base::Match;
pub use engine::Policy;
pub use evaluation::{PlanModeClass, Verdict};
pub use evaluator::CallDescription;
pub use fs::{EnvironmentConfig, TRAVERSAL_VARIABLES};
pub use path_rules::{EntryClassifier, RestrictionKind, ScanResult, ScanScope};
pub use rules::Rules;
pub use rules::normalize::list::{split_grant_list, split_rule_list};
pub use settings::{Permissions, load_permissions};
pub use suggestion::RuleCache;
pub use suggestion::proposal::{Breadth, Clause, ProposedRules};
pub use tool::{
    Call, Capability, Connection, Incompleteness, RecordedCall, RecordedDetails, SessionScope, Tool,
    build_input_with_subject, is_permission_form,
};
