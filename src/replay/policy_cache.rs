//! The policy for each recorded working directory, with a cache of one computed value for each call.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use crate::error::Result;
use crate::json::{Object, to_json};
use crate::options::{Host, parse_policy_options};
use crate::policy::{Call, Policy, RecordedCall, RuleCache};

/// Each cache is cleared when it exceeds its limit, which bounds memory use.
const MAX_DIRECTORIES: usize = 512;
const MAX_CACHED_BYTES: usize = 4 * 1024 * 1024;
/// The approximate size of a cached value, excluding the call's text.
const VALUE_BYTES: usize = 512;

/// The arguments from which the policy of any directory is built.
pub struct PolicySource {
    options: Object,
    host: Host,
}

pub struct DirectoryPolicy {
    pub policy: Policy,
    pub cwd: PathBuf,
    pub is_cwd_missing: bool,
    pub rule_cache: RuleCache,
}

impl PolicySource {
    /// `options` are those of `createPolicy`. Fails if they are invalid.
    pub fn new(options: Object, audit_path: &Path, host: Host) -> Result<Arc<Self>> {
        // Passing `auditLog` makes `audit_path` a protected path, as it was in the session that wrote it.
        let source = Self { options: options.with("auditLog", audit_path.to_string_lossy()), host };
        source.build_policy(None)?;
        Ok(Arc::new(source))
    }

    /// Without `cwd`, the policy has the `cwd` in `options`.
    pub fn build_policy(&self, cwd: Option<&String>) -> Result<DirectoryPolicy> {
        let options = to_json(&self.options.clone().with_some("cwd", cwd));
        let (policy, cwd, _) = parse_policy_options(options.get(), &self.host)?;
        Ok(DirectoryPolicy { policy, is_cwd_missing: !cwd.is_dir(), cwd, rule_cache: RuleCache::default() })
    }
}

/// Values are cached because agents repeat calls, and a verdict on a path requires file system lookups.
pub struct PolicyCache<Value> {
    source: Arc<PolicySource>,
    /// Keyed by the record's `cwd`.
    directories: HashMap<Option<String>, (DirectoryPolicy, HashMap<RecordedCall, Value>)>,
    cached_bytes: usize,
}

impl<Value> PolicyCache<Value> {
    pub fn new(source: &Arc<PolicySource>) -> Self {
        Self { source: Arc::clone(source), directories: HashMap::default(), cached_bytes: 0 }
    }

    pub fn get_or_compute(
        &mut self,
        call: &RecordedCall,
        cwd: Option<String>,
        compute_value: impl FnOnce(&DirectoryPolicy, &Call) -> Value,
    ) -> Result<(&DirectoryPolicy, &Value)> {
        if self.directories.len() > MAX_DIRECTORIES {
            self.directories.clear();
        }
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.directories.values_mut().for_each(|(_, values)| *values = HashMap::default());
            self.cached_bytes = 0;
        }
        let (directory, values) = match self.directories.entry(cwd) {
            Entry::Occupied(occupied) => occupied.into_mut(),
            Entry::Vacant(vacant) => {
                let directory = self.source.build_policy(vacant.key().as_ref())?;
                vacant.insert((directory, HashMap::default()))
            }
        };
        let value = values.entry(call.clone()).or_insert_with(|| {
            let paths = call
                .details
                .iter()
                .flat_map(|details| &details.paths)
                .chain(call.session.shell_directories.iter().flatten());
            self.cached_bytes += VALUE_BYTES + call.subject.len() + paths.map(String::len).sum::<usize>();
            compute_value(directory, &call.to_call(&directory.cwd))
        });
        Ok((directory, value))
    }
}
