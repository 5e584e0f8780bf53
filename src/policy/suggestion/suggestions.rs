//! A pair of suggested rules or patterns.

use crate::policy::tool::Tool;

/// Each field is `None` if no rule or list of rules is both sufficient and safe.
#[derive(Debug, Default)]
pub struct Suggestions {
    pub narrowest: Option<String>,
    pub wider: Option<String>,
}

impl Suggestions {
    pub fn is_empty(&self) -> bool {
        self.narrowest.is_none() && self.wider.is_none()
    }

    /// Converts patterns to rules on `tool`.
    pub fn into_rules(self, tool: &Tool) -> Self {
        let format_rule = |pattern: String| [tool.get_name(), "(", &pattern, ")"].concat();
        Self { narrowest: self.narrowest.map(format_rule), wider: self.wider.map(format_rule) }
    }

    pub fn filter_rules(self, predicate: impl Fn(&String) -> bool) -> Self {
        Self { narrowest: self.narrowest.filter(&predicate), wider: self.wider.filter(&predicate) }
    }
}
