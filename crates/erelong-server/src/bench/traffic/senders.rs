//! Sending a plan's messages.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use erelong_core::{Command, NewMessage, Outcome, Payload, SendReply, SendRequest};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::plan::scramble;
use super::{Traffic, join_all};
use crate::bench::figures::histogram;

/// How fast and how long to send. By default: everything, as fast as the store takes it.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    /// Stop after this long.
    pub duration: Option<Duration>,
    /// Messages a second.
    pub rate: Option<u32>,
    /// Wait while the consumers are more than this many messages behind.
    pub lead_max: Option<u64>,
    /// No message is to arrive, so keep no account of them.
    pub never_due: bool,
}

impl Traffic {
    /// Sends from as many tasks as the plan's concurrency, and returns each call's latency in microseconds.
    pub async fn send(self: &Arc<Self>, pace: Pace) -> Result<Histogram<u64>> {
        let start = Instant::now();
        let senders = (0..self.plan.shape.concurrency).map(|_| Arc::clone(self).send_batches(pace, start));
        let latencies = join_all(&mut JoinSet::from_iter(senders)).await?;
        Ok(latencies.into_iter().fold(histogram(), |all, next| all + next))
    }

    async fn send_batches(self: Arc<Self>, pace: Pace, start: Instant) -> Result<Histogram<u64>> {
        let mut latency = histogram();
        let batch = self.plan.batch();
        while let Some(numbers) = self.next_batch(pace, start).await {
            let queue = self.queues[(numbers.start / batch) as usize % self.queues.len()].clone();
            let count = numbers.end - numbers.start;
            let request = self.request(numbers)?;
            let called = Instant::now();
            let reply = SendReply::try_from(self.erelong.execute(Command::Send { queue, request }, None).await?)?;
            latency.record(called.elapsed().as_micros() as u64)?;
            let created = reply.messages.iter().filter(|sent| sent.outcome == Outcome::Created).count() as u64;
            ensure!(created == count, "a send of {count} new messages created {created}");
            self.sent.fetch_add(count, Ordering::SeqCst);
        }
        Ok(latency)
    }

    /// Waits until `pace` allows another batch.
    async fn next_batch(&self, pace: Pace, start: Instant) -> Option<Range<u64>> {
        while pace.lead_max.is_some_and(|max| self.sent().saturating_sub(self.finished()) > max) {
            sleep(Duration::from_millis(1)).await;
        }
        let (numbers, turn) = {
            let mut ledger = self.ledger.lock();
            let turn = pace.rate.map(|rate| Duration::from_secs(ledger.issued()) / rate);
            if pace.duration.is_some_and(|duration| start.elapsed().max(turn.unwrap_or_default()) >= duration) {
                return None;
            }
            let numbers = ledger.issue(self.clock.earliest())?;
            if pace.never_due {
                ledger.forget_batch();
            }
            (numbers, turn)
        };
        if let Some(turn) = turn {
            sleep_until(start + turn).await;
            self.ledger.lock().note_wait(numbers.start, self.clock.earliest());
        }
        Some(numbers)
    }

    fn request(&self, numbers: Range<u64>) -> Result<SendRequest> {
        let mut messages = Vec::with_capacity((numbers.end - numbers.start) as usize);
        for (number, json) in numbers.clone().zip(self.payloads.make(numbers)) {
            let mut message = NewMessage::new(Payload::json(json)?);
            message.visibility = self.plan.visibility(number);
            if self.plan.shape.keys {
                message = message.key(format!("{:016x}", scramble(self.payloads.label(number))).parse()?);
            }
            if let Some(groups) = self.plan.shape.groups {
                message = message.group(format!("{:x}", self.payloads.label(number % u64::from(groups))).parse()?);
            }
            messages.push(message);
        }
        Ok(SendRequest { messages })
    }
}
