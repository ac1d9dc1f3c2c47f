//! Redrive and purge, which take as many bounded steps as they need.

use serde::{Deserialize, Serialize};

use super::groups;
use super::remove::{removable, remove};
use super::search::Search;
use crate::rules::{Applied, queues};
use crate::tables::{Erase, Queue, Row, Tables, Turn};
use crate::{Count, Interval, Name, Purge, QueueId, Redrive, Result, Seq, Status, Time};

/// How far a command of several steps has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub(super) started: Time,
    queue: QueueId,
    from: Seq,
    /// Messages sent after the first step are left alone.
    end: Seq,
    count: u64,
    /// How many a spread redrive found on its counting pass.
    total: Option<u64>,
}

impl Progress {
    pub(super) fn start(queue: &Queue, now: Time) -> Self {
        Self { started: now, queue: queue.id, from: 0, end: Seq::MAX, count: 0, total: None }
    }

    /// Finds the queue to go on with. It is `None` if the queue was deleted between two steps.
    async fn resume(
        tables: &mut impl Tables,
        now: Time,
        name: &Name,
        progress: Option<Self>,
    ) -> Result<(Option<Queue>, Self)> {
        if let Some(progress) = progress {
            return Ok((tables.queue(progress.queue).await?.filter(|queue| !queue.deleted), progress));
        }
        let queue = queues::find(tables, name).await?;
        let progress = Self { end: tables.end_seq(queue.id).await?, ..Self::start(&queue, now) };
        Ok((Some(queue), progress))
    }

    fn advance(self, changed: usize, next: Option<Seq>) -> Applied {
        let count = self.count + changed as u64;
        next.map_or(Count { count }.into(), |from| Applied::Again(Self { from, count, ..self }))
    }
}

pub(in crate::rules) async fn purge(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    request: &Purge,
    progress: Option<Progress>,
) -> Result<Applied> {
    let (queue, progress) = Progress::resume(tables, now, name, progress).await?;
    let Some(queue) = queue else { return Ok(progress.advance(0, None)) };
    let search = Search::new(&queue, &request.selector, |status| status != Status::Leased, now);
    let mut found = search.step(tables, progress.from..progress.end).await?;
    if !request.dry_run {
        found.keep(removable(&found.rows));
        remove(tables, queue.id, &found.rows, Erase::Now).await?;
    }
    Ok(progress.advance(found.rows.len(), found.next))
}

pub(in crate::rules) async fn redrive(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    request: &Redrive,
    progress: Option<Progress>,
) -> Result<Applied> {
    let (queue, progress) = Progress::resume(tables, now, name, progress).await?;
    let Some(queue) = queue else { return Ok(progress.advance(0, None)) };
    let spread = request.spread.unwrap_or_default();
    progress.started.checked_add(spread).map_err(|error| error.in_field("spread"))?;
    let search = Search::new(&queue, &request.selector, |status| status == Status::Dead, now);
    let mut found = search.step(tables, progress.from..progress.end).await?;
    if request.dry_run {
        return Ok(progress.advance(found.rows.len(), found.next));
    }

    // Spreading evenly takes two passes, the first only to count.
    if spread > Interval::ZERO && progress.total.is_none() {
        if found.next.is_some() {
            return Ok(progress.advance(found.rows.len(), found.next));
        }
        let total = Some(progress.count + found.rows.len() as u64);
        return Ok(Applied::Again(Progress { from: 0, count: 0, total, ..progress }));
    }
    // Those that died a moment ago give up their turns first.
    if found.rows.iter().any(|row| row.state.turn() != Turn::Outside) {
        groups::save(tables, queue.id, &mut found.rows).await?;
    }
    let total = progress.total.unwrap_or(0).max(1);
    for (index, Row { state, .. }) in (progress.count..).zip(&mut found.rows) {
        let offset = u128::from(spread.as_micros()) * u128::from(index.min(total)) / u128::from(total);
        *state = state.redriven(progress.started + Interval::from_micros(offset as u64), now);
    }
    groups::save(tables, queue.id, &mut found.rows).await?;
    Ok(progress.advance(found.rows.len(), found.next))
}
