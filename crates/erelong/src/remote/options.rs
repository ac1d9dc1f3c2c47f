//! How a client talks to its server.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Error, Interval, Result};

/// A write's first try, its retries and its last try each take at most this, so all end well within its receipt's hour.
pub(super) const PATIENCE_MAX: Duration = Duration::from_mins(10);

/// Options for [`Erelong::connect_with`](crate::Erelong::connect_with).
///
/// ```
/// use std::time::Duration;
/// use erelong::{Erelong, RemoteOptions};
///
/// let options = RemoteOptions { retry_deadline: Duration::from_secs(5), ..RemoteOptions::default() };
/// assert!(Erelong::connect_with("http://127.0.0.1:7420", "secret", options).is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct RemoteOptions {
    /// A PEM file of the certificates to trust for `https`, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// How long to go on retrying after a call first fails for a passing reason: 30 seconds by default, 10 minutes at
    /// most. Zero turns retries off.
    pub retry_deadline: Duration,
    /// How long making a connection may take: 5 seconds by default.
    pub connect_timeout: Duration,
    /// How long one request may take: 30 seconds by default, 10 minutes at most. A lease gets its `wait` on top. A
    /// redrive, a purge and a move of the clock get 10 minutes.
    pub request_timeout: Duration,
    /// With several addresses: how long a call waits before it asks whether its node is ready, and then for the
    /// answer. If that node is not and another is, the call moves on. 1 second by default.
    pub hang_check: Duration,
    /// With several addresses: whether calls move to the node that leads, which is quicker. On by default.
    pub prefer_leader: bool,
    /// Whether concurrent sends to one queue share requests. On by default; a lone send never waits for company.
    pub join_sends: bool,
    /// The most requests under way at once, not counting waiting leases: 256 by default. Others wait their turn.
    pub requests_max: u16,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            ca_file: None,
            retry_deadline: Duration::from_secs(30),
            connect_timeout: Duration::from_secs(5),
            request_timeout: Duration::from_secs(30),
            hang_check: Duration::from_secs(1),
            prefer_leader: true,
            join_sends: true,
            requests_max: 256,
        }
    }
}

impl RemoteOptions {
    pub(super) fn check(&self) -> Result<()> {
        let shortest = Duration::from_millis(1);
        for (name, value, min) in [
            ("retry_deadline", self.retry_deadline, Duration::ZERO),
            ("connect_timeout", self.connect_timeout, shortest),
            ("request_timeout", self.request_timeout, shortest),
            ("hang_check", self.hang_check, shortest),
        ] {
            if !(min..=PATIENCE_MAX).contains(&value) {
                let [value, min, max] = [value, min, PATIENCE_MAX].map(Interval::from);
                return Err(Error::invalid(format!("{name}: {value} is out of range; give {min} to {max}")));
            }
        }
        if self.requests_max == 0 {
            return Err(Error::invalid("requests_max: 0 would allow no request; give 1 or more"));
        }
        Ok(())
    }
}
