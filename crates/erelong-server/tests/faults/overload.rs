//! More than a store can take is refused in bounded memory, and what vanished clients held comes back.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::history::Outcome;
use crate::memory::Watermark;
use crate::postgres::pair::{Pair, start_database};
use crate::recorder::{Due, HOUR, Recorder};
use crate::support::nodes::{Cluster, others};
use crate::support::{Client, Connection, Launch, Server, Signal, wait_for, wait_until};

fn with_a_small_budget(launch: Launch) -> Launch {
    launch.config("[limits]\nbuffer_mib = 16\nclient_timeout = '5m'")
}

fn count(client: &Client, queue: &str, status: &str) -> usize {
    let ask = || Some(client.get(&format!("/v1/queues/{queue}"))).filter(|reply| reply.status != 503);
    wait_for("the counts", ask).ok()["counts"][status].as_u64().unwrap() as usize
}

/// Makes the same request on each of `count` connections, and waits for no reply.
fn post_on_many(client: &Client, count: usize, path: &str, body: &Value) -> Vec<Connection> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let body = body.to_string();
    let post = |_| {
        let mut connection = client.connect().unwrap();
        connection.send("POST", path, &body).unwrap();
        connection
    };
    (0..count).map(post).collect()
}

/// Offers 300 MB to a store that `stall(true)` holds up until `stall(false)`.
fn flood(client: Client, memory: Watermark, stall: impl Fn(bool)) {
    let recorder = Recorder::new(client.clone(), "work");
    recorder.insist(0);
    Recorder::new(client.clone(), "flood");
    let body = json!({"messages": [{"payload": "x".repeat(1_000_000)}]});

    stall(true);
    let senders = post_on_many(&client, 300, "/v1/queues/flood/messages", &body);
    stall(false);

    let codes = Vec::from_iter(senders.into_iter().map(|mut sender| sender.receive().unwrap().json()["code"].take()));
    let told = |code: Value| codes.iter().filter(|told| **told == code).count();
    let [stored, in_doubt, overloaded, unavailable] =
        [Value::Null, "unknown_outcome".into(), "overloaded".into(), "unavailable".into()].map(told);
    assert!(overloaded > 0 && stored + in_doubt + overloaded + unavailable == codes.len(), "{codes:?}");
    assert!((stored..=stored + in_doubt).contains(&count(&client, "flood", "pending")));
    println!("{stored} were stored, and memory rose by {} MiB", memory.rise_in_mebibytes());
    assert!(memory.rise_in_mebibytes() < 200);

    recorder.insist(1_000_000);
    recorder.verdict().assert_sound();
}

#[test]
#[ignore = "needs strace"]
fn a_flood_at_a_slow_disk_gets_429s_in_bounded_memory() {
    let slow = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_exit=2s:when=4+1000"];
    let strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace"].iter().chain(&slow);
    let mut server = with_a_small_budget(Server::launch().manual_clock().wrapper(strace)).start();
    flood(server.client(), Watermark::on(&mut server), |_| {});
}

#[test]
fn a_flood_at_a_node_that_cannot_reach_its_leader_gets_429s_in_bounded_memory() {
    let mut cluster = Cluster::with(|_, launch| with_a_small_budget(launch));
    let [follower, _] = others(cluster.leader());
    flood(cluster.http(follower), Watermark::on(cluster.node(follower)), |is_stalled| {
        cluster.network.hold(move |hop| is_stalled && hop.caller == follower && hop.from == follower);
    });
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_flood_at_a_frozen_database_gets_429s_in_bounded_memory() {
    let mut pair = Pair::with(start_database(&[]), |_, launch| with_a_small_budget(launch));
    flood(pair.http(0), Watermark::on(&mut pair.servers[0]), |is_stalled| {
        pair.database.signal(if is_stalled { Signal::STOP } else { Signal::CONT });
    });
}

/// Five thousand wait at `waited_at`. Some get a message, and all vanish. The store has the manual clock.
fn vanish(waited_at: &Client, other: Client) {
    const HELD: usize = 200;
    let recorder = Recorder::new(other.clone(), "work");
    let offer = || matches!(recorder.try_send(&recorder.draft(HELD, 0, Due::Now)), Outcome::Acknowledged(_));
    let send = || wait_until("a send", offer);
    let waiters = post_on_many(waited_at, 5000, "/v1/queues/work/lease", &json!({"wait": "60s", "lease": "1m"}));
    send();
    wait_until("waiters to hold messages", || count(&other, "work", "leased") > 0);

    drop(waiters);
    send();

    wait_until("every message to come back", || {
        other.post("/v1/clock", json!({"advance": "1m"}));
        if let Outcome::Acknowledged(deliveries) = recorder.try_lease(1000, HOUR, "0s") {
            recorder.complete(&deliveries);
        }
        recorder.try_list().is_some_and(|stored| stored.iter().all(|message| message.is_completed))
    });
    recorder.verdict().assert_sound();
}

#[test]
fn five_thousand_waiters_that_vanish_from_a_follower_strand_no_message() {
    let cluster = Cluster::manual();
    let [follower, other] = others(cluster.leader());
    vanish(&cluster.http(follower), cluster.http(other));
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn five_thousand_waiters_that_vanish_from_one_server_on_a_database_strand_no_message() {
    let pair = Pair::manual();
    vanish(&pair.http(1), pair.http(0));
}
