//! Parses an audit file line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::{Deserialize, Serialize};

use crate::audit::{Decision, DecisionSource, FORMAT_VERSION, Outcome};
use crate::policy::{Incompleteness, RecordedCall, RecordedDetails, SessionScope, Tool};

/// Larger than any record that a session writes. It bounds memory use for a file with no newlines.
const MAX_LINE_BYTES: u64 = 128 * 1024 * 1024;
const RECORD_START: &[u8] = b"{\"v\":1,\"time\":";
/// The start of the message with which `terminalPrompts` denies a call that it cannot display.
const NO_TERMINAL_MESSAGE: &str = "The call was denied because there is no terminal";
/// The start of the messages with which an inbox denies a request that expired, was withdrawn or could not be stored.
const UNANSWERED_REQUEST_MESSAGE: &str = "The call was denied because its approval request";

/// The fields of format 1 that `replay` and `suggest` use.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    v: u8,
    pub time: Option<String>,
    pub session_id: Option<String>,
    pub call_id: Option<String>,
    pub tool: String,
    pub subject: String,
    pub cwd: Option<String>,
    #[serde(default)]
    pub shell_directories: Vec<Option<String>>,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub starts: Vec<String>,
    pub unclear: Option<Incompleteness>,
    #[serde(default)]
    pub planning: bool,
    pub decision: Option<Decision>,
    source: Option<DecisionSource>,
    pub rule: Option<String>,
    reason: Option<String>,
    pub request_id: Option<String>,
    #[serde(default)]
    expired: bool,
    #[serde(default)]
    pub paused: bool,
    outcome: Option<Outcome>,
}

impl Record {
    /// Returns `None` for an outcome record. A handler's denial that no person gave has the source that describes it.
    pub fn get_decision(&self) -> Option<(Decision, DecisionSource)> {
        let has_message = |prefix| self.reason.as_ref().is_some_and(|reason| reason.starts_with(prefix));
        Some(match self.decision.zip(self.source)? {
            (Decision::Deny, DecisionSource::Handler) if has_message(NO_TERMINAL_MESSAGE) => {
                (Decision::Deny, DecisionSource::NoHandler)
            }
            (Decision::Deny, DecisionSource::Handler)
                if self.expired || self.paused || has_message(UNANSWERED_REQUEST_MESSAGE) =>
            {
                (Decision::Deny, DecisionSource::Timeout)
            }
            decision => decision,
        })
    }

    /// Whether an approver or a hook examined the call and denied it.
    pub fn is_deliberate_denial(&self) -> bool {
        matches!(self.get_decision(), Some((Decision::Deny, DecisionSource::Handler | DecisionSource::Hook)))
    }

    /// The SQL rule that restricted an MCP call because of its arguments.
    pub fn get_mcp_sql_rule(&self) -> Option<&str> {
        let rule = self.rule.as_deref()?;
        let is_sql_rule = || rule.split_once('(').is_some_and(|(name, _)| Tool::from_name(name.trim()) == Tool::Sql);
        (matches!(Tool::from_name(&self.tool), Tool::Mcp(_)) && is_sql_rule()).then_some(rule)
    }

    /// Moves the call and its `cwd` out of the record.
    pub fn take_call(&mut self) -> (RecordedCall, Option<String>) {
        let (paths, starts) = (take(&mut self.paths), take(&mut self.starts));
        let details = self.cwd.is_some().then_some(RecordedDetails { paths, starts, unclear: self.unclear });
        let session = SessionScope::new(&self.subject, self.session_id.as_deref(), take(&mut self.shell_directories));
        let call = RecordedCall { tool: take(&mut self.tool), subject: take(&mut self.subject), details, session };
        (call, self.cwd.take())
    }
}

/// A blank line has neither field. A truncated record followed by a complete one has both.
#[derive(Default)]
pub struct ParsedLine {
    pub record: Option<Record>,
    pub error: Option<String>,
}

pub struct LineReader {
    file: Arc<File>,
    reader: BufReader<DecodeReaderBytes<Arc<File>, Vec<u8>>>,
    line: Vec<u8>,
}

impl LineReader {
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let file = Arc::new(File::open(path)?);
        let reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(Arc::clone(&file));
        Ok(Self { file, reader: BufReader::with_capacity(256 * 1024, reader), line: Vec::new() })
    }

    /// Returns the next line and its length in bytes, or `None` at the end of the file.
    pub fn read_next_line(&mut self) -> io::Result<Option<(ParsedLine, usize)>> {
        self.line.clear();
        let length = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        if length as u64 == MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
            self.reader.skip_until(b'\n')?;
            return Ok(Some((
                ParsedLine { record: None, error: Some("it is longer than 128 MiB".to_owned()) },
                length,
            )));
        }
        Ok((length > 0).then(|| (parse_line(self.line.trim_ascii()), length)))
    }

    /// Returns the read position as a fraction of the file size, or `None` for a pipe.
    pub fn get_fraction_read(&self) -> Option<f64> {
        let size = self.file.metadata().ok().map(|metadata| metadata.len()).filter(|size| *size > 0)?;
        Some(((&*self.file).stream_position().ok()? as f64 / size as f64).min(1.0))
    }
}

fn parse_line(line: &[u8]) -> ParsedLine {
    if line.is_empty() {
        return ParsedLine::default();
    }
    match parse_record(line) {
        Ok(record) => ParsedLine { record: Some(record), error: None },
        Err(error) => {
            // After a partial write, version 0.1.0 appended the next record to the same line.
            let next_record_offset = memchr::memmem::rfind(line, RECORD_START).filter(|start| *start > 0);
            ParsedLine {
                record: next_record_offset.and_then(|start| parse_record(&line[start..]).ok()),
                error: Some(error),
            }
        }
    }
}

fn parse_record(line: &[u8]) -> Result<Record, String> {
    let record: Record = serde_json::from_slice(line).map_err(|error| match error.classify() {
        serde_json::error::Category::Data => "it is not an audit record",
        _ => "it is truncated or is not JSON",
    })?;
    match record {
        Record { v, .. } if v != FORMAT_VERSION => Err(format!("it is in format {v}, which this version cannot read")),
        Record { decision: Some(_), source: Some(_), .. } | Record { decision: None, outcome: Some(_), .. } => {
            Ok(record)
        }
        _ => Err("it has neither a decision with its source nor an outcome".to_owned()),
    }
}
