//! Reading the due index, and mending entries that disagree with their saga.

use super::head::Head;
use super::keys::{self, Shelf};
use crate::limits::check_page_size;
use crate::tables::{Family, ReadTables, RecordKey, Tables};
use crate::{Done, DueKey, DuePage, DueSaga, Result, SweepCursor, Time};

fn due_key(key: &RecordKey) -> DueKey {
    let (time, id) = key.split_time();
    DueKey { time, id: id.to_vec() }
}

pub(in crate::rules) async fn due_page(
    tables: &mut impl ReadTables,
    now: Time,
    cursor: &SweepCursor,
    limit: u32,
) -> Result<DuePage> {
    check_page_size("limit", limit)?;
    let (until, limit) = (cursor.until.unwrap_or(now), limit as usize);
    // The clock may have gone back since the first page.
    let end =
        RecordKey::new(Family::SagaDue, &[&(u64::from_be_bytes(until.min(now).to_sorted_bytes()) + 1).to_be_bytes()]);
    let entries = tables.records(&keys::due(cursor.from.time, &cursor.from.id)..&end, limit + 1).await?;

    let next = entries.get(limit).map(|(key, _)| SweepCursor { from: due_key(key), until: Some(until) });
    let mut page = DuePage { sagas: Vec::with_capacity(entries.len()), unreadable: Vec::new(), until, next };
    for (key, value) in entries.iter().take(limit) {
        let (deadline, id) = key.split_time();
        match (keys::id_of(id), postcard::take_from_bytes(value)) {
            (Some(id), Ok(((revision, creator), []))) => page.sagas.push(DueSaga { id, revision, deadline, creator }),
            _ => page.unreadable.push(due_key(key)),
        }
    }
    Ok(page)
}

/// Writes each entry anew from its saga, or deletes it if no saga accounts for it. Sound ones are left alone.
pub(in crate::rules) async fn mend(tables: &mut impl Tables, entries: &[DueKey]) -> Result<Done> {
    let due_keys: Vec<_> = entries.iter().map(|entry| keys::due(entry.time, &entry.id)).collect();
    let stored = tables.records_at(&due_keys).await?;
    for ((entry, key), value) in entries.iter().zip(&due_keys).zip(stored) {
        let Some(value) = value else { continue };
        let mut right = None;
        if let Some(id) = keys::id_of(&entry.id)
            && let Some(bytes) = tables.record(&Shelf::Waiting.key(&id)).await?
            && let Ok(head) = postcard::from_bytes::<Head>(&bytes)
            && head.index_key(&id).as_ref() == Some(key)
        {
            right = Some(head.index_value());
        }
        if right.as_deref() != Some(&value) {
            tables.set_record(key, right.as_deref()).await?;
        }
    }
    Ok(Done {})
}
