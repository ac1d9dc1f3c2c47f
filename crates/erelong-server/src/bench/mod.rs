//! `erelong bench`: a load generator that checks every delivery.

mod figures;
mod machine;
mod server;
mod site;
mod traffic;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use self::figures::Figures;
use self::site::Site;
use self::workloads::{Workload, cycle};
use crate::cli::{Connection, Signals, output};

/// What to measure, and where.
#[derive(clap::Args)]
#[command(subcommand_value_name = "WORKLOAD")]
#[command(subcommand_help_heading = "Workloads")]
#[command(mut_arg("url", |url| url.help("Use this server, on queues that are removed afterwards")))]
pub struct Args {
    #[command(subcommand)]
    workload: Option<Workload>,
    #[command(flatten)]
    cycle: cycle::Args,
    /// Start a server on loopback and go through HTTP, instead of the library in this process
    #[arg(long, global = true, help_heading = "Store")]
    http: bool,
    /// Make the temporary store in a new folder inside this one
    #[arg(long, global = true, value_name = "DIR", help_heading = "Store")]
    data: Option<PathBuf>,
    /// Use the library in this process on this database, with queues that are removed afterwards
    #[arg(long, global = true, value_name = "URL", help_heading = "Store")]
    postgres: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// Runs one workload, cleans up however it ends, and prints its figures.
pub async fn run(args: Args) -> Result<()> {
    let workload = match args.workload {
        None => Workload::Cycle(args.cycle),
        Some(workload) if args.cycle == cycle::Args::default() => workload,
        Some(_) => {
            return Err(anyhow!("a workload's options come after its name, as in `bench single --messages 1000`"));
        }
    };
    // Checked here, since clap misses a conflict between a flag before the workload's name and one after it.
    let own_store = args.http || args.data.is_some();
    ensure!(!(own_store && args.connection.url.is_some()), "--http and --data make a store; leave them out with --url");
    ensure!(
        args.postgres.is_none() || !(own_store || args.connection.url.is_some()),
        "--postgres goes with no other store; to go through HTTP, start a server on the database and give its --url"
    );
    let mut signals = Signals::listen()?;
    let own_server = args.http || matches!(workload, Workload::Backlog(_));
    let mut site = Site::open(&args.connection, args.postgres.as_deref(), args.data.as_deref(), own_server).await?;

    let mut figures = Figures::default();
    let measure = async {
        figures.text("workload", workload.name()).text("store", site.description());
        figures.millis("sync_ms", site.sync_time()?);
        workload.run(&mut site, &mut figures, args.connection.json).await
    };
    let measured = tokio::select! {
        measured = measure => measured,
        () = signals.next() => Err(anyhow!("interrupted")),
    };
    let closed = site.close().await;
    if measured.is_err() && matches!(workload, Workload::Backlog(_)) {
        // Loading may have taken many minutes.
        output::note(format!("Measured before the run failed:\n{}", figures.table()));
    }
    measured?;
    figures.print(args.connection.json)?;
    closed
}
