//! Storing what passing time has done to a queue, in steps that are bounded by a count.

use super::groups;
use super::remove::{removable, remove};
use super::totals;
use crate::tables::{Erase, Queue, Row, Tables, Timer, Timetable};
use crate::{Counts, Done, QueueId, Result, Seq, Status, Time};

const STEP: usize = 8192;
/// Smaller, since removing may read and rewrite bodies.
const REMOVAL_STEP: usize = 2048;

pub(in crate::rules) async fn upkeep(tables: &mut impl Tables, now: Time, id: QueueId) -> Result<Done> {
    let Some(queue) = tables.queue(id).await? else { return Ok(Done {}) };
    if let Some(from) = tables.timetable(id).await?.rewind(now) {
        rewind(tables, &queue, now, from).await?;
    }
    if catch_up(tables, &queue, now).await?.next_removal(&queue).is_some_and(|due| due <= now) {
        apply_retention(tables, &queue, now).await?;
    }
    Ok(Done {})
}

/// Ends leases that have run out, expires messages and makes due ones ready, then says what is left.
pub(in crate::rules) async fn catch_up(tables: &mut impl Tables, queue: &Queue, now: Time) -> Result<Timetable> {
    catch_up_on(tables, queue, &Timer::CHANGES, now).await
}

pub(super) async fn catch_up_on(
    tables: &mut impl Tables,
    queue: &Queue,
    timers: &[Timer],
    now: Time,
) -> Result<Timetable> {
    let mut timetable = tables.timetable(queue.id).await?;
    for &timer in timers {
        if timetable.earliest[timer as usize].is_some_and(|due| due <= now) {
            let rows = tables.due(queue.id, timer, now, STEP).await?;
            store_as_of(tables, queue, now, rows).await?;
            timetable = tables.timetable(queue.id).await?;
        }
    }
    Ok(timetable)
}

/// Hides future messages again and shortens leases, after the clock went back.
async fn rewind(tables: &mut impl Tables, queue: &Queue, now: Time, from: Seq) -> Result<()> {
    let mut rows = tables.scan(queue.id, &[Status::Ready, Status::Leased], from..Seq::MAX, STEP + 1).await?;
    let next = rows.get(STEP).map(|row| row.seq);
    rows.truncate(STEP);
    store_as_of(tables, queue, now, rows).await?;
    tables.mark_rewound(queue.id, now, next).await
}

async fn store_as_of(tables: &mut impl Tables, queue: &Queue, now: Time, mut rows: Vec<Row>) -> Result<()> {
    for Row { state, .. } in &mut rows {
        *state = state.at(now, &queue.settings);
    }
    groups::save(tables, queue.id, &mut rows).await
}

async fn apply_retention(tables: &mut impl Tables, queue: &Queue, now: Time) -> Result<()> {
    let (until, erase) = match queue.deleted {
        true => (Time::MAX, Erase::Now),
        // At the very end of time, `finished + keep_finished` has stopped short and this must agree with it.
        false if now == Time::MAX => (Time::MAX, Erase::Eventually),
        false => (now.saturating_sub(queue.settings.keep_finished), Erase::Eventually),
    };
    let rows = tables.due(queue.id, Timer::Finished, until, REMOVAL_STEP).await?;
    remove(tables, queue.id, &rows[..removable(&rows)], erase).await?;
    if queue.deleted && tables.counts(queue.id).await? == Counts::default() {
        totals::forget(tables, queue.id).await?;
        tables.drop_queue(queue.id).await?;
    }
    Ok(())
}
