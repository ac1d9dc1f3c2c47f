//! Creating, showing, changing and deleting principals and their keys.

use super::Stamp;
use super::stamp::Draw;
use crate::access::{StoredKey, StoredPrincipal};
use crate::limits::API_KEYS_MAX;
use crate::tables::{ReadTables, Tables};
use crate::{
    Code, Done, Error, KeyHash, KeyInfo, Name, Paging, PrincipalChange, PrincipalInfo, PrincipalPage, Reply, Result,
};

/// A page ends once it has this many grants and keys, which keeps even the longest well under the limit on a reply.
const PAGE_ENTRIES_MAX: usize = 8192;

async fn find(tables: &mut impl ReadTables, name: &Name) -> Result<StoredPrincipal> {
    StoredPrincipal::named(tables, name).await?.ok_or_else(|| {
        Code::NotFound.because(format!("there is no principal named {name}; create it by setting its grants"))
    })
}

fn describe(principal: StoredPrincipal) -> PrincipalInfo {
    let keys = principal.keys.into_iter().map(|key| KeyInfo { id: key.id }).collect();
    PrincipalInfo { name: principal.name, grants: principal.identity.grants(), keys }
}

pub(super) async fn show(tables: &mut impl ReadTables, name: &Name) -> Result<PrincipalInfo> {
    find(tables, name).await.map(describe)
}

pub(super) async fn list(tables: &mut impl ReadTables, paging: &Paging) -> Result<PrincipalPage> {
    let (from, limit) = paging.open::<Name>()?;
    let names = StoredPrincipal::names(tables, from.as_ref(), limit + 1).await?;
    let (mut principals, mut entries) = (Vec::new(), 0);
    for name in names.iter().take(limit) {
        let info = show(tables, name).await?;
        entries += info.grants.len() + info.keys.len();
        principals.push(info);
        if entries >= PAGE_ENTRIES_MAX {
            break;
        }
    }
    Ok(PrincipalPage { next: names.get(principals.len()).map(Paging::cursor_at), principals })
}

pub(super) async fn change(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    change: &PrincipalChange,
) -> Result<Reply> {
    Ok(match change {
        PrincipalChange::Put(request) => {
            describe(upsert(tables, name, |principal| principal.identity.set_grants(&request.grants)).await?).into()
        }
        PrincipalChange::Delete => delete(tables, name).await?.into(),
        PrincipalChange::AddKey(hash) => add_key(tables, name, new_key(stamp, hash)).await?.into(),
        PrincipalChange::RevokeKey(id) => revoke_key(tables, name, id).await?.into(),
    })
}

async fn delete(tables: &mut impl Tables, name: &Name) -> Result<PrincipalInfo> {
    let old = find(tables, name).await?;
    store(tables, Some(&old), None).await?;
    Ok(describe(old))
}

async fn add_key(tables: &mut impl Tables, name: &Name, key: StoredKey) -> Result<KeyInfo> {
    if find(tables, name).await?.keys.len() >= API_KEYS_MAX {
        let detail =
            format!("principal {name} already has the {API_KEYS_MAX} keys that one may have; revoke one first");
        return Err(Error::invalid(detail));
    }
    let id = key.id.clone();
    upsert(tables, name, |principal| principal.keys.push(key)).await?;
    Ok(KeyInfo { id })
}

async fn revoke_key(tables: &mut impl Tables, name: &Name, id: &Name) -> Result<PrincipalInfo> {
    if !find(tables, name).await?.keys.iter().any(|key| key.id == *id) {
        // The text is not repeated, in case it is the key itself.
        let detail = format!("principal {name} has no key with this id; read the principal for the ids of its keys");
        return Err(Code::NotFound.because(detail));
    }
    upsert(tables, name, |principal| principal.keys.retain(|key| key.id != *id)).await.map(describe)
}

/// Every change to a principal passes here.
async fn store(tables: &mut impl Tables, old: Option<&StoredPrincipal>, new: Option<&StoredPrincipal>) -> Result<()> {
    if let (Some(old), Some(new)) = (old, new)
        && old.identity != new.identity
    {
        super::alarms::recheck_creator(tables, new.identity.actor).await?;
    }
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
    let id = format!("{:016x}", stamp.random(Draw::KeyId, 0)).parse().expect("hexadecimal digits are a name");
    StoredKey { id, hash: *hash }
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
