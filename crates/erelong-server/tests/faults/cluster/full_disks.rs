//! One node's disk fills up.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::full_disk::{fill, tmpfs_of, with_a_tmpfs};
use crate::history::Outcome;
use crate::recorder::{HOUR, Recorder};
use crate::support::nodes::{Cluster, others};
use crate::support::{BINARY, wait_until};
use crate::traffic::Traffic;

/// A cluster in which `small` has a small disk, and the way to that disk.
fn with_a_small_disk(small: usize) -> (Cluster, PathBuf) {
    let mut cluster = Cluster::with(|node, launch| {
        let launch = launch.config("[cluster]\nlog_mib = 4");
        if node == small { with_a_tmpfs(launch, 48) } else { launch }
    });
    let disk = tmpfs_of(cluster.node(small));
    (cluster, disk)
}

/// Keeps the disk full until a write of `node` has met it, and the node has left the cluster.
fn take_the_last_byte(cluster: &mut Cluster, node: usize, disk: &Path) {
    let log_before = cluster.node(node).stderr().len();
    let mut settings = (1..).map(|attempts| json!({"max_attempts": attempts % 999 + 1}).to_string());
    wait_until("the node to stay out", || {
        fill(disk);
        // Sends may be refused by now, and the workers have nothing left to write.
        cluster.http(others(node)[0]).request("PATCH", "/v1/queues/other", settings.next().unwrap());
        cluster.node(node).stderr()[log_before..].contains("stays out of its cluster until there is room")
    });
    fill(disk);
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_follower_that_is_short_of_room_stops_sends_but_not_workers_and_stays_in_the_cluster() {
    let (mut cluster, disk) = with_a_small_disk(3);
    let recorder = Recorder::new(cluster.http(1), "work");
    (0..8).for_each(|_| recorder.insist(1000));
    // This leaves less than the reserve, which is 6 MiB.
    let free = rustix::fs::statvfs(&disk).map(|disk| disk.f_bavail * disk.f_frsize).unwrap();
    fs::write(disk.join("filler"), vec![0; free as usize - (5 << 20)]).unwrap();

    let bystander = Recorder::new(cluster.http(1), "bystander");
    wait_until("a refusal", || {
        bystander.post("messages", json!({"messages": [{"payload": 1}]})).unwrap().status == 507
    });
    let shown = cluster.node(1).command(BINARY).arg("cluster").output().unwrap();
    assert!(String::from_utf8_lossy(&shown.stderr).contains("node 3: its disk is nearly full"), "{shown:?}");
    wait_until(
        "a completion",
        || matches!(recorder.try_lease(1, HOUR, "0s"), Outcome::Acknowledged(one) if recorder.complete(&one) == Outcome::Acknowledged(1)),
    );

    fs::remove_file(disk.join("filler")).unwrap();
    recorder.insist(1000);
    cluster.node(1).kill();
    let through_the_small = recorder.through(cluster.http(3));
    through_the_small.insist(0);
    through_the_small.verdict().assert_sound();
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_node_whose_last_byte_is_taken_stays_out_and_returns_unaided_once_there_is_room() {
    // The first node founds the cluster, and so leads it. The second time it follows.
    let (mut cluster, disk) = with_a_small_disk(1);
    let traffic = Traffic::start(&cluster);
    traffic.expect_a_full_disk();
    for _ in 0..2 {
        take_the_last_byte(&mut cluster, 1, &disk);
        cluster.leader_of(others(1));
        traffic.wait_for_progress();
        assert!(!cluster.is_ready(1) && cluster.http(1).get("/health/live").status == 200);
        assert!(cluster.http(1).get("/v1/queues").problem(503, "unavailable").contains("disk is full"));

        fs::remove_file(disk.join("filler")).unwrap();
        wait_until("the node to be back", || cluster.is_ready(1));
    }

    // With one more gone, there is a majority only if it counts.
    cluster.node(2).kill();
    traffic.check_through(others(2).map(|node| cluster.http(node)));
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_node_that_waits_for_room_still_stops_when_it_is_asked_to() {
    let (mut cluster, disk) = with_a_small_disk(3);
    take_the_last_byte(&mut cluster, 3, &disk);

    assert!(cluster.node(3).stop().success());
}
