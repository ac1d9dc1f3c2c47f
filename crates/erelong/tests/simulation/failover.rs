//! One seed: under the default settings the leader is lost, and each other node must take a write in time.

use std::path::Path;

use crate::faults::Fault;
use crate::history::{MS, Micros};
use crate::run::{pass, take_turns};
use crate::world::machine::Machine;
use crate::world::node::Node;
use crate::world::time::{self, START};
use crate::world::{NODES, World};
use crate::{clients, story};

const FAILOVER_MAX: Micros = 2000 * MS;
const FAULTS: [Fault; 4] = [Fault::Isolation, Fault::Kill, Fault::PowerCut, Fault::Pause];

/// Panics if a write takes too long.
pub fn run(seed: u64, folder: &Path) {
    fastrand::seed(seed);
    story::begin();
    let world = World::new([0; 3]);
    let mut nodes = NODES.map(|id| Node::new(world, id, folder, |_| {}));
    let clients = Machine::boot(None);
    clients.spawn(clients::keep_sending(world));
    let strike_at = START + fastrand::i64(300 * MS..800 * MS);
    while time::now() < strike_at {
        take_turns(&clients, &mut nodes);
    }

    let leader = NODES.into_iter().find(|id| nodes[id - 1].leads()).expect("the new cluster has a leader");
    FAULTS[seed as usize % FAULTS.len()].strike_for_good(leader, world, &mut nodes);
    let (struck_at, others) = (time::now(), NODES.into_iter().filter(|&node| node != leader));
    let writes = Vec::from_iter(others.map(|node| clients.spawn(clients::write_through(world, node))));
    while !writes.iter().all(|write| write.is_finished()) {
        assert!(time::now() - struck_at < FAILOVER_MAX, "writes did not resume within 2 s");
        take_turns(&clients, &mut nodes);
    }

    story::tell(format_args!("writes resumed after {} ms", (time::now() - struck_at) / MS));
    pass(clients, nodes);
}
