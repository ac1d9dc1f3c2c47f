//! Alarms: the messages that sagas and schedules send at a time, with their creator's rights.
//!
//! An alarm lives in its `holder`'s record, and has one entry in the due index or the blocked index. `sweep` reads the
//! first, `volley` sends what a job found there, and `release` moves entries back from the second.

mod alarm;
mod audit;
mod census;
mod holder;
mod keys;
mod ledger;
pub(super) mod parts;
mod release;
mod sweep;
mod volley;
mod waitlist;

pub(super) use alarm::{Alarm, Entry, Place};
pub(super) use audit::Demands;
pub(super) use census::{count_blocked_sagas, count_blocked_schedules};
pub(super) use holder::Holder;
pub(super) use ledger::Ledger;
pub(super) use release::{recheck_creator, release};
pub(super) use sweep::{due_page, mend};
pub(super) use volley::Volley;
pub(super) use waitlist::{notice_room_after, waiting_for_room};
