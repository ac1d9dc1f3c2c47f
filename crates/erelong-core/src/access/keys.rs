//! API keys, which are stored only as hashes.

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Code, KeyHash, Result};

/// The identity behind a caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actor(pub u64);

impl Actor {
    pub const OWNER: Self = Self(0);
    pub const ADMIN: Self = Self(1);
}

#[derive(Serialize, Deserialize)]
struct ApiKey {
    hash: KeyHash,
    actor: Actor,
}

/// A lookup is not constant-time, so it gets only part of the hash.
fn record_key(hash: &KeyHash) -> RecordKey {
    RecordKey::new(Family::ApiKey, &[&hash.0[..12]])
}

pub(crate) async fn issue_key(tables: &mut impl Tables, actor: Actor, hash: &KeyHash) -> Result<()> {
    tables::save(tables, &record_key(hash), &ApiKey { hash: *hash, actor }).await
}

pub(super) async fn authenticate(tables: &mut impl ReadTables, hash: &KeyHash) -> Result<Actor> {
    match tables::load::<ApiKey>(tables, &record_key(hash)).await? {
        Some(stored) if stored.hash.0.ct_eq(&hash.0).into() => Ok(stored.actor),
        _ => Err(Code::Unauthenticated.because("this store does not know the key; send a valid one as a bearer token")),
    }
}
