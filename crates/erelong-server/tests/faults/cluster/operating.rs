//! What an operator does to a cluster, through the command line.

use std::fs;
use std::process::Output;

use serde_json::{Value, json};

use crate::interrupted_backups::stalled_backup;
use crate::recorder::Recorder;
use crate::support::nodes::{ALL, Cluster, KEY, SECRET, others};
use crate::support::{BINARY, Server, reserve, wait_until};
use crate::traffic::Traffic;

fn erelong(server: &Server, words: &str) -> Output {
    server.command(BINARY).args(words.split(' ')).output().unwrap()
}

#[track_caller]
fn run(server: &Server, words: &str) -> String {
    let output = erelong(server, words);
    assert!(output.status.success(), "{words}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn each(status: &Value, field: &str) -> Value {
    status["voters"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

#[test]
fn one_node_grows_to_three_by_backup_and_restore_and_shrinks_again() {
    let mut single = Server::launch().env("ERELONG_ADMIN_KEY", KEY).start();
    let recorder = Recorder::new(single.client(), "work");
    assert!((0..6).all(|_| recorder.offer(500_000)));
    run(&single, "backup saved");
    single.stop();
    run(&single, "restore saved --data seed");

    let seed = single.folder().join("seed");
    let mut cluster = Cluster::with(|node, launch| if node == 2 { launch.data(&seed) } else { launch });
    wait_until("a send", || recorder.through(cluster.http(1)).offer(10));
    wait_until("all to catch up", || each(&cluster.http(1).get("/v1/cluster/status").ok(), "lag") == json!([0, 0, 0]));

    // The two that started empty now have it all.
    cluster.node(2).kill();
    let follower = if cluster.leader_of(others(2)) == 1 { 3 } else { 1 };
    recorder.through(cluster.http(follower)).verdict().assert_sound();
    assert!(run(&single, "check --data seed").contains(" messages in 1 queue"));

    let saved = single.folder().join("saved");
    run(cluster.node(follower), &format!("backup {}", saved.display()));
    run(&single, "restore saved --data alone");
    let alone = Server::launch().data(single.folder().join("alone")).env("ERELONG_ADMIN_KEY", KEY).start();
    recorder.through(alone.client()).verdict().assert_sound();
}

#[test]
fn a_backup_whose_node_dies_leaves_no_file_and_the_next_node_gives_a_whole_one() {
    let mut cluster = Cluster::start();
    let (traffic, recorder) = (Traffic::start(&cluster), Recorder::new(cluster.http(1), "work"));
    (0..6).for_each(|_| recorder.insist(500_000));
    let leader = cluster.leader();

    let (mut backup, release) = stalled_backup(cluster.node(leader));
    cluster.node(leader).kill();
    release();
    assert_eq!(backup.wait().unwrap().code(), Some(1));
    assert!(!cluster.node(leader).folder().join("saved").exists());

    let heir = cluster.leader_of(others(leader));
    wait_until("a backup", || erelong(cluster.node(heir), "backup saved").status.success());
    traffic.check_through(others(leader).map(|node| cluster.http(node)));
    run(cluster.node(heir), "restore saved --data new");
    run(cluster.node(heir), "check --data new");
    let new = Server::launch().data(cluster.node(heir).folder().join("new")).env("ERELONG_ADMIN_KEY", KEY).start();
    recorder.through(new.client()).verdict().assert_sound();
}

#[test]
fn a_node_of_the_old_cluster_has_no_place_in_a_restored_one() {
    let mut old = Cluster::start();
    let recorder = Recorder::new(old.http(1), "work");
    wait_until("a send", || recorder.offer(10));
    run(old.node(1), "backup saved");
    run(old.node(1), "restore saved --data seed");
    ALL.into_iter().for_each(|node| old.node(node).kill());

    let seed = old.node(1).folder().join("seed");
    let mut new = Cluster::with(|node, launch| if node == 1 { launch.data(&seed) } else { launch });
    new.node(3).kill();
    new.node(3).launch = new.node(3).launch.clone().data(old.node(3).data());
    new.node(3).respawn();

    new.node(3).wait_for_log("another cluster");
    let leader = new.leader_of([1, 2]);
    wait_until("a send", || recorder.through(new.http(leader)).offer(10));
    recorder.through(new.http(leader)).verdict().assert_sound();
    assert!(!new.is_ready(3));
}

#[test]
fn a_lost_node_is_shown_and_replaced() {
    let mut cluster = Cluster::start();
    let recorder = Recorder::new(cluster.http(1), "work");
    wait_until("a send", || recorder.offer(1000));
    let traffic = Traffic::start(&cluster);
    wait_until("all to be well", || erelong(cluster.node(1), "cluster").status.success());
    let status: Value = serde_json::from_slice(&erelong(cluster.node(1), "cluster --json").stdout).unwrap();
    assert!(each(&status, "clock_offset_micros").as_array().unwrap().iter().any(Value::is_i64), "{status}");

    cluster.node(3).kill();
    fs::remove_dir_all(cluster.node(3).data()).unwrap();
    cluster.leader_of([1, 2]);
    let shown = erelong(cluster.node(1), "cluster");
    assert!(!shown.status.success() && String::from_utf8_lossy(&shown.stdout).contains("down"), "{shown:?}");

    let port = reserve();
    let address = port.local_addr().unwrap();
    let replace = format!("cluster replace 3 4={address}");
    assert!(String::from_utf8_lossy(&erelong(cluster.node(1), &replace).stderr).contains("start it first"));
    let voters = format!("1={},2={},4={address}", cluster.voters[0], cluster.voters[1]);
    let launch = Server::launch().args(["--node", "4", "--cluster", &voters]).env("ERELONG_CLUSTER_SECRET", SECRET);
    let mut fourth = launch.env("ERELONG_ADMIN_KEY", KEY).spawn();
    fourth.wait_for_log("erelong cluster replace");
    for _repeat in 0..2 {
        assert_eq!(run(cluster.node(1), &replace), "Node 4 has taken the place of node 3.\n");
    }
    assert!(fourth.wait_ready());
    assert_eq!(each(&fourth.client().get("/v1/cluster/status").ok(), "id"), json!([1, 2, 4]));
    traffic.check_through([cluster.http(1), fourth.client()]);

    // With one more gone, there is a majority only if the new node counts.
    cluster.node(1).kill();
    let through_the_new = recorder.through(fourth.client());
    wait_until("a send", || through_the_new.offer(10));
    through_the_new.verdict().assert_sound();

    cluster.node(2).kill();
    wait_until("the last node to say how things are", || {
        String::from_utf8_lossy(&erelong(&fourth, "cluster").stderr).contains("knows of no leader")
    });
}
