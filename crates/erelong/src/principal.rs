//! Managing who may call a server.

use crate::call::{Call, Plain};
use crate::{
    Command, Erelong, Grants, Name, NewKey, Paging, PrincipalChange, PrincipalInfo, PrincipalPage, Query, Result,
};

/// A named holder of grants and API keys. Managing one needs the grant `admin`, or an embedded handle.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let erelong = erelong::Erelong::open(&directory).await?;
/// let shop = erelong.principal("shop")?;
/// shop.set_grants(["send:orders", "read:orders"]).await?;
/// let new = shop.create_key().await?; // Hand `new.key` to the shop.
/// assert_eq!(shop.info().await?.keys[0].id, new.id);
/// assert!(shop.revoke_key(&new.id).await?.keys.is_empty());
///
/// assert_eq!(shop.set_grants(["write:orders"]).await.unwrap_err().code, erelong::Code::InvalidRequest);
/// assert_eq!(shop.delete().await?.grants.len(), 2);
/// assert!(erelong.principals(Default::default()).await?.principals.is_empty());
/// # Ok(erelong.close().await?) }
/// ```
#[derive(Clone, Debug)]
pub struct Principal {
    erelong: Erelong,
    name: Name,
}

impl Erelong {
    /// The principal `name`. Setting its grants creates it.
    pub fn principal(&self, name: impl AsRef<str>) -> Result<Principal> {
        Ok(Principal { erelong: self.clone(), name: name.as_ref().parse()? })
    }

    /// One page of the principals, by name.
    pub async fn principals(&self, paging: Paging) -> Result<PrincipalPage> {
        self.read(Query::Principals(paging)).await?.try_into()
    }
}

impl Principal {
    /// Its grants, and the ids of its keys.
    pub async fn info(&self) -> Result<PrincipalInfo> {
        self.erelong.read(Query::Principal { name: self.name.clone() }).await?.try_into()
    }

    /// Replaces all of its grants, and creates it if it is new. Its keys stay.
    pub fn set_grants(&self, grants: impl IntoIterator<Item: AsRef<str>>) -> Call<Plain<PrincipalInfo>> {
        let grants = grants.into_iter().map(|grant| grant.as_ref().parse()).collect::<Result<_>>();
        self.change(grants.map(|grants| PrincipalChange::Put(Grants { grants })))
    }

    /// Deletes it and revokes its keys. Returns what it was.
    pub fn delete(&self) -> Call<Plain<PrincipalInfo>> {
        self.change(Ok(PrincipalChange::Delete))
    }

    /// Makes it another key, which only this call ever shows.
    ///
    /// If the reply is lost, the call is not repeated, since that could make a second key. It fails with
    /// [`Code::UnknownOutcome`](crate::Code::UnknownOutcome), and [`info`](Self::info) tells whether one was made.
    pub async fn create_key(&self) -> Result<NewKey> {
        self.erelong.create_key(&self.name).await
    }

    /// Revokes the key with this id. Leases that are waiting with it end at once.
    pub fn revoke_key(&self, id: impl AsRef<str>) -> Call<Plain<PrincipalInfo>> {
        self.change(id.as_ref().parse().map(PrincipalChange::RevokeKey))
    }

    fn change(&self, change: Result<PrincipalChange>) -> Call<Plain<PrincipalInfo>> {
        let command = change.map(|change| Command::Principal { name: self.name.clone(), change });
        Call::plain(&self.erelong, command, PrincipalInfo::try_from)
    }
}
