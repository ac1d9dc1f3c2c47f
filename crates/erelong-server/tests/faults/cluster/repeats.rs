//! What one leader decided binds the next: receipts and tokens.

use std::time::Duration;

use erelong::{Code, Erelong, RemoteOptions};

use crate::lost_replies::lossy_way_to;
use crate::plumbing::call;
use crate::support::nodes::{Cluster, KEY, others};
use crate::traffic::Traffic;

#[test]
fn a_write_repeated_after_a_lost_reply_and_a_failover_has_one_effect() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let leader = cluster.leader();
    let once = RemoteOptions { retry_deadline: Duration::ZERO, ..RemoteOptions::default() };
    let lossy = Erelong::connect_with(format!("http://{}", lossy_way_to(cluster.address(leader))), KEY, once);
    let send = |client: &Erelong, number: u8| call(client.queue("work").unwrap().send(&number).idempotency_key("once"));
    assert_eq!(send(&lossy.unwrap(), 1).unwrap_err().code, Code::UnknownOutcome);

    cluster.node(leader).kill();
    let client = cluster.client(leader);
    let work = client.queue::<u8>("work").unwrap();
    let first = call(work.lease(9)).unwrap();

    assert_eq!(send(&client, 1).unwrap().id, first[0].id);
    assert_eq!(send(&client, 2).unwrap_err().code, Code::IdempotencyMismatch);
    assert_eq!((first.len(), call(work.info()).unwrap().counts.pending), (1, 0));
    traffic.check_through(others(leader).map(|node| cluster.http(node)));
}

#[test]
fn a_worker_that_outlives_its_lease_is_stale_under_the_next_leader() {
    let mut cluster = Cluster::manual();
    let (traffic, client, length) = (Traffic::start(&cluster), cluster.client(1), Duration::from_mins(20));
    let work = client.queue("work").unwrap();
    call(work.send(&1)).unwrap();
    let late = call(work.lease(1).hold_for(length)).unwrap().remove(0);

    cluster.fail_over();
    assert!(call(work.lease(1)).unwrap().is_empty(), "the lease outlasts its leader");
    call(client.advance_clock(length)).unwrap();
    let current = call(work.lease(1).hold_for(length)).unwrap().remove(0);
    cluster.fail_over();

    assert_eq!(call(work.complete(&late)).unwrap_err().code, Code::StaleLease);
    assert_eq!(call(work.complete(&current)), Ok(()));
    traffic.check(&cluster);
}
