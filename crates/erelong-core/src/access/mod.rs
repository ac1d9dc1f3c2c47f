//! Who may do what.

mod caller;
mod conceal;
mod grant;
mod identity;
mod keys;
mod principal;
mod table;

pub use caller::{Caller, KeyHash};
pub(crate) use grant::Action;
pub use grant::Grant;
pub use identity::Actor;
pub(crate) use identity::{Identity, Scope};
pub(crate) use principal::{StoredKey, StoredPrincipal, audit, has_keyed_admin};
pub(crate) use table::{authorize_command, authorize_query};
