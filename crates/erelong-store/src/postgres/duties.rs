//! What a process does unasked: it listens for the bell, stands for leader, and as leader finds the chores.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use erelong_core::tables::Family;
use erelong_core::{Chore, Name, QueueId, Time};
use tokio::time::{sleep, timeout};
use tokio_postgres::Row;

use super::call::{Blob, Call};
use super::connection::Connection;
use super::fault::Fault;
use super::job::{Errand, Mail};
use super::schema::Moment;
use super::site::Site;
use crate::Term;
use crate::rows::Malformed;

/// The chores that are due when the first record of a family is.
pub(super) const TIMELINES: [(Family, Chore); 3] = [
    (Family::ReceiptExpiry, Chore::Receipts),
    (Family::Recheck, Chore::Blocked),
    (Family::SagaRemoval, Chore::FinishedSagas),
];

/// The bell is silent for 20 ms after it rings, and a commit that kept quiet then takes a moment more to be seen.
const BURST: Duration = Duration::from_millis(30);
const BURST_POLL: Duration = Duration::from_millis(3);
/// How late a waiting lease can be if it hears no bell at all.
const POLL_MAX: Duration = Duration::from_millis(250);
/// `erelong.campaign` renews a lease that has less than four seconds left.
const CAMPAIGN_EVERY: Duration = Duration::from_millis(500);
const SURVEY_EVERY: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// A pooler hands the session on to others, who would then get the notifications. It gives itself away by setting
/// the application's name afterwards, where a client gives that as it connects.
const LISTEN: &str = "do $$ begin \
    if (select source = 'client' from pg_settings where name = 'application_name') then listen erelong; end if; \
    end $$";

/// Tells those who wait to look again: at the bell, often for a moment after it, and then ever less often.
pub(super) async fn pulse(site: &Site) -> ! {
    let (mut pause, mut rang_at) = (POLL_MAX, Instant::now());
    loop {
        if timeout(pause, site.bell.notified()).await.is_ok() {
            rang_at = Instant::now();
        }
        site.shared.pulse.send_replace(());
        pause = if rang_at.elapsed() < BURST { BURST_POLL } else { (pause * 2).min(POLL_MAX) };
    }
}

/// Keeps one connection, which listens and campaigns. While it has none, the store is not ready.
pub(super) async fn attend(site: &Site) -> ! {
    loop {
        let Err(cause) = stay_connected(site).await;
        if site.shared.is_connected.swap(false, Ordering::Relaxed) {
            tracing::warn!(%cause, "lost the connection to PostgreSQL; reconnecting");
        }
        site.set_term(None);
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn stay_connected(site: &Site) -> Result<!, Fault> {
    let connection = Connection::open(&site.pool.address, Some(Arc::clone(&site.bell))).await?;
    if let Err(cause) = connection.one(Call::statement(LISTEN)).await {
        tracing::debug!(%cause, "cannot listen for notifications, so waiting leases only poll");
    }
    // Something may have been missed.
    site.bell.notify_one();
    loop {
        match campaign(&connection, site).await {
            // A frozen leader's round holds the lock that a takeover needs.
            Err(Fault::Contended(_)) => drop(connection.one(Call::function("evict_frozen_rounds")).await?),
            outcome => drop(outcome?),
        }
        if !site.shared.is_connected.swap(true, Ordering::Relaxed) {
            tracing::info!("connected to PostgreSQL again");
        }
        sleep(CAMPAIGN_EVERY).await;
    }
}

pub(super) async fn campaign(connection: &Connection, site: &Site) -> Result<Option<Term>, Fault> {
    let has_resigned = site.has_resigned.read().await;
    if *has_resigned {
        // It still shows that the connection is alive.
        return connection.one(Call::statement("select")).await.map(|_| None);
    }
    // Spelt out, since the database's default may be stricter.
    let calls =
        vec![Call::statement("begin isolation level read committed"), Call::function("campaign").with(site.candidate)];
    let term = connection.commit(calls).await?[1][0].get::<_, Option<i64>>(0).map(|term| Term(term as u64));
    site.set_term(term);
    Ok(term)
}

pub(super) async fn resign(site: &Site) -> Result<(), Fault> {
    *site.has_resigned.write().await = true;
    site.writer_connection().await?.one(Call::function("resign").with(site.candidate)).await.map(drop)
}

/// While this process leads, has the writer do the chores that are due and absorb arrivals that nobody asked about.
pub(super) async fn lead(site: &Site) -> ! {
    let mut last = None;
    loop {
        sleep(SURVEY_EVERY).await;
        if site.shared.term.borrow().is_none() {
            last = None;
            continue;
        }
        match site.pool.run(async |connection| survey(connection, site, last).await).await {
            Ok((now, errand)) => {
                last = Some(now);
                if !errand.is_empty() {
                    _ = site.shared.mail.send(Mail::Errand(errand, None));
                }
            }
            Err(fault) => site.notice(&fault),
        }
    }
}

/// Takes arrivals that cannot be read out of the way of all others: those with these numbers, or all of the queue's.
pub(super) async fn set_aside(connection: &Connection, queue: &str, numbers: Option<Vec<i64>>) -> Result<(), Fault> {
    connection.one(Call::function("set_aside").with(queue.to_owned()).with(numbers)).await?;
    tracing::error!(?queue, "rows of erelong.arrivals cannot be read, and were moved to erelong.unreadable_arrivals");
    Ok(())
}

/// All that is due in the store, and the time. Unless that is at or after `last`, the clock may have gone back.
pub(super) async fn survey(connection: &Connection, site: &Site, last: Option<Time>) -> Result<(Time, Errand), Fault> {
    let mut calls = vec![Moment::call(), Call::function("queues_with_arrivals")];
    calls.push(Call::function("queues_with_chores").with(last.map(Time::as_micros)));
    calls.extend(TIMELINES.map(|(family, _)| first_of(family)));
    let results = connection.all(&calls).await?;

    let now = Moment::read(&results[0], &site.store_id)?.now;
    let name = |row: &Row, column| row.get::<_, &str>(column).parse::<Name>().map_err(|_| Malformed("queue name"));
    let mut errand = Errand::default();
    for row in &results[1] {
        match name(row, 0) {
            Ok(name) => errand.arrivals.push(name),
            Err(_) => set_aside(connection, row.get(0), None).await?,
        }
    }
    for row in &results[2] {
        errand.chores.push((Chore::Queue(row.get::<_, i32>(0) as QueueId), Some(name(row, 1)?)));
    }
    let due = TIMELINES.into_iter().zip(&results[3..]).filter(|(_, rows)| time_of(rows).is_some_and(|due| due <= now));
    errand.chores.extend(due.map(|((_, chore), _)| (chore, None)));
    Ok((now, errand))
}

/// The call that finds a timeline's first record.
pub(super) fn first_of(family: Family) -> Call {
    let [first, before] = [0, 1].map(|step| Blob::of(&[family as u8 + step]));
    Call::function("first_record").with(first).with(before)
}

/// The time of the record that [`first_of`] found.
pub(super) fn time_of(rows: &[Row]) -> Option<Time> {
    Some(Time::from_sorted_bytes(*rows[0].get::<_, Option<&[u8]>>(0)?.get(1..)?.first_chunk()?))
}
