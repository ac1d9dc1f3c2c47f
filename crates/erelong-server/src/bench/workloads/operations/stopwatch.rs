//! Timing an operation, and how late it makes the messages of another queue.

use std::future::pending;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use erelong_core::Name;
use tokio::time::sleep;

use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Timing, Traffic};

/// How many of those messages fall due each second.
const PROBE_RATE: u32 = 400;
/// How long before they are due they are sent, at most.
const PROBE_DELAY: Duration = Duration::from_millis(100);
/// How often a short call is made, one after another.
pub const REPEATS: usize = 20;

pub struct Stopwatch {
    probe: Arc<Traffic>,
    json: bool,
}

impl Stopwatch {
    /// Keeps messages falling due in `queue` while `operations` run.
    pub async fn run(
        site: &Site,
        queue: &Name,
        json: bool,
        operations: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let shape = Shape { batch: 20, concurrency: 2, ..Shape::default() };
        let timing = Timing::Delayed(PROBE_DELAY.into());
        let plan = Plan { shape, messages: u64::MAX, timing, ..Plan::default() };
        let watch = Self { probe: Traffic::on(site, slice::from_ref(queue), plan), json };
        let sending = async {
            watch.probe.send(Pace { rate: Some(PROBE_RATE), ..Pace::default() }).await?;
            pending().await
        };
        let timing = async {
            watch.worst_lateness().await;
            operations(&watch).await
        };
        let both = async {
            tokio::select! {
                failed = sending => failed,
                timed = timing => timed,
            }
        };
        watch.probe.consume().finish_after(both).await
    }

    /// Prints the line of an operation, which returns how many things it handled.
    pub async fn time(&self, name: &str, operation: impl Future<Output = Result<u64>>) -> Result<()> {
        self.probe.take_lateness();
        let started = Instant::now();
        let count = operation.await?;
        let mut line = line(name, count, started.elapsed());
        // A send that the operation held up shows only when its message arrives.
        sleep(started.elapsed().min(PROBE_DELAY)).await;
        line.millis("others_late_ms", self.worst_lateness().await).print_line(self.json)
    }

    /// The same for a short call, which is given its number among the [`REPEATS`]. Returns what the calls did.
    pub async fn repeat<T>(&self, name: &str, call: impl AsyncFn(usize) -> Result<T>) -> Result<Vec<T>> {
        let mut results = Vec::with_capacity(REPEATS);
        let calls = async {
            for number in 0..REPEATS {
                results.push(call(number).await?);
            }
            Ok(REPEATS as u64)
        };
        self.time(name, calls).await?;
        Ok(results)
    }

    /// Waits for one more message, which may have been held up all along.
    async fn worst_lateness(&self) -> Duration {
        let so_far = self.probe.take_lateness().max();
        loop {
            sleep(Duration::from_millis(2)).await;
            let since = self.probe.take_lateness();
            if !since.is_empty() {
                return Duration::from_micros(so_far.max(since.max()));
            }
        }
    }
}

pub fn line(name: &str, count: u64, elapsed: Duration) -> Figures {
    let mut line = Figures::default();
    line.heading("operation", name).count("count", count).millis("took_ms", elapsed).rate("rate_per_s", count, elapsed);
    line
}
