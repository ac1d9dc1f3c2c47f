//! The one error type: a code to act on and a sentence that says what to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The result of anything that Erelong can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The same code means the same thing on every store and interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// A value is malformed or out of range.
    InvalidRequest,
    /// The key is missing or unknown.
    Unauthenticated,
    /// The caller may not do this.
    Forbidden,
    /// There is no such thing.
    NotFound,
    /// The key belongs to a message with another payload.
    KeyConflict,
    /// The message or queue is not in a status that allows this.
    WrongStatus,
    /// The token no longer holds its message.
    StaleLease,
    /// The saga is no longer at the revision that the write names.
    RevisionConflict,
    /// The saga is finished, and never changes again.
    SagaFinished,
    /// The change would leave no admin with a key.
    LastAdmin,
    /// Something is over its size limit.
    TooLarge,
    /// The idempotency key was used for another request.
    IdempotencyMismatch,
    /// The queue holds its `max_pending` messages.
    QueueFull,
    /// The store has more work waiting than it accepts.
    Overloaded,
    /// The store could not be reached, and the call was certainly not applied.
    Unavailable,
    /// The call may or may not have been applied.
    UnknownOutcome,
    /// The disk has no room for new messages.
    StorageFull,
    /// A journal has changed since it was opened. Only the engine meets this.
    #[schemars(skip)]
    Fenced,
    /// A journal, or the set of them, is at its limit. Only the engine meets this.
    #[schemars(skip)]
    JournalFull,
    /// A journal or the catalog is not as it was stored, which no repeat can mend. Only the engine meets this.
    #[schemars(skip)]
    JournalDamaged,
}

impl Code {
    /// The HTTP status that carries this code.
    pub fn status(self) -> u16 {
        match self {
            Self::InvalidRequest => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::KeyConflict
            | Self::WrongStatus
            | Self::StaleLease
            | Self::RevisionConflict
            | Self::SagaFinished
            | Self::LastAdmin => 409,
            Self::TooLarge => 413,
            Self::IdempotencyMismatch => 422,
            Self::QueueFull | Self::Overloaded => 429,
            Self::Unavailable | Self::UnknownOutcome => 503,
            Self::StorageFull | Self::JournalFull => 507,
            Self::Fenced => 409,
            Self::JournalDamaged => 500,
        }
    }

    /// Whether the same call, under the same idempotency key, is worth repeating in a moment.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Overloaded | Self::Unavailable | Self::UnknownOutcome)
    }

    /// Whether this refusal also rules out an earlier try under the same idempotency key, which may still be on its way.
    /// A malformed request stays so, and a lease or revision that has passed does not return. But a full queue gets
    /// room, and rights are checked before the receipt is.
    pub fn settles_doubt(self) -> bool {
        matches!(
            self,
            Self::InvalidRequest
                | Self::TooLarge
                | Self::IdempotencyMismatch
                | Self::StaleLease
                | Self::RevisionConflict
                | Self::SagaFinished
        )
    }

    /// An error with this code.
    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { code: self, detail: detail.into() }
    }
}

/// A refused or failed call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    /// What kind of failure it is.
    pub code: Code,
    /// What happened, to what, and what to do.
    pub detail: String,
}

impl Error {
    /// An [`InvalidRequest`](Code::InvalidRequest) error.
    pub fn invalid(detail: impl Into<String>) -> Self {
        Code::InvalidRequest.because(detail)
    }

    /// Names the field that the error is about.
    pub fn in_field(self, field: impl std::fmt::Display) -> Self {
        self.code.because(format!("{field}: {}", self.detail))
    }

    /// Names the object around the field that the error already names.
    pub(crate) fn inside(self, object: impl std::fmt::Display) -> Self {
        self.code.because(format!("{object}.{}", self.detail))
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// Quotes a caller's text for an error: escaped, and short whatever was sent.
pub fn quote(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(64)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
