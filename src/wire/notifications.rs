//! Packs one session's notifications. They have few shapes, so JavaScript caches their templates as it does for events.

use serde::Serialize;

use super::batch::Batch;
use super::template::TemplateCache;
use crate::json::to_json;

/// This limit is safely below V8's maximum string length.
pub const MAX_NOTIFICATION_BYTES: usize = 400 * 1024 * 1024;
/// The buffers are released after a notification that exceeds this size.
const SHRINK_THRESHOLD_BYTES: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub struct NotificationPacker(TemplateCache);

impl NotificationPacker {
    /// Returns `None` if the JSON exceeds `MAX_NOTIFICATION_BYTES`. Batches must be delivered in the order in which
    /// they were packed, because later ones refer to templates in earlier ones.
    pub fn pack_notification(&mut self, notification: &impl Serialize) -> Option<Batch> {
        let json = to_json(notification);
        let text = Some(json.get()).filter(|text| text.len() <= MAX_NOTIFICATION_BYTES)?;
        let mut batch = Batch::default();
        match self.0.split_line(text) {
            Some(split) => batch.push_split_line(text, split),
            None => batch.push_json(text),
        }
        if text.len() > SHRINK_THRESHOLD_BYTES {
            self.0.shrink_buffers();
        }
        Some(batch)
    }
}
