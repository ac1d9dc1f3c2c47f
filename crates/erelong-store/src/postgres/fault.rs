//! Why a transaction failed.

use std::error::Error as _;

use erelong_core::{Code, Error};
use tokio_postgres::error::SqlState;

use crate::rows::Malformed;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Fault {
    /// Another transaction was in the way. Nothing was applied, and the connection is sound.
    #[error("{0}")]
    Contended(String),
    /// Nothing was applied.
    #[error("{0}")]
    Failed(String),
    /// The database has no room. Nothing was applied.
    #[error("{0}")]
    Full(String),
    /// The commit was sent and not answered.
    #[error("{0}")]
    Unknown(String),
    /// The database no longer holds a store that this process can use.
    #[error("{0}")]
    Fatal(String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        const CONTENTION: [SqlState; 4] = [
            SqlState::LOCK_NOT_AVAILABLE,
            SqlState::UNIQUE_VIOLATION,
            SqlState::T_R_DEADLOCK_DETECTED,
            SqlState::T_R_SERIALIZATION_FAILURE,
        ];
        // Only the message: an error's detail may quote a key or a payload.
        match error.as_db_error() {
            Some(refusal) if CONTENTION.contains(refusal.code()) => Self::Contended(refusal.message().into()),
            Some(refusal) if *refusal.code() == SqlState::DISK_FULL => Self::Full(refusal.message().into()),
            Some(refusal) => Self::Failed(refusal.message().into()),
            None => Self::Failed(error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))),
        }
    }
}

impl From<Malformed> for Fault {
    fn from(malformed: Malformed) -> Self {
        Self::Fatal(format!("{malformed}; only Erelong may write to its tables, so restore them from a backup"))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Contended(cause) => Code::Unavailable.because(format!(
                "another transaction holds what this call needs, such as its key ({cause}); retry once that has ended"
            )),
            Fault::Failed(cause) => Code::Unavailable.because(format!("PostgreSQL failed ({cause}); retry shortly")),
            Fault::Full(cause) => Code::StorageFull.because(format!("PostgreSQL is full ({cause}); add space")),
            Fault::Unknown(cause) => Code::UnknownOutcome.because(format!(
                "the write may or may not be stored ({cause}); repeat it with the same idempotency key"
            )),
            Fault::Fatal(cause) => Code::Unavailable.because(cause),
        }
    }
}
