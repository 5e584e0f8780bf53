//! Reads an audit file in chunks, and has a thread pool process the calls of each.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::pending_allows::PendingAllows;
use super::record::{LineReader, Record};
use super::resolution::Resolution;
use super::workers::WorkerPool;
use crate::audit::Decision;
use crate::error::{Error, ErrorCode, Result};

/// A chunk ends at this line count or at `MAX_CHUNK_BYTES`, whichever is reached first.
const MAX_CHUNK_LINES: usize = 512;
const MAX_CHUNK_BYTES: usize = 512 * 1024;

pub struct AuditedCall {
    pub line: u64,
    /// `None` for a call that would be denied under every policy.
    pub resolution: Option<Resolution>,
    /// The record is a further allow of an inbox request that already has one.
    pub is_repeated_allow: bool,
    pub record: Record,
}

pub struct AuditStream<Output> {
    path: PathBuf,
    lines: LineReader,
    line_number: u64,
    is_at_end: bool,
    pending_allows: PendingAllows,
    workers: WorkerPool<Vec<AuditedCall>, Output>,
    /// The chunks whose calls have been submitted to `workers`, oldest first.
    read_ahead: VecDeque<Chunk>,
    totals: ReadTotals,
}

/// The summary of a range of lines.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    #[serde(rename = "unreadable")]
    malformed_lines: Vec<MalformedLine>,
    /// Cumulative for the file.
    totals: ReadTotals,
    fraction_read: Option<f64>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct ReadTotals {
    records: u64,
    calls: u64,
    #[serde(rename = "unreadableLines")]
    malformed_line_count: u64,
}

#[derive(Serialize)]
struct MalformedLine {
    line: u64,
    #[serde(rename = "problem")]
    error: String,
}

impl<Output: Send + 'static> AuditStream<Output> {
    pub fn open_file(path: PathBuf, workers: WorkerPool<Vec<AuditedCall>, Output>) -> Result<Self> {
        let lines = LineReader::from_path(&path).map_err(|error| create_read_error(&path, &error))?;
        let (pending_allows, read_ahead, totals) = Default::default();
        Ok(Self { path, lines, line_number: 0, is_at_end: false, pending_allows, workers, read_ahead, totals })
    }

    /// Returns the next chunk and the output for its calls, or `None` after the last chunk.
    pub fn read_next_chunk(&mut self) -> Result<Option<(Chunk, Output)>> {
        while !self.is_at_end && self.workers.has_capacity() {
            let (chunk, calls) = self.read_chunk()?;
            self.workers.submit_batch(calls)?;
            self.read_ahead.push_back(chunk);
        }
        Ok(self.read_ahead.pop_front().zip(self.workers.receive_output()?))
    }

    fn read_chunk(&mut self) -> Result<(Chunk, Vec<AuditedCall>)> {
        let (mut malformed_lines, mut calls, mut byte_count) = (Vec::new(), Vec::new(), 0);
        for _ in 0..MAX_CHUNK_LINES {
            let Some((parsed_line, length)) =
                self.lines.read_next_line().map_err(|error| create_read_error(&self.path, &error))?
            else {
                self.is_at_end = true;
                break;
            };
            self.line_number += 1;
            let line = self.line_number;
            malformed_lines.extend(parsed_line.error.map(|error| MalformedLine { line, error }));
            self.totals.records += u64::from(parsed_line.record.is_some());
            calls.extend(parsed_line.record.and_then(|record| self.identify_call(record)));
            byte_count += length;
            if byte_count >= MAX_CHUNK_BYTES {
                break;
            }
        }
        self.totals.calls += calls.len() as u64;
        self.totals.malformed_line_count += malformed_lines.len() as u64;
        Ok((Chunk { malformed_lines, totals: self.totals, fraction_read: self.lines.get_fraction_read() }, calls))
    }

    /// Returns the call that `record` starts, if it is a decision or an outcome with no preceding allow.
    fn identify_call(&mut self, record: Record) -> Option<AuditedCall> {
        let is_repeated_allow = match record.decision {
            // A request that could not be parsed has a denial with no tool, and may not have been a call.
            Some(Decision::Deny) if record.tool.is_empty() => return None,
            None if self.pending_allows.consume_allow(&record) => return None,
            Some(Decision::Allow) => self.pending_allows.add_allow(&record) > 1 && record.request_id.is_some(),
            _ => false,
        };
        let resolution = Resolution::from_record(record.get_decision(), record.planning);
        Some(AuditedCall { line: self.line_number, resolution, is_repeated_allow, record })
    }
}

fn create_read_error(path: &Path, error: &io::Error) -> Error {
    ErrorCode::InvalidArgument.into_error(format!("Cannot read the audit file {}: {error}.", path.display()))
}
