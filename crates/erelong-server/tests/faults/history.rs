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

/// One request to start a saga with a timeout.
#[derive(Clone, Debug)]
pub struct SagaStart {
    pub id: String,
    /// The deadline.
    pub outcome: Outcome<Timestamp>,
}

/// One request to complete a saga. Losing the race with its deadline is `Refused`.
#[derive(Clone, Debug)]
pub struct SagaCompletion {
    pub id: String,
    pub outcome: Outcome<()>,
}

/// A saga as listed when the test is over.
#[derive(Clone, Debug)]
pub struct StoredSaga {
    pub id: String,
    pub phase: String,
}

/// The message that a saga sent when it timed out.
#[derive(Clone, Debug)]
pub struct TimeoutMessage {
    pub saga: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct SagaHistory {
    pub starts: Vec<SagaStart>,
    pub completions: Vec<SagaCompletion>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub sends: Vec<Send>,
    pub deliveries: Vec<Delivery>,
    pub completions: Vec<Completion>,
}
