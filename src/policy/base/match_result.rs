//! The three-valued result of matching a pattern.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// The result depends on a value that is computed at run time, or that the budget did not cover.
    Maybe,
    Yes,
}

impl Match {
    pub fn from_bool(condition: bool) -> Self {
        if condition { Self::Yes } else { Self::No }
    }

    pub fn from_possibility(condition: bool) -> Self {
        if condition { Self::Maybe } else { Self::No }
    }

    /// Conjunction that does not call `get_other` if `self` is `No`.
    pub fn and_then(self, get_other: impl FnOnce() -> Self) -> Self {
        if self == Self::No { self } else { self.min(get_other()) }
    }
}
