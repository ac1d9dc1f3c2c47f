//! Nodes die or are stopped, and no client call fails.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use erelong::CancellationToken;

use crate::load::seeded;
use crate::plumbing::call;
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::wait_until;
use crate::traffic::Traffic;

#[test]
fn kills_of_the_leader_a_follower_and_all_three_break_no_promise() {
    let (mut cluster, mut random) = (Cluster::start(), seeded());
    let traffic = Traffic::start(&cluster);
    for round in 0..6 {
        sleep(Duration::from_millis(random.u64(..200)));
        let leader = cluster.leader();
        let victims = [&[leader][..], &others(leader)[..1], &ALL][round % 3].to_vec();
        victims.iter().for_each(|&node| cluster.node(node).kill());
        if victims.len() == 1 {
            traffic.wait_for_progress();
        }
        // The second kill comes while the node recovers.
        for _ in 0..2 {
            sleep(Duration::from_millis(random.u64(..150)));
            victims.iter().for_each(|&node| cluster.node(node).respawn());
        }
        cluster.wait_ready(victims);
    }
    traffic.check(&cluster);
}

#[test]
fn writes_resume_soon_after_the_leader_dies() {
    let mut cluster = Cluster::start();
    for _ in 0..3 {
        let leader = cluster.leader();
        let queue = cluster.client(leader).queue("work").unwrap();
        call(queue.send(&1)).unwrap();

        let killed_at = Instant::now();
        cluster.node(leader).kill();
        call(queue.send(&2)).unwrap();

        println!("writes resumed {:.2?} after the kill", killed_at.elapsed());
        assert!(killed_at.elapsed() < Duration::from_secs(30));
        cluster.restart([leader]);
    }
}

#[test]
fn a_rolling_restart_fails_no_call_and_stops_no_worker() {
    let mut cluster = Cluster::start();
    let (traffic, stop) = (Traffic::start(&cluster), CancellationToken::new());
    let leader = cluster.leader();
    let jobs = cluster.client(leader).queue::<usize>("jobs").unwrap();
    let worker = jobs.worker(|_| async { Ok(()) }).lease(Duration::from_secs(2)).until(stop.clone().cancelled_owned());
    let worker = thread::spawn(|| call(worker.run()));

    for (count, node) in (1..).zip([leader].into_iter().chain(others(leader))) {
        assert!(cluster.node(node).stop().success());
        call(jobs.send(&node)).unwrap();
        wait_until("the worker to go on", || call(jobs.info()).unwrap().counts.completed == count);
        cluster.restart([node]);
        traffic.wait_for_progress();
    }

    stop.cancel();
    worker.join().unwrap().unwrap();
    traffic.check(&cluster);
}
