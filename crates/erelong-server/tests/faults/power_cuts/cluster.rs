//! All three nodes lose their power at once, so no node can make up for another's missing sync.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use super::disk::Disk;
use super::{TRIES, with_false_syncs};
use crate::checker::Promise;
use crate::load::{Load, seeded};
use crate::recorder::Recorder;
use crate::support::nodes::{ALL, Cluster, first_chunk};
use crate::support::{Launch, Signal};
use crate::traffic::Traffic;

/// The cluster is declared first, so that it is gone before its disks go.
struct Rack {
    cluster: Cluster,
    disks: [Disk; 3],
}

impl Rack {
    fn new(adjust: impl Fn(Launch) -> Launch) -> Self {
        let disks = ALL.map(|_| Disk::new());
        Self { cluster: Cluster::with(|node, launch| adjust(launch.data(disks[node - 1].path("data")))), disks }
    }

    fn black_out(&mut self, mut syncs_names: impl FnMut() -> bool) {
        ALL.into_iter().for_each(|node| self.cluster.node(node).signal(Signal::STOP));
        ALL.into_iter().for_each(|node| self.cluster.node(node).kill());
        self.disks.iter().filter(|_| syncs_names()).for_each(Disk::sync_names);
        self.disks.iter().for_each(Disk::cut_power);
        self.cluster.restart(ALL);
    }
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn power_cuts_of_all_three_nodes_at_once_break_no_promise() {
    // With so short a log, cuts meet new chunks and purges, and a node that was away gets a snapshot.
    let (mut rack, mut random) = (Rack::new(|launch| launch.config("[cluster]\nlog_mib = 1")), seeded());
    let (traffic, recorder) = (Traffic::start(&rack.cluster), Recorder::new(rack.cluster.http(1), "load"));
    let load = Load::start(&[&recorder], &mut random, 50_000);
    for round in 0..6 {
        if round == 3 {
            rack.cluster.node(3).kill();
            load.wait_for_progress(100);
            rack.cluster.restart([3]);
        }
        load.wait_for_progress(random.usize(1..30));
        rack.black_out(|| random.bool());
    }
    drop(load);
    recorder.verdict().assert_sound();
    traffic.check(&rack.cluster);
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn a_node_that_was_killed_before_a_sync_makes_its_log_durable_before_it_vouches_for_it() {
    let Rack { cluster, disks } = &mut Rack::new(|launch| launch);
    let (traffic, log) = (Traffic::start(cluster), first_chunk(&cluster.node(3).data()));
    let calls = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:signal=KILL", "-P", log.to_str().unwrap()];
    let (server, strace) = (cluster.node(3), ["strace", "-f", "-o", "trace"].iter().chain(&calls));
    let sound = server.launch.clone();
    server.kill();
    server.launch = sound.clone().wrapper(strace);
    server.respawn();
    assert_eq!(server.wait().signal(), Some(9));
    let written = fs::read(&log).unwrap();

    // Cut off, it gets no new entry whose sync would make up for the missing one.
    cluster.network.isolate(3);
    let server = cluster.node(3);
    server.launch = sound;
    server.respawn();
    server.wait_for_log("waiting for the cluster");
    server.kill();
    disks[2].cut_power();

    assert!(fs::read(&log).unwrap() == written);
    cluster.network.heal();
    cluster.restart([3]);
    traffic.check(cluster);
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn a_power_cut_shows_up_a_cluster_whose_syncs_do_nothing() {
    let loses_a_write = |_| {
        let mut rack = Rack::new(|launch| with_false_syncs(launch.manual_clock()));
        let recorder = Recorder::new(rack.cluster.http(1), "work");
        rack.disks.iter().for_each(Disk::sync);
        recorder.insist(0);
        rack.black_out(|| false);
        recorder.verdict().broken() == [Promise::NothingLost]
    };
    assert!((0..TRIES).any(loses_a_write));
}
