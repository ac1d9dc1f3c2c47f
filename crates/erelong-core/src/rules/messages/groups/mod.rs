//! Ordered groups. Of a group's messages only the first is stored as ready, so leases never meet the others.
//!
//! A transition leaves a message's [`Turn`] alone. [`save`] then sees which turns no longer suit their phases, and
//! mends them together with the groups' records.

mod audit;
mod filing;
mod line;

use std::collections::BTreeMap;

pub use audit::{GroupCensus, audit_groups};
pub(super) use filing::next_turn;
use line::{GroupKey, Line};
use serde::{Deserialize, Serialize};

use crate::tables::{self, Family, Phase, Queue, ReadTables, RecordKey, Row, State, Tables, Turn};
use crate::{Code, Error, MessageId, QueueId, Result, Status, Time};

/// Stores new states for existing messages. It is the only way to, since each may move its group on.
pub(super) async fn save(tables: &mut impl Tables, queue: QueueId, rows: &mut [Row]) -> Result<()> {
    if !tables.keeps_groups() {
        rows.iter_mut().for_each(|row| leave_for_upkeep(&mut row.state));
        return tables.update(queue, rows).await;
    }
    let mut others = filing::file(tables, queue, rows).await?;
    if others.is_empty() {
        return tables.update(queue, rows).await;
    }
    others.extend_from_slice(rows);
    others.sort_by_key(|row| row.seq);
    tables.update(queue, &others).await
}

/// Makes a state one that upkeep will file. All others that need filing have a timer that says so.
pub(super) fn leave_for_upkeep(state: &mut State) {
    if next_turn(state) == Some(Turn::Behind) {
        state.phase = Phase::Scheduled;
    }
}

/// Takes messages that are about to be removed out of their groups.
pub(super) async fn withdraw(tables: &mut impl Tables, queue: QueueId, rows: &[Row]) -> Result<()> {
    let members = rows.iter().filter(|row| row.state.turn() != Turn::Outside);
    let mut gone: Vec<_> = members.map(|row| Row { state: row.state.cancelled(Time::MIN), ..*row }).collect();
    let mut others = filing::file(tables, queue, &mut gone).await?;
    others.sort_unstable_by_key(|row| row.seq);
    if others.is_empty() { Ok(()) } else { tables.update(queue, &others).await }
}

/// For each of `rows`, whose states are as of `now`, the holder that it waits behind.
pub(super) async fn holders(
    tables: &mut impl ReadTables,
    queue: &Queue,
    rows: &[Row],
    now: Time,
) -> Result<Vec<Option<MessageId>>> {
    let waits_in = |Row { state, .. }: &Row| {
        let may_wait = state.status() == Status::Ready && matches!(state.turn(), Turn::Outside | Turn::Behind);
        state.group.filter(|_| may_wait).map(|membership| membership.id)
    };
    let mut ids: Vec<_> = rows.iter().filter_map(waits_in).collect();
    let mut holders = BTreeMap::new();
    if !ids.is_empty() {
        ids.sort_unstable();
        ids.dedup();
        let keys: Vec<_> = ids.into_iter().map(|id| GroupKey { queue: queue.id, id }.record()).collect();
        let mut firsts = Vec::with_capacity(keys.len());
        for record in tables.records_at(&keys).await? {
            firsts.extend(Line::decode(record.as_deref())?.first);
        }
        firsts.sort_unstable();
        for Row { seq, state } in tables.rows(queue.id, &firsts).await? {
            if state.turn() == Turn::Holder && state.at(now, &queue.settings).finished_at().is_none() {
                holders.extend(state.group.map(|membership| (membership.id, queue.message_id(seq))));
            }
        }
    }
    Ok(rows.iter().map(|row| holders.get(&waits_in(row)?).copied()).collect())
}

/// How many of a queue's messages wait behind a holder.
pub(in crate::rules) async fn held_count(tables: &mut impl ReadTables, queue: QueueId) -> Result<u64> {
    Ok(Totals::load(tables, queue).await?.held)
}

/// Sums over a queue's groups. It has a record while they are above zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Totals {
    /// The messages in all lines.
    behind: u64,
    /// Those in the lines of groups that are held.
    held: u64,
}

impl Totals {
    fn key(queue: QueueId) -> RecordKey {
        RecordKey::of_queue(Family::GroupTotals, queue)
    }

    async fn load(tables: &mut impl ReadTables, queue: QueueId) -> Result<Self> {
        Ok(tables::load(tables, &Self::key(queue)).await?.unwrap_or_default())
    }

    fn of(line: &Line, is_held: bool) -> Self {
        Self { behind: line.len(), held: if is_held { line.len() } else { 0 } }
    }

    fn plus(self, other: Self) -> Self {
        Self { behind: self.behind + other.behind, held: self.held + other.held }
    }

    fn minus(self, other: Self) -> Option<Self> {
        Some(Self { behind: self.behind.checked_sub(other.behind)?, held: self.held.checked_sub(other.held)? })
    }
}

fn broken() -> Error {
    Code::Unavailable.because("the records of a group do not agree with its messages; restore a backup")
}
