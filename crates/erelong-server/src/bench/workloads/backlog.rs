//! What many waiting messages cost, and whether they slow the others in their queue.

use std::time::Instant;

use anyhow::Result;
use erelong_core::Interval;

use super::lateness::{self, Spread};
use super::{cycle, prepare, settings, warm_up};
use crate::bench::figures::Figures;
use crate::bench::machine::Process;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Timing, Traffic, let_waits_end, up_to};
use crate::cli::progress;

const DAY_SECONDS: u64 = 24 * 3600;

#[derive(clap::Args)]
pub struct Args {
    /// Messages to leave waiting, due at random over 30 days from tomorrow
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = up_to(u32::MAX))]
    messages: u32,
    /// Make them wait in this many groups instead, each held by a message that is put off for a day
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    held_groups: Option<u32>,
    /// Messages to send, lease and complete beside them
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = up_to(u32::MAX))]
    cycle_messages: u32,
    /// Messages whose lateness is measured beside them
    #[arg(long, value_name = "N", default_value_t = lateness::MESSAGES, value_parser = up_to(u32::MAX))]
    lateness_messages: u32,
    #[command(flatten)]
    spread: Spread,
    #[command(flatten)]
    shape: Shape,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    let shape = args.shape;
    figures.count("messages", args.messages.into());
    prepare(site, shape, settings(), figures).await?;

    let first = site.clock.latest() + Interval::from_secs(DAY_SECONDS);
    let timing = Timing::Scattered { first, over: Interval::from_secs(30 * DAY_SECONDS) };
    let plan = match args.held_groups {
        None => Plan { timing, ..Plan::new(shape, args.messages) },
        groups => Plan::new(Shape { groups, ..shape }, args.messages),
    };
    let (waiting, start) = (Traffic::new(site, plan), Instant::now());
    let loading = waiting.send(Pace { never_due: true, ..Pace::default() });
    progress::watch("Loading", plan.messages, || waiting.sent(), loading).await?;
    figures.rate("load_per_s", plan.messages, start.elapsed());
    if let Some(groups) = args.held_groups {
        figures.count("held_groups", groups.into());
        progress::spin("Holding the groups", waiting.put_off_all(Interval::from_secs(DAY_SECONDS))).await?;
    }
    site.add_footprint(figures);

    warm_up(site, shape).await?;
    cycle::measure(site, Plan::new(shape, args.cycle_messages), false, figures).await?;
    let_waits_end(site).await;
    let lateness = lateness::measure(site, Plan::new(shape, args.lateness_messages), args.spread).await?;
    figures.percentiles("lateness", &lateness);
    figures.bytes("peak_before_crash_bytes", site.process().and_then(Process::peak_memory_bytes));

    let_waits_end(site).await;
    let probe = Traffic::new(site, Plan::new(Shape { concurrency: 1, ..shape }, 1));
    probe.send(Pace::default()).await?;
    let start = Instant::now();
    site.stop().await?;
    site.start().await?;
    probe.reconnect(site).consume().finish().await?;
    figures.seconds("restart_s", start.elapsed());
    figures.bytes("peak_after_restart_bytes", site.process().and_then(Process::peak_memory_bytes));
    site.expect_left(plan.messages, 0).await
}
