//! Counting a queue's scheduled messages by when they fall due, from a bounded number of them.

use std::ops::Range;

use super::queues;
use crate::tables::{ReadTables, Row};
use crate::{Forecast, Horizon, Name, QueueId, Result, Seq, Status, Time};

/// The most places at which a sample is taken.
const PROBES: u64 = 256;
/// How many neighbours are read at each.
const RUN: usize = 16;
/// Up to this many messages are all read.
const EXACT_MAX: usize = PROBES as usize * RUN;

/// Messages that were read, and how many others each of them stands for, relative to other runs.
struct Run {
    rows: Vec<Row>,
    others: f64,
}

pub(super) async fn forecast(
    tables: &mut impl ReadTables,
    now: Time,
    name: &Name,
    horizon: Horizon,
) -> Result<Forecast> {
    horizon.check()?;
    let queue = queues::find(tables, name).await?.id;
    let count = tables.counts(queue).await?.scheduled;
    let runs = if count <= EXACT_MAX as u64 {
        vec![Run { rows: scheduled(tables, queue, 0..Seq::MAX, EXACT_MAX).await?, others: 0.0 }]
    } else {
        sample(tables, queue, count).await?
    };
    let read: u64 = runs.iter().map(|run| run.rows.len() as u64).sum();
    let others: f64 = runs.iter().map(|run| run.others * run.rows.len() as f64).sum();
    let scale = if others > 0.0 { count.saturating_sub(read) as f64 / others } else { 0.0 };

    // The first slot is for earlier times and the last for later ones.
    let (from, steps) = (horizon.from.unwrap_or(now), u64::from(horizon.steps));
    let mut slots = vec![0.0; steps as usize + 2];
    for run in &runs {
        for due in run.rows.iter().filter_map(|row| row.state.visible_after) {
            let step = (due.since(from).as_micros() / horizon.step.as_micros()).min(steps);
            slots[if due < from { 0 } else { 1 + step as usize }] += 1.0 + run.others * scale;
        }
    }
    let slots = whole(&slots);
    let [earlier, ref due @ .., later] = slots[..] else { unreachable!("there are at least three slots") };
    Ok(Forecast { from, earlier, due: due.to_vec(), later, sampled: (read < count).then_some(read) })
}

/// Rounds the running sum, so that the total is kept.
fn whole(amounts: &[f64]) -> Vec<u64> {
    let round = |sum: &mut f64, amount: &f64| {
        let before = sum.round();
        *sum += amount;
        Some((sum.round() - before) as u64)
    };
    amounts.iter().scan(0.0, round).collect()
}

/// Walks from the oldest to the newest, reading a run and leaping over the stretch that it stands for.
async fn sample(tables: &mut impl ReadTables, queue: QueueId, count: u64) -> Result<Vec<Run>> {
    let end = end_of_scheduled(tables, queue).await?;
    let (mut runs, mut from) = (Vec::new(), 0);
    for probes_left in (1..=PROBES).rev() {
        let rows = scheduled(tables, queue, from..end, RUN).await?;
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else { break };
        let span = last.seq + 1 - first.seq;
        // Where messages are dense the leaps are shorter, or one straggler far behind would stretch them all.
        let by_density = if probes_left == 1 { u64::MAX } else { span.saturating_mul(2 * count) / EXACT_MAX as u64 };
        let stretch = ((end - first.seq) / probes_left).min(by_density).max(span);
        let others = if rows.len() < RUN { 0.0 } else { (stretch - span) as f64 / span as f64 };
        from = first.seq + stretch;
        runs.push(Run { rows, others });
    }
    Ok(runs)
}

/// The number after that of the newest scheduled message. Tables scan only forward, so it is found by bisection.
async fn end_of_scheduled(tables: &mut impl ReadTables, queue: QueueId) -> Result<Seq> {
    let (mut least, mut most): (Seq, Option<Seq>) = (0, None);
    while most != Some(least) {
        let guess = most.map_or(2 * least, |most| least.midpoint(most));
        match scheduled(tables, queue, guess..Seq::MAX, 1).await?.first() {
            Some(row) => least = row.seq + 1,
            None => most = Some(guess),
        }
    }
    Ok(least)
}

async fn scheduled(tables: &mut impl ReadTables, queue: QueueId, seqs: Range<Seq>, limit: usize) -> Result<Vec<Row>> {
    tables.scan(queue, &[Status::Scheduled], seqs, limit).await
}
