//! Formats the entries of `wireLog`: each frame with its time and direction, and with MCP servers' secrets masked.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::lines::{Line, LineSplitter, MAX_LINE_BYTES};
use crate::audit::format_timestamp;
use crate::json::{Object, to_json, to_text};
use crate::secrets::find_url_secrets;

const MASK: &str = "***";
/// The keys of the members that contain server configurations, in the SDK's requests and in the CLI's frames.
const SERVER_LIST_KEYS: [&str; 3] = ["servers", "mcpServers", "mcp_servers"];
/// The members of a server configuration that are logged unmasked.
const PUBLIC_FIELDS: [&str; 8] = ["type", "name", "command", "fqn", "cwd", "status", "scope", "tools"];
/// A shorter value, such as `true`, is not registered as a secret, because it would be masked throughout the log.
const MIN_SECRET_BYTES: usize = 8;
/// The length of the prefix that is logged for a line that exceeds `MAX_LINE_BYTES`.
const EXCERPT_BYTES: usize = 1024;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    In,
    Out,
}

/// Whether a value is masked only where it was found, or also wherever it recurs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MaskScope {
    CurrentValue,
    AllLines,
}

pub struct WireLog {
    incoming: LineSplitter,
    formatter: EntryFormatter,
}

struct EntryFormatter {
    /// Distinguishes the sessions that share a file. It is also the prefix of the session's call ids.
    session: String,
    /// The masked values, JSON-escaped. The CLI may repeat them in any frame, such as an error.
    secrets: Vec<String>,
}

impl WireLog {
    pub fn new(session: u64) -> Self {
        Self {
            incoming: LineSplitter::new(MAX_LINE_BYTES),
            formatter: EntryFormatter { session: format!("{session:016x}"), secrets: Vec::new() },
        }
    }

    /// Returns an entry for each line of CLI output that `bytes` completes. Empty `bytes` signal EOF.
    pub fn format_received(&mut self, bytes: &[u8], time: SystemTime) -> Vec<String> {
        let mut entries = Vec::new();
        let push_entry = |line: Line| {
            let line = match line {
                Line::Complete(line) => line,
                Line::TooLong(start) => &start[..EXCERPT_BYTES],
            };
            entries.extend(self.formatter.format_entry(Direction::In, line, time));
        };
        if bytes.is_empty() {
            self.incoming.finish_line(push_entry)
        } else {
            self.incoming.push(bytes, push_entry)
        }
        entries
    }

    pub fn format_sent(&mut self, frame: &[u8], time: SystemTime) -> Option<String> {
        self.formatter.format_entry(Direction::Out, frame, time)
    }
}

impl EntryFormatter {
    fn format_entry(&mut self, direction: Direction, line: &[u8], time: SystemTime) -> Option<String> {
        let line = String::from_utf8_lossy(line.trim_ascii());
        if line.is_empty() {
            return None;
        }
        let line = self.mask_line(&line);
        let entry = Object::default()
            .with("time", format_timestamp(time))
            .with("session", &self.session)
            .with("direction", direction);
        let entry = match serde_json::from_str::<&RawValue>(&line) {
            Ok(frame) if line.starts_with('{') => entry.with("frame", frame),
            _ => entry.with("raw", &line),
        };
        Some(to_text(&entry))
    }

    fn mask_line(&mut self, line: &str) -> String {
        let lists_servers = SERVER_LIST_KEYS.iter().any(|name| line.contains(&format!("\"{name}\"")));
        let line = match lists_servers.then(|| serde_json::from_str::<Value>(line)) {
            Some(Ok(mut frame)) if frame["type"] != "assistant" && frame["type"] != "user" => {
                self.mask_servers(&mut frame);
                frame.to_string()
            }
            Some(Err(_)) => {
                "The line is omitted: it lists MCP servers and is not valid JSON, so its secrets cannot be masked."
                    .to_owned()
            }
            _ => line.to_owned(),
        };
        self.secrets.iter().fold(line, |line, secret| line.replace(secret, MASK))
    }

    fn mask_servers(&mut self, frame: &mut Value) {
        let mut pending = vec![frame];
        while let Some(value) = pending.pop() {
            for (key, member) in value.as_object_mut().into_iter().flatten() {
                if SERVER_LIST_KEYS.contains(&key.as_str()) {
                    get_children(member).into_iter().for_each(|server| self.mask_server(server));
                } else {
                    pending.push(member);
                }
            }
        }
    }

    fn mask_server(&mut self, server: &mut Value) {
        let mut configs = vec![server];
        while let Some(config) = configs.pop() {
            for (key, value) in config.as_object_mut().into_iter().flatten() {
                match (key.as_str(), value) {
                    ("config", value) => configs.push(value),
                    ("url", Value::String(url)) => *url = self.mask_url(url),
                    // The CLI generates these members, so only registered secrets are masked in them.
                    ("error" | "serverInfo", _) => {}
                    (key, _) if PUBLIC_FIELDS.contains(&key) => {}
                    // An argument is usually a package name or a path, so it is not registered as a secret.
                    ("args", value) => self.mask_strings(value, MaskScope::CurrentValue),
                    (_, value) => self.mask_strings(value, MaskScope::AllLines),
                }
            }
        }
    }

    fn mask_strings(&mut self, value: &mut Value, scope: MaskScope) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if scope == MaskScope::AllLines => {
                    self.register_secret(&std::mem::replace(text, MASK.to_owned()))
                }
                Value::String(text) => MASK.clone_into(text),
                _ => pending.extend(get_children(value)),
            }
        }
    }

    /// Registers the URL's secrets, and returns its origin with a masked path.
    fn mask_url(&mut self, text: &str) -> String {
        find_url_secrets(text).iter().for_each(|secret| self.register_secret(secret));
        let Ok(url) = url::Url::parse(text) else { return MASK.to_owned() };
        format!("{}/{MASK}", url.origin().ascii_serialization())
    }

    /// Registers each word separately, so that the token of `Bearer token` is also masked when it appears alone.
    fn register_secret(&mut self, secret: &str) {
        for word in secret.split_whitespace().filter(|word| word.len() >= MIN_SECRET_BYTES) {
            let escaped = to_json(&word);
            let escaped = &escaped.get()[1..escaped.get().len() - 1];
            if !self.secrets.iter().any(|known| known == escaped) {
                self.secrets.push(escaped.to_owned());
            }
        }
    }
}

fn get_children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    }
}
