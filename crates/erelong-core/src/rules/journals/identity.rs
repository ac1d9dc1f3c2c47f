//! The protected identity that journal commands run as. It is no principal, so no call about principals can reach it.

use super::catalog;
use crate::tables::{Family, ReadTables, RecordKey, Tables};
use crate::{Code, Done, Error, Result};

/// The whole record. It has no place for a key or a grant, and any other bytes are an alteration.
const IDENTITY: &[u8] = b"erelong:journal 1";

fn identity_key() -> RecordKey {
    RecordKey::new(Family::JournalIdentity, &[])
}

/// Lies outside the journals' families, so that losing all of those cannot pass for a new store.
fn witness_key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"journals bootstrapped"])
}

fn refusal(fault: &str) -> Error {
    Code::Forbidden.because(format!(
        "the protected identity that runs this store's journals is {fault}, so sagas cannot time out; restore a backup"
    ))
}

/// Refuses unless the identity is stored as it was created.
pub(crate) async fn admit(tables: &mut impl ReadTables) -> Result<()> {
    match tables.record(&identity_key()).await? {
        Some(stored) if stored == IDENTITY => Ok(()),
        Some(_) => Err(refusal("altered")),
        None => Err(refusal("missing")),
    }
}

/// Whether the store was ever bootstrapped. Fails if it was, and the identity or the catalog is no longer sound.
pub(in crate::rules) async fn verify(tables: &mut impl ReadTables) -> Result<bool> {
    let has_traces = tables.record(&witness_key()).await?.is_some()
        || tables.record(&identity_key()).await?.is_some()
        || catalog::exists(tables).await?;
    if has_traces {
        admit(tables).await?;
        catalog::list(tables).await?;
    }
    Ok(has_traces)
}

pub(super) async fn bootstrap(tables: &mut impl Tables) -> Result<Done> {
    if !verify(tables).await? {
        tables.set_record(&witness_key(), Some(&[])).await?;
        tables.set_record(&identity_key(), Some(IDENTITY)).await?;
        catalog::start(tables).await?;
    }
    Ok(Done {})
}
