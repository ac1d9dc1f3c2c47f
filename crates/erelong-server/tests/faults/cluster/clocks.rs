//! Clocks that jump or disagree, across changes of leader.

use std::time::Duration;

use erelong::{Erelong, Queue};
use jiff::Timestamp;

use super::nodes::{ALL, Cluster, call, others};
use crate::clock_jumps::{set_offset, with_a_false_clock};
use crate::support::wait_until;

const HOUR: Duration = Duration::from_hours(1);

fn lease(queue: &Queue<String>) -> Vec<String> {
    call(queue.lease(9).hold_for(HOUR)).unwrap().iter().map(|message| queue.payload(message).unwrap()).collect()
}

/// `shift` leaves the cluster under a new leader, whose clock is that many hours ahead of where it started.
fn jump_forward_and_back(client: &Erelong, mut shift: impl FnMut(u32)) {
    let queue = client.queue::<String>("work").unwrap();
    let send = |name: &str, hours| call(queue.send(&name.to_owned()).after(HOUR * hours)).unwrap();
    send("leased in the future", 10);
    shift(1000);
    assert_eq!(lease(&queue), ["leased in the future"]);

    shift(0);
    send("delayed", 2);
    send("immediate", 0);
    assert_eq!(lease(&queue), ["immediate"]);

    shift(30);
    assert_eq!(lease(&queue), ["leased in the future", "delayed", "immediate"]);
}

#[test]
fn a_jump_of_the_manual_clock_strands_nothing_across_failovers() {
    let mut cluster = Cluster::manual();
    let client = cluster.client(1);
    let start = Timestamp::from(call(client.now()).unwrap());
    jump_forward_and_back(&client, |hours| {
        call(client.set_clock(start + HOUR * hours)).unwrap();
        cluster.fail_over();
    });
}

#[test]
#[ignore = "needs faketime"]
fn nodes_whose_clocks_are_weeks_apart_warn_and_strand_nothing() {
    let mut cluster = Cluster::with(|_, launch| with_a_false_clock(launch));
    let (client, mut hours_before) = (cluster.client(1), 0u32);
    jump_forward_and_back(&client, |hours| {
        let old = cluster.leader();
        others(old).into_iter().for_each(|node| set_offset(cluster.node(node), hours as i32));
        wait_until("a warning", || {
            ALL.iter().any(|&node| cluster.node(node).stderr().contains("synchronize the clocks"))
        });

        wait_until("the metrics to show it", || {
            let scrape = cluster.http(old).get("/metrics");
            let skews = scrape.text().lines().filter(|line| line.starts_with("erelong_cluster_clock_skew_seconds{"));
            let skews = skews.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
            let ahead = f64::from(hours) - f64::from(hours_before);
            skews.filter(|skew| (skew / 3600.0 - ahead).abs() < 0.1).count() == 2
        });
        hours_before = hours;

        cluster.network.isolate(old);
        cluster.leader_of(others(old));
        set_offset(cluster.node(old), hours as i32);
        cluster.network.heal();
    });
    ALL.into_iter().for_each(|node| assert!(cluster.node(node).stop().success()));
}
