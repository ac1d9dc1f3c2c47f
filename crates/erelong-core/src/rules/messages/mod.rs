//! The rules for messages. `life` holds the transitions as plain functions; the other files load, decide and save.

mod bulk;
mod edit;
mod flow;
mod groups;
mod ingest;
mod lease;
mod life;
mod present;
mod remove;
mod search;
mod send;
mod settle;
pub(super) mod totals;
mod upkeep;

pub use bulk::Progress;
pub(super) use bulk::{purge, redrive};
pub(super) use edit::{cancel, reschedule, show, unfinished};
pub(super) use flow::forget_leases;
pub(super) use groups::held_count;
pub use groups::{GroupCensus, audit_groups};
pub(super) use ingest::ingest;
pub(super) use lease::lease;
pub use lease::{Leases, Limit};
pub(super) use search::list;
pub use send::admit;
pub(super) use send::{send, send_admitted};
pub use settle::held_by;
pub(super) use settle::{complete_held, settle};
pub(super) use upkeep::{catch_up, upkeep};
