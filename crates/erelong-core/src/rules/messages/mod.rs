//! The rules for messages. `life` holds the transitions as plain functions; the other files load, decide and save.

mod bulk;
mod edit;
mod ingest;
mod lease;
mod life;
mod present;
mod remove;
mod search;
mod send;
mod settle;
mod upkeep;

pub use bulk::Progress;
pub(super) use bulk::{purge, redrive};
pub(super) use edit::{cancel, reschedule, show};
pub(super) use ingest::ingest;
pub use lease::Leases;
pub(super) use lease::lease;
pub(super) use search::list;
pub(super) use send::{send, send_admitted};
pub(super) use settle::{complete_held, settle};
pub(super) use upkeep::{catch_up, upkeep};
