//! What the owner does to a new store.

use super::clock;
use crate::access::{Actor, issue_key};
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{ClockKind, ClockReading, Done, KeyHash, Result, Time};

fn keys_issued_key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"keys issued"])
}

pub(super) async fn initialize(tables: &mut impl Tables, now: Time, kind: ClockKind) -> Result<ClockReading> {
    clock::adopt(tables, now, kind).await
}

pub(super) async fn set_admin_key(tables: &mut impl Tables, hash: &KeyHash) -> Result<Done> {
    issue_key(tables, Actor::ADMIN, hash).await?;
    let issued = keys_issued(tables).await? + 1;
    tables::save(tables, &keys_issued_key(), &issued).await?;
    Ok(Done {})
}

pub(super) async fn keys_issued(tables: &mut impl ReadTables) -> Result<u64> {
    Ok(tables::load(tables, &keys_issued_key()).await?.unwrap_or(0))
}
