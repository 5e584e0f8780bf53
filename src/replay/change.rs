//! `cortex-approvals replay`: compares the recorded decision of each call with its verdict under the new policy.

use serde::Serialize;

use super::missing_cwd::depends_on_cwd;
use super::policy_cache::{PolicyCache, PolicySource};
use super::resolution::{PolicyDecision, RecordedDecision, Resolution};
use super::stream::{AuditStream, AuditedCall, Chunk};
use super::workers::WorkerPool;
use crate::error::Result;
use crate::json::{Json, Object, to_json};
use crate::options::Host;
use crate::policy::{RecordedCall, Verdict};

pub struct Replay {
    stream: AuditStream<ComparedBatch>,
    totals: ChangeTotals,
}

/// The summary of a range of lines, excluding its decision changes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayChunk {
    #[serde(flatten)]
    chunk: Chunk,
    /// Cumulative for the file.
    change_totals: ChangeTotals,
    unverified: Vec<UnverifiedCall>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeTotals {
    changed: u64,
    prompts_saved: u64,
    prompts_added: u64,
}

struct ComparedBatch {
    /// A JSON array of `DecisionChange`.
    changes: Json,
    totals: ChangeTotals,
    unverified: Vec<UnverifiedCall>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DecisionChange {
    line: u64,
    time: Option<String>,
    session_id: Option<String>,
    tool: String,
    subject: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    starts: Vec<String>,
    before: PolicyDecision,
    after: PolicyDecision,
    /// `None` for a call that the CLI approved without a permission request.
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<RecordedDecision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    reason: String,
}

/// A call whose verdict differs from its record, but depends on the files in `cwd`, which no longer exists.
#[derive(Serialize)]
struct UnverifiedCall {
    line: u64,
    tool: String,
    subject: String,
    cwd: String,
}

enum Comparison {
    Unchanged,
    Changed(DecisionChange),
    Unverified(UnverifiedCall),
}

impl Replay {
    /// `options` are those of `createPolicy`.
    pub fn open_file(file: &str, options: Object, host: Host) -> Result<Self> {
        let path = host.resolve_path(file);
        let source = PolicySource::new(options, &path, host)?;
        let workers = WorkerPool::spawn_threads(|| {
            let mut cache = PolicyCache::new(&source);
            move |calls| compare_batch(calls, &mut cache)
        })?;
        Ok(Self { stream: AuditStream::open_file(path, workers)?, totals: ChangeTotals::default() })
    }

    /// Returns the next chunk and its decision changes, or `None` after the last chunk.
    pub fn read_next_chunk(&mut self) -> Result<Option<(ReplayChunk, Json)>> {
        let Some((chunk, batch)) = self.stream.read_next_chunk()? else { return Ok(None) };
        self.totals.changed += batch.totals.changed;
        self.totals.prompts_saved += batch.totals.prompts_saved;
        self.totals.prompts_added += batch.totals.prompts_added;
        Ok(Some((ReplayChunk { chunk, change_totals: self.totals, unverified: batch.unverified }, batch.changes)))
    }
}

fn compare_batch(calls: Vec<AuditedCall>, cache: &mut PolicyCache<Verdict>) -> Result<ComparedBatch> {
    let (mut changes, mut unverified) = (Vec::new(), Vec::new());
    for call in calls {
        match compare_call(call, cache)? {
            Comparison::Unchanged => {}
            Comparison::Changed(change) => changes.push(change),
            Comparison::Unverified(call) => unverified.push(call),
        }
    }
    let totals = ChangeTotals {
        changed: changes.len() as u64,
        prompts_saved: changes.iter().filter(|change| change.before == PolicyDecision::Ask).count() as u64,
        prompts_added: changes.iter().filter(|change| change.after == PolicyDecision::Ask).count() as u64,
    };
    Ok(ComparedBatch { changes: to_json(&changes), totals, unverified })
}

fn compare_call(audited: AuditedCall, cache: &mut PolicyCache<Verdict>) -> Result<Comparison> {
    let AuditedCall { line, resolution: Some(resolution), mut record, .. } = audited else {
        return Ok(Comparison::Unchanged);
    };
    let is_mcp_sql_restriction = record.get_mcp_sql_rule().is_some();
    let recorded =
        record.get_decision().map(|(decision, source)| RecordedDecision { decision, source, rule: record.rule.take() });
    let (call, cwd) = record.take_call();
    let (directory, verdict) =
        cache.get_or_compute(&call, cwd, |directory, call| directory.policy.evaluate_call(call))?;
    let (before, after) = (resolution.get_recorded_decision(), resolution.get_decision_under(verdict));
    let recorded_rule = recorded.as_ref().and_then(|recorded| recorded.rule.as_deref());
    // A record has no MCP arguments, so the SQL rule that denied the call is assumed to match it still. So is the rule
    // that required approval, while the policy has it.
    let is_restricted_by_sql = is_mcp_sql_restriction
        && (matches!(resolution, Resolution::DecidedByRule(_))
            || recorded_rule.is_some_and(|rule| directory.policy.has_restriction(rule)));
    if before == after || (after != PolicyDecision::Deny && is_restricted_by_sql) {
        return Ok(Comparison::Unchanged);
    }
    if directory.is_cwd_missing && depends_on_cwd(directory, &call, resolution, recorded_rule, verdict) {
        let cwd = directory.cwd.to_string_lossy().into_owned();
        return Ok(Comparison::Unverified(UnverifiedCall { line, tool: call.tool, subject: call.subject, cwd }));
    }
    let (rule, reason) = verdict.clone().into_rule_and_reason();
    let RecordedCall { tool, subject, details, .. } = call;
    let starts = details.map(|details| details.starts).unwrap_or_default();
    let (time, session_id) = (record.time, record.session_id);
    Ok(Comparison::Changed(DecisionChange {
        line,
        time,
        session_id,
        tool,
        subject,
        starts,
        before,
        after,
        recorded,
        rule,
        reason,
    }))
}
