//! Asking until there is an answer, and saying truthfully what is known if there is none.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use http::{HeaderValue, Method};
use tokio::time::{Instant, sleep};

use super::Remote;
use super::problem::Problem;
use super::route::Route;
use crate::backoff::Pauses;
use crate::limits::RECEIPT_LIFE;
use crate::{Code, Error, Interval, Reply, Result};

impl Remote {
    /// Every try carries the same idempotency key, so at most one has an effect.
    pub(super) async fn call(&self, route: &Route, idempotency_key: Option<&HeaderValue>) -> Result<Reply> {
        self.refuse_if_closed()?;
        let started = SystemTime::now();
        let mut deadline = None;
        let mut pauses = Pauses::new();
        let mut in_doubt = false;
        let mut failures = BTreeMap::new();
        let mut moves = 0;
        loop {
            let node = self.nodes.current();
            let mut problem = match self.nodes.ask(node, route, idempotency_key).await {
                Ok(reply) => return Ok(reply),
                Err(problem) => problem,
            };
            let blames_the_node = problem.blames_the_node();
            let Problem { error, retry_after, .. } = &mut problem;
            in_doubt |= error.code == Code::UnknownOutcome;
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + self.options.retry_deadline);
            // Each node gets a try before the call pauses.
            moves += usize::from(blames_the_node);
            let pause = if blames_the_node && moves % self.nodes.count() != 0 {
                Duration::ZERO
            } else {
                pauses.next().saturating_add(retry_after.unwrap_or_default())
            };
            let tries_again = error.code.is_transient()
                && (route.is_repeatable || !in_doubt)
                && pause < deadline.saturating_duration_since(Instant::now())
                && self.closed.run_until_cancelled(sleep(pause)).await.is_some()
                // Timers stand still while a machine sleeps, but the server's receipt goes on ageing.
                && started.elapsed().map_or(true, |age| Interval::from(age * 2) < RECEIPT_LIFE);
            if blames_the_node {
                failures.insert(node, format!("; {}: {}", self.nodes.url(node), error.detail));
            }
            if !tries_again {
                if blames_the_node && failures.len() > 1 {
                    error.detail = format!("no node could serve the call{}", String::from_iter(failures.into_values()));
                }
                return Err(verdict(problem, in_doubt, &route.method));
            }
            tracing::debug!(%error, "trying again");
        }
    }
}

/// The error of a call whose last try failed with `last`. It is `in_doubt` if any try may have been applied.
fn verdict(Problem { error: last, is_from_server, .. }: Problem, in_doubt: bool, method: &Method) -> Error {
    if method == Method::GET && last.code == Code::UnknownOutcome {
        return Code::Unavailable.because(last.detail);
    }
    if method != Method::GET && in_doubt && !(is_from_server && last.code.settles_doubt()) {
        return Code::UnknownOutcome.because(format!("the call may or may not have been applied: {last}"));
    }
    last
}
