//! A node whose sync fails vouches for nothing, does not try again, and exits.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::recorder::Recorder;
use crate::support::nodes::{ALL, Cluster, first_chunk, others};
use crate::support::{Launch, Server, wait_until};
use crate::traffic::Traffic;

/// Only the `nth` sync of `file` fails, so a node that tried again would carry on.
fn failing_at(nth: usize, file: &Path, launch: Launch) -> Launch {
    let inject = format!("inject=fdatasync:error=EIO:when={nth}");
    let calls = ["-e", "trace=fdatasync", "-e", &inject, "-P", file.to_str().unwrap()];
    launch.wrapper(["strace", "-f", "--seccomp-bpf", "-o", "trace"].iter().chain(&calls))
}

fn restart_failing_at(nth: usize, file: &Path, server: &mut Server) {
    server.kill();
    server.launch = failing_at(nth, &file.canonicalize().unwrap(), server.launch.clone());
    server.respawn();
}

/// Leaves it starting again on a sound disk.
#[track_caller]
fn assert_exits(server: &mut Server) {
    assert!(server.wait().code().is_some_and(|code| code != 0));
    assert!(server.stderr().contains("check the disk"));
    let trace = fs::read_to_string(server.folder().join("trace")).unwrap();
    assert!(!trace.split_once("(INJECTED)").expect("a sync failed").1.contains("sync("), "{trace}");
    server.launch = server.launch.clone().wrapper([""; 0]);
    server.respawn();
}

#[test]
#[ignore = "needs strace"]
fn a_failed_sync_of_the_leaders_log_or_of_a_followers_rows_stops_that_node_alone() {
    let data = TempDir::new().unwrap();
    let log = first_chunk(&data.path().canonicalize().unwrap());
    // The first node founds the cluster, and so leads it.
    let mut cluster =
        Cluster::with(|node, launch| if node == 1 { failing_at(40, &log, launch.data(data.path())) } else { launch });
    let traffic = Traffic::start(&cluster);
    assert_exits(cluster.node(1));
    cluster.wait_ready(ALL);

    let [follower, _] = others(cluster.leader());
    let journal = cluster.node(follower).data().join("state/fjall/0.jnl");
    restart_failing_at(2, &journal, cluster.node(follower));
    assert_exits(cluster.node(follower));

    cluster.wait_ready(ALL);
    traffic.check(&cluster);
}

#[test]
#[ignore = "needs strace"]
fn a_follower_whose_sync_failed_makes_no_quorum() {
    // On the manual clock nothing is written unasked.
    let mut cluster = Cluster::manual();
    let leader = cluster.leader();
    let ([failing, absent], recorder) = (others(leader), Recorder::new(cluster.http(leader), "work"));
    cluster.node(absent).kill();
    recorder.insist(0);
    let log = first_chunk(&cluster.node(failing).data());
    restart_failing_at(1, &log, cluster.node(failing));
    wait_until("the follower to be back", || cluster.is_ready(failing) || cluster.node(failing).exited().is_some());

    assert!(!recorder.offer(0));

    assert_exits(cluster.node(failing));
    recorder.insist(0);
    recorder.verdict().assert_sound();
}
