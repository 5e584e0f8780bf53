//! Projects the accesses of a statement to the public `Effect` list.

use super::access::{AccessOrigin, SqlAccess};
use super::operation::Operation;
use super::statement::StatementAnalysis;
use crate::policy::analysis::effect::{Action, Effect};
use crate::policy::base::{SqlIncompleteReason, SqlUnknownEffect};

pub fn list_effects(statement: &StatementAnalysis) -> Vec<Effect> {
    let accesses = statement.get_accesses();
    let mut effects = Vec::with_capacity(accesses.len());
    // The target of an unnamed access is the full statement text, so each such action is listed once.
    let mut unnamed_actions = Vec::new();
    for access in accesses {
        let Some(action) = get_action(access) else { continue };
        if !access.object.is_unnamed() {
            effects.push(Effect { action, target: access.object.to_string() });
        } else if !unnamed_actions.contains(&action) {
            unnamed_actions.push(action);
            effects.push(Effect { action, target: statement.text.to_owned() });
        }
    }
    if let Some((_, disclosure)) = statement.get_disclosure() {
        effects.push(Effect { action: Action::Unknown, target: format!("a statement {disclosure}") });
    }
    if let Some(cause) = find_unknown_effect(statement) {
        effects.push(Effect { action: Action::Unknown, target: cause.to_string() });
    }
    effects
}

fn find_unknown_effect(statement: &StatementAnalysis) -> Option<SqlUnknownEffect> {
    let has_computed_name = |access: &SqlAccess| access.object.name.is_computed() && access.object.has_partial_name();
    let Some(reason) = statement.get_incomplete_reason() else {
        return statement.get_accesses().iter().any(has_computed_name).then_some(SqlUnknownEffect::ComputedName);
    };
    Some(match reason {
        // `BatchAnalysis::incomplete_reason` reports these once for the entire text.
        SqlIncompleteReason::Syntax(_) | SqlIncompleteReason::DynamicSql(_) => return None,
        SqlIncompleteReason::UnknownStatement(_) => SqlUnknownEffect::UnknownStatement,
        SqlIncompleteReason::UnknownObjectType(_) => SqlUnknownEffect::UnknownObjectType,
        SqlIncompleteReason::UnsupportedSyntax(_) => SqlUnknownEffect::UnsupportedSyntax,
        SqlIncompleteReason::StoredCode(_) => SqlUnknownEffect::StoredCode,
        SqlIncompleteReason::OpaqueSource(_) => SqlUnknownEffect::OpaqueSource,
        SqlIncompleteReason::OpaqueArgument(_) => SqlUnknownEffect::OpaqueArgument,
        SqlIncompleteReason::QuotedPathSegment(_) => SqlUnknownEffect::QuotedPathSegment,
    })
}

fn get_action(access: &SqlAccess) -> Option<Action> {
    match access.operation {
        _ if access.origin == AccessOrigin::Potential => None,
        // `Merge`, `Truncate` and a named `Copy` are listed through their `Implied` accesses.
        Operation::Merge | Operation::Truncate | Operation::Mention | Operation::Rename { .. } => None,
        Operation::Copy => access.object.is_unnamed().then_some(Action::Other),
        Operation::Read => Some(Action::Select),
        Operation::Insert => Some(Action::Insert),
        Operation::Update => Some(Action::Update),
        Operation::Delete => Some(Action::Delete),
        Operation::Create => Some(Action::Create),
        Operation::Alter => Some(Action::Alter),
        Operation::Drop => Some(Action::Drop),
        Operation::Use | Operation::Call | Operation::Other => Some(Action::Other),
    }
}
