//! How many sagas and schedules are blocked. It is stored, so that reading it costs the same however many there are.

use super::Entry;
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Blocked, Count, Result, Subject};

/// The counts are one for each reason: those of sagas, and from here on those of schedules.
const SCHEDULES: usize = 2;

fn key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"blocked"])
}

/// What one batch of changes adds to each count.
#[derive(Default)]
pub(super) struct Change([i64; 4]);

impl Change {
    pub fn follow(&mut self, old: Option<&Entry>, new: Option<&Entry>) {
        for (entry, step) in [(old, -1), (new, 1)] {
            entry.inspect(|entry| self.add(&entry.subject, entry.alarm.blocked(), step));
        }
    }

    pub fn add(&mut self, subject: &Subject, blocked: Option<Blocked>, step: i64) {
        if let Some(reason) = blocked {
            let first = if matches!(subject, Subject::Schedule(_)) { SCHEDULES } else { 0 };
            self.0[first + reason as usize] += step;
        }
    }

    pub async fn write(self, tables: &mut impl Tables) -> Result<()> {
        if self.0 == [0; 4] {
            return Ok(());
        }
        let mut counts = load(tables).await?;
        counts.iter_mut().zip(self.0).for_each(|(count, step)| *count = count.saturating_add_signed(step));
        tables.set_record(&key(), (counts != [0; 4]).then(|| tables::encode(&counts)).as_deref()).await
    }
}

async fn load(tables: &mut impl ReadTables) -> Result<[u64; 4]> {
    Ok(tables::load(tables, &key()).await?.unwrap_or_default())
}

pub(in crate::rules) async fn count_blocked_sagas(tables: &mut impl ReadTables, reason: Blocked) -> Result<Count> {
    Ok(Count { count: load(tables).await?[reason as usize] })
}

pub(in crate::rules) async fn count_blocked_schedules(tables: &mut impl ReadTables, reason: Blocked) -> Result<Count> {
    Ok(Count { count: load(tables).await?[SCHEDULES + reason as usize] })
}
