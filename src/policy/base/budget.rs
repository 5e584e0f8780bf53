//! A bounded amount of work.

use std::cell::Cell;

/// The units of work that remain. Each `consume*` method returns `None` if `cost` exceeds them.
#[derive(Clone, Debug)]
pub struct Budget {
    remaining: Cell<usize>,
    is_exhausted: Cell<bool>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { remaining: Cell::new(limit), is_exhausted: Cell::new(false) }
    }

    pub fn remaining(&self) -> usize {
        self.remaining.get()
    }

    /// Whether a call to `consume_units_or_exhaust` has failed.
    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted.get()
    }

    /// A failure leaves the budget unchanged, so a later, smaller `cost` can succeed.
    pub fn consume_units(&self, cost: usize) -> Option<()> {
        self.remaining.set(self.remaining().checked_sub(cost)?);
        Some(())
    }

    /// A failure exhausts the budget, so every later nonzero `cost` fails.
    pub fn consume_units_or_exhaust(&self, cost: usize) -> Option<()> {
        let remaining = self.remaining().checked_sub(cost);
        self.remaining.set(remaining.unwrap_or(0));
        self.is_exhausted.set(self.is_exhausted() || remaining.is_none());
        remaining.map(drop)
    }
}
