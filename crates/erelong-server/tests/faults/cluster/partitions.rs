//! Nodes that live, but cannot all hear each other.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::history::Outcome;
use crate::plumbing::call;
use crate::recorder::{Due, HOUR, Recorder};
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::{Signal, wait_until};
use crate::traffic::Traffic;

#[test]
fn a_leader_that_is_cut_off_acknowledges_nothing_and_serves_no_stale_read() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let old = cluster.leader();
    let stranded = Recorder::new(cluster.http(old), "work");
    stranded.insist(0);

    cluster.network.isolate(old);
    let cut_at = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| assert!(!stranded.offer(0)));
        scope.spawn(|| assert!(!matches!(stranded.try_lease(1, HOUR, "0s"), Outcome::Acknowledged(_))));
        call(cluster.client(others(old)[0]).queue("news").unwrap().send(&1)).unwrap();
        println!("the others went on {:.2?} after the cut", cut_at.elapsed());
        cluster.http(old).get("/v1/queues/news").problem(503, "unavailable");
    });
    traffic.wait_for_progress();

    cluster.network.heal();
    cluster.wait_ready([old]);
    traffic.check(&cluster);
    stranded.verdict().assert_sound();
}

#[test]
fn without_a_quorum_each_request_gets_the_right_503_in_time() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let leader = cluster.leader();
    let recorder = Recorder::new(cluster.http(leader), "work");
    recorder.insist(0);
    let refuses = |node| {
        let (http, asked_at) = (cluster.http(node), Instant::now());
        thread::scope(|scope| {
            // The checker holds a refusal against what is stored.
            scope.spawn(|| assert!(!recorder.through(http.clone()).offer(0)));
            scope.spawn(|| assert_eq!(http.post("/v1/queues/idle/lease", json!({})).status, 503));
            http.get("/v1/queues/work").problem(503, "unavailable");
        });
        // The promise is 5 s. The rest is for a loaded machine.
        println!("node {node} answered in {:.2?}", asked_at.elapsed());
        assert!(asked_at.elapsed() < Duration::from_secs(15));
    };

    cluster.network.hold(|_| true);
    thread::scope(|scope| ALL.into_iter().for_each(|node| drop(scope.spawn(move || refuses(node)))));
    for node in ALL {
        wait_until("the node to own up", || {
            !cluster.is_ready(node) && cluster.http(node).get("/v1/cluster").ok()["leader"].is_null()
        });
        cluster.http(node).get("/health/live").ok();
    }
    let late = recorder.try_send(&recorder.draft(1, 0, Due::Now));
    assert_eq!(late, Outcome::Refused, "a node that knows of no leader has sent nothing on");

    cluster.network.heal();
    cluster.wait_ready(ALL);
    recorder.verdict().assert_sound();
    traffic.check(&cluster);
}

#[test]
fn a_majority_goes_on_whichever_way_a_link_is_broken() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);

    let deaf = cluster.leader();
    cluster.network.hold(move |hop| hop.to == deaf);
    let mute = cluster.leader_of(others(deaf));
    traffic.wait_for_progress();

    cluster.network.hold(move |hop| hop.from == mute);
    let walled_in = cluster.leader_of(others(mute));
    traffic.wait_for_progress();

    // The others can call it and get its replies, but it cannot call them.
    cluster.network.hold(move |hop| hop.caller == walled_in);
    cluster.leader_of(others(walled_in));
    traffic.wait_for_progress();

    cluster.network.heal();
    cluster.wait_ready(ALL);
    traffic.check(&cluster);
}

#[test]
fn a_follower_whose_links_flap_causes_no_run_of_elections() {
    const FLAPS: u64 = 6;
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let leader = cluster.leader();
    let [flapping, _] = others(leader);

    let term = cluster.term();
    for flap in 0..FLAPS {
        // Every other time it loses only the leader, and can still ask the other follower for its vote.
        let is_alone = flap % 2 == 0;
        let ends = move |from, to| from == flapping && (is_alone || to == leader);
        cluster.network.hold(move |hop| ends(hop.from, hop.to) || ends(hop.to, hop.from));
        // Longer than a follower waits for its leader.
        sleep(Duration::from_millis(1400));
        cluster.network.heal();
        traffic.wait_for_progress();
    }

    // A loaded machine may cause an election or two of its own.
    let elections = cluster.term() - term;
    assert!(elections <= FLAPS / 2, "there were {elections} elections");
    cluster.wait_ready(ALL);
    traffic.check(&cluster);
}

#[test]
fn a_leader_that_is_paused_and_resumed_is_fenced() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    for round in 0..2 {
        let (old, name) = (cluster.leader(), format!("round-{round}"));
        let queue = cluster.client(others(old)[0]).queue(&name).unwrap();
        call(queue.send(&1)).unwrap();
        let [mut lease, mut read] = [(); 2].map(|()| cluster.http(old).connect().unwrap());

        cluster.node(old).signal(Signal::STOP);
        cluster.leader_of(others(old));
        call(queue.lease(1).hold_for(Duration::from_hours(1))).unwrap();
        traffic.wait_for_progress();
        // These are the first things that it sees when it wakes, still believing that the message is ready.
        lease.send("POST", &format!("/v1/queues/{name}/lease"), "{}").unwrap();
        read.send("GET", &format!("/v1/queues/{name}"), "").unwrap();
        cluster.node(old).signal(Signal::CONT);

        let (lease, read) = (lease.receive().unwrap(), read.receive().unwrap());
        assert!(lease.status == 503 || lease.ok()["messages"] == json!([]), "{lease:?}");
        assert!(read.status == 503 || read.ok()["counts"]["leased"] == 1, "{read:?}");
    }
    traffic.check(&cluster);
}
