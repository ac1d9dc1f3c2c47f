//! Nodes and data directories that do not belong are refused, with the reason.

use std::fs;

use crate::files::{Image, edit, refusal};
use crate::support::Server;
use crate::support::nodes::{ALL, Cluster, SECRET, others};
use crate::traffic::Traffic;

#[test]
fn a_node_with_another_secret_or_from_another_cluster_is_refused_and_the_rest_go_on() {
    let mut foreign = Cluster::start();
    ALL.into_iter().for_each(|node| foreign.node(node).kill());
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let own = cluster.node(3).launch.clone();

    for (launch, reason) in [
        (own.clone().env("ERELONG_CLUSTER_SECRET", "not the secret of this cluster"), "another cluster secret"),
        (own.clone().data(foreign.node(3).data()), "belongs to another cluster"),
    ] {
        cluster.node(3).kill();
        cluster.node(3).launch = launch;
        cluster.node(3).respawn();
        let leader = cluster.leader_of(others(3));
        cluster.node(leader).wait_for_log(reason);
        cluster.node(3).wait_for_log(reason);
        assert!(!cluster.is_ready(3));
        traffic.wait_for_progress();
    }

    cluster.node(3).kill();
    cluster.node(3).launch = own;
    cluster.restart([3]);
    traffic.check(&cluster);
}

#[test]
fn a_log_or_a_state_of_another_format_is_refused_untouched() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let server = cluster.node(3);
    server.kill();
    let image = Image::of(server);
    let records = Vec::from_iter(image.0.keys().filter(|file| file.ends_with("identity")));
    assert!(records.len() >= 2, "the log and the state have one each: {records:?}");

    for record in records {
        for (offset, byte, reason) in
            [(0, b'X', "is not the identity record"), (8, 2, "has format epoch 2"), (12, 0, "has reader contract 0")]
        {
            edit(record, |bytes| bytes[offset] = byte);
            let log = refusal(server);
            assert!(log.contains(reason), "{log}");
            fs::write(record, &image.0[record]).unwrap();
        }
    }
    cluster.restart([3]);
    traffic.check(&cluster);
}

#[test]
fn a_directory_serves_only_its_own_node_and_one_process() {
    let mut cluster = Cluster::start();
    let (traffic, data) = (Traffic::start(&cluster), cluster.node(3).data());
    let voters = ALL.map(|id| format!("{id}={}", cluster.voters[id - 1])).join(",");
    let as_node = |node: &str| {
        let flags = ["--node", node, "--cluster", &voters, "--cluster-listen", "127.0.0.1:0"];
        Server::launch().args(flags).env("ERELONG_CLUSTER_SECRET", SECRET)
    };
    let log = as_node("3").data(&data).refused();
    assert!(log.contains("is in use by another Erelong"), "{log}");

    cluster.node(3).kill();
    let before = Image::of(cluster.node(3));
    let log = as_node("2").data(&data).refused();
    assert!(log.contains("belongs to node 3"), "{log}");
    let log = Server::launch().data(&data).refused();
    assert!(log.contains("cluster"), "{log}");
    assert!(Image::of(cluster.node(3)) == before);
    traffic.check_through(others(3).map(|node| cluster.http(node)));

    let mut single = Server::start();
    single.kill();
    let before = Image::of(&single);
    let log = as_node("3").data(single.data()).refused();
    assert!(log.contains("holds the store of a single node"), "{log}");
    assert!(Image::of(&single) == before);
}
