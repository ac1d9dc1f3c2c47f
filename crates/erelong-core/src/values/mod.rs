//! The values that callers type. Each is checked once, when it is made.

mod headers;
mod id;
mod interval;
mod payload;
mod text;
mod time;
mod token;
mod visibility;

pub use headers::Headers;
pub use id::{MessageId, QueueId, Seq};
pub use interval::Interval;
pub use payload::Payload;
pub(crate) use payload::{PayloadFields, raw_json};
pub use text::{Group, IdempotencyKey, Key, Name, SagaId};
pub use time::Time;
pub use token::Token;
pub use visibility::Visibility;
