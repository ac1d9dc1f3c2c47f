//! The operations on one queue's messages.

use std::slice;

use anyhow::{Context, Result};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{DeadLetter, Horizon, Interval, Name, Paging, Query, Selector, Settlement, Status, Visibility};

use super::stopwatch::Stopwatch;
use super::{all_pages, expect};
use crate::bench::site::Site;
use crate::bench::traffic::{Pace, Plan, Traffic};

pub const DAY: Interval = Interval::from_secs(24 * 3600);

pub async fn send(site: &Site, watch: &Stopwatch, queue: &Name, plan: Plan) -> Result<()> {
    let traffic = Traffic::on(site, slice::from_ref(queue), plan);
    watch.time("send", async { traffic.send(Pace::default()).await.map(|_| traffic.sent()) }).await
}

/// Short calls, whose time should not depend on the size of the queue. They leave as many ready as there were.
pub async fn handle_one(site: &Site, watch: &Stopwatch, name: &Name) -> Result<()> {
    let (erelong, queue) = (&site.erelong, site.erelong.queue::<u32>(name)?);
    watch.repeat("send one", async |_| Ok(queue.send(&0).await?)).await?;
    let lease = async |_| queue.lease(1).await?.pop().context("a lease found no message");
    let leased = watch.repeat("lease one", lease).await?;
    watch.repeat("settle one", async |number| Ok(queue.complete(&leased[number]).await?)).await?;

    let later = || queue.send(&0).after(DAY);
    watch.repeat("commit", async |_| Ok(erelong.commit().and(later()).and(later()).await?)).await?;
    let sent = watch.repeat("send one for later", async |_| Ok(later().await?.id)).await?;
    watch.repeat("show", async |number| Ok(queue.get(sent[number]).await?)).await?;
    let reschedule = async |number: usize| Ok(queue.reschedule(sent[number], Visibility::After(DAY)).await?);
    watch.repeat("reschedule", reschedule).await?;
    watch.repeat("cancel", async |number| Ok(queue.cancel(sent[number]).await?)).await?;

    watch.repeat("count", async |_| Ok(queue.info().await?)).await?;
    let last_page = async |_| Ok(queue.list(Selector::status(Status::Cancelled), Paging::default()).await?);
    watch.repeat("list a page", last_page).await?;
    let forecast = || Query::Forecast { queue: name.clone(), horizon: Horizon::default() };
    watch.repeat("forecast", async |_| Ok(erelong.read(forecast()).await?)).await.map(drop)
}

/// Operations on all of the `count` ready messages, which end up ready again.
pub async fn handle_all(site: &Site, watch: &Stopwatch, name: &Name, count: u64) -> Result<()> {
    let queue = site.erelong.raw_queue(name)?;
    let list = async |selector: Selector| {
        all_pages(async |paging| {
            Ok(queue.list(selector.clone(), paging).await.map(|it| (it.messages.len(), it.next))?)
        })
        .await
    };
    watch.time("list", async { expect("listed", list(Selector::status(Status::Ready)).await?, count) }).await?;
    let by_header = Selector { header: Some("absent:header".into()), ..Selector::status(Status::Ready) };
    watch.time("search", async { expect("found", list(by_header).await?, 0).and(Ok(count)) }).await?;

    let mut tokens = Vec::with_capacity(count as usize);
    let lease = async {
        while let messages = queue.lease(BATCH_MAX as u32).await?
            && !messages.is_empty()
        {
            tokens.extend(messages.into_iter().filter_map(|message| message.token));
        }
        expect("leased", tokens.len() as u64, count)
    };
    watch.time("lease", lease).await?;

    let give_up = async {
        for tokens in tokens.chunks(BATCH_MAX) {
            let dead_letter = tokens.iter().map(|token| DeadLetter { token: token.clone(), error: Some("why".into()) });
            let settled =
                queue.settle(Settlement { dead_letter: dead_letter.collect(), ..Settlement::default() }).await?;
            expect("stale", settled.stale.len() as u64, 0)?;
        }
        Ok(count)
    };
    watch.time("settle as dead", give_up).await?;
    watch.time("redrive", async { expect("redriven", queue.redrive(Selector::default()).all().await?, count) }).await
}
