//! Proposes a narrower call in place of one whose recursive reads reach restricted files.

use std::collections::BTreeSet;

use super::command_text::insert_arguments;
use super::exclusions::build_insertions;
use super::visited_names::VisitedNames;
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::Excerpt;
use crate::policy::base::limits::{
    MAX_EXCLUDED_FILE_SETS, MAX_PROPOSED_SEARCH_ARGUMENTS, MAX_SUGGESTED_COMMAND_BYTES, MAX_SUGGESTION_ROUNDS,
    MAX_TRAVERSAL_COST,
};
use crate::policy::evaluation::recursive::{ReadRestrictions, RestrictedRead, Retry, find_restricted_reads};
use crate::policy::evaluation::{Verdict, evaluate_call};
use crate::policy::fs::{FileSystemCache, normalize_path, strip_directory_prefix};
use crate::policy::rules::RuleSet;
use crate::policy::tool::{Call, Tool};
use crate::policy::traversal::{DirectoryCache, TraversalContext};

pub struct RetryPlanner<'a> {
    pub rules: &'a RuleSet,
    pub restrictions: &'a ReadRestrictions<'a>,
    pub directory_cache: &'a DirectoryCache,
    /// Bypass mode allows a call that no rule matches.
    pub is_bypass: bool,
}

impl RetryPlanner<'_> {
    /// `named_verdict` is the verdict on the paths that the call names.
    pub fn suggest_retry(
        &self,
        analysis: &CallAnalysis,
        reads: &[RestrictedRead],
        named_verdict: &Verdict,
    ) -> Option<Retry> {
        if analysis.is_shell() {
            let (command, verdict, is_by_pattern) = self.suggest_command(analysis, reads, MAX_SUGGESTION_ROUNDS)?;
            let excluded = if is_by_pattern { "every path that can be restricted" } else { "only those files" };
            let advice = format!("Run this command instead, which excludes {excluded}: {command}");
            let retry = Retry { advice, command: Some(command), is_allowed: self.is_allowed(&verdict) };
            return (!is_restricted(&verdict)).then_some(retry);
        }
        let read = reads.first().filter(|read| read.find_ask_rule().is_none() && !is_restricted(named_verdict))?;
        let is_allowed = self.is_allowed(named_verdict);
        Some(Retry { advice: self.suggest_search_arguments(analysis, read)?, command: None, is_allowed })
    }

    fn is_allowed(&self, verdict: &Verdict) -> bool {
        matches!(verdict, Verdict::Allow { .. }) || (self.is_bypass && matches!(verdict, Verdict::Unmatched { .. }))
    }

    /// Returns a command that reaches no restricted file, its verdict, and whether it excludes entire patterns.
    fn suggest_command(
        &self,
        analysis: &CallAnalysis,
        reads: &[RestrictedRead],
        round_count: usize,
    ) -> Option<(String, Verdict, bool)> {
        let [text] = &analysis.call.targets[..] else { return None };
        if round_count == 0
            || text.len() > MAX_SUGGESTED_COMMAND_BYTES
            || reads.len() > MAX_EXCLUDED_FILE_SETS
            || analysis.is_incomplete()
            || reads.iter().any(|read| read.find_ask_rule().is_some())
        {
            return None;
        }
        let context = TraversalContext::new(analysis.fs_cache, self.directory_cache, MAX_TRAVERSAL_COST);
        let insertions = reads.iter().map(|read| build_insertions(read, &context)).collect::<Option<Vec<_>>>()?;
        let command = insert_arguments(text, insertions.concat())?;
        let call = Call { subject: command.clone(), targets: vec![command.clone()], ..analysis.call.clone() };
        let is_by_pattern = reads.iter().any(|read| !read.patterns.is_empty());
        // A new budget makes the result equal to the verdict that the agent gets when it runs the command.
        CallAnalysis::with_call(&call, &FileSystemCache::new(analysis.fs_cache.environment), |analysis| {
            let (verdict, _) = evaluate_call(self.rules, analysis);
            let reads = find_restricted_reads(self.rules, analysis, self.restrictions, self.directory_cache);
            if reads.is_empty() {
                return Some((command, verdict, is_by_pattern));
            }
            let (command, verdict, is_later_by_pattern) = self.suggest_command(analysis, &reads, round_count - 1)?;
            Some((command, verdict, is_by_pattern || is_later_by_pattern))
        })
    }

    /// Names the paths, and for `Grep` the extensions, that have no known restricted file.
    fn suggest_search_arguments(&self, analysis: &CallAnalysis, read: &RestrictedRead) -> Option<String> {
        let (call, environment) = (analysis.call, analysis.fs_cache.environment);
        let context = TraversalContext::new(analysis.fs_cache, self.directory_cache, MAX_TRAVERSAL_COST);
        let names = VisitedNames::from_read(read, &context);
        let root = normalize_path(&environment.make_absolute(&call.subject));
        let iter_restricted_paths = || read.files.iter().map(|file| file.path.as_str());
        let find_safe_ancestor = |directory: &'_ String| {
            let lengths = directory.match_indices('/').map(|(length, _)| length).chain([directory.len()]);
            let mut ancestors = lengths.filter(|&length| length > root.len()).map(|length| &directory[..length]);
            let is_safe =
                |ancestor: &&str| iter_restricted_paths().all(|it| strip_directory_prefix(ancestor, it).is_none());
            ancestors.find(is_safe).map(|ancestor| environment.shorten_path(ancestor).to_owned())
        };
        let mut paths: BTreeSet<_> = names.directories.iter().filter_map(find_safe_ancestor).collect();
        if call.tool == Tool::Grep && names.directories.iter().eq([&root]) {
            paths
                .extend(names.iter_file_names().map(|name| environment.shorten_path(&format!("{root}/{name}")).into()));
        }
        let has_all_names = call.tool == Tool::Grep && read.error.is_none() && !read.is_truncated;
        let extensions: BTreeSet<_> =
            names.iter_file_names().filter_map(get_extension).filter(|_| has_all_names).collect();
        let is_safe = |extension: &&str| iter_restricted_paths().all(|path| !path.ends_with(extension));
        let globs = extensions.into_iter().filter(is_safe).map(|extension| format!("*{extension}"));
        // Hidden directories, such as `.github`, are the least likely targets of a search.
        let (hidden, visible): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.starts_with('.'));
        let path_key = if call.tool == Tool::Grep { "path" } else { "directory" };
        let proposals =
            [format_proposal(path_key, visible.into_iter().chain(hidden)), format_proposal("include", globs)];
        let proposals: Vec<_> = proposals.into_iter().flatten().collect();
        (!proposals.is_empty()).then(|| format!("Search again with {}.", proposals.join(", or with ")))
    }
}

/// Whether a deny or ask rule applies, in which case the narrower call is not proposed.
fn is_restricted(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Deny { .. } | Verdict::Ask { .. })
}

/// The extension of `name` with its dot, if it is alphanumeric and `name` is not hidden.
fn get_extension(name: &str) -> Option<&str> {
    let extension = &name[name.rfind('.').filter(|_| !name.starts_with('.'))?..];
    (extension.len() > 1 && extension[1..].bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(extension)
}

fn format_proposal(key: &str, values: impl Iterator<Item = String>) -> Option<String> {
    let values: Vec<_> = values.take(MAX_PROPOSED_SEARCH_ARGUMENTS).map(|value| Excerpt(&value).to_string()).collect();
    (!values.is_empty()).then(|| format!("a narrower `{key}`, such as {}", values.join(", ")))
}
