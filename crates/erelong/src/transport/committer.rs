//! The half of an ingress that stores. It has one commit in flight, since a later one could pass one that is refused.

use std::time::Duration;

use erelong_core::Unfit;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Arrival;
use super::outage::Vigil;
use crate::fresh_keys::FreshKeys;
use crate::limits::REQUEST_BYTES_MAX;
use crate::{Code, Command, Queue, Result, SendRequest};

/// After a small batch, how long the next may gather. A commit costs much the same for one message as for hundreds.
const GATHERING: Duration = Duration::from_millis(4);
/// A batch of this many is worth its commit.
const BATCH_WORTHWHILE: usize = 200;
/// A request of this size leaves the store room for others.
pub(super) const BATCH_BYTES_MAX: usize = REQUEST_BYTES_MAX / 2;

pub(super) struct Committer {
    queue: Queue,
    batch_max: usize,
    keys: FreshKeys,
    vigil: Vigil,
}

/// The next messages in line, which one commit has stored.
pub(super) struct Stored {
    pub count: usize,
    pub bytes: usize,
}

impl Committer {
    pub fn new(queue: &Queue, source: &str, batch_max: usize) -> Result<Self> {
        let vigil = Vigil::new(queue.name(), format!("storing from {source:?}"));
        Ok(Self { queue: queue.clone(), batch_max, keys: FreshKeys::new()?, vigil })
    }

    /// Stores what arrives, in order, and reports each commit. It returns at a stop, once no commit is under way.
    pub async fn run(
        &mut self,
        mut arrivals: UnboundedReceiver<Arrival>,
        reports: UnboundedSender<Stored>,
        stop: &CancellationToken,
    ) {
        let mut batch = Vec::new();
        while let Some(1..) = stop.run_until_cancelled(arrivals.recv_many(&mut batch, self.batch_max)).await {
            let began = Instant::now();
            if self.store(&batch, &reports, stop).await.is_none() {
                return;
            }
            if batch.len().max(arrivals.len()) < BATCH_WORTHWHILE {
                sleep_until(began + GATHERING).await;
            }
            batch.clear();
        }
    }

    /// Stores them in as few commits as the store takes. `None` is a stop that came before all were stored.
    async fn store(
        &mut self,
        mut arrivals: &[Arrival],
        reports: &UnboundedSender<Stored>,
        stop: &CancellationToken,
    ) -> Option<()> {
        let (mut count_max, mut repeat_key) = (arrivals.len(), None);
        while !arrivals.is_empty() {
            let next = fitting(arrivals, count_max);
            let (batch, later) = arrivals.split_at(next.count);
            // Only an idempotency key makes it safe to repeat a message that has no key of its own.
            if batch.iter().any(|arrival| arrival.message.body.key.is_none()) {
                repeat_key.get_or_insert_with(|| self.keys.key());
            }
            match self.queue.erelong.execute(self.command(batch), repeat_key.clone()).await {
                Ok(_) => {
                    self.vigil.succeeded();
                    (arrivals, count_max, repeat_key) = (later, 2 * batch.len(), None);
                    reports.send(next).ok()?;
                }
                // The queue may have room for some.
                Err(error) if error.code == Code::QueueFull && batch.len() > 1 => {
                    (count_max, repeat_key) = (batch.len() / 2, None);
                }
                Err(error) => stop.run_until_cancelled(self.vigil.failed(error.detail)).await?,
            }
        }
        Some(())
    }

    /// The store keeps the command even if it refuses it, so the messages are copies. Their payloads are shared.
    fn command(&self, batch: &[Arrival]) -> Command {
        let faults = batch.iter().enumerate().filter_map(|(index, it)| Some((index, it.fault.clone()?.detail)));
        Command::Ingest {
            queue: self.queue.name().clone(),
            request: SendRequest { messages: batch.iter().map(|arrival| arrival.message.clone()).collect() },
            unfit: Unfit::Bury(faults.collect()),
        }
    }
}

/// As many of the first as make one request.
fn fitting(arrivals: &[Arrival], count_max: usize) -> Stored {
    let mut taken = Stored { count: 0, bytes: 0 };
    for bytes in arrivals.iter().take(count_max).map(|arrival| arrival.message.body.bytes()) {
        if taken.bytes + bytes > BATCH_BYTES_MAX {
            break;
        }
        taken = Stored { count: taken.count + 1, bytes: taken.bytes + bytes };
    }
    taken
}
