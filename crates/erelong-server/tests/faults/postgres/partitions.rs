//! One server lives, but cannot reach the database or cannot hear it.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::pair::{DATABASE, Pair, start_database};
use crate::load::seeded;
use crate::recorder::{Due, HOUR, Recorder};
use crate::support::network::Network;
use crate::traffic::Traffic;

/// What the network calls the database.
const FAR_END: usize = 0;

/// A pair whose first server, which leads, reaches the database over a network that the test controls.
fn with_a_relay() -> (Pair, Network) {
    let (database, network) = (start_database(&[]), Network::new());
    let relay = network.expose(FAR_END, ([127, 0, 0, 1], database.port()).into());
    // The relay waits for more bytes than a request for TLS has.
    let url = format!("postgres://{DATABASE}@{relay}/{DATABASE}?sslmode=disable");
    (
        Pair::with(database, |server, launch| if server == 0 { launch.env("ERELONG_POSTGRES", &url) } else { launch }),
        network,
    )
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_leader_that_is_cut_off_from_the_database_is_replaced_and_serves_nothing_stale() {
    let (pair, network) = with_a_relay();
    let (traffic, recorder) = (Traffic::start(&pair), Recorder::new(pair.http(0), "work"));
    recorder.send(Due::Now);
    pair.start_a_wave_of_sagas(&traffic, "wave");

    network.isolate(FAR_END);
    pair.wait_for_leader(1);
    pair.wait_for_the_end_of_the_wave(1, "wave");
    assert_eq!(recorder.through(pair.http(1)).lease(1, HOUR).len(), 1);
    // All that it remembers says that the message is ready.
    let [mut lease, mut read] = [(); 2].map(|()| pair.http(0).connect().unwrap());
    lease.send("POST", "/v1/queues/work/lease", "{}").unwrap();
    read.send("GET", "/v1/queues/work", "").unwrap();
    sleep(Duration::from_millis(200));
    network.heal();

    let (lease, read) = (lease.receive().unwrap(), read.receive().unwrap());
    assert!(lease.status == 503 || lease.ok()["messages"] == json!([]), "{lease:?}");
    assert!(read.status == 503 || read.ok()["counts"]["leased"] == 1, "{read:?}");
    recorder.verdict().assert_sound();
    traffic.check(&pair);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_link_to_the_database_that_flaps_either_way_causes_no_run_of_takeovers() {
    const FLAPS: u64 = 6;
    let ((pair, network), mut random) = (with_a_relay(), seeded());
    let traffic = Traffic::start(&pair);
    let term = || pair.sql("select term from erelong.leader").parse::<u64>().unwrap();
    let before = term();

    for flap in 0..FLAPS {
        network.hold(move |hop| (hop.to == FAR_END) == (flap % 2 == 0));
        sleep(Duration::from_millis(random.u64(200..700)));
        network.heal();
        traffic.wait_for_progress();
    }

    // A loaded machine may cause a takeover or two of its own.
    assert!(term() - before < FLAPS / 2);
    traffic.check(&pair);
}
