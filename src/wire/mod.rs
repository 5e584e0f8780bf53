//! Decodes the CLI's output into frames and event batches, and encodes outgoing frames. This module performs no I/O.

mod batch;
mod decoder;
pub mod frame;
mod lines;
mod log;
mod malformed;
mod notifications;
mod prompt;
mod template;
#[cfg(test)]
mod tests;

pub use batch::Batch;
pub use decoder::{DecodedFrame, Decoder};
pub use frame::{FrameKind, RequestObjects};
pub use log::WireLog;
pub use malformed::MalformedFrame;
pub use notifications::{MAX_NOTIFICATION_BYTES, NotificationPacker};
pub use prompt::{build_message_frame, build_text_frame};
