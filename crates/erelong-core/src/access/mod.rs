//! Who may do what.

mod caller;
mod keys;
mod table;

pub use caller::{Caller, KeyHash};
pub(crate) use keys::{Actor, issue_key};
pub(crate) use table::{authorize_command, authorize_query};
