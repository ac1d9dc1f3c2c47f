//! A server or the database dies, and no client call fails.

use std::thread::sleep;
use std::time::Duration;

use super::pair::{BOTH, Pair};
use crate::load::{Load, seeded};
use crate::recorder::Recorder;
use crate::support::wait_until;
use crate::traffic::Traffic;

/// Harder load on a queue of its own, from clients that stay with their server and so keep using both.
fn load_both(pair: &Pair) -> (Recorder, Load) {
    let recorder = Recorder::new(pair.http(0), "load");
    let load = Load::start(&[&recorder, &recorder.through(pair.http(1))], &mut seeded(), 2000);
    (recorder, load)
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn kills_of_either_server_break_no_promise() {
    let (mut pair, mut random) = (Pair::start(), seeded());
    let (traffic, (recorder, load)) = (Traffic::start(&pair), load_both(&pair));

    // The leader dies, then its successor, and then a server that only follows.
    for (round, victim) in [0, 1, 1].into_iter().enumerate() {
        let wave = format!("wave{round}");
        load.wait_for_progress(20);
        pair.start_a_wave_of_sagas(&traffic, &wave);
        sleep(Duration::from_millis(random.u64(..300)));
        pair.servers[victim].kill();

        pair.wait_for_the_end_of_the_wave(1 - victim, &wave);
        traffic.wait_for_progress();
        pair.servers[victim].restart();
    }

    load.wait_for_progress(20);
    drop(load);
    recorder.verdict().assert_sound();
    traffic.check(&pair);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn kills_of_the_database_break_no_promise_and_both_servers_reconnect_unaided() {
    let (mut pair, mut random) = (Pair::start(), seeded());
    let (traffic, (recorder, load)) = (Traffic::start(&pair), load_both(&pair));

    for round in 0..4 {
        load.wait_for_progress(20);
        pair.start_a_wave_of_sagas(&traffic, &format!("wave{round}"));
        let id = pair.send_from_sql(&traffic);
        sleep(Duration::from_millis(random.u64(..300)));
        pair.database.kill();
        // Every other time it is back at once, so that calls which were under way are repeated.
        if round % 2 == 0 {
            wait_until("both servers to notice", || !BOTH.into_iter().any(|server| pair.is_ready(server)));
        }

        pair.database.restart();
        wait_until("both servers to reconnect", || BOTH.into_iter().all(|server| pair.is_ready(server)));
        traffic.wait_for_delivery(&id);
    }

    load.wait_for_progress(20);
    drop(load);
    recorder.verdict().assert_sound();
    traffic.check(&pair);
}
