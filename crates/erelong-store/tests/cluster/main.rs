//! The cluster store, as three nodes in this process that talk over loopback.

mod calls;
mod contract;
mod failover;
mod membership;
mod purging;
mod refusals;
mod serving;
mod snapshots;
mod trio;
