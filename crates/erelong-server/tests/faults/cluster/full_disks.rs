//! One node's disk fills up.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::full_disk::fill;
use crate::history::Outcome;
use crate::recorder::{HOUR, Recorder};
use crate::support::nodes::{Cluster, others};
use crate::support::{BINARY, wait_until};
use crate::traffic::Traffic;

/// The shell keeps the disk mounted when the node stops, and starts it once more when the file `again` appears.
const SCRIPT: &str = r#"mkdir disk && mount -t tmpfs -o size=48m tmpfs disk && echo $$ >shell || exit
    "$@"; status=$?; rm pid; echo $status >status
    until [ -e again ]; do sleep 0.05; done; exec "$@""#;

/// A cluster in which `small` has a tmpfs in a mount namespace of its own, and the way to that disk from outside.
fn with_a_small_disk(small: usize) -> (Cluster, PathBuf) {
    let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT, "sh"];
    let mut cluster = Cluster::with(|node, launch| {
        let launch = launch.config("[cluster]\nlog_mib = 4");
        if node == small { launch.wrapper(wrapper).data("disk/data") } else { launch }
    });
    let shell = fs::read_to_string(cluster.node(small).folder().join("shell")).unwrap();
    (cluster, format!("/proc/{}/cwd/disk", shell.trim()).into())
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
fn a_leader_whose_last_byte_is_taken_stops_and_catches_up_once_there_is_room() {
    // The first node founds the cluster, and so leads it.
    let (mut cluster, disk) = with_a_small_disk(1);
    let (traffic, folder) = (Traffic::start(&cluster), cluster.node(1).folder().to_owned());
    traffic.expect_a_full_disk();
    let mut settings = (1..).map(|attempts| json!({"max_attempts": attempts % 999 + 1}).to_string());

    wait_until("the node to stop", || {
        fill(&disk);
        // Sends may be refused by now, and the workers have nothing left to write.
        cluster.http(2).request("PATCH", "/v1/queues/other", settings.next().unwrap());
        fs::read_to_string(folder.join("status")).is_ok_and(|status| status == "1\n")
    });
    let log = cluster.node(1).stderr();
    assert!(log.contains("No space left") || log.contains("disk is full"), "{log}");
    cluster.leader_of(others(1));
    traffic.wait_for_progress();

    fs::remove_file(disk.join("filler")).unwrap();
    fs::write(folder.join("again"), "").unwrap();
    wait_until("the node to be back", || cluster.is_ready(1));
    // With one more gone, there is a majority only if it counts.
    cluster.node(2).kill();
    traffic.check_through(others(2).map(|node| cluster.http(node)));
}
