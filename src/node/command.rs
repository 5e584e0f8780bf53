//! The bindings that only the `cortex-approvals` command uses.

use napi_derive::napi;

use crate::json::{parse_argument, to_text};
use crate::policy;
use crate::replay::{Replay, RuleSuggester};

/// Returns the JSON input of a call of `tool` whose command, SQL, path or URL is `subject`.
#[napi(catch_unwind)]
pub fn build_input_with_subject(tool: String, subject: String) -> String {
    to_text(&policy::build_input_with_subject(&tool, &subject))
}

#[napi]
pub struct NativeReplay(Replay);

#[napi]
impl NativeReplay {
    #[napi(constructor, catch_unwind)]
    pub fn new(file: String, options: String, host: String) -> napi::Result<Self> {
        Ok(Self(Replay::open_file(&file, parse_argument(&options)?, parse_argument(&host)?)?))
    }

    /// Returns the next part's summary and its changed decisions, each as JSON. Blocks while it reads the audit file.
    #[napi(catch_unwind)]
    pub fn read_next_chunk(&mut self) -> napi::Result<Option<(String, String)>> {
        Ok(self.0.read_next_chunk()?.map(|(part, changes)| (to_text(&part), changes.to_string())))
    }
}

/// `None` after `build_report`.
#[napi]
pub struct NativeSuggester(Option<RuleSuggester>);

#[napi]
impl NativeSuggester {
    #[napi(constructor, catch_unwind)]
    pub fn new(file: String, options: String, host: String) -> napi::Result<Self> {
        Ok(Self(Some(RuleSuggester::open_file(&file, parse_argument(&options)?, parse_argument(&host)?)?)))
    }

    /// Returns the next part's summary as JSON. Blocks while it reads the audit file.
    #[napi(catch_unwind)]
    pub fn read_next_chunk(&mut self) -> napi::Result<Option<String>> {
        let Some(suggester) = &mut self.0 else { return Ok(None) };
        Ok(suggester.read_next_chunk()?.map(|chunk| to_text(&chunk)))
    }

    /// Returns the suggestions as JSON, or `null` when it is called again.
    #[napi(catch_unwind)]
    pub fn build_report(&mut self) -> napi::Result<String> {
        Ok(to_text(&self.0.take().map(RuleSuggester::into_report).transpose()?))
    }
}
