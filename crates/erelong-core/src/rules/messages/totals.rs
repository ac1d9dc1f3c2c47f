//! What has passed through a queue: the messages that it holds, and those that were removed.
//!
//! Only the second part is stored, so sending and completing pay nothing for it.

use crate::tables::{self, Family, ReadTables, RecordKey, Row, Tables};
use crate::{Counts, QueueId, Result, Status, Totals};

fn key(queue: QueueId) -> RecordKey {
    RecordKey::of_queue(Family::Removed, queue)
}

async fn removed(tables: &mut impl ReadTables, queue: QueueId) -> Result<Totals> {
    Ok(tables::load(tables, &key(queue)).await?.unwrap_or_default())
}

pub(in crate::rules) async fn read(tables: &mut impl ReadTables, queue: QueueId, held: &Counts) -> Result<Totals> {
    let Totals { sent, completed } = removed(tables, queue).await?;
    Ok(Totals {
        sent: sent + held.pending + held.leased + held.completed + held.dead + held.cancelled,
        completed: completed + held.completed,
    })
}

pub(super) async fn note_removal(tables: &mut impl Tables, queue: QueueId, rows: &[Row]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut totals = removed(tables, queue).await?;
    totals.sent += rows.len() as u64;
    totals.completed += rows.iter().filter(|row| row.state.status() == Status::Completed).count() as u64;
    tables::save(tables, &key(queue), &totals).await
}

pub(super) async fn forget(tables: &mut impl Tables, queue: QueueId) -> Result<()> {
    tables.set_record(&key(queue), None).await
}
