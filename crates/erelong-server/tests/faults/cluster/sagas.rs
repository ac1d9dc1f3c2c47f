//! A saga times out once, with its creator's rights, whatever happens to the leader meanwhile.

use std::sync::mpsc;
use std::time::Duration;

use erelong::{Blocked, Erelong, SagaOf, SagaPhase};
use jiff::Timestamp;

use crate::plumbing::call;
use crate::saga_audit::TIMEOUTS;
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::{PATIENCE, wait_for, wait_until};
use crate::traffic::Traffic;

const ID: &str = "zzzzzzzzzzzzzzzzzzzz";
/// What base64 makes of that, wherever it starts.
const ID_IN_A_JOURNAL: &str = "enp6enp6enp6enp6";
const HALF_AN_HOUR: Duration = Duration::from_mins(30);

/// Starts the saga, and returns its deadline.
fn start(client: &Erelong, delay: Duration) -> Timestamp {
    let timeout = client.queue(TIMEOUTS).unwrap().timeout(&()).unwrap().after(delay);
    call(client.sagas().start(ID, &()).timeout(timeout)).unwrap().deadline.unwrap().into()
}

fn saga(client: &Erelong) -> SagaOf<()> {
    call(client.sagas().get(ID)).unwrap()
}

fn has_sent_a_timeout(cluster: &Cluster) -> bool {
    let ask = || cluster.http(1).get(&format!("/v1/queues/{TIMEOUTS}/messages?header=saga-id:{ID}"));
    wait_for("a list", || Some(ask()).filter(|reply| reply.status != 503)).ok()["messages"][0].is_object()
}

/// Lets the saga fall due. Returns the leader, once it has sent the job to a follower and can hear no more.
fn lose_the_acknowledgement_of_the_schedule(cluster: &Cluster, traffic: &Traffic) -> usize {
    let has = |bytes: &[u8], text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let (report, sender) = mpsc::channel();
    // The first append to a shard that names the saga schedules its job.
    cluster.network.deafen_the_sender_of(move |hop, bytes| {
        has(bytes, "jobs/") && has(bytes, ID_IN_A_JOURNAL) && report.send(hop.from).is_ok()
    });
    traffic.include_saga(ID, start(&cluster.client(1), Duration::from_millis(500)));
    sender.recv_timeout(PATIENCE).expect("a job is scheduled")
}

#[test]
fn a_leader_dies_holding_a_job_and_its_successor_adopts_the_shard_and_commits_one_timeout() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let old = lose_the_acknowledgement_of_the_schedule(&cluster, &traffic);

    cluster.node(old).kill();
    cluster.network.heal();
    wait_until("a successor to adopt the shard", || {
        others(old).iter().any(|&node| cluster.node(node).stderr().contains("adopted the shard"))
    });

    cluster.restart([old]);
    traffic.check(&cluster);
}

#[test]
fn a_schedule_whose_acknowledgement_is_lost_gives_one_timeout() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let old = lose_the_acknowledgement_of_the_schedule(&cluster, &traffic);

    // The old leader lives on in doubt, while the others run the job that it scheduled.
    let client = cluster.client(others(old)[0]);
    wait_until("the saga to time out", || saga(&client).phase == SagaPhase::TimedOut);
    cluster.network.heal();

    cluster.wait_ready(ALL);
    traffic.check(&cluster);
}

#[test]
fn a_deadline_that_passes_without_a_quorum_gives_one_timeout_when_it_is_back() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let deadline = start(&cluster.client(1), Duration::from_secs(2));
    traffic.include_saga(ID, deadline);

    let leader = cluster.leader();
    let followers = others(leader);
    followers.into_iter().for_each(|node| cluster.node(node).kill());
    wait_until("the deadline to pass", || Timestamp::now() > deadline);
    wait_until("the leader to give up", || !cluster.is_ready(leader));

    cluster.restart(followers);
    traffic.check(&cluster);
}

#[test]
fn a_creator_revoked_during_failover_sends_no_timeout_until_it_is_restored() {
    let mut cluster = Cluster::manual();
    let traffic = Traffic::start(&cluster);
    let old = cluster.leader();
    let admin = cluster.client(old);
    let shop = admin.principal("shop").unwrap();
    call(shop.set_grants(["saga:*", "send:*"])).unwrap();
    let creator = Erelong::connect(cluster.url(old), call(shop.create_key()).unwrap().key).unwrap();
    traffic.include_saga(ID, start(&creator, HALF_AN_HOUR));

    // The old leader never hears of the revocation before it is back.
    cluster.network.isolate(old);
    call(shop.set_grants(["saga:*"])).unwrap();
    call(admin.advance_clock(HALF_AN_HOUR)).unwrap();
    cluster.network.heal();
    cluster.fail_over();

    let blocked = saga(&admin);
    assert_eq!((blocked.phase, blocked.blocked), (SagaPhase::Waiting, Some(Blocked::CreatorForbidden)));
    assert!(!has_sent_a_timeout(&cluster));

    call(shop.set_grants(["saga:*", "send:*"])).unwrap();
    wait_until("the saga to time out", || saga(&admin).phase == SagaPhase::TimedOut);
    cluster.fail_over();
    assert!(has_sent_a_timeout(&cluster));
    traffic.check(&cluster);
}
