//! Times each operation once, on a store of a given size, while messages of another queue keep falling due.

mod alarms;
mod messages;
mod stopwatch;

use std::time::Instant;

use anyhow::{Result, ensure};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{Code, Name, Overview, Paging, Query, Selector};
use futures_util::{StreamExt, TryStreamExt, stream};

use self::stopwatch::Stopwatch;
use super::settings;
use crate::bench::figures::Figures;
use crate::bench::site::Site;
use crate::bench::traffic::{Plan, Shape, payload_bytes, up_to};
use crate::cli::Endpoint;
use crate::serve::tls;

const CALLS_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// Messages in the queue. There are a tenth as many sagas, and a hundredth as many schedules and other queues
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(10_000_000))]
    messages: u32,
    /// The size of each payload, from 20 to 1048576
    #[arg(long, value_name = "N", default_value_t = Shape::default().payload_bytes, value_parser = payload_bytes())]
    payload_bytes: u32,
    /// Give every message a key, in random order
    #[arg(long)]
    keys: bool,
}

pub async fn run(args: &Args, site: &mut Site, figures: &mut Figures, json: bool) -> Result<()> {
    let Args { messages, payload_bytes, keys } = *args;
    figures.count("messages", messages.into());
    site.create_queues(3 + messages / 100, settings()).await?;
    let queues = site.queues.clone();
    let [queue, probed, probed_after_start, others @ ..] = &queues[..] else { unreachable!("there are three") };
    let plan = Plan::new(Shape { payload_bytes, keys, ..Shape::default() }, messages);
    let alarms = alarms::Alarms::plan(site, queue, messages / 10, messages / 100)?;

    Stopwatch::run(site, probed, json, async |watch| {
        messages::send(site, watch, queue, plan).await?;
        messages::handle_one(site, watch, queue).await?;
        messages::handle_all(site, watch, queue, plan.messages).await?;
        alarms.create(site, watch).await?;
        whole_store(site, watch, others).await
    })
    .await?;

    if !site.is_remote() {
        site.stop().await?;
        let started = Instant::now();
        site.start().await?;
        stopwatch::line("start", 1, started.elapsed()).print_line(json)?;
    }

    Stopwatch::run(site, probed_after_start, json, async |watch| {
        alarms.delete(site, watch).await?;
        let queue = site.erelong.raw_queue(queue)?;
        watch.time("purge", async { Ok(queue.purge(Selector::default()).all().await?) }).await
    })
    .await?;
    site.removals.clear();
    Ok(())
}

/// The operations whose work grows with all that the store holds.
async fn whole_store(site: &Site, watch: &Stopwatch, queues: &[Name]) -> Result<()> {
    let erelong = &site.erelong;
    let send = async |queue: &Name| Ok(erelong.queue::<u32>(queue)?.send(&0).await.map(drop)?);
    watch.time("send to each queue", at_once(queues, send)).await?;
    let list = async |paging| Ok(erelong.queues(paging).await.map(|page| (page.queues.len(), page.next))?);
    watch.time("list queues", all_pages(list)).await?;
    let sum_up = async |paging| {
        let overview = Overview::try_from(erelong.read(Query::Overview { prefix: None, paging }).await?)?;
        Ok((overview.covered as usize, overview.next))
    };
    watch.time("overview", all_pages(sum_up)).await?;
    if let Some(endpoint) = site.endpoint() {
        watch.time("scrape", async { scrape(&endpoint).await.map(|()| 1) }).await?;
    }

    let backup = async { Ok(erelong.backup(site.scratch_file("backup")).await?.rows) };
    match watch.time("backup", backup).await {
        // PostgreSQL has tools of its own for that.
        Err(error) if error.downcast_ref::<erelong::Error>().is_some_and(makes_no_backups) => Ok(()),
        timed => timed,
    }
}

async fn scrape(endpoint: &Endpoint) -> Result<()> {
    let url = endpoint.url.split(',').next().unwrap_or_default().trim_end_matches('/');
    let tls = match url.starts_with("https") {
        true => tls::client("--ca-file", endpoint.ca_file.as_deref(), None)?,
        false => tls::client_that_trusts_nobody()?,
    };
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build()?;
    client.get(format!("{url}/metrics")).bearer_auth(&endpoint.key).send().await?.error_for_status()?.bytes().await?;
    Ok(())
}

fn makes_no_backups(error: &erelong::Error) -> bool {
    error.code == Code::InvalidRequest && error.detail.contains("makes no backups")
}

/// Makes a call for each of `items`, several at once, and counts them.
async fn at_once<T>(items: impl IntoIterator<Item = T>, call: impl AsyncFn(T) -> Result<()>) -> Result<u64> {
    let calls = stream::iter(items).map(|item| call(item)).buffer_unordered(CALLS_AT_ONCE);
    calls.try_fold(0, async |count, ()| Ok(count + 1)).await
}

/// Counts the entries of a list. `page` returns how many one page has, and the next cursor.
async fn all_pages(page: impl AsyncFn(Paging) -> Result<(usize, Option<String>)>) -> Result<u64> {
    let (mut total, mut cursor) = (0, None);
    loop {
        let count;
        (count, cursor) = page(Paging { limit: BATCH_MAX as u32, cursor }).await?;
        total += count as u64;
        if cursor.is_none() {
            return Ok(total);
        }
    }
}

fn expect(what: &str, found: u64, expected: u64) -> Result<u64> {
    ensure!(found == expected, "{found} messages were {what}, not {expected}");
    Ok(found)
}
