//! NATS JetStream.
//!
//! async-nats drops its connection over a stored message whose headers it cannot parse, and cannot be given another
//! stream to read from. So [`connection`] speaks the protocol itself.

mod connection;
mod jetstream;
mod login;
mod protocol;
mod publisher;
mod subscriber;

pub use self::login::Server;
pub use self::publisher::Publisher;
pub use self::subscriber::Subscriber;

pub const SCHEMES: [&str; 2] = ["nats", "tls"];

/// What a stream knows a repeated message by.
const MESSAGE_ID: &str = "Nats-Msg-Id";

/// Headers that start with this speak to the server, and can even make it purge a stream.
fn is_application(name: &str) -> bool {
    !name.as_bytes().get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"nats-"))
}
