//! Sagas time out, all at one instant or one after another, while consumers wait.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Command, CommitRequest, Interval, Name, NewMessage, Operation, Payload, Query, Saga, SagaId, SagaWrite,
    SendRequest, SettingsChange, Timeout, Visibility,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::alarms::Run;
use super::settings;
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::up_to;
use crate::cli::progress;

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

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    ensure!(
        !site.is_remote(),
        "finished sagas are kept for 30 days, so this workload makes a store; leave out --url and --postgres"
    );
    let count = args.sagas;
    figures.count("sagas", count.into()).count("blocked", args.blocked.into()).seconds("over_s", args.over.into());
    site.create_queues(2, settings()).await?;
    let (site, queue) = (&*site, &site.queues[0]);
    if args.blocked > 0 {
        progress::spin("Blocking", block(site, &site.queues[1], args.blocked)).await?;
    }

    let first = site.clock.latest() + args.lead.unwrap_or(Interval::from_micros(2_000_000 + 30 * u64::from(count)));
    let run = Run::new(first, args.over, count);
    let started = Instant::now();
    progress::spin("Starting", start(site, queue, "due", 0..count, |number| Visibility::At(run.deadline(number))))
        .await?;
    ensure!(site.clock.latest() < first, "sagas fell due while others were being started; give a longer --lead");
    figures.rate("started_per_s", count.into(), started.elapsed());

    run.receive(site, args.concurrency, "timed_out_per_s", figures).await?;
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
