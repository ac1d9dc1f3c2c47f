//! Faults done to a cluster of three real processes.

mod clocks;
mod damage;
mod failed_syncs;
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

use erelong::{Erelong, RemoteOptions};

use crate::support::Client;
use crate::support::nodes::{ALL, Cluster};
use crate::traffic::Servers;

impl Servers for Cluster {
    fn library_clients(&self) -> [Erelong; 3] {
        [self.client(1), self.client(2), self.client_with(3, RemoteOptions::default())]
    }

    fn http_clients(&self) -> Vec<Client> {
        ALL.map(|node| self.http(node)).into()
    }

    fn has_manual_clock(&self) -> bool {
        self.has_manual_clock
    }
}
