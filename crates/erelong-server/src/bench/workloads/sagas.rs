//! Sagas time out, all at one instant or one after another, while consumers wait.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Command, CommitRequest, Interval, LeaseRequest, Leased, Message, Name, NewMessage, Operation, Payload, Query, Saga,
    SagaId, SagaWrite, SendRequest, SettingsChange, Settlement, Time, Timeout, Visibility,
};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::settings;
use crate::bench::figures::{Figures, histogram};
use crate::bench::site::Site;
use crate::bench::traffic::up_to;
use crate::cli::progress;

/// How long after its deadline a timeout counts as lost, if no other has arrived meanwhile.
const SILENCE_MAX: Interval = Interval::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// Sagas to start and let time out
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(u32::MAX))]
    sagas: u32,
    /// The time over which their deadlines are spread
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    over: Interval,
    /// The time for starting them, before the first deadline [default: 2s, and 3s for each 100,000]
    #[arg(long, value_name = "DURATION")]
    lead: Option<Interval>,
    /// Other sagas, which a full queue blocks throughout
    #[arg(long, value_name = "N", default_value_t = 0)]
    blocked: u32,
    /// Consumers that wait for the timeouts
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = up_to(1024))]
    concurrency: u32,
}

/// The deadlines of a run, and which of their timeouts have arrived.
struct Run {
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

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    ensure!(!site.is_remote(), "finished sagas are kept for 30 days, so this workload makes a store; leave out --url");
    let count = args.sagas;
    figures.count("sagas", count.into()).count("blocked", args.blocked.into()).seconds("over_s", args.over.into());
    site.create_queues(2, settings()).await?;
    let (site, queue) = (&*site, &site.queues[0]);
    if args.blocked > 0 {
        progress::spin("Blocking", block(site, &site.queues[1], args.blocked)).await?;
    }

    let first = site.clock.latest() + args.lead.unwrap_or(Interval::from_micros(2_000_000 + 30 * u64::from(count)));
    let arrivals = Arrivals { has_arrived: vec![false; count as usize], lateness: histogram(), latest: first };
    let run = Run { first, over: args.over, count, arrivals: arrivals.into(), all_arrived: CancellationToken::new() };
    let started = Instant::now();
    progress::spin("Starting", start(site, queue, "due", 0..count, |number| Visibility::At(run.deadline(number))))
        .await?;
    ensure!(site.clock.latest() < first, "sagas fell due while others were being started; give a longer --lead");
    figures.rate("started_per_s", count.into(), started.elapsed());

    let cpu = site.cpu_times();
    let consumers = try_join_all((0..args.concurrency).map(|_| consume(site, queue, &run)));
    progress::watch("Receiving", count.into(), || run.arrivals.lock().lateness.len(), consumers).await?;
    let Arrivals { lateness, latest, .. } = run.arrivals.into_inner();
    figures.rate("timed_out_per_s", count.into(), latest.since(first).into()).percentiles("lateness", &lateness);
    site.add_cpu_since(&cpu, figures);
    site.add_footprint(figures);
    // All that may be left is the message that fills the other queue.
    site.expect_left((args.blocked > 0).into(), 0).await
}

fn id(kind: &str, number: u32) -> SagaId {
    format!("{kind}-{number:010}").parse().expect("a well-formed id")
}

async fn start(
    site: &Site,
    queue: &Name,
    kind: &str,
    numbers: Range<u32>,
    deadline: impl Fn(u32) -> Visibility,
) -> Result<()> {
    let operation = |number: u32| {
        let mut message = NewMessage::new(Payload::encode(&number)?);
        message.visibility = deadline(number);
        let timeout = Some(Some(Timeout::new(queue.clone(), message)));
        anyhow::Ok(Operation::Saga { id: id(kind, number), write: SagaWrite { timeout, ..SagaWrite::default() } })
    };
    let commit = async |from: u32| {
        let operations = (from..numbers.end).take(BATCH_MAX).map(operation).collect::<Result<_>>()?;
        let committed = site.erelong.execute(Command::Commit(CommitRequest { operations }), None).await;
        committed.map(drop).context("cannot start the sagas; if their deadline has passed, give a longer --lead")
    };
    stream::iter(numbers.clone().step_by(BATCH_MAX)).map(commit).buffered(2).try_collect().await
}

/// Fills `queue`, and waits until it blocks `count` sagas.
async fn block(site: &Site, queue: &Name, count: u32) -> Result<()> {
    let request = SettingsChange { max_pending: Some(Some(1)), ..SettingsChange::default() };
    site.erelong.execute(Command::Configure { queue: queue.clone(), request }, None).await?;
    let request = SendRequest { messages: vec![NewMessage::new(Payload::binary("filler"))] };
    site.erelong.execute(Command::Send { queue: queue.clone(), request }, None).await?;

    // The last is started alone, so that it is the last to fall due.
    for numbers in [0..count - 1, count - 1..count] {
        start(site, queue, "blocked", numbers, |_| Visibility::After(Interval::from_millis(1))).await?;
    }
    while Saga::try_from(site.erelong.read(Query::Saga { id: id("blocked", count - 1) }).await?)?.blocked.is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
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
    fn deadline(&self, number: u32) -> Time {
        let offset = u128::from(self.over.as_micros()) * u128::from(number) / u128::from(self.count);
        self.first + Interval::from_micros(offset as u64)
    }

    /// Fails on a timeout that is early, repeated or unknown, and once one is lost.
    fn check(&self, messages: &[Message], now: Time) -> Result<()> {
        let arrivals = &mut *self.arrivals.lock();
        for message in messages {
            let number: u32 = message.payload.as_ref().context("a timeout has no payload")?.decode()?;
            let has_arrived = arrivals.has_arrived.get_mut(number as usize).context("an unknown timeout arrived")?;
            ensure!(!std::mem::replace(has_arrived, true), "saga {number} timed out twice");
            let deadline = self.deadline(number);
            ensure!(deadline <= message.created_at.min(now), "saga {number} timed out before {deadline}");
            arrivals.lateness.record(now.since(deadline).as_micros())?;
            arrivals.latest = now;
        }
        let missing = u64::from(self.count) - arrivals.lateness.len();
        let silence = now.since(arrivals.latest.max(self.first + self.over));
        ensure!(silence < SILENCE_MAX, "{missing} sagas never timed out");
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
        let state = Arrivals { has_arrived: vec![false; 2], lateness: histogram(), latest: first };
        let over = Interval::from_micros(10);
        let run = Run { first, over, count: 2, arrivals: state.into(), all_arrived: CancellationToken::new() };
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
    fn an_early_repeated_or_lost_timeout_fails_the_run() {
        assert_eq!(verdict(&[(0, 0), (1, 5)]), Ok(true));
        assert!(verdict(&[(0, 0), (1, 4)]).unwrap_err().contains("timed out before"));
        assert_eq!(verdict(&[(0, 0), (0, 5)]), Err("saga 0 timed out twice".into()));
        assert_eq!(verdict(&[(0, 0)]), Err("1 sagas never timed out".into()));
    }
}
