//! All messages fall due at one instant.

use std::time::Duration;

use anyhow::Result;
use erelong_core::Interval;

use super::lateness::{self, Spread};
use super::{prepare, settings};
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Plan, Shape, up_to};

#[derive(clap::Args)]
pub struct Args {
    /// Messages to send
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(u32::MAX))]
    messages: u32,
    /// The time for sending, before the messages are due
    #[arg(long, value_name = "DURATION", default_value = "4s")]
    lead: Interval,
    #[command(flatten)]
    shape: Shape,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    let plan = Plan::new(args.shape, args.messages);
    figures.count("messages", plan.messages);
    prepare(site, args.shape, settings(), figures).await?;
    let lateness = lateness::measure(site, plan, Spread { lead: args.lead, over: Interval::ZERO }).await?;
    figures.rate("fired_per_s", plan.messages, Duration::from_micros(lateness.max()));
    figures.percentiles("lateness", &lateness);
    site.expect_left(0, 0).await
}
