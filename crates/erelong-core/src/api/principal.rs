//! Principals and their keys, as callers see them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::{GRANT_BYTES_MAX, GRANTS_MAX};
use crate::{Code, Error, Grant, KeyHash, Name, Result};

/// A principal's rights and keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PrincipalInfo {
    /// Its name.
    pub name: Name,
    /// What it may do.
    pub grants: Vec<Grant>,
    /// Its keys, oldest first.
    pub keys: Vec<KeyInfo>,
}

/// All that can be seen of a stored API key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyInfo {
    /// What it is revoked by. It is no secret.
    pub id: Name,
}

/// An API key that was just made. No store can show it again.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewKey {
    /// What it is revoked by.
    pub id: Name,
    /// The secret, to send as a bearer token.
    pub key: String,
}

impl NewKey {
    /// Corrects the advice of a failure to make a key: no idempotency key makes that safe to repeat.
    pub fn explain(error: Error) -> Error {
        match error.code {
            Code::UnknownOutcome => error.code.because(
                "a key may have been made, but it cannot be shown; read the principal, revoke any key that nobody \
                 holds, and make another",
            ),
            _ => error,
        }
    }
}

/// Keeps the secret out of logs.
impl fmt::Debug for NewKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("NewKey").field("id", &self.id).finish_non_exhaustive()
    }
}

/// One page of principals, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PrincipalPage {
    /// The principals.
    pub principals: Vec<PrincipalInfo>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// All the grants that a principal is to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    /// The grants. With none, its keys can read only the clock.
    pub grants: Vec<Grant>,
}

/// A change to one principal. All but `AddKey` reply [`PrincipalInfo`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PrincipalChange {
    /// Replaces its grants, creating it if need be.
    Put(Grants),
    /// Deletes it and revokes its keys. The reply is what it was.
    Delete,
    /// Gives it the key with this hash. Replies [`KeyInfo`]. A server makes its own keys, and takes no hash.
    AddKey(KeyHash),
    /// Revokes the key with this id.
    RevokeKey(Name),
}

impl PrincipalChange {
    pub(crate) fn check(&self) -> Result<()> {
        let Self::Put(Grants { grants }) = self else { return Ok(()) };
        const FIX: &str = "cover several names with one pattern, such as \"send:orders.*\"";
        let (count, bytes) = (grants.len(), grants.iter().map(|grant| grant.as_str().len()).sum::<usize>());
        if count > GRANTS_MAX {
            return Err(Error::invalid(format!("grants: {count} is over the limit of {GRANTS_MAX}; {FIX}")));
        }
        if bytes > GRANT_BYTES_MAX {
            let detail = format!("grants: {bytes} bytes is over the limit of {GRANT_BYTES_MAX}; {FIX}");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }
}

/// A caller's own name and rights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Whoami {
    /// The name of its principal.
    pub name: String,
    /// What it may do.
    pub grants: Vec<Grant>,
}
