//! Clocks that jump or disagree, across changes of leader.

use std::time::Duration;

use erelong::Queue;
use jiff::Timestamp;

use crate::clock_jumps::{set_offset, with_a_false_clock};
use crate::plumbing::call;
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::wait_until;
use crate::traffic::Traffic;

const MINUTE: Duration = Duration::from_mins(1);

fn lease(queue: &Queue<String>) -> Vec<String> {
    call(queue.lease(9).hold_for(5 * MINUTE)).unwrap().iter().map(|message| queue.payload(message).unwrap()).collect()
}

/// `shift` leaves the cluster under a new leader, whose clock is that many minutes ahead of where it started.
fn jump_forward_and_back(cluster: &mut Cluster, mut shift: impl FnMut(&mut Cluster, u32)) {
    let (traffic, queue) = (Traffic::start(cluster), cluster.client(1).queue::<String>("work").unwrap());
    let send = |name: &str, minutes| call(queue.send(&name.to_owned()).after(MINUTE * minutes)).unwrap();
    send("leased in the future", 20);
    shift(cluster, 40);
    assert_eq!(lease(&queue), ["leased in the future"]);
    traffic.wait_for_progress();

    shift(cluster, 0);
    traffic.note_that_the_clock_went_back();
    send("delayed", 10);
    send("immediate", 0);
    assert_eq!(lease(&queue), ["immediate"]);

    shift(cluster, 50);
    assert_eq!(lease(&queue), ["leased in the future", "delayed", "immediate"]);
    traffic.check(cluster);
}

#[test]
fn a_jump_of_the_manual_clock_strands_nothing_across_failovers() {
    let mut cluster = Cluster::manual();
    let client = cluster.client(1);
    let start = Timestamp::from(call(client.now()).unwrap());
    jump_forward_and_back(&mut cluster, |cluster, minutes| {
        call(client.set_clock(start + MINUTE * minutes)).unwrap();
        cluster.fail_over();
    });
}

#[test]
#[ignore = "needs faketime"]
fn nodes_whose_clocks_are_far_apart_warn_and_strand_nothing() {
    let mut cluster = Cluster::with(|_, launch| with_a_false_clock(launch));
    let mut minutes_before = 0u32;
    jump_forward_and_back(&mut cluster, |cluster, minutes| {
        let old = cluster.leader();
        others(old).into_iter().for_each(|node| set_offset(cluster.node(node), minutes as i32));
        wait_until("a warning", || {
            ALL.iter().any(|&node| cluster.node(node).stderr().contains("synchronize the clocks"))
        });

        wait_until("the metrics to show it", || {
            let scrape = cluster.http(old).get("/metrics");
            let skews = scrape.text().lines().filter(|line| line.starts_with("erelong_cluster_clock_skew_seconds{"));
            let skews = skews.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
            let ahead = f64::from(minutes) - f64::from(minutes_before);
            skews.filter(|skew| (skew / 60.0 - ahead).abs() < 1.0).count() == 2
        });
        minutes_before = minutes;

        cluster.network.isolate(old);
        cluster.leader_of(others(old));
        set_offset(cluster.node(old), minutes as i32);
        cluster.network.heal();
    });
    ALL.into_iter().for_each(|node| assert!(cluster.node(node).stop().success()));
}
