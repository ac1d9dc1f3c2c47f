//! Finding who holds an API key. Keys are stored only as hashes.

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::Identity;
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Code, KeyHash, Result};

/// Holds a copy of its principal's identity, so that authorizing a request takes one lookup.
#[derive(Serialize, Deserialize)]
struct KeyRecord {
    hash: KeyHash,
    identity: Identity,
}

/// A lookup is not constant-time, so it gets only part of the hash.
fn record_key(hash: &KeyHash) -> RecordKey {
    RecordKey::new(Family::ApiKey, &[&hash.0[..12]])
}

pub(super) async fn authenticate(tables: &mut impl ReadTables, hash: &KeyHash) -> Result<Identity> {
    match tables::load::<KeyRecord>(tables, &record_key(hash)).await? {
        Some(stored) if stored.hash.0.ct_eq(&hash.0).into() => Ok(stored.identity),
        _ => Err(Code::Unauthenticated
            .because("this store does not know the key, or it was revoked; send a valid one as a bearer token")),
    }
}

pub(super) async fn is_taken(tables: &mut impl ReadTables, hash: &KeyHash) -> Result<bool> {
    Ok(tables.record(&record_key(hash)).await?.is_some())
}

pub(super) async fn admit(tables: &mut impl Tables, hash: &KeyHash, identity: &Identity) -> Result<()> {
    tables::save(tables, &record_key(hash), &KeyRecord { hash: *hash, identity: identity.clone() }).await
}

pub(super) async fn forget(tables: &mut impl Tables, hash: &KeyHash) -> Result<()> {
    tables.set_record(&record_key(hash), None).await
}
