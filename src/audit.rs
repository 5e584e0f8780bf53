//! Audit records. The format is a public contract, documented in `docs/audit.md`.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::{Json, Object, to_json};
use crate::policy::Incompleteness;

pub const FORMAT_VERSION: u8 = 1;

/// The size at which a record's `content` is truncated.
const MAX_CONTENT_BYTES: usize = 16 * 1024;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record<'a> {
    pub session_id: Option<&'a str>,
    pub tool: &'a str,
    pub subject: &'a str,
    #[serde(flatten)]
    pub body: RecordBody<'a>,
    pub call_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<&'a str>,
    pub cwd: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub shell_directories: &'a [Option<String>],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub paths: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub starts: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unclear: Option<Incompleteness>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub planning: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<&'a Object>,
}

impl Record<'_> {
    pub fn to_timestamped_json(&self, time: SystemTime) -> Json {
        #[derive(Serialize)]
        struct TimestampedRecord<'a> {
            v: u8,
            time: String,
            #[serde(flatten)]
            record: &'a Record<'a>,
        }

        to_json(&TimestampedRecord { v: FORMAT_VERSION, time: format_timestamp(time), record: self })
    }
}

/// Formats `time` as ISO 8601 in UTC, with millisecond precision.
pub fn format_timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

/// Returns the SHA-256 of `arguments` as compact JSON with sorted keys, so that users can reproduce the hash.
pub fn hash_arguments(arguments: &Object) -> String {
    let serialized = to_json(arguments);
    // `Value` sorts keys. It rejects lone surrogates and deep nesting, in which case the keys are hashed unsorted.
    let sorted = serde_json::from_str::<serde_json::Value>(serialized.get()).map(|value| to_json(&value));
    Sha256::digest(sorted.unwrap_or(serialized).get()).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum RecordBody<'a> {
    Decision {
        decision: Decision,
        #[serde(flatten)]
        metadata: &'a DecisionMetadata,
        waited_ms: u128,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        remembered: &'a [String],
    },
    Outcome {
        outcome: Outcome,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ran,
    Failed,
}

/// The source of a decision, and its reason.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionMetadata {
    pub source: DecisionSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The `by` of the answer that created the grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted_by: Option<String>,
    #[serde(flatten)]
    pub inbox: Box<InboxMetadata>,
    #[serde(flatten)]
    pub content: Option<Box<Content>>,
}

/// The text of an approved plan, or a question's answers as JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Content {
    content: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

impl Content {
    pub fn new(text: &str) -> Self {
        let content = text[..text.floor_char_boundary(MAX_CONTENT_BYTES)].to_owned();
        Self { truncated: content.len() < text.len(), content }
    }
}

/// The fields that an inbox adds to a decision record.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InboxMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionSource {
    Rule,
    Grant,
    Mode,
    Hook,
    Handler,
    Timeout,
    Error,
    Cancelled,
    NoHandler,
}

impl DecisionSource {
    pub fn with_reason(self, reason: impl Into<String>) -> DecisionMetadata {
        DecisionMetadata { reason: Some(reason.into()), ..self.into() }
    }
}

impl From<DecisionSource> for DecisionMetadata {
    fn from(source: DecisionSource) -> Self {
        Self { source, rule: None, by: None, reason: None, granted_by: None, inbox: Box::default(), content: None }
    }
}
