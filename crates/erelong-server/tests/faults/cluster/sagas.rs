//! A saga times out once, with its creator's rights, whatever happens to the leader meanwhile.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use erelong::{Blocked, Erelong, SagaOf, SagaPhase};
use jiff::Timestamp;

use super::nodes::{ALL, Cluster, call, others};
use super::traffic::Traffic;
use crate::saga_audit::TIMEOUTS;
use crate::support::{PATIENCE, wait_until};

const ID: &str = "the-watched-saga";
const HOUR: Duration = Duration::from_hours(1);

/// Starts the saga, and returns its deadline.
fn start(client: &Erelong, delay: Duration) -> Timestamp {
    let timeout = client.queue(TIMEOUTS).unwrap().timeout(&()).unwrap().after(delay);
    call(client.sagas().start(ID, &()).timeout(timeout)).unwrap().deadline.unwrap().into()
}

fn saga(client: &Erelong) -> SagaOf<()> {
    call(client.sagas().get(ID)).unwrap()
}

fn timeouts(client: &Erelong) -> u64 {
    call(client.queue::<()>(TIMEOUTS).unwrap().info()).map_or(0, |info| info.counts.pending)
}

/// Lets the saga fall due. Returns the leader, once it has sent the job to a follower and can hear no more.
fn lose_the_acknowledgement_of_the_schedule(cluster: &Cluster) -> (usize, Timestamp) {
    let has = |bytes: &[u8], text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let (report, sender) = mpsc::channel();
    // There is no other saga, so the first append to a shard schedules its job.
    cluster.network.deafen_the_sender_of(move |hop, bytes| {
        has(bytes, "jobs/") && has(bytes, "Append") && report.send(hop.from).is_ok()
    });
    let deadline = start(&cluster.client(1), Duration::from_secs(1));
    (sender.recv_timeout(PATIENCE).expect("a job is scheduled"), deadline)
}

#[test]
fn a_leader_dies_holding_a_job_and_its_successor_adopts_the_shard_and_commits_one_timeout() {
    let mut cluster = Cluster::start();
    let (old, deadline) = lose_the_acknowledgement_of_the_schedule(&cluster);

    cluster.node(old).kill();
    cluster.network.heal();
    wait_until("a successor to adopt the shard", || {
        others(old).iter().any(|&node| cluster.node(node).stderr().contains("adopted the shard"))
    });

    cluster.restart([old]);
    let traffic = Traffic::start(&cluster);
    traffic.include_saga(ID, deadline);
    traffic.check(&cluster);
}

#[test]
fn a_schedule_whose_acknowledgement_is_lost_gives_one_timeout() {
    let mut cluster = Cluster::start();
    let (old, deadline) = lose_the_acknowledgement_of_the_schedule(&cluster);

    // The old leader lives on in doubt, while the others run the job that it scheduled.
    let client = cluster.client(others(old)[0]);
    wait_until("the saga to time out", || saga(&client).phase == SagaPhase::TimedOut);
    cluster.network.heal();

    cluster.wait_ready(ALL);
    let traffic = Traffic::start(&cluster);
    traffic.include_saga(ID, deadline);
    traffic.check(&cluster);
}

#[test]
fn a_deadline_that_passes_without_a_quorum_gives_one_timeout_when_it_is_back() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let deadline = start(&cluster.client(1), Duration::from_secs(2));
    traffic.include_saga(ID, deadline);

    let followers = others(cluster.leader());
    followers.into_iter().for_each(|node| cluster.node(node).kill());
    wait_until("the deadline to pass", || Timestamp::now() > deadline);
    // Longer than the leader goes on trying a write.
    sleep(Duration::from_secs(5));

    cluster.restart(followers);
    traffic.check(&cluster);
}

#[test]
fn a_creator_revoked_during_failover_sends_no_timeout_until_it_is_restored() {
    let mut cluster = Cluster::manual();
    let old = cluster.leader();
    let admin = cluster.client(old);
    let shop = admin.principal("shop").unwrap();
    call(shop.set_grants(["saga:*", "send:*"])).unwrap();
    start(&Erelong::connect(cluster.url(old), call(shop.create_key()).unwrap().key).unwrap(), HOUR);

    // The old leader never hears of the revocation before it is back.
    cluster.network.isolate(old);
    call(shop.set_grants(["saga:*"])).unwrap();
    call(admin.advance_clock(HOUR)).unwrap();
    cluster.network.heal();
    cluster.fail_over();

    let blocked = saga(&admin);
    assert_eq!((blocked.phase, blocked.blocked), (SagaPhase::Waiting, Some(Blocked::CreatorForbidden)));
    assert_eq!(timeouts(&admin), 0);

    call(shop.set_grants(["saga:*", "send:*"])).unwrap();
    wait_until("the saga to time out", || saga(&admin).phase == SagaPhase::TimedOut);
    cluster.fail_over();
    assert_eq!(timeouts(&admin), 1);
}
