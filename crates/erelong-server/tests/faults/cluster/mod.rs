//! Faults done to a cluster of three real processes.

mod network;
mod nodes;

mod clocks;
mod full_disks;
mod kills;
mod lost_disks;
mod operating;
mod partitions;
mod repeats;
mod sagas;
mod schedules;
mod slowness;
mod starting;
mod strangers;
