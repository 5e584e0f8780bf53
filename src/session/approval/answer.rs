//! Parses a handler's answer. Any answer that is not a valid allow of the unchanged call results in a denial.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::cache::Approval;
use crate::audit::{DecisionMetadata, DecisionSource, InboxMetadata};
use crate::json::{self, Object};
use crate::options::Callbacks;
use crate::policy::{Call, Tool};
use crate::session::json_summary::summarize_value;
use crate::session::rule_changes::RuleChanges;

const RESOURCE: &str = "resource";
const PLAN: &str = "plan";

/// Describes why an answer is malformed, for the warning that its author receives.
pub type ValidationError = String;

/// The call and input that were passed to the handler.
#[derive(Clone, Copy)]
pub struct PresentedCall<'a> {
    pub call: &'a Call,
    pub input: &'a Object,
    pub tool_input: Option<&'a Object>,
}

pub enum HandlerResult {
    Allow(Approval),
    Deny(Denial),
    /// An allow with a changed `updatedInput`. The CLI would ignore the change, so the original call is denied.
    Edit(DecisionMetadata, Edit),
}

#[derive(Clone, Debug)]
pub struct Denial {
    pub metadata: DecisionMetadata,
    pub interrupts: bool,
}

impl From<DecisionMetadata> for Denial {
    fn from(metadata: DecisionMetadata) -> Self {
        Self { metadata, interrupts: false }
    }
}

pub enum Edit {
    /// `field` replaces the command, SQL, path or URL with `subject`. `arguments` is the rest of the approved input.
    Subject { field: String, subject: String, arguments: Option<Object>, drops_arguments: bool },
    /// A change to the named argument, which cannot be forwarded to the CLI.
    Argument(String),
}

impl HandlerResult {
    pub fn metadata_mut(&mut self) -> &mut DecisionMetadata {
        match self {
            Self::Allow(Approval { metadata, .. }) | Self::Deny(Denial { metadata, .. }) | Self::Edit(metadata, _) => {
                metadata
            }
        }
    }
}

impl Edit {
    /// Applies the edit to `original`. Returns `None` unless it replaces a shell command or SQL text.
    pub fn build_edited_call(&self, original: &Call, cwd: &Path) -> Option<Call> {
        let Self::Subject { subject, .. } = self else { return None };
        let mut edited = Call::new(original.tool.get_name(), &Object::default().with(RESOURCE, subject), cwd);
        edited.connection = original.connection.clone();
        original.tool.executes_script().then_some(edited)
    }
}

/// Converts the return value of `onQuestion` or `onPlan` to a `PermissionResult`.
pub fn normalize_permission_result(
    json: &RawValue,
    presented: PresentedCall,
    callbacks: Callbacks,
) -> Result<Object, ValidationError> {
    let build_result = |is_allowed: bool| Object::default().with("behavior", if is_allowed { "allow" } else { "deny" });
    let answer = Object::parse(json.get());
    match presented.call.tool {
        Tool::AskUserQuestion if callbacks.on_question => {
            if json.get() == "null" {
                return Ok(build_result(false).with("message", "The user cancelled the question."));
            }
            let answers = answer
                .ok_or_else(|| format_error("onQuestion must return answers keyed by question, or null", Some(json)))?;
            Ok(build_result(true).with("updatedInput", Object::default().with("answers", answers)))
        }
        Tool::ExitPlanMode if callbacks.on_plan => {
            let answer = answer.unwrap_or_default();
            let approve = answer
                .get_as("approve")
                .ok_or_else(|| format_error("onPlan must return { approve: boolean }", Some(json)))?;
            let message = answer.get_string("message");
            Ok(build_result(approve)
                .with(
                    "updatedInput",
                    presented.input.clone().with_some(PLAN, answer.get(PLAN)).with_some("message", message.as_ref()),
                )
                .with_some("message", message)
                .with_some("by", answer.get("by")))
        }
        _ => Ok(answer.unwrap_or_default()),
    }
}

