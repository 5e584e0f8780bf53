//! The operands of redirects, and the bodies of here-documents.

use super::state::{Parser, PendingHereDocument, RedirectOperator};
use super::token::Token;
use crate::policy::base::limits::MAX_SCANNED_HERE_DOCUMENTS;
use crate::policy::base::{ShellSyntaxError, UnsupportedSyntaxKind};
use crate::policy::syntax::shell::script::{HereDocument, Redirect};
use crate::policy::syntax::shell::word::{EXPANSION_PLACEHOLDER, Word, has_command_substitution};

impl Parser<'_> {
    pub fn finish_redirect(&mut self, operator: RedirectOperator, token: Token) {
        let text = token.word.to_text();
        let redirect = match operator {
            RedirectOperator::HereDocument { strips_tabs } => {
                if text.contains([EXPANSION_PLACEHOLDER, '$', '\n']) {
                    self.record_ambiguous_syntax();
                }
                let (expands, index) = (token.is_unquoted(), self.script.here_documents.len());
                self.script.here_documents.push(HereDocument { body: String::new(), expands });
                let pending = PendingHereDocument { delimiter: text.into_owned(), strips_tabs, expands, index };
                self.frame.pending_here_documents.push(pending);
                Redirect::HereDocument(index)
            }
            RedirectOperator::HereString => {
                self.check_deferred_code(&token.word);
                Redirect::HereString(token.word)
            }
            RedirectOperator::Duplicate if text.parse::<u16>().is_ok() && !text.starts_with('+') => {
                self.script.uses_nonstandard_descriptor |= !matches!(&*text, "1" | "2");
                Redirect::Duplicate
            }
            // Bash expands the path after `>&` twice.
            RedirectOperator::Duplicate if has_command_substitution(&text) || text.contains('(') => {
                return self.record_error(ShellSyntaxError::DeferredCode);
            }
            RedirectOperator::Duplicate if text.contains(|c: char| !c.is_alphanumeric() && !"/._-".contains(c)) => {
                self.record_unsupported_syntax(UnsupportedSyntaxKind::DynamicDuplicationTarget);
                Redirect::Write(Word::new_opaque())
            }
            RedirectOperator::Read => Redirect::Read(token.word),
            _ if text == "/dev/null" => return,
            RedirectOperator::Write | RedirectOperator::Duplicate => Redirect::Write(token.word),
        };
        self.frame.command.redirects.push(redirect);
    }

    /// Called at the start of the line that follows the `<<` operators.
    pub fn parse_here_documents(&mut self) {
        for pending in std::mem::take(&mut self.frame.pending_here_documents) {
            let mut body = self.take_here_document_body(&pending);
            if pending.strips_tabs {
                body = body.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect();
            }
            self.script.here_documents[pending.index].body = body;
        }
    }

    fn take_here_document_body(&mut self, pending: &PendingHereDocument) -> String {
        let mut body = String::new();
        while !self.cursor.rest.is_empty() {
            let source_from_line_start = self.cursor.rest;
            let line_offset = body.len();
            self.take_body_line(pending.expands, &mut body);
            let raw_line = &body[line_offset..];
            let line = if pending.strips_tabs { raw_line.trim_start_matches('\t') } else { raw_line };
            let suffix = line.strip_prefix(&pending.delimiter);
            if suffix == Some("") || raw_line == pending.delimiter {
                // zsh strips tabs before it joins continued lines, and Bash after.
                if pending.strips_tabs && !source_from_line_start.starts_with(raw_line) {
                    self.record_ambiguous_syntax();
                }
                body.truncate(line_offset);
                return body;
            }
            // Inside a substitution, Bash also terminates the body at `EOF)`.
            if let Some(suffix) = suffix.filter(|suffix| suffix.contains(')') && !self.outer_frames.is_empty()) {
                // zsh continues the body, and executes nothing unless a later line terminates it.
                let has_later_delimiter = self.script.incomplete_reason.is_some()
                    || self.script.here_documents.len() > MAX_SCANNED_HERE_DOCUMENTS
                    || may_contain_line(self.cursor.rest, pending);
                match source_from_line_start.strip_prefix(&pending.delimiter) {
                    Some(rest) if suffix.starts_with(')') && !has_later_delimiter => self.cursor.rest = rest,
                    _ => self.record_ambiguous_syntax(),
                }
                body.truncate(line_offset);
                return body;
            }
            body.push('\n');
        }
        self.record_error(ShellSyntaxError::Unclosed);
        body
    }

    fn take_body_line(&mut self, allows_continuation: bool, body: &mut String) {
        loop {
            let line = self.cursor.take_raw_text_until(|c| c == '\n');
            let backslash_count = line.len() - line.trim_end_matches('\\').len();
            let is_continued = self.cursor.take_raw_char().is_some() && allows_continuation && backslash_count % 2 == 1;
            if !is_continued {
                return body.push_str(line);
            }
            body.push_str(&line[..line.len() - 1]);
        }
    }
}

/// Whether a line of `source` can terminate the body of `pending`.
fn may_contain_line(source: &str, pending: &PendingHereDocument) -> bool {
    (pending.expands && source.contains("\\\n"))
        || source.split('\n').any(|line| line.trim_start_matches('\t') == pending.delimiter)
}
