//! Faults done to a cluster of three real processes.

mod network;
mod nodes;
mod traffic;

mod clocks;
mod kills;
mod lost_disks;
mod operating;
mod partitions;
mod repeats;
mod sagas;
mod schedules;
mod starting;
mod strangers;
