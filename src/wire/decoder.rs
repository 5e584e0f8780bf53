//! Decodes the CLI's stdout into event batches for JavaScript and frames for the session.

use std::borrow::Cow;

use super::batch::Batch;
use super::frame::{FrameKind, RequestObjects};
use super::lines::{Line, LineSplitter, MAX_LINE_BYTES};
use super::malformed::{self, MalformedFrame};
use super::template::TemplateCache;
use crate::json::Object;

/// The maximum length of a `parse_error` event's `raw`. A full line, once escaped, could exceed V8's maximum string
/// length.
const EXCERPT_BYTES: usize = 1024 * 1024;

pub enum DecodedFrame<'a> {
    Request(RequestObjects),
    /// A JSON object that is not a control request.
    Line(FrameKind, &'a str),
    Malformed(MalformedFrame),
}

pub struct Decoder {
    lines: LineSplitter,
    line_decoder: LineDecoder,
}

#[derive(Default)]
struct LineDecoder {
    templates: TemplateCache,
    events: Batch,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::with_line_limit(MAX_LINE_BYTES)
    }
}

impl Decoder {
    pub(super) fn with_line_limit(limit: usize) -> Self {
        Self { lines: LineSplitter::new(limit), line_decoder: LineDecoder::default() }
    }

    /// Calls `on_frame` for each frame that the session must process, with the batch of preceding events that have not
    /// been taken. If it returns `false`, the event is omitted from the stream. Empty `bytes` signal EOF.
    pub fn push(&mut self, bytes: &[u8], mut on_frame: impl FnMut(DecodedFrame, &mut Batch) -> bool) {
        let decode_line = |line: Line| self.line_decoder.decode_line(line, &mut on_frame);
        if bytes.is_empty() { self.lines.finish_line(decode_line) } else { self.lines.push(bytes, decode_line) }
    }

    pub fn take_events(&mut self) -> Batch {
        std::mem::take(&mut self.line_decoder.events)
    }

    /// Releases the memory that was allocated for a long line.
    pub fn shrink_buffers(&mut self) {
        self.lines.shrink_buffers();
        self.line_decoder.templates.shrink_buffers();
    }
}

impl LineDecoder {
    fn decode_line(&mut self, line: Line, on_frame: &mut impl FnMut(DecodedFrame, &mut Batch) -> bool) {
        let bytes = match line {
            Line::Complete(bytes) => bytes.strip_suffix(b"\r").unwrap_or(bytes),
            Line::TooLong(start) => return skip_oversized_line(start, &mut self.events, on_frame),
        };
        if bytes.trim_ascii_start().is_empty() {
            return;
        }
        let line = simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let Self { templates, events } = self;
        // Lossy decoding expands each invalid byte to three bytes, so the limit is checked again.
        if line.len() > MAX_LINE_BYTES {
            return skip_oversized_line(bytes, events, on_frame);
        }
        // Fast path: a request needs no template, and its `type` is almost always the first member.
        let has_request_prefix = line[..line.floor_char_boundary(32)].contains("\"control_request\"");
        if let Some(request) = has_request_prefix.then(|| RequestObjects::from_line(&line)).flatten() {
            on_frame(DecodedFrame::Request(request), events);
            return;
        }
        let split = templates.split_line(&line);
        let kind = match split.as_ref().map_or_else(|| FrameKind::from_line(&line), |split| Ok(split.kind)) {
            Ok(kind) => kind,
            Err(error) => {
                push_parse_error(events, &line, &format!("The line is not a JSON object: {error}."));
                return recover_malformed_line(&line, events, on_frame);
            }
        };
        let request = (kind == FrameKind::ControlRequest).then(|| RequestObjects::from_line(&line)).flatten();
        let should_publish = on_frame(request.map_or(DecodedFrame::Line(kind, &line), DecodedFrame::Request), events)
            && !kind.is_control();
        match split {
            Some(split) if should_publish => events.push_split_line(&line, split),
            // JavaScript needs a new template even for an omitted event, because later lines with the same shape refer
            // to it.
            Some(split) if !kind.is_control() => events.push_template(&split),
            None if should_publish => events.push_json(&line),
            _ => {}
        }
    }
}

fn skip_oversized_line(line: &[u8], events: &mut Batch, on_frame: &mut impl FnMut(DecodedFrame, &mut Batch) -> bool) {
    let excerpt = String::from_utf8_lossy(&line[..line.len().min(EXCERPT_BYTES)]);
    push_parse_error(events, &excerpt, "The line exceeds the limit of 128 MiB, and was skipped.");
    malformed::classify_malformed_line(&excerpt, true)
        .into_iter()
        .for_each(|malformed_frame| _ = on_frame(DecodedFrame::Malformed(malformed_frame), events));
}

/// Recovers a `result` event that is surrounded by stray output, so that its turn ends. Reports any other malformed
/// line that the turn may depend on.
fn recover_malformed_line(line: &str, events: &mut Batch, on_frame: &mut impl FnMut(DecodedFrame, &mut Batch) -> bool) {
    let Some(malformed_frame) = malformed::classify_malformed_line(line, false) else { return };
    let object = line.find("{\"").zip(line.rfind('}')).and_then(|(start, end)| line.get(start..=end));
    match object.filter(|object| FrameKind::from_line(object).is_ok_and(|kind| kind == FrameKind::Result)) {
        Some(result) if on_frame(DecodedFrame::Line(FrameKind::Result, result), events) => events.push_json(result),
        Some(_) => {}
        None => _ = on_frame(DecodedFrame::Malformed(malformed_frame), events),
    }
}

fn push_parse_error(events: &mut Batch, raw: &str, error: &str) {
    let event = Object::default()
        .with("type", "parse_error")
        .with("raw", &raw[..raw.floor_char_boundary(EXCERPT_BYTES)])
        .with("error", error);
    events.append(Batch::from_event(&event));
}
