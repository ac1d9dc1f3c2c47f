//! One server lives, but cannot reach the database or cannot hear it.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::pair::{FAR_END, Pair};
use crate::load::seeded;
use crate::recorder::{Due, HOUR, Recorder};
use crate::traffic::Traffic;

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_leader_that_is_cut_off_from_the_database_is_replaced_and_serves_nothing_stale() {
    let (pair, network) = Pair::with_a_relay();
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
    /// A second more than the leader's lease.
    const OUTAGE: Duration = Duration::from_secs(7);
    let ((pair, network), mut random) = (Pair::with_a_relay(), seeded());
    let traffic = Traffic::start(&pair);
    let term = || pair.sql("select term from erelong.leader").parse::<u64>().unwrap();
    let before = term();

    for is_mute in [true, false] {
        network.hold(move |hop| (hop.to == FAR_END) == is_mute);
        sleep(OUTAGE);
        pair.wait_for_leader(1);
        network.heal();
        traffic.wait_for_progress();

        network.hold(move |hop| (hop.to == FAR_END) != is_mute);
        sleep(Duration::from_millis(random.u64(200..700)));
        network.heal();
        traffic.wait_for_progress();
    }

    // The steady server takes over once and stays. On a loaded machine it may miss one renewal.
    assert!(term() - before <= 2, "{} takeovers", term() - before);
    traffic.check(&pair);
}
