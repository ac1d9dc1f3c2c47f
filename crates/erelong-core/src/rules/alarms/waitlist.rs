//! The alarms that wait for room in a queue.
//!
//! Those that were released and are not yet sent count as taking room. So a queue that has room for one gets one
//! alarm back, however long the sweep takes to reach it.
//!
//! Senders and later alarms get only the room that is left after all who wait here. They are quicker than the
//! sweep, and would otherwise take each place as it came free.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Alarm, Place, keys};
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Blocked, Chore, Command, Name, Operation, Result};

/// A queue has one while either count is above zero.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Waitlist {
    pub blocked: i64,
    pub released: i64,
    /// No blocked key is before this, so a scan need not step over those that have left.
    pub first: Option<Vec<u8>>,
}

impl Waitlist {
    fn key(queue: &Name) -> RecordKey {
        RecordKey::new(Family::Waitlist, &[queue.as_str().as_bytes()])
    }

    pub async fn load(tables: &mut impl ReadTables, queue: &Name) -> Result<Self> {
        Ok(tables::load(tables, &Self::key(queue)).await?.unwrap_or_default())
    }

    /// Stores it, and has upkeep look at it for as long as it can release more.
    pub async fn save(&self, tables: &mut impl Tables, queue: &Name) -> Result<()> {
        let is_in_use = self.blocked > 0 || self.released > 0;
        tables.set_record(&Self::key(queue), is_in_use.then(|| tables::encode(self)).as_deref()).await?;
        self.notice_room(tables, queue).await
    }

    /// How many alarms may go back to the due index now.
    pub async fn releasable(&self, tables: &mut impl Tables, queue: &Name) -> Result<u64> {
        if self.blocked <= 0 {
            return Ok(0);
        }
        let unclaimed = room(tables, queue).await?.saturating_sub(self.released.max(0).unsigned_abs());
        Ok(unclaimed.min(self.blocked.unsigned_abs()))
    }

    async fn notice_room(&self, tables: &mut impl Tables, queue: &Name) -> Result<()> {
        if self.releasable(tables, queue).await? > 0 {
            tables.set_record(&keys::recheck(&keys::queue_cause(queue)), Some(&[])).await?;
        }
        Ok(())
    }

    fn lower_first(&mut self, key: &[u8]) {
        if self.first.as_deref().is_none_or(|first| key < first) {
            self.first = Some(key.to_vec());
        }
    }
}

/// How many more messages a send to `queue` could add.
pub(super) async fn room(tables: &mut impl Tables, queue: &Name) -> Result<u64> {
    let Some(queue) = tables.queue_named(queue).await? else { return Ok(u64::MAX) };
    let Some(max) = queue.settings.max_pending else { return Ok(u64::MAX) };
    Ok(max.saturating_sub(tables.counts(queue.id).await?.pending))
}

/// How many alarms wait for room in `queue`.
pub(in crate::rules) async fn waiting_for_room(tables: &mut impl Tables, queue: &Name) -> Result<u64> {
    let list = Waitlist::load(tables, queue).await?;
    Ok((list.blocked + list.released).max(0).unsigned_abs())
}

/// What one batch of changes adds to each queue's waitlist.
#[derive(Default)]
pub(super) struct Movements(BTreeMap<Name, Waitlist>);

impl Movements {
    pub fn leave(&mut self, alarm: &Alarm) {
        self.count(alarm, -1);
    }

    pub fn enter(&mut self, alarm: &Alarm, index_key: &RecordKey) {
        if let Some(change) = self.count(alarm, 1).filter(|_| index_key.family() == Family::Blocked) {
            change.lower_first(index_key.parts());
        }
    }

    /// How many alarms that were released for room in each queue have left.
    pub fn departures(&self) -> Vec<(Name, usize)> {
        let departed = self.0.iter().filter(|(_, change)| change.released < 0);
        departed.map(|(queue, change)| (queue.clone(), change.released.unsigned_abs() as usize)).collect()
    }

    fn count(&mut self, alarm: &Alarm, step: i64) -> Option<&mut Waitlist> {
        let (blocked, released) = match alarm.place {
            Place::Blocked(Blocked::QueueFull) => (step, 0),
            Place::Released { from: Blocked::QueueFull, .. } => (0, step),
            _ => return None,
        };
        let change = self.0.entry(alarm.queue.clone()).or_default();
        change.blocked += blocked;
        change.released += released;
        Some(change)
    }

    pub async fn write(self, tables: &mut impl Tables) -> Result<()> {
        for (queue, change) in self.0 {
            let mut list = Waitlist::load(tables, &queue).await?;
            list.blocked += change.blocked;
            list.released += change.released;
            change.first.inspect(|key| list.lower_first(key));
            list.save(tables, &queue).await?;
        }
        Ok(())
    }
}

/// Has upkeep release blocked alarms if `command` made room for them.
pub(in crate::rules) async fn notice_room_after(tables: &mut impl Tables, command: &Command) -> Result<()> {
    match command {
        Command::Lease { queue, .. }
        | Command::Settle { queue, .. }
        | Command::Cancel { queue, .. }
        | Command::Purge { queue, .. } => notice_fewer_pending(tables, queue).await,
        Command::Configure { queue, .. } | Command::DeleteQueue { queue } => notice(tables, queue).await,
        Command::Upkeep(Chore::Queue(id)) => match tables.queue(*id).await? {
            Some(queue) => notice_fewer_pending(tables, &queue.name).await,
            None => Ok(()),
        },
        Command::Commit(request) => {
            let ended = request.operations.iter().filter_map(|operation| match operation {
                Operation::Complete { queue, .. } | Operation::Cancel { queue, .. } => Some(queue),
                Operation::Send { .. } | Operation::Saga { .. } => None,
            });
            for queue in ended.collect::<std::collections::BTreeSet<_>>() {
                notice_fewer_pending(tables, queue).await?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// A queue without a cap blocks nothing, so its leases are spared the lookup.
async fn notice_fewer_pending(tables: &mut impl Tables, queue: &Name) -> Result<()> {
    let is_capped = tables.queue_named(queue).await?.is_some_and(|queue| queue.settings.max_pending.is_some());
    if is_capped { notice(tables, queue).await } else { Ok(()) }
}

async fn notice(tables: &mut impl Tables, queue: &Name) -> Result<()> {
    Waitlist::load(tables, queue).await?.notice_room(tables, queue).await
}