/// Parses `result` as an answer to `presented`, and attributes the decision to `source`.
pub fn parse_permission_result(
    result: &Object,
    presented: PresentedCall,
    source: DecisionSource,
) -> Result<HandlerResult, ValidationError> {
    let inbox_metadata = InboxMetadata {
        request_id: None,
        approvers: result.get_as("approvers").unwrap_or_default(),
        expired: result.get_as("expired").unwrap_or_default(),
        paused: result.get_as("paused").unwrap_or_default(),
    };
    let metadata = DecisionMetadata { by: result.get_string("by"), inbox: Box::new(inbox_metadata), ..source.into() };
    match result.get_string("behavior").as_deref() {
        Some("allow") => {}
        Some("deny") => {
            let reason = result.get_string("message").filter(|message| !message.trim().is_empty());
            let interrupts = result.get_as("interrupt").unwrap_or(false);
            return Ok(HandlerResult::Deny(Denial { metadata: DecisionMetadata { reason, ..metadata }, interrupts }));
        }
        _ => return Err(format_error("behavior must be \"allow\" or \"deny\"", result.get("behavior"))),
    }
    let updated_input = result.get("updatedInput").map(|input| {
        Object::parse(input.get()).ok_or_else(|| format_error("updatedInput must be an object", Some(input)))
    });
    let input = match (&presented.call.tool, updated_input.transpose()?) {
        (Tool::AskUserQuestion, updated_input) => {
            match build_answered_input(presented.input, remove_null_members(updated_input.unwrap_or_default()))? {
                Some(input) => Some(input),
                None => {
                    let reason = Some("No answer in updatedInput.answers matches a question.".to_owned());
                    return Ok(HandlerResult::Deny(DecisionMetadata { reason, ..metadata }.into()));
                }
            }
        }
        (Tool::ExitPlanMode, updated_input) => updated_input
            .map(|updated_input| build_plan_input(presented.input, remove_null_members(updated_input)))
            .transpose()?,
        (_, updated_input) => match updated_input.and_then(|updated_input| detect_edit(presented, &updated_input)) {
            Some(edit) => return Ok(HandlerResult::Edit(metadata, edit)),
            None => None,
        },
    };
    let changes = RuleChanges::from_answer(result, &presented.call.connection).map(Arc::new);
    Ok(HandlerResult::Allow(Approval { input, changes, ..metadata.into() }))
}

/// How a session would interpret a `PermissionResult`.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AnswerClass {
    Deny,
    /// An approval of the unchanged call. `unknown_questions` lists the keys of `answers` that match no question.
    Allow {
        unknown_questions: Vec<String>,
    },
    /// An approval whose `updatedInput` changes, adds or drops `field`.
    Edit {
        field: String,
    },
    /// An approval of `AskUserQuestion` that answers no question. A session treats it as a denial.
    Unanswered {
        unknown_questions: Vec<String>,
    },
    Malformed {
        reason: String,
    },
}

/// Classifies `result` as an answer to `tool_name` with `input`. `tool_input` is the tool's own arguments, if known.
pub fn classify_answer(tool_name: &str, input: &Object, tool_input: Option<&Object>, result: &Object) -> AnswerClass {
    // Only the subjects of shell and SQL calls are compared, and those do not depend on the working directory.
    let call = Call::new(tool_name, input, Path::new(""));
    let presented = PresentedCall { call: &call, input, tool_input };
    let updated_input: Object = result.get_as("updatedInput").unwrap_or_default();
    let unknown_questions = match call.tool {
        Tool::AskUserQuestion => find_unknown_questions(input, &updated_input),
        _ => Vec::new(),
    };
    match parse_permission_result(result, presented, DecisionSource::Handler) {
        Err(reason) => AnswerClass::Malformed { reason },
        Ok(HandlerResult::Deny(_)) if result.get_string("behavior").as_deref() == Some("deny") => AnswerClass::Deny,
        Ok(HandlerResult::Deny(_)) => AnswerClass::Unanswered { unknown_questions },
        Ok(HandlerResult::Edit(_, Edit::Subject { field, .. } | Edit::Argument(field))) => AnswerClass::Edit { field },
        Ok(HandlerResult::Allow(_))
            if call.tool == Tool::ExitPlanMode && find_edited_plan(input, &updated_input).is_some() =>
        {
            AnswerClass::Edit { field: PLAN.to_owned() }
        }
        Ok(HandlerResult::Allow(_)) => AnswerClass::Allow { unknown_questions },
    }
}

/// `updated_input.plan`, if it differs from `input.plan` by more than surrounding whitespace.
fn find_edited_plan(input: &Object, updated_input: &Object) -> Option<String> {
    let original = input.get_string(PLAN).unwrap_or_default();
    updated_input.get_string(PLAN).filter(|plan| plan.trim() != original.trim())
}

/// The `updatedInput` of an approved plan. The CLI is only known to read `message`, so an edited plan is added to it.
fn build_plan_input(input: &Object, updated_input: Object) -> Result<Object, ValidationError> {
    let is_changed = |plan: &RawValue| !input.get(PLAN).is_some_and(|original| json::are_equivalent(original, plan));
    let is_blank = |plan: &RawValue| json::decode_string(plan).is_none_or(|text| text.trim().is_empty());
    if updated_input.get(PLAN).is_some_and(|plan| is_changed(plan) && is_blank(plan)) {
        return Err(format_error("updatedInput.plan must be a non-empty string", updated_input.get(PLAN)));
    }
    let Some(plan) = find_edited_plan(input, &updated_input) else { return Ok(updated_input) };
    let comment = updated_input.get_string("message").filter(|message| !message.trim().is_empty());
    let message = format!(
        "{}The plan was approved with edits. Implement this version instead of the one you submitted:\n{plan}",
        comment.map(|comment| comment + "\n\n").unwrap_or_default()
    );
    Ok(updated_input.with("message", message))
}

