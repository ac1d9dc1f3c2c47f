//! Sends and drains together, to show whether speed, memory and disk use stay level.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use erelong_core::{Interval, SettingsChange};

use super::{prepare, settings};
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Timing, Traffic, up_to};

/// Without a rate, senders keep this many batches ahead for each consumer, or one for each queue if that is more.
const LEAD_BATCHES: u32 = 8;

#[derive(clap::Args)]
pub struct Args {
    /// How long to send
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    duration: Interval,
    /// Messages to send each second [default: as many as are drained]
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    rate: Option<u32>,
    /// How long the queues keep completed messages
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    keep_finished: Interval,
    /// Leave one message in this many as a dead letter
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    dead_every: Option<u32>,
    /// Fail the first attempt of one message in this many
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    fail_every: Option<u32>,
    /// Delay each message by a random time of up to this long
    #[arg(long, value_name = "DURATION", requires = "rate")]
    delay_up_to: Option<Interval>,
    /// How often to print a line
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    report_every: Interval,
    #[command(flatten)]
    shape: Shape,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures, json: bool) -> Result<()> {
    let Args { shape, rate, dead_every, fail_every, .. } = *args;
    let settings = SettingsChange { keep_finished: Some(Some(args.keep_finished)), ..settings() };
    prepare(site, shape, settings, figures).await?;

    let timing = args.delay_up_to.map_or(Timing::Now, Timing::Delayed);
    let plan = Plan { shape, messages: u64::MAX, timing, fail_every, dead_every };
    let lead = u64::from(shape.queues.max(LEAD_BATCHES * shape.concurrency)) * plan.batch();
    let pace =
        Pace { duration: Some(args.duration.into()), rate, lead_max: rate.is_none().then_some(lead), never_due: false };
    let (traffic, cpu, start) = (Traffic::new(site, plan), site.cpu_times(), Instant::now());
    let latency = tokio::select! {
        latency = traffic.consume().finish_after(traffic.send(pace)) => latency?,
        Err(error) = report(site, &traffic, args.report_every.into(), json) => return Err(error),
    };
    let elapsed = start.elapsed();

    let dead = dead_every.map_or(0, |every| traffic.sent() / u64::from(every));
    figures.count("messages", traffic.sent()).count("dead", dead).rate("cycle_per_s", traffic.sent(), elapsed);
    figures.percentiles("send_latency", &latency).seconds("elapsed_s", elapsed);
    if args.delay_up_to.is_some() {
        figures.percentiles("lateness", &traffic.lateness());
    }
    site.add_cpu_since(&cpu, figures);
    site.add_footprint(figures);
    site.expect_left(0, dead).await
}

async fn report(site: &Site, traffic: &Traffic, every: Duration, json: bool) -> Result<Infallible> {
    let start = Instant::now();
    let (mut last_time, mut last_finished) = (start, 0);
    loop {
        tokio::time::sleep(every).await;
        let (time, finished) = (Instant::now(), traffic.finished());
        let mut line = Figures::default();
        line.seconds("at_s", time - start).rate("cycle_per_s", finished - last_finished, time - last_time);
        line.count("waiting", traffic.sent().saturating_sub(finished));
        site.add_footprint(&mut line);
        line.print_line(json)?;
        (last_time, last_finished) = (time, finished);
    }
}
