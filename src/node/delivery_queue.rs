//! Orders and groups the events and notifications that the sessions of one JS thread have for that thread.
//!
//! JavaScript runs its microtasks after each `Delivery`. A session's events and each of its notifications are therefore
//! in separate deliveries, so that a program has reacted to one before it receives the next.

use std::collections::VecDeque;

use crate::json::Object;
use crate::wire::Batch;

/// These limits bound the time between a callback's return and the microtask that submits its answer.
const MAX_GROUP_SESSIONS: usize = 32;
const MAX_GROUP_BYTES: usize = 256 * 1024;

pub enum Delivery {
    /// The sessions that have unread events.
    Events(Vec<u32>),
    Notifications(NotificationGroup),
}

/// At most one notification for each of `sessions`.
#[derive(Default)]
pub struct NotificationGroup {
    pub sessions: Vec<u32>,
    pub batch: Batch,
    /// Belongs to the group's only notification.
    pub large_input: Option<Object>,
}

#[derive(Default)]
pub struct DeliveryQueue {
    readable_sessions: Vec<u32>,
    is_wakeup_due: bool,
    groups: VecDeque<NotificationGroup>,
    /// The number of leading `groups` whose preceding events have been delivered. They accept no further notification.
    sealed_count: usize,
}

impl DeliveryQueue {
    /// The events are delivered after `mark_wakeup_due`, or before the next notification of any session.
    pub fn push_readable_session(&mut self, session: u32) {
        self.readable_sessions.push(session);
    }

    pub fn mark_wakeup_due(&mut self) {
        self.is_wakeup_due = !self.readable_sessions.is_empty();
    }

    pub fn push_notification(&mut self, session: u32, notification: Batch, large_input: Option<Object>) {
        let can_join = |group: &NotificationGroup| {
            large_input.is_none()
                && group.large_input.is_none()
                && group.sessions.len() < MAX_GROUP_SESSIONS
                && group.batch.get_byte_size() + notification.get_byte_size() <= MAX_GROUP_BYTES
                && !group.sessions.contains(&session)
        };
        if self.groups.len() == self.sealed_count || !self.groups.back().is_some_and(can_join) {
            self.groups.push_back(NotificationGroup { large_input, ..NotificationGroup::default() });
        }
        if let Some(group) = self.groups.back_mut() {
            group.sessions.push(session);
            group.batch.append_notification(session, notification);
        }
    }

    pub fn has_delivery(&self) -> bool {
        self.is_wakeup_due || !self.groups.is_empty()
    }

    /// Events come first, so that a program receives a tool call's event before its permission request.
    pub fn pop_delivery(&mut self) -> Option<Delivery> {
        if self.sealed_count == 0 {
            self.sealed_count = self.groups.len();
            if !self.readable_sessions.is_empty() {
                self.is_wakeup_due = false;
                return Some(Delivery::Events(std::mem::take(&mut self.readable_sessions)));
            }
        }
        self.sealed_count = self.sealed_count.checked_sub(1)?;
        self.groups.pop_front().map(Delivery::Notifications)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push_notifications(queue: &mut DeliveryQueue, sessions: impl IntoIterator<Item = u32>) {
        sessions.into_iter().for_each(|session| queue.push_notification(session, Batch::from_event(&"n"), None));
    }

    fn pop_description(queue: &mut DeliveryQueue) -> Option<String> {
        queue.pop_delivery().map(|delivery| match delivery {
            Delivery::Events(sessions) => format!("events {sessions:?}"),
            Delivery::Notifications(group) => format!("notifications {:?}", group.sessions),
        })
    }

    fn drain_descriptions(queue: &mut DeliveryQueue) -> Vec<String> {
        std::iter::from_fn(|| pop_description(queue)).collect()
    }

    #[test]
    fn separates_notifications_of_one_session() {
        let mut queue = DeliveryQueue::default();
        push_notifications(&mut queue, [1, 2, 1, 3]);
        assert_eq!(drain_descriptions(&mut queue), ["notifications [1, 2]", "notifications [1, 3]"]);
        assert!(!queue.has_delivery());
    }

    #[test]
    fn delivers_events_before_notification_that_arrives_between_deliveries() {
        let mut queue = DeliveryQueue::default();
        queue.push_readable_session(1);
        push_notifications(&mut queue, [1]);
        assert_eq!(pop_description(&mut queue).unwrap(), "events [1]");
        queue.push_readable_session(2);
        push_notifications(&mut queue, [2]);
        assert_eq!(drain_descriptions(&mut queue), ["notifications [1]", "events [2]", "notifications [2]"]);
    }

    #[test]
    fn defers_events_until_wakeup_is_due() {
        let mut queue = DeliveryQueue::default();
        queue.push_readable_session(1);
        assert!(!queue.has_delivery());
        queue.mark_wakeup_due();
        assert!(queue.has_delivery());
        assert_eq!(drain_descriptions(&mut queue), ["events [1]"]);
        assert!(!queue.has_delivery());
    }

    #[test]
    fn isolates_large_notifications() {
        let mut queue = DeliveryQueue::default();
        push_notifications(&mut queue, [1]);
        queue.push_notification(2, Batch::from_event(&"n"), Some(Object::default()));
        push_notifications(&mut queue, [3]);
        queue.push_notification(4, Batch::from_event(&"n".repeat(MAX_GROUP_BYTES)), None);
        push_notifications(&mut queue, [5]);
        assert_eq!(drain_descriptions(&mut queue), [1, 2, 3, 4, 5].map(|session| format!("notifications [{session}]")));
    }
}
