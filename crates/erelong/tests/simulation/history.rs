//! What clients asked and were told, and what the clocks showed, as plain data.

/// A length of time, or an instant counted from 1970. Spans are in true time, which no node can see.
pub type Micros = i64;
pub const MS: Micros = 1000;

/// From a call's first try until its last reply.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Micros,
    pub to: Micros,
}

/// What a client can conclude from all its tries.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<T> {
    Acknowledged(T),
    /// Certainly not applied.
    Refused,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Call<T> {
    pub span: Span,
    pub outcome: Outcome<T>,
}

impl<T> Call<T> {
    pub fn is_acknowledged(&self) -> bool {
        matches!(self.outcome, Outcome::Acknowledged(_))
    }

    pub fn may_have_applied(&self) -> bool {
        !matches!(self.outcome, Outcome::Refused)
    }

    /// When it can have been applied. One without a reply may be on its way for ever.
    pub fn window(&self) -> Span {
        if self.is_acknowledged() { self.span } else { Span { to: Micros::MAX, ..self.span } }
    }

    pub fn map<U>(&self, read: impl FnOnce(&T) -> Outcome<U>) -> Call<U> {
        let outcome = match &self.outcome {
            Outcome::Acknowledged(reply) => read(reply),
            Outcome::Refused => Outcome::Refused,
            Outcome::Unknown => Outcome::Unknown,
        };
        Call { span: self.span, outcome }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Now,
    At(Micros),
    After(Micros),
}

/// A message as it was sent. No two have the same payload.
#[derive(Clone, Debug)]
pub struct Letter {
    pub payload: String,
    pub due: Due,
    pub group: Option<String>,
}

pub struct Sending {
    pub letters: Vec<Letter>,
    /// Replies their ids.
    pub call: Call<Vec<String>>,
}

/// One message that a lease handed out.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: String,
    pub payload: String,
    pub attempt: u32,
    /// By the store's clock.
    pub leased_at: Micros,
    pub leased_until: Micros,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Complete,
    /// Completes, and in the same commit sends this payload.
    Commit(String),
    /// Asks for a retry after this long.
    Fail(Micros),
    Extend(Micros),
}

/// One use of a lease's token. A stale one is `Refused`.
pub struct Settling {
    pub lease: Delivery,
    pub deed: Deed,
    pub call: Call<()>,
}

/// A read of a message whose send was acknowledged before.
pub struct Reading {
    pub id: String,
    pub began_at: Micros,
    pub found: Option<Stored>,
}

/// Two replies under one idempotency key.
pub struct Repeat {
    pub key: String,
    pub first: String,
    pub again: String,
}

pub struct SagaStep {
    pub saga: String,
    /// The revision that it expects.
    pub revision: u64,
    /// The state that it writes, and the payload of its timeout.
    pub name: String,
    /// A step without one completes the saga.
    pub deadline: Option<Due>,
    pub call: Call<()>,
}

pub struct Schedule {
    pub start: Micros,
    pub every: Micros,
    /// Whether it sends each occurrence that it missed, or only the latest.
    pub makes_up: bool,
    pub put: Span,
}

/// A message as the store shows it.
#[derive(Clone, Debug)]
pub struct Stored {
    pub id: String,
    pub payload: String,
    pub attempts: u32,
    pub is_completed: bool,
    pub created_at: Micros,
    /// The saga that it is the timeout of.
    pub saga: Option<String>,
    pub occurrence: Option<Micros>,
}

pub struct StoredSaga {
    pub id: String,
    pub revision: u64,
    pub state: String,
    pub has_timed_out: bool,
}

/// From this instant on, each node's clock is so far ahead of true time.
pub struct ClockSetting {
    pub since: Micros,
    pub offsets: [Micros; 3],
}

#[derive(Default)]
pub struct History {
    pub clocks: Vec<ClockSetting>,
    pub sendings: Vec<Sending>,
    pub deliveries: Vec<Delivery>,
    pub settlings: Vec<Settling>,
    pub readings: Vec<Reading>,
    pub repeats: Vec<Repeat>,
    pub steps: Vec<SagaStep>,
    pub schedule: Option<Schedule>,
    /// All that the store holds in the end, when every message is completed and no saga waits.
    pub messages: Vec<Stored>,
    pub sagas: Vec<StoredSaga>,
}
