//! Packs the two frequent invocations as a list of fields, which `js/core/invocations.ts` reads in the same order. Any
//! other notification is serialized to JSON and then split, which copies and scans its content again.

use crate::session::{
    CallView, Callback, Notification, PermissionCallbackArguments, PermissionContext, WarningContext,
};
use crate::wire::{Batch, MAX_NOTIFICATION_BYTES};

/// Returns `None` if `notification` has no typed form.
pub fn pack_typed_invocation(notification: &Notification) -> Option<Batch> {
    let Notification::Invoke { id, turn, callback, warning_context } = notification else { return None };
    let create_header = |name: &str| {
        let WarningContext { session_id, tool, call_id, tool_use_id } = warning_context;
        let mut batch = Batch::for_fields();
        batch.push_field(&name);
        batch.push_field(id);
        batch.push_optional_field(turn);
        [session_id, tool, call_id, tool_use_id].into_iter().for_each(|text| batch.push_optional_field(text));
        batch
    };
    let batch = match callback {
        Callback::Hook { index, input, tool_use_id } => {
            let mut batch = create_header("hook");
            batch.push_field(index);
            batch.push_optional_field(tool_use_id);
            batch.push_object(Some(&input.fields))?;
            batch.push_object(input.tool_input.as_ref())?;
            batch
        }
        Callback::CanUseTool(arguments) => append_handler_arguments(create_header("canUseTool"), arguments)?,
        _ => return None,
    };
    (batch.get_byte_size() <= MAX_NOTIFICATION_BYTES).then_some(batch)
}

fn append_handler_arguments(mut batch: Batch, arguments: &PermissionCallbackArguments) -> Option<Batch> {
    // The patterns are exhaustive, so that a new field cannot be omitted.
    let PermissionCallbackArguments { tool_name, input, context } = arguments;
    let PermissionContext {
        tool_use_id,
        suggestions,
        blocked_path,
        decision_reason,
        agent_id,
        call: CallView { tool, subject, input: tool_input, effects, large_input: _ },
        suggested_rule,
        wider_rule,
        metadata,
    } = context;
    batch.push_field(tool_name);
    batch.push_object(Some(input))?;
    batch.push_field(tool_use_id);
    batch.push_field(suggestions);
    batch.push_field(tool);
    batch.push_string(subject);
    batch.push_field(effects);
    batch.push_object(tool_input.as_ref())?;
    for text in [blocked_path, decision_reason, agent_id, suggested_rule, wider_rule] {
        batch.push_optional_field(text);
    }
    batch.push_optional_field(metadata);
    Some(batch)
}
