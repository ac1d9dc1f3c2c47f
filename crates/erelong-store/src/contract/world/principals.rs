//! Principals and their keys.

use erelong_core::{Command, Name, NewKey, Paging, PrincipalChange, PrincipalInfo, PrincipalPage, Query, Result};
use serde_json::json;

use super::{World, body};

impl World {
    /// The same store, called with a new key of the principal `name`, which is given exactly these grants.
    #[track_caller]
    pub fn as_principal(&self, name: &str, grants: &[&str]) -> Self {
        self.set_grants(name, grants).expect("the grants are accepted");
        self.as_holder_of(&self.create_key(name).expect("a key is made").key)
    }

    /// Creates a principal, or replaces its grants.
    pub fn set_grants(&self, name: &str, grants: &[&str]) -> Result<PrincipalInfo> {
        self.change_principal(name, PrincipalChange::Put(body(&json!({"grants": grants}))?))
    }

    /// Reads a principal.
    pub fn principal(&self, name: &str) -> Result<PrincipalInfo> {
        self.read(Query::Principal { name: name.parse()? })
    }

    /// The names on each page of the principals.
    pub fn principal_pages(&self, limit: u32) -> Result<Vec<Vec<String>>> {
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let page: PrincipalPage = self.read(Query::Principals(Paging { limit, cursor }))?;
            pages.push(page.principals.iter().map(|principal| principal.name.to_string()).collect());
            cursor = page.next;
            if cursor.is_none() {
                return Ok(pages);
            }
        }
    }

    /// Deletes a principal.
    pub fn delete_principal(&self, name: &str) -> Result<PrincipalInfo> {
        self.change_principal(name, PrincipalChange::Delete)
    }

    /// Gives a principal another key.
    pub fn create_key(&self, name: &str) -> Result<NewKey> {
        self.block_on(self.endpoint().create_key(&self.api_key, name.parse()?))
    }

    /// Revokes one of a principal's keys.
    pub fn revoke_key(&self, name: &str, id: &Name) -> Result<PrincipalInfo> {
        self.change_principal(name, PrincipalChange::RevokeKey(id.clone()))
    }

    fn change_principal(&self, name: &str, change: PrincipalChange) -> Result<PrincipalInfo> {
        self.execute(Command::Principal { name: name.parse()?, change })
    }
}
