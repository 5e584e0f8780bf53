//! The session's view of its conversation lease, which an inbox keeps in its store.
//!
//! A confirmation is valid for a limited time, which is measured here. A process that was suspended, or whose event
//! loop is blocked, therefore allows no call after another session may have acquired the conversation.

use std::time::{Duration, Instant};

use crate::error::{ErrorCode, Result};

/// How long a call waits for one confirmation. The store's own timeouts are shorter.
pub const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(30);

/// A call is denied after this many consecutive confirmations that had expired when they arrived.
pub const MAX_CONFIRMATION_ATTEMPTS: u8 = 3;

#[derive(Default)]
pub enum Lease {
    /// The session has no pausing inbox handler.
    #[default]
    NotRequired,
    Required {
        /// The conversation that JavaScript was last asked to acquire, and when.
        conversation: Option<(String, Instant)>,
        valid_until: Option<Instant>,
    },
    /// Another session has acquired the conversation. This state is final.
    Lost,
}

impl Lease {
    pub fn require_confirmation(&mut self) {
        if let Self::NotRequired = self {
            *self = Self::Required { conversation: None, valid_until: None };
        }
    }

    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Lost)
    }

    pub fn needs_confirmation(&self, now: Instant) -> bool {
        matches!(self, Self::Required { valid_until, .. } if valid_until.is_none_or(|valid_until| now >= valid_until))
    }

    /// `validity` starts at `requested_at`, which precedes the store's read. A confirmation that was requested before
    /// the session switched conversations is ignored.
    pub fn record_confirmation(&mut self, requested_at: Instant, validity: Duration) {
        if let Self::Required { conversation, valid_until } = self
            && conversation.as_ref().is_none_or(|(_, switched_at)| *switched_at <= requested_at)
        {
            *valid_until = requested_at.checked_add(validity).max(*valid_until);
        }
    }

    /// Returns whether `session_id` is a conversation that JavaScript must now acquire.
    pub fn switch_conversation(&mut self, session_id: &str, now: Instant) -> bool {
        let is_new = matches!(self, Self::Required { conversation, .. }
            if conversation.as_ref().is_none_or(|(id, _)| id != session_id));
        if is_new {
            *self = Self::Required { conversation: Some((session_id.to_owned(), now)), valid_until: None };
        }
        is_new
    }

    pub fn ensure_not_lost(&self, session_id: Option<&str>) -> Result<()> {
        if !self.is_lost() {
            return Ok(());
        }
        Err(ErrorCode::ConversationBusy.into_error(format!(
            "Another session has acquired the lease on the conversation {:?}. Close this session.",
            session_id.unwrap_or_default()
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALIDITY: Duration = Duration::from_secs(2);

    fn create_required_lease(now: Instant) -> Lease {
        let mut lease = Lease::default();
        lease.require_confirmation();
        assert!(lease.switch_conversation("first", now));
        lease
    }

    #[test]
    fn measures_validity_from_the_request() {
        let start = Instant::now();
        let mut lease = create_required_lease(start);
        assert!(lease.needs_confirmation(start));
        lease.record_confirmation(start, VALIDITY);
        assert!(!lease.needs_confirmation(start + VALIDITY / 2));
        assert!(lease.needs_confirmation(start + VALIDITY));
    }

    #[test]
    fn ignores_confirmation_of_previous_conversation() {
        let start = Instant::now();
        let (mut lease, switched_at) = (create_required_lease(start), start + VALIDITY / 4);
        assert!(!lease.switch_conversation("first", switched_at));
        assert!(lease.switch_conversation("second", switched_at));
        lease.record_confirmation(start, VALIDITY);
        assert!(lease.needs_confirmation(switched_at));
    }

    #[test]
    fn never_recovers_lost_lease() {
        let (mut lease, now) = (Lease::Lost, Instant::now());
        lease.require_confirmation();
        lease.record_confirmation(now, VALIDITY);
        assert!(!lease.switch_conversation("second", now));
        assert!(lease.ensure_not_lost(Some("first")).is_err());
    }
}
