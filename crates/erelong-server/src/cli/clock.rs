//! `erelong clock`.

use anyhow::Result;
use erelong_core::{ClockMove, ClockReading, Command, Interval, Time};

use super::{Connection, output};

#[derive(clap::Args)]
pub struct Args {
    /// Move a manual clock forward, and wait until all that fell due has taken effect
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, conflicts_with = "set")]
    advance: Option<Interval>,
    /// Move a manual clock to this instant, which may be in the past
    #[arg(long, value_name = "INSTANT")]
    set: Option<Time>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    let reading = match args.advance.map(ClockMove::Advance).or(args.set.map(ClockMove::Set)) {
        Some(step) => client.execute(Command::MoveClock(step)).await?,
        None => ClockReading { now: client.now },
    };
    if args.connection.json { output::json(reading) } else { output::line(reading.now) }
}
