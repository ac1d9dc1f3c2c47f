//! Machines that are slow rather than dead.

use std::thread::sleep;
use std::time::Duration;

use crate::plumbing::call;
use crate::support::Signal;
use crate::support::nodes::{ALL, Cluster, first_chunk, others};
use crate::traffic::Traffic;

#[test]
fn nodes_that_are_all_held_up_together_keep_their_leader() {
    const PAUSES: u64 = 4;
    let mut cluster = Cluster::start();
    let (traffic, term) = (Traffic::start(&cluster), cluster.term());
    for _ in 0..PAUSES {
        ALL.into_iter().for_each(|node| cluster.node(node).signal(Signal::STOP));
        // Longer than a follower waits for its leader.
        sleep(Duration::from_millis(1500));
        ALL.into_iter().for_each(|node| cluster.node(node).signal(Signal::CONT));
        traffic.wait_for_progress();
    }

    // A loaded machine may cause an election or two of its own.
    assert!(cluster.term() - term <= PAUSES / 2);
    traffic.check(&cluster);
}

#[test]
#[ignore = "needs strace"]
fn disks_that_take_longer_to_store_a_vote_than_the_election_timeout_still_elect_a_leader() {
    let slow = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_exit=400ms", "-P"];
    let mut cluster = Cluster::with(|_, launch| launch.config("[cluster]\nelection_timeout = '300ms'"));
    let leader = cluster.leader();
    for node in ALL {
        let server = cluster.node(node);
        server.kill();
        let log = first_chunk(&server.data().canonicalize().unwrap());
        let strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace"].into_iter().chain(slow);
        server.launch = server.launch.clone().wrapper(strace.chain([log.to_str().unwrap()]));
    }
    others(leader).into_iter().for_each(|node| cluster.node(node).respawn());

    call(cluster.client(1).queue("work").unwrap().send(&1)).unwrap();
}
