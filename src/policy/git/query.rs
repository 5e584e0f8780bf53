//! Reads a repository during the analysis of a command, outside a traversal.

use crate::policy::base::TraversalError;
use crate::policy::base::limits::{GIT_QUERY_COST, STEPS_PER_TRAVERSAL_COST};
use crate::policy::fs::FileSystemCache;
use crate::policy::traversal::{DirectoryCache, TraversalContext};

/// Runs `query` with a budget of `max_cost`, and charges its work to the steps of `fs_cache`.
pub fn run_query<T>(
    fs_cache: &FileSystemCache,
    max_cost: usize,
    query: impl FnOnce(&TraversalContext) -> Result<T, TraversalError>,
) -> Result<T, TraversalError> {
    fs_cache.consume_budget(GIT_QUERY_COST).ok_or(TraversalError::BudgetExceeded)?;
    let directory_cache = DirectoryCache::default();
    let context = TraversalContext::new(fs_cache, &directory_cache, max_cost);
    let result = query(&context);
    let steps = (max_cost - context.get_remaining_budget()) * STEPS_PER_TRAVERSAL_COST;
    fs_cache.consume_budget(steps).ok_or(TraversalError::BudgetExceeded)?;
    result
}
