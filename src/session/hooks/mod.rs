//! Runs the user's hooks for one event sequentially. This module does not depend on `approval`.

mod output;
mod tool_output;

use std::collections::VecDeque;
use std::time::Duration;

pub use output::{HookDecision, HookPrivilege, MergedOutput};
use tool_output::ToolOutput;

use super::frames::HookInput;
use super::notification::Callback;
use super::outbox::Outbox;
use super::waits::WaitResult;
use crate::audit::{DecisionMetadata, DecisionSource};
use crate::options::{Hook, HookEvent};
use crate::policy::{Call, Capability, Match, Tool};

struct HookInvocation {
    callback: u32,
    timeout: Duration,
    privilege: HookPrivilege,
    /// The `file_path` argument, for a hook that runs once for each file of a call.
    file_path: Option<String>,
}

pub struct HookChain {
    event: HookEvent,
    /// The input for the next hook, including the rewrites of earlier hooks.
    pub input: HookInput,
    pub output: MergedOutput,
    tool_use_id: Option<String>,
    /// The front element is the running hook once `get_next_callback` has been called.
    remaining: VecDeque<HookInvocation>,
}

impl HookChain {
    pub fn new(event: HookEvent, input: HookInput, tool_use_id: Option<String>) -> Self {
        Self { event, input, output: MergedOutput::new(event), tool_use_id, remaining: VecDeque::new() }
    }

    /// Enqueues the matching hooks of an event that has no tool.
    pub fn add_event_hooks(&mut self, hooks: &[Hook]) {
        self.add_matching_hooks(
            hooks,
            self.input.get_matcher_value(self.event).as_deref().as_slice(),
            HookPrivilege::Full,
        );
    }

    fn add_matching_hooks(&mut self, hooks: &[Hook], values: &[&str], privilege: HookPrivilege) {
        for hook in hooks.iter().filter(|hook| hook.event == self.event) {
            let privilege = match hook.matcher.match_values(values) {
                Match::Yes => privilege,
                Match::Maybe => HookPrivilege::RestrictOnly,
                Match::No => continue,
            };
            self.remaining.push_back(HookInvocation {
                callback: hook.callback,
                timeout: hook.timeout,
                privilege,
                file_path: None,
            });
        }
    }

    /// Enqueues the hooks whose matcher accepts any name of `tool`.
    pub fn add_tool_hooks(&mut self, hooks: &[Hook], tool: &Tool, privilege: HookPrivilege) {
        self.output.tool_output = ToolOutput::new(self.event, tool);
        let reported_name = self.input.get_tool_name();
        let names: Vec<_> = tool.list_aliases().into_iter().chain(reported_name.as_deref()).collect();
        self.add_matching_hooks(hooks, &names, privilege);
    }

    /// Enqueues the PreToolUse hooks that match a tool equivalent to `call.tool`, such as `Bash` for `monitor`.
    pub fn add_similar_tool_hooks(&mut self, hooks: &[Hook], call: &Call) {
        for hook in find_similar_tool_hooks(hooks, &call.tool) {
            let create_invocation = |file_path| HookInvocation {
                callback: hook.callback,
                timeout: hook.timeout,
                privilege: HookPrivilege::RestrictOnly,
                file_path,
            };
            match call.tool {
                Tool::Monitor => self.remaining.push_back(create_invocation(None)),
                _ => self.remaining.extend(call.get_paths().iter().cloned().map(Some).map(create_invocation)),
            }
        }
    }

    pub fn is_done(&self) -> bool {
        self.remaining.is_empty()
    }

    /// Returns the next hook callback and its timeout.
    pub fn get_next_callback(&self) -> Option<(Callback, Duration)> {
        let invocation = self.remaining.front()?;
        let (input, tool_use_id) = (self.build_input(invocation), self.tool_use_id.clone());
        Some((Callback::Hook { index: invocation.callback, input, tool_use_id }, invocation.timeout))
    }

