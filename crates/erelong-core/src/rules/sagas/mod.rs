//! The rules for sagas. `head` is what is stored, `keys` says where, and `ledger` keeps the indexes in step with it.

mod blocked;
mod expire;
mod head;
mod keys;
mod ledger;
mod parts;
mod read;
mod release;
mod retention;
mod sweep;
mod waitlist;
mod write;

pub(super) use blocked::count_blocked;
pub(super) use expire::expire;
pub(super) use read::{list, show};
pub(super) use release::{recheck_creator, release};
pub(super) use retention::remove_old;
pub(super) use sweep::{due_page, mend};
pub(super) use waitlist::{notice_room_after, waiting_for_room};
pub(super) use write::{Steps, delete, write};
