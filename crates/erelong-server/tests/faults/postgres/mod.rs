//! Faults done to two real servers and the PostgreSQL that they share.

pub mod pair;

mod clocks;
mod contention;
mod disks;
mod kills;
mod notifications;
mod partitions;
mod pauses;
mod pooler;
mod postponing;
mod repeats;
pub mod strangers;
