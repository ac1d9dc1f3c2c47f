//! Many producers each send one message and wait for the reply.

use std::time::Instant;

use anyhow::Result;

use super::{prepare, settings};
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Shape, Traffic, payload_bytes, up_to};
use crate::cli::progress;

#[derive(clap::Args)]
pub struct Args {
    /// Messages to send
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = up_to(u32::MAX))]
    messages: u32,
    /// The size of each payload, from 20 to 1048576
    #[arg(long, value_name = "N", default_value_t = Shape::default().payload_bytes, value_parser = payload_bytes())]
    payload_bytes: u32,
    /// Producers that run at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = up_to(10_000))]
    concurrency: u32,
    /// Give every message a key, in random order
    #[arg(long)]
    keys: bool,
    /// Make one HTTP request for each message, instead of letting the client join them
    #[arg(long)]
    no_join: bool,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    let Args { messages, payload_bytes, concurrency, keys, no_join } = *args;
    let shape = Shape { payload_bytes, concurrency, keys, batch: 1, lease_batch: Some(500), queues: 1, groups: None };
    if no_join {
        site.stop_joining_sends()?;
    }
    let plan = Plan::new(shape, messages);
    figures.count("messages", plan.messages);
    prepare(site, shape, settings(), figures).await?;

    let traffic = Traffic::new(site, plan);
    let (cpu, start) = (site.cpu_times(), Instant::now());
    let latency = progress::watch("Sending", plan.messages, || traffic.sent(), traffic.send(Pace::default())).await?;
    let elapsed = start.elapsed();
    figures.rate("send_per_s", plan.messages, elapsed).percentiles("latency", &latency).seconds("elapsed_s", elapsed);
    site.add_cpu_since(&cpu, figures);

    progress::watch("Checking", plan.messages, || traffic.finished(), traffic.consume().finish()).await?;
    site.expect_left(0, 0).await
}
