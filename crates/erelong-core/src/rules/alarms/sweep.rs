//! Reading the due index, and mending entries that disagree with their holder.

use super::alarm::due_of;
use super::{Holder, keys};
use crate::limits::check_page_size;
use crate::tables::{Family, ReadTables, RecordKey, Tables};
use crate::{Done, DueKey, DuePage, Result, Subject, SweepCursor, Time};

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
    let end = RecordKey::new(Family::Due, &[&(u64::from_be_bytes(until.min(now).to_sorted_bytes()) + 1).to_be_bytes()]);
    let entries = tables.records(&keys::due(cursor.from.time, &cursor.from.id)..&end, limit + 1).await?;

    let next = entries.get(limit).map(|(key, _)| SweepCursor { from: due_key(key), until: Some(until) });
    let mut page = DuePage { due: Vec::with_capacity(entries.len()), unreadable: Vec::new(), until, next };
    for (key, value) in entries.iter().take(limit) {
        match due_of(key, value) {
            Some(due) => page.due.push(due),
            None => page.unreadable.push(due_key(key)),
        }
    }
    Ok(page)
}

/// Writes each entry anew from its holder, or deletes it if none accounts for it. Sound ones are left alone.
pub(in crate::rules) async fn mend(tables: &mut impl Tables, entries: &[DueKey]) -> Result<Done> {
    if entries.is_empty() {
        return Ok(Done {});
    }
    let due_keys: Vec<_> = entries.iter().map(|entry| keys::due(entry.time, &entry.id)).collect();
    let stored = tables.records_at(&due_keys).await?;
    let subjects: Vec<_> = entries.iter().map(|entry| Subject::from_bytes(&entry.id)).collect();
    let readable: Vec<_> = subjects.iter().flatten().collect();
    let mut holders = Holder::load(tables, &readable, None).await?.into_iter();

    let mut writes = Vec::new();
    for ((key, value), subject) in due_keys.into_iter().zip(stored).zip(&subjects) {
        let holder = subject.as_ref().and_then(|_| holders.next()??.ok());
        let entry = holder.as_ref().and_then(Holder::entry).filter(|entry| entry.key().as_ref() == Some(&key));
        let right = entry.map(|entry| entry.value());
        if value.is_some() && right.as_deref() != value.as_deref() {
            writes.push((key, right));
        }
    }
    tables.set_records(&writes).await?;
    Ok(Done {})
}
