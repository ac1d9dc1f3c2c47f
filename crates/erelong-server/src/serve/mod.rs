//! The `serve` command: start, run and stop.

pub mod admin_key;
mod banner;
mod bounded;
mod cluster;
mod config;
mod logging;
mod network;
mod postgres;
mod signals;
pub mod tls;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use erelong::Erelong;
use erelong_store::Store;
use erelong_store::cluster::ClusterStore;
use futures_util::FutureExt;
use futures_util::future::join;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::brokers::{self, Link};
use crate::http::{self, Api};
use crate::telemetry::{Otlp, Scraper};
pub use bounded::{Timeout, Within};
pub use config::DEFAULT_DATA;
use config::{ClockChoice, Config};
pub use network::is_loopback;

/// How long requests in flight get to hear that the store has failed.
const FAILURE_TIMEOUT: Duration = Duration::from_secs(1);

/// The flags of `erelong serve`. Each wins over the config file.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The data directory, created if need be [default: erelong-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to listen; port 0 takes any free port [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<network::Address>,
    /// A TOML file of settings, such as TLS, logs and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The clock that decides when messages are due [default: system]
    #[arg(long)]
    clock: Option<ClockChoice>,
    #[command(flatten)]
    cluster: cluster::Flags,
    #[command(flatten)]
    postgres: postgres::Flags,
}

/// Serves until a signal stops the server or the store fails.
pub fn run(args: Args) -> Result<()> {
    if args.postgres.print_schema {
        return postgres::print_schema();
    }
    let config = Config::load(args)?;
    logging::start(&config.log)?;
    let runtime = tokio::runtime::Runtime::new().context("cannot start the server's threads")?;
    let result = runtime.block_on(serve(&config));
    // Connections that outstayed the stop must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn serve(config: &Config) -> Result<()> {
    // What is likeliest to be wrong comes first, so that a failed start leaves no data directory behind.
    let given_key = admin_key::from_environment()?;
    let tls = config.tls.as_ref().map(|files| tls::acceptor("tls", &files.certificate, &files.key)).transpose()?;
    let links = Link::prepare_all(&config.ingress, &config.outbox)?;
    let (limits, options) = (config.limits.for_http(), config.local_options());
    let placement = config.cluster.as_ref().map(|it| it.options(&config.listen, options.clone())).transpose()?;
    let otlp = Otlp::from_environment()?;
    let listener = config.listen.bind()?;
    let address = listener.local_addr()?;
    let stopping = signals::watch()?;

    let is_first = placement.as_ref().is_some_and(|it| it.voters.keys().next() == Some(&it.node));
    let node = placement.as_ref().map(|placement| placement.node);
    let (erelong, cluster) = match (placement, &config.postgres) {
        (_, Some(postgres)) => (postgres.open(config).await?, None),
        (Some(placement), None) => {
            let cluster = Arc::new(ClusterStore::open(config.data(), placement).await?);
            (Erelong::with_store(cluster.clone()), Some(cluster))
        }
        (None, None) => (Erelong::open_with(config.data(), options).await?, None),
    };
    let store = erelong.store().expect("an embedded handle has a store").clone();
    let scraper = Scraper::start(&erelong, &config.metrics.prefix)?;
    otlp.report_on(&erelong, &config.metrics.prefix)?;

    if tls.is_none() && !address.ip().to_canonical().is_loopback() {
        tracing::warn!(
            %address,
            "listening beyond this machine without TLS, so keys and messages travel unencrypted; \
             add [tls] to the config file, or put a TLS proxy in front"
        );
    }
    let api = Api::new(store.clone(), cluster, scraper, address, limits, stopping.clone());
    let opening = async {
        let key_source = match node {
            Some(_) => admin_key::establish_in_cluster(&*store, config.data(), given_key, is_first).await?,
            None if config.postgres.is_some() => {
                admin_key::establish_in_cluster(&*store, config.data(), given_key, true).await?
            }
            None => admin_key::establish(&*store, config.data(), given_key).await?,
        };
        api.open();
        banner::print(config, address, node, erelong.database(), &key_source);
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, data = ?config.data(), "started");
        anyhow::Ok(())
    };
    let mut opening = pin!(opening.fuse());
    match node {
        // It may have to wait for long, and answers health checks meanwhile.
        Some(node) => tracing::info!(node, %address, "waiting for the cluster"),
        None => opening.as_mut().await?,
    }
    // The rest of the time is for settling what was confirmed.
    let drain_timeout = Duration::from(config.limits.stop_timeout).mul_f64(0.7);
    let links = brokers::run(links, erelong.clone(), brokers::Stop { signal: stopping.clone(), drain_timeout });
    let serving = tokio::spawn(join(http::serve(api, listener, tls), links).map(drop));

    tokio::select! {
        Err(cause) = opening => return Err(cause),
        stopped = run_until_stopped(&*store, serving, &stopping, config.limits.stop_timeout.into()) => stopped?,
    }
    otlp.finish().await;
    erelong.close().await.context("the store did not close cleanly")?;
    tracing::info!("stopped");
    Ok(())
}

async fn run_until_stopped(
    store: &dyn Store,
    mut serving: JoinHandle<()>,
    stopping: &CancellationToken,
    stop_timeout: Duration,
) -> Result<()> {
    let drained = async {
        stopping.cancelled().await;
        if timeout(stop_timeout, &mut serving).await.is_err() {
            tracing::warn!("some requests did not end within `limits.stop_timeout`; closing their connections");
        }
    };
    let stopped = tokio::select! {
        biased;
        stopped = store.stopped() => stopped,
        () = drained => return Ok(()),
    };
    if let Err(cause) = &stopped {
        tracing::error!(cause = cause.detail, "the store has failed; exiting");
    }
    stopping.cancel();
    let _ = timeout(FAILURE_TIMEOUT, serving).await;
    stopped.context("the store has failed")
}
