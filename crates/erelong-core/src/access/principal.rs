//! Principals, as they are stored: a record by number, and indexes by name, by key and of the admins.

use serde::{Deserialize, Serialize};

use super::{Actor, Identity, keys};
use crate::rules::audit::{Walk, require, require_count};
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Code, Error, KeyHash, Name, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredPrincipal {
    pub name: Name,
    pub identity: Identity,
    /// Oldest first.
    pub keys: Vec<StoredKey>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredKey {
    pub id: Name,
    pub hash: KeyHash,
}

fn actor_key(family: Family, actor: Actor) -> RecordKey {
    RecordKey::new(family, &[&actor.0.to_be_bytes()])
}

fn name_key(name: &str) -> RecordKey {
    RecordKey::new(Family::PrincipalName, &[name.as_bytes()])
}

fn last_actor_key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"last actor"])
}

impl StoredPrincipal {
    pub(super) async fn load(tables: &mut impl ReadTables, actor: Actor) -> Result<Option<Self>> {
        tables::load(tables, &actor_key(Family::Principal, actor)).await
    }

    pub async fn named(tables: &mut impl ReadTables, name: &Name) -> Result<Option<Self>> {
        let Some(actor) = tables::load(tables, &name_key(name.as_str())).await? else { return Ok(None) };
        Self::load(tables, actor).await
    }

    /// The names of the first `limit` principals, from `from` on.
    pub async fn names(tables: &mut impl ReadTables, from: Option<&Name>, limit: usize) -> Result<Vec<Name>> {
        // Every name sorts before a tilde.
        let [first, end] = [from.map_or("", Name::as_str), "~"].map(name_key);
        let found = tables.records(&first..&end, limit).await?;
        found.iter().map(|(key, _)| String::from_utf8_lossy(key.parts()).parse()).collect()
    }

    /// A principal under a number that was never used, with no grants or keys. It is not yet stored.
    pub async fn blank(tables: &mut impl Tables, name: &Name) -> Result<Self> {
        let counter = last_actor_key();
        let actor = Actor(tables::load(tables, &counter).await?.unwrap_or(Actor::OWNER).0 + 1);
        tables::save(tables, &counter, &actor).await?;
        Ok(Self { name: name.clone(), identity: Identity::new(actor, name), keys: Vec::new() })
    }

    /// Puts `new` in the place of `old`, either of which may be absent. This is the only way that a principal changes.
    pub async fn replace(tables: &mut impl Tables, old: Option<&Self>, new: Option<&Self>) -> Result<()> {
        if let Some(old) = old {
            old.erase(tables).await?;
        }
        if let Some(new) = new {
            new.write(tables).await?;
        }
        match old {
            Some(old) if old.is_keyed_admin() && !has_keyed_admin(tables).await? => {
                Err(Code::LastAdmin.because(format!(
                    "this would leave no admin with a key, since {} is the last; first make another admin key",
                    old.name
                )))
            }
            _ => Ok(()),
        }
    }

    fn is_keyed_admin(&self) -> bool {
        self.identity.is_admin() && !self.keys.is_empty()
    }

    async fn erase(&self, tables: &mut impl Tables) -> Result<()> {
        for key in &self.keys {
            keys::forget(tables, &key.hash).await?;
        }
        if self.is_keyed_admin() {
            tables.set_record(&actor_key(Family::KeyedAdmin, self.identity.actor), None).await?;
        }
        tables.set_record(&name_key(self.name.as_str()), None).await?;
        tables.set_record(&actor_key(Family::Principal, self.identity.actor), None).await
    }

    async fn write(&self, tables: &mut impl Tables) -> Result<()> {
        for key in &self.keys {
            if keys::is_taken(tables, &key.hash).await? {
                return Err(Error::invalid("this key already belongs to a principal; use a new one"));
            }
            keys::admit(tables, &key.hash, &self.identity).await?;
        }
        if self.is_keyed_admin() {
            tables.set_record(&actor_key(Family::KeyedAdmin, self.identity.actor), Some(&[])).await?;
        }
        tables::save(tables, &name_key(self.name.as_str()), &self.identity.actor).await?;
        tables::save(tables, &actor_key(Family::Principal, self.identity.actor), self).await
    }
}

/// Whether some principal has both the grant `admin` and a key.
pub(crate) async fn has_keyed_admin(tables: &mut impl ReadTables) -> Result<bool> {
    let [first, end] = [Actor::OWNER, Actor::ENGINE].map(|actor| actor_key(Family::KeyedAdmin, actor));
    Ok(!tables.records(&first..&end, 1).await?.is_empty())
}

/// Holds the indexes against the principals. A key that none lists, or with other grants, would be a way in.
pub(crate) async fn audit(tables: &mut impl ReadTables) -> Result<()> {
    let last_actor = tables::load::<Actor>(tables, &last_actor_key()).await?;
    let (mut walk, mut principals, mut api_keys, mut admins) = (Walk::over(Family::Principal), 0, 0, 0);
    while let Some((key, bytes)) = walk.next(tables).await? {
        let principal: StoredPrincipal = tables::decode(Family::Principal, &bytes)?;
        let (name, actor) = (&principal.name, principal.identity.actor);
        let mut agrees = key == actor_key(Family::Principal, actor)
            && Some(actor) <= last_actor
            && tables::load(tables, &name_key(name.as_str())).await? == Some(actor)
            && tables.record(&actor_key(Family::KeyedAdmin, actor)).await?.is_some() == principal.is_keyed_admin();
        for key in &principal.keys {
            agrees &= keys::authenticate(tables, &key.hash).await.is_ok_and(|holder| holder == principal.identity);
        }
        require(agrees, || format!("the number, name or keys of principal {name} do not lead to it"))?;
        principals += 1;
        api_keys += principal.keys.len();
        admins += usize::from(principal.is_keyed_admin());
    }
    require_count(tables, Family::PrincipalName, principals).await?;
    require_count(tables, Family::ApiKey, api_keys).await?;
    require_count(tables, Family::KeyedAdmin, admins).await
}
