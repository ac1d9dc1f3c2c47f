//! What clients sent and what they were told, as plain data.

use jiff::Timestamp;

/// What a client can conclude from a reply, or from the lack of one.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<T> {
    Acknowledged(T),
    /// Certainly not applied.
    Refused,
    Unknown,
}

/// One request to send. A repeat under the same idempotency key is recorded again.
#[derive(Clone, Debug)]
pub struct Send {
    /// No two messages of a test have the same payload.
    pub payloads: Vec<String>,
    /// The messages may not be leased before this.
    pub due: Timestamp,
    /// The ids, in order.
    pub outcome: Outcome<Vec<String>>,
}

/// One message handed out by a lease.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: String,
    pub payload: String,
    pub token: String,
    pub attempt: u64,
    /// By the store's clock.
    pub leased_at: Timestamp,
    pub leased_until: Timestamp,
}

/// One token sent to be completed. A stale token is `Refused`.
#[derive(Clone, Debug)]
pub struct Completion {
    pub token: String,
    pub outcome: Outcome<()>,
}

/// A message as listed when the test is over.
#[derive(Clone, Debug)]
pub struct Stored {
    pub id: String,
    pub payload: String,
    pub attempts: u64,
    pub is_completed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub sends: Vec<Send>,
    pub deliveries: Vec<Delivery>,
    pub completions: Vec<Completion>,
}
