//! Waiting out a broker or receiver that is away.

use std::error::Error;
use std::fmt;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::backoff::Pauses;
use crate::{Failure, Name};

/// Also how late the end of an outage is noticed.
const PAUSE_MAX: Duration = Duration::from_secs(2);
/// How often an outage that goes on is logged again.
const REMINDER: Duration = Duration::from_secs(60);
/// How many different causes are logged between two reminders.
const CAUSES_MAX: usize = 4;

/// The other side cannot be reached or takes nothing, through no fault of any message. `?` turns any error into one.
///
/// Its text is logged, so keep secrets out of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage(String);

impl Outage {
    /// An outage with this cause.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

/// Keeps the error's causes too.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Outage {
    fn from(error: E) -> Self {
        Self::new(Failure::from(error))
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// Paces the tries at something that is failing, and logs when it begins to and when it ends.
pub(super) struct Vigil {
    queue: Name,
    /// What is paused, as the log names it.
    work: String,
    /// While it is failing: the pauses, when to remind, and the causes logged since the last reminder.
    spell: Option<(Pauses, Instant, Vec<String>)>,
}

impl Vigil {
    pub fn new(queue: &Name, work: String) -> Self {
        Self { queue: queue.clone(), work, spell: None }
    }

    /// Returns when it is time to try again.
    pub async fn failed(&mut self, cause: String) {
        let (pauses, log_at, logged) =
            self.spell.get_or_insert_with(|| (Pauses::up_to(PAUSE_MAX), Instant::now(), Vec::new()));
        if *log_at <= Instant::now() {
            *log_at = Instant::now() + REMINDER;
            logged.clear();
        }
        // The first cause may be a passing one, and must not hide the one that lasts.
        if logged.len() < CAUSES_MAX && !logged.contains(&cause) {
            tracing::warn!(queue = %self.queue, cause, "{} is paused, and will keep trying", self.work);
            logged.push(cause);
        }
        sleep(pauses.next()).await;
    }

    /// Counts it as a success if `work` is still waiting after a while. A connection proves nothing if it breaks at once.
    pub async fn succeed_if_lasting<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if self.spell.is_some() {
            match timeout(PAUSE_MAX, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.succeeded(),
            }
        }
        work.await
    }

    pub fn succeeded(&mut self) {
        if self.spell.take().is_some() {
            tracing::info!(queue = %self.queue, "{} has resumed", self.work);
        }
    }
}
