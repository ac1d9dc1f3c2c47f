//! How many sagas are blocked. The count is stored, so that reading it costs the same however many there are.

use super::head::Head;
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Blocked, Count, Result};

fn key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"blocked sagas"])
}

/// What one batch of changes adds to the count of each reason.
#[derive(Default)]
pub(super) struct Change([i64; 2]);

impl Change {
    pub fn follow(&mut self, old: Option<&Head>, new: Option<&Head>) {
        for (head, step) in [(old, -1), (new, 1)] {
            if let Some(reason) = head.and_then(|head| head.shelf().blocked()) {
                self.0[reason as usize] += step;
            }
        }
    }

    pub async fn write(self, tables: &mut impl Tables) -> Result<()> {
        if self.0 == [0; 2] {
            return Ok(());
        }
        let mut counts = load(tables).await?;
        counts.iter_mut().zip(self.0).for_each(|(count, step)| *count = count.saturating_add_signed(step));
        tables.set_record(&key(), (counts != [0; 2]).then(|| tables::encode(&counts)).as_deref()).await
    }
}

async fn load(tables: &mut impl ReadTables) -> Result<[u64; 2]> {
    Ok(tables::load(tables, &key()).await?.unwrap_or_default())
}

pub(in crate::rules) async fn count_blocked(tables: &mut impl ReadTables, reason: Blocked) -> Result<Count> {
    Ok(Count { count: load(tables).await?[reason as usize] })
}
