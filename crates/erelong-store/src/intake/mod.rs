//! What every store's writer does about its callers: holding them back, keeping them waiting, and turning them away.

mod passing;
mod room;
pub(crate) mod waiters;

use erelong_core::rules::Leases;
use erelong_core::{Caller, Code, Error, Request, Result};
use tokio::sync::watch;

pub(crate) use self::passing::{InLine, Lineup, Passing};
#[cfg(feature = "postgres")]
pub(crate) use self::room::LIGHT_BYTES_MAX;
pub(crate) use self::room::{Room, Share};

/// A round takes no more calls once it has this much to write or to hand over, so that replies stay prompt.
pub(crate) const ROUND_BYTES_MAX: usize = 1 << 20;

/// For a call that no writer took.
pub(crate) fn closed() -> Error {
    Code::Unavailable.because("the store is closed; open it again, or wait for the server to restart")
}

/// For a call that a writer took and never answered.
pub(crate) fn unanswered() -> Error {
    Code::UnknownOutcome.because("the store stopped during the call; repeat it with the same idempotency key")
}

/// Waits for a writer to report how it ended.
pub(crate) async fn ending(report: &watch::Receiver<Option<Result<()>>>) -> Result<()> {
    let outcome = report.clone().wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
    outcome.unwrap_or_else(|| Err(closed()))
}

/// The request that gives back leases which never reached their caller.
pub(crate) fn give_back(leases: &Leases) -> Option<Request> {
    Request::new(Caller::Owner, leases.release()?, None).ok()
}
