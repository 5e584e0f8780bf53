//! Splits a byte stream into lines, and buffers at most `limit` bytes.

pub const MAX_LINE_BYTES: usize = 128 * 1024 * 1024;
/// `shrink_buffers` reduces the buffer to this capacity, so that an idle session uses little memory.
const IDLE_CAPACITY: usize = 64 * 1024;

pub enum Line<'a> {
    Complete(&'a [u8]),
    /// The prefix of a line that exceeds the limit. The remainder of the line is skipped.
    TooLong(&'a [u8]),
}

pub struct LineSplitter {
    limit: usize,
    partial_line: Vec<u8>,
    is_skipping: bool,
}

impl LineSplitter {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial_line: Vec::new(), is_skipping: false }
    }

    pub fn push(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(Line)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let fragment = &bytes[..end];
            if self.partial_line.is_empty() && !self.is_skipping && fragment.len() <= self.limit {
                on_line(Line::Complete(fragment));
            } else {
                self.append_fragment(fragment, &mut on_line);
                self.finish_line(&mut on_line);
            }
            bytes = &bytes[end + 1..];
        }
        self.append_fragment(bytes, &mut on_line);
    }

    /// Completes the buffered line, at a newline or at EOF.
    pub fn finish_line(&mut self, mut on_line: impl FnMut(Line)) {
        if !std::mem::take(&mut self.is_skipping) {
            on_line(Line::Complete(&self.partial_line));
        }
        self.partial_line.clear();
    }

    pub fn shrink_buffers(&mut self) {
        if self.partial_line.is_empty() {
            self.partial_line.shrink_to(IDLE_CAPACITY);
        }
    }

    fn append_fragment(&mut self, fragment: &[u8], mut on_line: impl FnMut(Line)) {
        if self.is_skipping {
            return;
        }
        let remaining_capacity = self.limit - self.partial_line.len();
        self.partial_line.extend_from_slice(&fragment[..fragment.len().min(remaining_capacity)]);
        if fragment.len() > remaining_capacity {
            on_line(Line::TooLong(&self.partial_line));
            self.partial_line = Vec::new();
            self.is_skipping = true;
        }
    }
}
