//! Messages fall due one after another, while consumers wait.

use anyhow::{Result, ensure};
use erelong_core::Interval;
use hdrhistogram::Histogram;

use super::{prepare, settings};
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Timing, Traffic, up_to};
use crate::cli::progress;

/// Messages in a run, by default.
pub const MESSAGES: u32 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// Messages to send
    #[arg(long, value_name = "N", default_value_t = MESSAGES, value_parser = up_to(u32::MAX))]
    messages: u32,
    #[command(flatten)]
    spread: Spread,
    #[command(flatten)]
    shape: Shape,
}

/// When the messages whose lateness is measured fall due.
#[derive(Clone, Copy, clap::Args)]
pub struct Spread {
    /// The time for sending, before the first message is due
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    pub lead: Interval,
    /// The time over which the messages fall due
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    pub over: Interval,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    figures.count("messages", args.messages.into());
    prepare(site, args.shape, settings(), figures).await?;
    figures.percentiles("lateness", &measure(site, Plan::new(args.shape, args.messages), args.spread).await?);
    site.expect_left(0, 0).await
}

/// The microseconds from each message's due time to its arrival.
pub async fn measure(site: &Site, plan: Plan, Spread { lead, over }: Spread) -> Result<Histogram<u64>> {
    let first = site.clock.latest() + lead;
    let traffic = Traffic::new(site, Plan { timing: Timing::Even { first, over }, ..plan });
    let sending = async {
        traffic.send(Pace::default()).await?;
        ensure!(site.clock.latest() < first, "messages fell due while others were being sent; give a longer --lead");
        Ok(())
    };
    progress::watch("Receiving", plan.messages, || traffic.finished(), traffic.consume().finish_after(sending)).await?;
    Ok(traffic.lateness())
}
