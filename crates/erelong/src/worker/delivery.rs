//! What a handler is given.

use tokio_util::sync::CancellationToken;

use crate::{Group, Headers, Key, MessageId, Time, Token};

/// A leased message, as a handler gets it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery<T> {
    /// What it carries.
    pub payload: T,
    /// Its id, which is the same on every attempt.
    pub id: MessageId,
    /// Which attempt this is, from 1.
    pub attempts: u32,
    /// The key it was sent with.
    pub key: Option<Key>,
    /// The group it was sent with. No other message of that group runs until this one is finished.
    pub group: Option<Group>,
    /// Text that travels beside the payload.
    pub headers: Headers,
    /// When it was stored.
    pub created_at: Time,
    /// When it fell due, if it was given a time or retried.
    pub visible_after: Option<Time>,
    /// The time that its send or its last reschedule gave, if any. A retry does not change it.
    pub asked_for: Option<Time>,
    /// From when it is not tried again. The attempt under way may run past that.
    pub expires_at: Option<Time>,
    /// Why it last failed.
    pub last_error: Option<String>,
    /// Tells when the worker no longer holds the message.
    pub lease: LeaseSignal,
    pub(crate) token: Token,
}

/// Tells a handler that its message may now be someone else's, so that it can stop.
///
/// That is when the message was cancelled or leased again, when the store could not be reached for the length of the
/// lease, or when the worker gave up draining or was dropped.
#[derive(Clone, Debug)]
pub struct LeaseSignal(pub(super) CancellationToken);

impl LeaseSignal {
    /// Whether the lease is lost.
    pub fn is_lost(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Resolves once the lease is lost.
    pub async fn lost(&self) {
        self.0.cancelled().await;
    }
}
