//! Nodes that come back with nothing, or so far behind that they need a snapshot.

use std::fs;

use crate::history::Outcome;
use crate::recorder::{Due, Recorder};
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::wait_until;
use crate::traffic::Traffic;

#[test]
fn a_node_that_returns_with_an_empty_disk_cannot_vote_a_write_away() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let leader = cluster.leader();
    let [emptied, behind] = others(leader);
    let recorder = Recorder::new(cluster.http(leader), "work");
    cluster.node(behind).kill();
    recorder.insist(0);

    cluster.node(leader).kill();
    cluster.node(emptied).kill();
    fs::remove_dir_all(cluster.node(emptied).data()).unwrap();
    cluster.node(emptied).respawn();
    cluster.node(behind).respawn();

    // Together these two would be a majority that knows nothing of the send.
    cluster.node(emptied).wait_for_log("erelong cluster replace");
    wait_until("the node to listen", || cluster.http(behind).try_request("GET", "/health/live", "").is_ok());
    let through_the_rest = recorder.through(cluster.http(behind));
    assert_eq!(through_the_rest.try_send(&recorder.draft(1, 0, Due::Now)), Outcome::Refused);

    cluster.node(leader).respawn();
    cluster.wait_ready([leader, behind]);
    assert!(!cluster.is_ready(emptied));
    through_the_rest.verdict().assert_sound();
    traffic.check_through([leader, behind].map(|node| cluster.http(node)));
}

#[test]
fn kills_at_either_end_of_a_snapshot_transfer_leave_no_mix() {
    let mut cluster = Cluster::with(|_, launch| launch.config("[cluster]\nlog_mib = 1"));
    let traffic = Traffic::start(&cluster);
    let [behind, _] = others(cluster.leader());
    cluster.node(behind).kill();
    let bulk = Recorder::new(cluster.http(cluster.leader_of(others(behind))), "bulk");
    for _ in 0..12 {
        bulk.insist(500_000);
    }
    // The leader keeps its log for a follower that it has heard from lately, which would then need no snapshot.
    wait_until("both logs to be compacted", || {
        others(behind).into_iter().all(|node| {
            let chunks = fs::read_dir(cluster.node(node).data().join("log/chunks")).unwrap().flatten();
            chunks.filter_map(|chunk| chunk.metadata().ok()).map(|chunk| chunk.len()).sum::<u64>() < 2_500_000
        })
    });

    for kills_the_sender in [false, true] {
        cluster.network.isolate_after(behind, 3_000_000);
        cluster.node(behind).respawn();
        cluster.network.wait_for_the_trap();
        cluster.node(behind).wait_for_log("receiving a snapshot");
        let victim = if kills_the_sender { cluster.leader_of(others(behind)) } else { behind };
        cluster.node(victim).kill();
        cluster.network.heal();
        if kills_the_sender {
            cluster.node(victim).respawn();
        }
    }

    cluster.wait_ready(ALL);
    cluster.restart([behind]);
    traffic.check(&cluster);
    bulk.through(cluster.http(behind)).verdict().assert_sound();
}
