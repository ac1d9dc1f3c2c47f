//! Brokers and webhooks: one mapping of [headers](header), and one small trait each way.
//!
//! | Way | Implement | Message | Run |
//! |---|---|---|---|
//! | In | [`Source`] | [`Incoming`] | [`Queue::ingress`](crate::Queue::ingress) |
//! | Out | [`Destination`] | [`Outgoing`] | [`Queue::dispatcher`](crate::Queue::dispatcher) |
//!
//! The `erelong` binary implements them for AMQP 0-9-1, NATS JetStream and webhooks.

mod committer;
mod dispatcher;
pub mod header;
mod incoming;
mod ingress;
mod instant;
mod outage;
mod outgoing;
mod timing;

pub use self::dispatcher::{Destination, Dispatcher, PublishError};
pub use self::incoming::{Arrival, Incoming, Origin};
pub use self::ingress::{Ingress, Source};
pub use self::outage::Outage;
pub use self::outgoing::Outgoing;
pub use self::timing::InvalidInstant;
