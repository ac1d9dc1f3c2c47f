//! One series of messages on its way through a store: sent, received and checked.

mod clock;
mod consumers;
mod ledger;
mod payloads;
mod plan;
mod senders;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use erelong::Erelong;
use erelong_core::Name;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

pub use self::clock::StoreClock;
pub use self::consumers::let_waits_end;
use self::ledger::Ledger;
pub use self::payloads::Payloads;
pub use self::plan::{Plan, Shape, Timing, payload_bytes, up_to};
pub use self::senders::Pace;
use super::figures::histogram;
use super::site::Site;

/// What the senders and consumers of one plan share.
pub struct Traffic {
    erelong: Erelong,
    clock: StoreClock,
    queues: Vec<Name>,
    plan: Plan,
    payloads: Payloads,
    ledger: Mutex<Ledger>,
    /// Messages whose send was acknowledged.
    sent: AtomicU64,
    /// Messages that are completed or dead.
    finished: AtomicU64,
    /// How many must finish, once that is known.
    goal: AtomicU64,
    goal_reached: Notify,
}

impl Traffic {
    pub fn new(site: &Site, plan: Plan) -> Arc<Self> {
        Self::on(site, &site.queues, plan)
    }

    /// On only some of the site's queues.
    pub fn on(site: &Site, queues: &[Name], plan: Plan) -> Arc<Self> {
        Arc::new(Self {
            erelong: site.erelong.clone(),
            clock: site.clock,
            queues: queues.to_vec(),
            plan,
            payloads: Payloads::new(plan.shape.payload_bytes as usize),
            ledger: Mutex::new(Ledger::new(plan)),
            sent: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            goal: AtomicU64::new(u64::MAX),
            goal_reached: Notify::new(),
        })
    }

    /// The same messages, through the site's new connection.
    pub fn reconnect(self: Arc<Self>, site: &Site) -> Arc<Self> {
        let traffic = Arc::into_inner(self).expect("no sender or consumer is running");
        Arc::new(Self { erelong: site.erelong.clone(), ..traffic })
    }

    pub fn sent(&self) -> u64 {
        self.sent.load(Ordering::SeqCst)
    }

    pub fn finished(&self) -> u64 {
        self.finished.load(Ordering::SeqCst)
    }

    /// Microseconds from due to first delivery.
    pub fn lateness(&self) -> Histogram<u64> {
        self.ledger.lock().lateness.clone()
    }

    /// The same, since this was last called.
    pub fn take_lateness(&self) -> Histogram<u64> {
        std::mem::replace(&mut self.ledger.lock().lateness, histogram())
    }

    fn count_finished(&self, count: usize) {
        if self.finished.fetch_add(count as u64, Ordering::SeqCst) + count as u64 >= self.goal.load(Ordering::SeqCst) {
            self.goal_reached.notify_one();
        }
    }

    fn number_of(&self, payload: &[u8]) -> Result<u64> {
        self.payloads.read(payload).with_context(|| {
            let start = payload[..payload.len().min(40)].escape_ascii();
            format!("a payload arrived that is damaged or was not expected now: {start}")
        })
    }
}

/// Waits for all tasks, or for the first that fails.
async fn join_all<T: 'static>(tasks: &mut JoinSet<Result<T>>) -> Result<Vec<T>> {
    let mut results = Vec::new();
    while let Some(result) = tasks.join_next().await {
        results.push(result??);
    }
    Ok(results)
}
