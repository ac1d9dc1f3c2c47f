//! What a handler returns.

use std::error::Error;
use std::fmt::{self, Write};
use std::iter;

use crate::Interval;
use crate::limits::ERROR_BYTES_MAX;

/// A store refuses a time past the year 9998, and with it every other outcome in the same call.
const DELAY_MAX: Interval = Interval::from_secs(1000 * 365 * 24 * 3600);

/// Why a handler did not complete its message, and what should become of it.
///
/// `?` turns any error into one that is retried after the queue's backoff.
///
/// ```
/// use erelong::Failure;
///
/// fn parse(text: &str) -> Result<u32, Failure> {
///     Ok(text.parse()?)
/// }
/// assert_eq!(parse("x"), Err(Failure::retry("invalid digit found in string")));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub(super) Fate);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Retry { error: String, after: Option<Interval> },
    GiveUp { error: String },
    Release { after: Option<Interval> },
    Committed,
}

impl Failure {
    /// Uses an attempt. The message is retried after the queue's backoff, or is dead if that was its last.
    pub fn retry(error: impl fmt::Display) -> Self {
        Self(Fate::Retry { error: cut(error), after: None })
    }

    /// Like [`retry`](Self::retry), after `delay` instead of the backoff.
    pub fn retry_after(delay: impl Into<Interval>, error: impl fmt::Display) -> Self {
        Self(Fate::Retry { error: cut(error), after: Some(delay.into().min(DELAY_MAX)) })
    }

    /// No retry will help: the message is dead until it is redriven.
    pub fn give_up(error: impl fmt::Display) -> Self {
        Self(Fate::GiveUp { error: cut(error) })
    }

    /// Not yet: the message comes back after `delay`, and uses no attempt.
    pub fn snooze(delay: impl Into<Interval>) -> Self {
        Self(Fate::Release { after: Some(delay.into().min(DELAY_MAX)) })
    }

    /// For a message that no handler saw. It goes back as it was.
    pub(crate) const UNSTARTED: Self = Self(Fate::Release { after: None });

    /// No failure: a commit has completed the message, so there is nothing left to settle.
    pub(super) const COMMITTED: Self = Self(Fate::Committed);
}

fn cut(error: impl fmt::Display) -> String {
    let mut text = error.to_string();
    text.truncate(text.floor_char_boundary(ERROR_BYTES_MAX));
    text
}

/// Keeps the error's causes too.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut text = error.to_string();
        for cause in iter::successors(error.source(), |&cause| cause.source()) {
            _ = write!(text, ": {cause}");
        }
        Self::retry(text)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Fate::Retry { error, .. } | Fate::GiveUp { error } => formatter.pad(error),
            Fate::Committed => formatter.pad("committed"),
            Fate::Release { after } => write!(formatter, "snoozed for {}", after.unwrap_or_default()),
        }
    }
}

/// What a batch handler returns in `Ok`: `()` to complete every message, or a result for each, in order.
pub trait BatchOutcome {
    /// The result of each message, or `None` if all are complete.
    fn each(self) -> Option<Vec<Result<(), Failure>>>;
}

impl BatchOutcome for () {
    fn each(self) -> Option<Vec<Result<(), Failure>>> {
        None
    }
}

impl BatchOutcome for Vec<Result<(), Failure>> {
    fn each(self) -> Option<Vec<Result<(), Failure>>> {
        Some(self)
    }
}
