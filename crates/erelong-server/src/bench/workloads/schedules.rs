//! Schedules lie idle, and then all fall due in the same second while consumers wait.

use std::time::Instant;

use anyhow::{Result, ensure};
use erelong_core::{Interval, NewMessage, NewSchedule, Payload, Time, Timing};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::alarms::Run;
use super::settings;
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::up_to;
use crate::cli::progress;

const PUTS_AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// Schedules to put, each an hourly cron line in a zone with summer time
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(10_000_000))]
    schedules: u32,
    /// The time for putting them [default: 2s, and 15s for each 100,000]
    #[arg(long, value_name = "DURATION")]
    lead: Option<Interval>,
    /// The time after that for which they lie idle
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    idle: Interval,
    /// Consumers that wait for their messages
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = up_to(1024))]
    concurrency: u32,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    ensure!(
        !site.is_remote(),
        "a run that is cut short leaves its schedules, so it makes a store; leave out --url and --postgres"
    );
    let count = args.schedules;
    figures.count("schedules", count.into()).seconds("idle_s", args.idle.into());
    site.create_queues(1, settings()).await?;
    let site = &*site;

    let now = site.clock.latest();
    let idle_from = now + args.lead.unwrap_or(Interval::from_micros(2_000_000 + 150 * u64::from(count)));
    let second = (idle_from + args.idle).as_micros() / 1_000_000 + 1;
    let due = Time::from_micros(second * 1_000_000);
    ensure!(due.since(now) < Interval::from_secs(3600), "the schedules run hourly; give a shorter --lead or --idle");
    let timing = Timing::cron_in(format!("{} {} * * * *", second % 60, second / 60 % 60), "Europe/Berlin");
    let put = async |number: u32| {
        let schedule =
            NewSchedule::new(site.queues[0].clone(), NewMessage::new(Payload::encode(&number)?), timing.clone());
        site.erelong.schedules().put(format!("due-{number:010}"), schedule).await.map(drop)
    };
    let started = Instant::now();
    progress::spin("Putting", stream::iter(0..count).map(put).buffer_unordered(PUTS_AT_ONCE).try_collect::<()>())
        .await?;
    ensure!(site.clock.latest() < idle_from, "the schedules were not all put in time; give a longer --lead");
    figures.rate("put_per_s", count.into(), started.elapsed());

    // No spinner turns here, since it would count as the store's work.
    sleep(idle_from.since(site.clock.latest()).into()).await;
    let cpu_time = || site.process()?.cpu_time();
    let before = cpu_time();
    sleep(args.idle.into()).await;
    if let Some((before, after)) = before.zip(cpu_time()) {
        figures.seconds("idle_cpu_s", after - before);
    }

    Run::new(due, Interval::ZERO, count).receive(site, args.concurrency, "sent_per_s", figures).await?;
    site.expect_left(0, 0).await
}
