//! Sends everything, then leases and completes it all.

use std::time::Instant;

use anyhow::Result;
use erelong_core::Interval;

use super::{prepare, settings};
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Timing, Traffic, up_to};
use crate::cli::progress;

const MESSAGES: u32 = 1_000_000;
/// By default large payloads come in smaller numbers, so that a run fits on any disk.
const DEFAULT_BYTES_MAX: u32 = 1 << 30;

#[derive(Default, PartialEq, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Messages to send [default: 1000000, within 1 GiB and 20000 sends]
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    messages: Option<u32>,
    #[command(flatten)]
    shape: Shape,
    /// Fail the first attempt of one message in this many
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    fail_every: Option<u32>,
    /// Delay each message by a random time of up to this long
    #[arg(long, value_name = "DURATION")]
    delay_up_to: Option<Interval>,
    /// Drain through the library's worker, which calls a handler for each message
    #[arg(long)]
    worker: bool,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    let shape = args.shape;
    let usual = MESSAGES.min(DEFAULT_BYTES_MAX / shape.payload_bytes).min(20_000 * shape.batch);
    let timing = args.delay_up_to.map_or(Timing::Now, Timing::Delayed);
    let plan = Plan { timing, fail_every: args.fail_every, ..Plan::new(shape, args.messages.unwrap_or(usual)) };
    figures.count("messages", plan.messages).count("batch", plan.batch());
    figures.count("lease_batch", plan.lease_batch().into());
    prepare(site, shape, settings(), figures).await?;

    let cpu = site.cpu_times();
    measure(site, plan, args.worker, figures).await?;
    site.add_cpu_since(&cpu, figures);
    site.add_footprint(figures);
    site.expect_left(0, 0).await
}

/// Adds the rates of sending, of draining and of both together.
pub async fn measure(site: &Site, plan: Plan, worker: bool, figures: &mut Figures) -> Result<()> {
    let traffic = Traffic::new(site, plan);
    let start = Instant::now();
    progress::watch("Sending", plan.messages, || traffic.sent(), traffic.send(Pace::default())).await?;
    let sending = start.elapsed();
    let consumers = if worker { traffic.work() } else { traffic.consume() };
    progress::watch("Draining", plan.messages, || traffic.finished(), consumers.finish()).await?;
    let both = start.elapsed();

    figures.rate("send_per_s", plan.messages, sending).rate("drain_per_s", plan.messages, both - sending);
    figures.rate("cycle_per_s", plan.messages, both).seconds("elapsed_s", both);
    Ok(())
}
