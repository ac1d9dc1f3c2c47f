//! Creating, showing, changing and deleting principals and their keys.

use super::Stamp;
use super::stamp::Draw;
use crate::access::{StoredKey, StoredPrincipal};
use crate::tables::Tables;
use crate::{Done, KeyHash, Name, Result};

/// Every change to a principal passes here.
async fn store(tables: &mut impl Tables, old: Option<&StoredPrincipal>, new: Option<&StoredPrincipal>) -> Result<()> {
    StoredPrincipal::replace(tables, old, new).await
}

/// Changes a principal, which is created if need be.
async fn upsert(
    tables: &mut impl Tables,
    name: &Name,
    change: impl FnOnce(&mut StoredPrincipal),
) -> Result<StoredPrincipal> {
    let old = StoredPrincipal::named(tables, name).await?;
    let mut new = match &old {
        Some(old) => old.clone(),
        None => StoredPrincipal::blank(tables, name).await?,
    };
    change(&mut new);
    store(tables, old.as_ref(), Some(&new)).await?;
    Ok(new)
}

/// An id says nothing about its key, which an operator may have chosen badly.
fn new_key(stamp: Stamp, hash: &KeyHash) -> StoredKey {
    StoredKey { id: format!("{:016x}", stamp.random(Draw::KeyId, 0)), hash: *hash }
}

/// Makes `admin` an admin with only this key, whatever has become of it.
pub(super) async fn set_admin_key(tables: &mut impl Tables, stamp: Stamp, hash: &KeyHash) -> Result<Done> {
    let (name, grant) = ("admin".parse()?, "admin".parse()?);
    let restore = |admin: &mut StoredPrincipal| {
        admin.identity.set_grants(&[grant]);
        admin.keys = vec![new_key(stamp, hash)];
    };
    upsert(tables, &name, restore).await?;
    Ok(Done {})
}
