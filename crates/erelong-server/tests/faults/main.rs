//! Faults done to the real binary. Four promises hold under each: nothing acknowledged is lost,
//! nothing is early, a message has one holder, and a request has one effect.
//!
//! Tests that need system tools are ignored by `cargo test` and run by `scripts/test`. Power cuts need root, and
//! are run by `scripts/test-power-cuts`.

#[path = "../support/mod.rs"]
mod support;

mod checker;
mod files;
mod history;
mod load;
mod memory;
mod plumbing;
mod recorder;
mod saga_audit;
mod traffic;

mod clock_jumps;
mod cluster;
mod damage;
mod failed_syncs;
mod formats;
mod full_disk;
mod interrupted_backups;
mod kills;
mod late_workers;
mod lost_replies;
mod named_tests;
mod overload;
mod past_limits;
mod postgres;
mod power_cuts;
mod purged_bytes;
mod saga_kills;
mod wrong_store;
