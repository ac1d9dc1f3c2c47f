//! The workloads, a file each.

mod alarms;
mod backlog;
mod broker;
pub mod cycle;
mod lateness;
mod operations;
mod sagas;
mod schedules;
mod single;
mod steady;
mod timers;

use anyhow::Result;
use erelong_core::{BackoffChange, Interval, SettingsChange};

use super::figures::Figures;
use super::site::Site;
use super::traffic::{Plan, Shape, let_waits_end};

#[derive(clap::Subcommand)]
pub enum Workload {
    /// Send everything in batches, then lease and complete it all (the default)
    Cycle(cycle::Args),
    /// Many producers send one message a call
    Single(single::Args),
    /// How late messages arrive when they fall due one after another
    Lateness(lateness::Args),
    /// How fast messages arrive when all fall due at one instant
    Timers(timers::Args),
    /// How fast, and how late, sagas time out
    Sagas(sagas::Args),
    /// How fast schedules that are due in the same second send, and what they cost until then
    Schedules(schedules::Args),
    /// Memory, disk, restart time and speed while many messages wait
    Backlog(backlog::Args),
    /// Send and drain together for a while, and watch rate, memory and disk
    Steady(steady::Args),
    /// The time of every operation on a store of a given size, and how late each makes other messages
    Operations(operations::Args),
    /// Ingress and dispatch on a running broker, beside a bare client of it
    Broker(broker::Args),
}

impl Workload {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cycle(_) => "cycle",
            Self::Single(_) => "single",
            Self::Lateness(_) => "lateness",
            Self::Timers(_) => "timers",
            Self::Sagas(_) => "sagas",
            Self::Schedules(_) => "schedules",
            Self::Backlog(_) => "backlog",
            Self::Steady(_) => "steady",
            Self::Operations(_) => "operations",
            Self::Broker(_) => "broker",
        }
    }

    pub async fn run(&self, site: &mut Site, figures: &mut Figures, json: bool) -> Result<()> {
        match self {
            Self::Cycle(args) => cycle::run(args, site, figures).await,
            Self::Single(args) => single::run(args, site, figures).await,
            Self::Lateness(args) => lateness::run(args, site, figures).await,
            Self::Timers(args) => timers::run(args, site, figures).await,
            Self::Sagas(args) => sagas::run(args, site, figures).await,
            Self::Schedules(args) => schedules::run(args, site, figures).await,
            Self::Backlog(args) => backlog::run(args, site, figures).await,
            Self::Steady(args) => steady::run(args, site, figures, json).await,
            Self::Operations(args) => operations::run(args, site, figures, json).await,
            Self::Broker(args) => broker::run(args, site, figures).await,
        }
    }
}

/// Leases outlast any stall, so that a second delivery is always a fault, and a retry adds no idle second to a run.
fn settings() -> SettingsChange {
    let backoff = BackoffChange { initial: Some(Some(Interval::from_millis(10))), ..BackoffChange::default() };
    SettingsChange {
        lease: Some(Some(Interval::from_secs(600))),
        backoff: Some(Some(backoff)),
        ..SettingsChange::default()
    }
}

/// Makes the queues, runs a few batches through them unmeasured, and notes the shape.
async fn prepare(site: &mut Site, shape: Shape, settings: SettingsChange, figures: &mut Figures) -> Result<()> {
    figures.bytes("payload_bytes", Some(shape.payload_bytes.into()));
    figures.count("queues", shape.queues.into()).count("concurrency", shape.concurrency.into());
    if let Some(groups) = shape.groups {
        figures.count("groups", groups.into());
    }
    site.create_queues(shape.queues, settings).await?;
    warm_up(site, shape).await
}

async fn warm_up(site: &Site, shape: Shape) -> Result<()> {
    let messages = (shape.batch * shape.concurrency).min((16 << 20) / shape.payload_bytes).min(2000);
    cycle::measure(site, Plan::new(shape, messages), false, &mut Figures::default()).await?;
    let_waits_end(site).await;
    Ok(())
}
