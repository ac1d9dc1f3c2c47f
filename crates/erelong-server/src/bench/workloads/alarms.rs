//! Receiving and checking the messages that sagas or schedules send. Each has its number as its payload.

use anyhow::{Context, Result, ensure};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{Command, Interval, LeaseRequest, Leased, Message, Name, Settlement, Time};
use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::bench::figures::{Figures, histogram};
use crate::bench::site::Site;
use crate::cli::progress;

/// How long after its deadline a message counts as lost, if no other has arrived meanwhile.
const SILENCE_MAX: Interval = Interval::from_secs(60);

/// The deadlines of a run, and which of their messages have arrived.
pub struct Run {
    first: Time,
    over: Interval,
    count: u32,
    arrivals: Mutex<Arrivals>,
    all_arrived: CancellationToken,
}

struct Arrivals {
    has_arrived: Vec<bool>,
    lateness: Histogram<u64>,
    latest: Time,
}

async fn consume(site: &Site, queue: &Name, run: &Run) -> Result<()> {
    let request = LeaseRequest { max: BATCH_MAX as u32, lease: None, wait: Interval::from_secs(10) };
    let lease = || site.erelong.execute(Command::Lease { queue: queue.clone(), request }, None);
    while let Some(reply) = run.all_arrived.run_until_cancelled(lease()).await {
        let Leased { messages } = reply?.try_into()?;
        run.check(&messages, site.clock.latest())?;
        let complete = messages.into_iter().filter_map(|message| message.token).collect();
        let request = Settlement { complete, ..Settlement::default() };
        if !request.is_empty() {
            site.erelong.execute(Command::Settle { queue: queue.clone(), request }, None).await?;
        }
    }
    Ok(())
}

impl Run {
    pub fn new(first: Time, over: Interval, count: u32) -> Self {
        let arrivals = Arrivals { has_arrived: vec![false; count as usize], lateness: histogram(), latest: first };
        Self { first, over, count, arrivals: arrivals.into(), all_arrived: CancellationToken::new() }
    }

    /// Completes all messages on the site's first queue, and adds their figures, with their rate under `rate`.
    pub async fn receive(self, site: &Site, concurrency: u32, rate: &str, figures: &mut Figures) -> Result<()> {
        let (cpu, count) = (site.cpu_times(), self.count.into());
        let consumers = try_join_all((0..concurrency).map(|_| consume(site, &site.queues[0], &self)));
        progress::watch("Receiving", count, || self.arrivals.lock().lateness.len(), consumers).await?;
        let Arrivals { lateness, latest, .. } = self.arrivals.into_inner();
        figures.rate(rate, count, latest.since(self.first).into()).percentiles("lateness", &lateness);
        site.add_cpu_since(&cpu, figures);
        site.add_footprint(figures);
        Ok(())
    }

    pub fn deadline(&self, number: u32) -> Time {
        let offset = u128::from(self.over.as_micros()) * u128::from(number) / u128::from(self.count);
        self.first + Interval::from_micros(offset as u64)
    }

    /// Fails on a message that is early, repeated or unknown, and once one is lost.
    fn check(&self, messages: &[Message], now: Time) -> Result<()> {
        let arrivals = &mut *self.arrivals.lock();
        for message in messages {
            let number: u32 = message.payload.as_ref().context("a message has no payload")?.decode()?;
            let has_arrived = arrivals.has_arrived.get_mut(number as usize).context("an unknown message arrived")?;
            ensure!(!std::mem::replace(has_arrived, true), "message {number} was sent twice");
            let deadline = self.deadline(number);
            ensure!(deadline <= message.created_at.min(now), "message {number} was sent before {deadline}");
            arrivals.lateness.record(now.since(deadline).as_micros())?;
            arrivals.latest = now;
        }
        let missing = u64::from(self.count) - arrivals.lateness.len();
        let silence = now.since(arrivals.latest.max(self.first + self.over));
        ensure!(silence < SILENCE_MAX, "{missing} messages were never sent");
        if missing == 0 {
            self.all_arrived.cancel();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(arrivals: &[(u32, i64)]) -> Result<bool, String> {
        let first = Time::from_micros(0);
        let over = Interval::from_micros(10);
        let run = Run::new(first, over, 2);
        for &(number, micros) in arrivals {
            let now = Time::from_micros(micros);
            let message = serde_json::json!({
                "id": "1-00000001", "queue": "q", "status": "leased", "payload": number, "created_at": now, "attempts": 1,
            });
            run.check(&[serde_json::from_str(&message.to_string()).unwrap()], now).map_err(|it| it.to_string())?;
        }
        if !run.all_arrived.is_cancelled() {
            run.check(&[], first + SILENCE_MAX + over).map_err(|error| error.to_string())?;
        }
        Ok(run.all_arrived.is_cancelled())
    }

    #[test]
    fn an_early_repeated_or_lost_message_fails_the_run() {
        assert_eq!(verdict(&[(0, 0), (1, 5)]), Ok(true));
        assert!(verdict(&[(0, 0), (1, 4)]).unwrap_err().contains("was sent before"));
        assert_eq!(verdict(&[(0, 0), (0, 5)]), Err("message 0 was sent twice".into()));
        assert_eq!(verdict(&[(0, 0)]), Err("1 messages were never sent".into()));
    }
}
