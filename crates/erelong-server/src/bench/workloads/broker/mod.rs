//! Dispatch and ingress on a running broker, each beside a bare client that moves the same messages.

mod amqp;
mod nats;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use erelong::limits::{BATCH_MAX, REQUEST_BYTES_MAX};
use erelong::{CancellationToken, Counts, NewMessage, Payload, Queue};
use tokio::time::sleep;
use toml::{Table, toml};

use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Payloads, Shape, payload_bytes, up_to};
use crate::brokers::{Ingress, Link, Outbox, Stop};

/// The bare client has as many messages in flight as Erelong has by default.
const IN_FLIGHT: usize = 1000;
const POLL: Duration = Duration::from_millis(5);
const STALL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// An amqp:// or nats:// URL. A queue or stream named bench-… is made there, and removed
    #[arg(value_name = "BROKER")]
    broker: String,
    /// Messages to move each way
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(u32::MAX))]
    messages: u32,
    /// The size of each payload, from 20 to 1048576
    #[arg(long, value_name = "N", default_value_t = Shape::default().payload_bytes, value_parser = payload_bytes())]
    payload_bytes: u32,
}

/// A client of one queue or stream, which stores nothing.
trait Bare {
    /// Publishes messages as a dispatcher would, each with an id, and waits until all are confirmed.
    async fn publish(&self, payloads: &[Bytes]) -> Result<()>;
    /// Takes and acknowledges this many messages.
    async fn consume(&self, count: usize) -> Result<()>;
    /// What an `[[outbox]]` and an `[[ingress]]` need to reach the same place.
    fn tables(&self, url: &str) -> [Table; 2];
    async fn remove(&self) -> Result<()>;
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures) -> Result<()> {
    ensure!(
        site.erelong.store().is_some(),
        "this workload needs the store in its own process; leave out --http and --url"
    );
    site.create_queues(2, super::settings()).await?;
    let name = site.queues[0].as_str();
    match args.broker.split_once("://") {
        Some(("amqp" | "amqps", _)) => {
            measure(&amqp::Client::create(&args.broker, name).await?, args, site, figures).await
        }
        Some(("nats" | "tls", _)) => {
            measure(&nats::Client::create(&args.broker, name).await?, args, site, figures).await
        }
        _ => bail!("give the broker's URL, such as amqp://127.0.0.1:5672 or nats://127.0.0.1:4222"),
    }
}

async fn measure(bare: &impl Bare, args: &Args, site: &Site, figures: &mut Figures) -> Result<()> {
    let count = u64::from(args.messages);
    figures.count("messages", count).bytes("payload_bytes", Some(args.payload_bytes.into()));
    let measured = async {
        let payloads: Vec<_> = Payloads::new(args.payload_bytes as usize).make(0..count).collect();
        let (outbox, inbox) = (site.erelong.raw_queue(&site.queues[0])?, site.erelong.raw_queue(&site.queues[1])?);
        for batch in payloads.chunks(BATCH_MAX.min(REQUEST_BYTES_MAX / args.payload_bytes as usize)) {
            outbox.send_messages(batch.iter().map(|it| NewMessage::new(Payload::verbatim(it.clone())))).await?;
        }
        let [mut to, mut from] = bare.tables(&args.broker);
        to.extend(toml! { queue = (outbox.name().as_str()) });
        from.extend(toml! { queue = (inbox.name().as_str()) });

        let warm_up = &payloads[..payloads.len().div_ceil(10)];
        bare.publish(warm_up).await?;
        bare.consume(warm_up.len()).await?;
        figures.rate("bare_publish_per_s", count, timed(bare.publish(&payloads)).await?);
        figures.rate("bare_consume_per_s", count, timed(bare.consume(payloads.len())).await?);
        let dispatch = to.try_into::<Outbox>()?.prepare()?;
        figures.rate("dispatch_per_s", count, run_until(dispatch, site, &outbox, |it| it.completed, count).await?);
        let ingress = from.try_into::<Ingress>()?.prepare()?;
        figures.rate("ingress_per_s", count, run_until(ingress, site, &inbox, |it| it.pending, count).await?);
        site.expect_left(count, 0).await
    };
    measured.await.and(bare.remove().await)
}

/// Of the length of a dispatcher's.
fn new_id() -> String {
    format!("{:036x}", fastrand::u128(..))
}

async fn timed(work: impl Future<Output = Result<()>>) -> Result<Duration> {
    let start = Instant::now();
    work.await.map(|()| start.elapsed())
}

/// How long the link takes, from connecting, to bring a count of `queue` to `goal`.
async fn run_until(link: Link, site: &Site, queue: &Queue, count: fn(Counts) -> u64, goal: u64) -> Result<Duration> {
    let stop = Stop { signal: CancellationToken::new(), drain_timeout: STALL };
    let _stop_if_dropped = stop.signal.clone().drop_guard();
    let running = tokio::spawn(link.run(site.erelong.clone(), stop.clone()));
    let took = timed(async {
        let (mut reached, mut since) = (0, Instant::now());
        while reached < goal {
            sleep(POLL).await;
            let now = count(queue.info().await?.counts);
            if std::mem::replace(&mut reached, now) != now {
                since = Instant::now();
            }
            ensure!(since.elapsed() < STALL, "only {reached} of {goal} messages got through");
        }
        Ok(())
    });
    let took = took.await?;
    stop.signal.cancel();
    running.await??;
    Ok(took)
}

fn unreachable(outage: erelong::transport::Outage) -> anyhow::Error {
    anyhow!("{outage}")
}
