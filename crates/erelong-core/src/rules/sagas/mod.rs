//! The rules for sagas. `head` is what is stored, `keys` says where, and `ledger` keeps the indexes in step with it.

mod audit;
mod expire;
mod head;
mod keys;
mod ledger;
mod read;
mod retention;
mod write;

pub(super) use audit::audit;
pub(super) use expire::expire;
pub(super) use head::Head;
pub(super) use keys::Shelf;
pub(super) use ledger::store;
pub(super) use read::{list, show};
pub(super) use retention::remove_old;
pub(super) use write::{Steps, delete, write};