fn format_error(requirement: &str, actual: Option<&RawValue>) -> ValidationError {
    format!("{requirement} (got {})", summarize_value(actual))
}

fn get_question_texts(input: &Object) -> Vec<String> {
    let questions: Vec<Object> = input.get_as("questions").unwrap_or_default();
    questions.iter().filter_map(|question| question.get_string("question")).collect()
}

/// The question that `key` identifies: an exact match, or else one that ignores ASCII case and surrounding whitespace.
fn find_question<'a>(question_texts: &'a [String], key: &str) -> Option<&'a String> {
    let exact_match = question_texts.iter().find(|text| *text == key);
    exact_match.or_else(|| question_texts.iter().find(|text| text.trim().eq_ignore_ascii_case(key.trim())))
}

fn find_unknown_questions(input: &Object, updated_input: &Object) -> Vec<String> {
    let question_texts = get_question_texts(input);
    let answers: Object = updated_input.get_as("answers").unwrap_or_default();
    let keys = answers.iter().map(|(key, _)| key);
    keys.filter(|key| find_question(&question_texts, key).is_none()).map(str::to_owned).collect()
}

/// JavaScript serializes an `undefined` member of `updatedInput` as `null`.
fn remove_null_members(input: Object) -> Object {
    let members = input.iter().filter(|(_, value)| value.get() != "null");
    members.fold(Object::default(), |object, (key, value)| object.with(key, value))
}

/// Compares `updated_input` with both `presented.input` and `presented.tool_input`. Returns `None` if it is unchanged.
fn detect_edit(presented: PresentedCall, updated_input: &Object) -> Option<Edit> {
    let tool = &presented.call.tool;
    let (request_members, tool_members) = (presented.input.to_map(), presented.tool_input.map(Object::to_map));
    let mut subject: Option<(&str, String)> = None;
    for (key, value) in updated_input.iter() {
        let mut original_values = request_members
            .get(key)
            .into_iter()
            .chain(tool_members.as_ref().and_then(|members| members.get(key)))
            .peekable();
        let is_unsetting_absent_key =
            value.get() == "null" && tool_members.is_some() && original_values.peek().is_none();
        if is_unsetting_absent_key || original_values.any(|original| json::are_equivalent(original, value)) {
            continue;
        }
        match json::decode_string(value).filter(|_| key == RESOURCE || tool.get_script_keys().contains(&key)) {
            Some(text) if tool.executes_script() && text == presented.call.subject => {}
            Some(text) if subject.as_ref().is_none_or(|(_, other)| *other == text) => {
                subject = Some((key, text.into_owned()))
            }
            _ => return Some(Edit::Argument(key.to_owned())),
        }
    }
    // An input in the form of `tool_input` is the complete argument list, so an omitted key counts as dropped.
    let updated_members = updated_input.to_map();
    let tool_members = tool_members.unwrap_or_default();
    let echoes_request = updated_members.contains_key(RESOURCE) && !tool_members.contains_key(RESOURCE);
    let is_tool_input_form = !echoes_request && updated_members.keys().any(|key| tool_members.contains_key(key));
    let dropped_key = tool_members.keys().filter(|key| is_tool_input_form && !updated_members.contains_key(*key)).min();
    match subject {
        Some((field, subject)) => {
            let arguments = if is_tool_input_form { Some(updated_input) } else { presented.tool_input }.cloned();
            Some(Edit::Subject { field: field.to_owned(), subject, arguments, drops_arguments: dropped_key.is_some() })
        }
        None => dropped_key.map(|key| Edit::Argument((*key).to_owned())),
    }
}

/// Builds the `updatedInput` of an `AskUserQuestion` reply. Returns `None` if no question was answered.
fn build_answered_input(input: &Object, updated_input: Object) -> Result<Option<Object>, ValidationError> {
    let question_texts = get_question_texts(input);
    let (mut answers, mut has_answer) = (Object::default(), false);
    let answers_json = updated_input.get("answers");
    let submitted_answers =
        answers_json.map_or(Some(Object::default()), |json| Object::parse(json.get())).ok_or_else(|| {
            format_error("updatedInput.answers must be an object, keyed by each question's text", answers_json)
        })?;
    for (key, value) in submitted_answers.iter() {
        let choices = match json::decode_string(value) {
            Some(choice) => vec![choice.into_owned()],
            None => serde_json::from_str::<Option<Vec<String>>>(value.get())
                .map_err(|_| format_error("each answer must be a string or an array of strings", Some(value)))?
                .unwrap_or_default(),
        };
        if choices.iter().all(|choice| choice.trim().is_empty()) {
            continue;
        }
        let question = find_question(&question_texts, key);
        has_answer |= question.is_some();
        answers.insert(question.map_or(key, String::as_str), choices.join(", "));
    }
    Ok(has_answer.then(|| updated_input.with_some("questions", input.get("questions")).with("answers", answers)))
}
