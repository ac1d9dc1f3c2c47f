//! All that is not Erelong: time, machines, disks, clocks and the network.

mod disk;
pub mod machine;
pub mod network;
pub mod node;
pub mod time;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use self::network::Network;
use self::node::Process;
use crate::history::{ClockSetting, History, Micros};

pub type NodeId = usize;
pub const NODES: [NodeId; 3] = [1, 2, 3];

/// What every machine can reach. It lives as long as the process.
#[derive(Default)]
pub struct World {
    pub network: Mutex<Network>,
    /// The nodes that take calls.
    pub processes: Mutex<BTreeMap<NodeId, Arc<Process>>>,
    /// The longest that each node's disk takes to sync, where that is longer than usual.
    pub slow_disks: Mutex<BTreeMap<NodeId, Micros>>,
    /// The share of replies that never reach their client.
    pub reply_loss: Mutex<f64>,
    /// Ends the clients' pauses, so that a fault meets calls under way.
    pub rush: Notify,
    pub history: Mutex<History>,
    /// What the clients are waiting for, in case it never comes.
    pub awaited: Mutex<&'static str>,
}

impl World {
    pub fn new(offsets: [Micros; 3]) -> &'static Self {
        let history = History { clocks: vec![ClockSetting { since: time::now(), offsets }], ..History::default() };
        Box::leak(Box::new(Self { history: history.into(), ..Self::default() }))
    }

    /// What the clock of `node` shows.
    pub fn clock(&self, node: NodeId) -> Micros {
        time::now() + self.history.lock().clocks.last().unwrap().offsets[node - 1]
    }

    pub fn move_clock(&self, node: NodeId, by: Micros) {
        let clocks = &mut self.history.lock().clocks;
        let mut offsets = clocks.last().unwrap().offsets;
        offsets[node - 1] += by;
        clocks.push(ClockSetting { since: time::now(), offsets });
    }

    /// Sets all clocks to one time, `leap` after the latest that any could show.
    pub fn synchronize_clocks(&self, leap: Micros) {
        let clocks = &mut self.history.lock().clocks;
        let furthest = clocks.iter().flat_map(|setting| setting.offsets).max().unwrap();
        clocks.push(ClockSetting { since: time::now(), offsets: [furthest + leap; 3] });
    }
}