    fn build_input(&self, invocation: &HookInvocation) -> HookInput {
        let mut input = self.input.clone();
        if let Some(path) = &invocation.file_path {
            input.tool_input.get_or_insert_default().insert("file_path", path);
        }
        input
    }

    /// Applies the result of the hook that `get_next_callback` returned.
    pub fn apply_result(&mut self, wait_result: WaitResult, outbox: &mut Outbox) {
        let Some(invocation) = self.remaining.pop_front() else { return };
        let event = self.event.as_str();
        let create_failure = || {
            DecisionSource::Error.with_reason(format!("A {event} hook failed: it threw or returned malformed output."))
        };
        match wait_result {
            WaitResult::Returned(output) => {
                let mut per_file_input = invocation.file_path.is_some().then(|| self.build_input(&invocation));
                match self.output.merge_output(
                    &output,
                    per_file_input.as_mut().unwrap_or(&mut self.input),
                    invocation.privilege,
                ) {
                    Ok(warning) => warning.into_iter().for_each(|warning| outbox.push_warning(warning)),
                    Err(cause) => {
                        outbox.push_warning(format!("A {event} hook's output is malformed: {cause}."));
                        self.record_failure(create_failure());
                    }
                }
            }
            WaitResult::Failed | WaitResult::JobFinished(_) => self.record_failure(create_failure()),
            WaitResult::TimedOut => {
                let reason = format!("A {event} hook timed out after {:?}.", invocation.timeout);
                outbox.push_warning(&reason);
                self.record_failure(DecisionSource::Timeout.with_reason(reason));
            }
            WaitResult::Cancelled(reason) => {
                self.remaining.clear();
                self.record_failure(DecisionSource::Cancelled.with_reason(reason.get_message()));
            }
        }
        if self.output.is_blocked() && invocation.file_path.is_some() {
            self.remaining.clear();
        }
    }

    fn record_failure(&mut self, metadata: DecisionMetadata) {
        self.output.withhold_tool_output(metadata.reason.as_deref().unwrap_or_default(), &mut self.input);
        self.output.record_failure(metadata);
    }

    pub fn cancel_remaining(&mut self, reason: &str) {
        if !self.is_done() {
            self.output.withhold_tool_output(reason, &mut self.input);
        }
        self.remaining.clear();
        self.output.record_failure(DecisionSource::Cancelled.with_reason(reason));
    }
}

/// Whether any PreToolUse hook matches `tool` or a similar tool.
pub fn has_pre_tool_use_hook(hooks: &[Hook], tool: &Tool) -> bool {
    filter_pre_tool_use_hooks(hooks).any(|hook| matches_tool(hook, tool)) || has_similar_tool_hook(hooks, tool)
}

pub fn has_similar_tool_hook(hooks: &[Hook], tool: &Tool) -> bool {
    find_similar_tool_hooks(hooks, tool).next().is_some()
}

fn find_similar_tool_hooks<'a>(hooks: &'a [Hook], tool: &'a Tool) -> impl Iterator<Item = &'a Hook> {
    let is_notebook = tool.has_capability(Capability::WritesFiles) && tool.has_capability(Capability::RunsCode);
    let similar_tools: &[Tool] = match tool {
        Tool::Monitor => &[Tool::Bash],
        _ if is_notebook || *tool == Tool::ApplyPatch => &[Tool::Write, Tool::Edit],
        _ => &[],
    };
    filter_pre_tool_use_hooks(hooks)
        .filter(move |hook| similar_tools.iter().any(|other| matches_tool(hook, other)) && !matches_tool(hook, tool))
}

fn filter_pre_tool_use_hooks(hooks: &[Hook]) -> impl Iterator<Item = &Hook> {
    hooks.iter().filter(|hook| hook.event == HookEvent::PreToolUse)
}

fn matches_tool(hook: &Hook, tool: &Tool) -> bool {
    hook.matcher.match_values(&tool.list_aliases()) != Match::No
}
