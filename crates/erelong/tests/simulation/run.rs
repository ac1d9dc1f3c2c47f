//! One seed: faults under load, then calm, then the check.

use std::path::Path;

use crate::checker;
use crate::faults::{Faults, Plan};
use crate::history::{MS, Micros};
use crate::world::machine::Machine;
use crate::world::node::Node;
use crate::world::time;
use crate::world::{NODES, World};
use crate::{clients, story};

pub const PASSED: &str = "all promises were kept";

/// Machines take turns of this length, so a packet may be this much later than its link makes it.
pub const TURN: Micros = 8 * MS;
/// How long the cluster has, once the faults are over, to finish all that it owes.
const RECOVERY_MAX: Micros = 30_000 * MS;

/// Panics if a promise is broken.
pub fn run(seed: u64, folder: &Path) {
    fastrand::seed(seed);
    story::begin();
    let plan = Plan::draw();
    let world = World::new(plan.skew);
    let mut nodes = NODES.map(|id| Node::new(world, id, folder, |options| plan.adjust(options)));
    let clients = Machine::boot(None);
    let finished = clients.spawn(clients::run(world, plan.calm_at, plan.has_long_jumps));
    let (give_up_at, mut faults) = (plan.calm_at + RECOVERY_MAX, Faults::new(plan));

    while !finished.is_finished() {
        assert!(time::now() < give_up_at, "the cluster did not recover: waiting for {}", world.awaited.lock());
        faults.strike(world, &mut nodes);
        take_turns(&clients, &mut nodes);
    }

    let broken = checker::check(&world.history.lock());
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    pass(clients, nodes);
}

/// Gives each machine one turn.
pub fn take_turns(clients: &Machine, nodes: &mut [Node; 3]) {
    let until = time::now() + TURN;
    clients.run_until(until);
    nodes.iter_mut().for_each(|node| node.run_until(until));
    time::end_turn(until);
}

/// Ends a run that has kept its promises.
pub fn pass(clients: Machine, nodes: [Node; 3]) {
    story::tell(PASSED);
    // Dropping a machine would run its threads' destructors outside their turn.
    std::mem::forget((nodes, clients));
}
