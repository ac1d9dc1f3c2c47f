//! A frozen server holds nobody up for long, and does no harm when it wakes.

use std::thread::sleep;
use std::time::Duration;

use super::pair::{BOTH, Pair};
use crate::load::seeded;
use crate::support::{Signal, wait_until};
use crate::traffic::Traffic;

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_leader_that_is_paused_among_its_jobs_is_replaced_and_times_no_saga_out_again_when_it_resumes() {
    let (mut pair, mut random) = (Pair::start(), seeded());
    let traffic = Traffic::start(&pair);

    for paused in BOTH {
        let (other, wave) = (1 - paused, format!("wave{paused}"));
        pair.start_a_wave_of_sagas(&traffic, &wave);
        sleep(Duration::from_millis(random.u64(..300)));
        pair.servers[paused].signal(Signal::STOP);

        pair.wait_for_leader(other);
        pair.wait_for_the_end_of_the_wave(other, &wave);

        pair.servers[paused].signal(Signal::CONT);
        traffic.wait_for_progress();
    }
    traffic.check(&pair);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn applications_commit_their_sends_while_the_listening_servers_are_frozen() {
    let mut pair = Pair::start();
    let traffic = Traffic::start(&pair);
    pair.servers.iter_mut().for_each(|server| server.signal(Signal::STOP));
    wait_until("PostgreSQL to be stuck on a listener", || {
        pair.sql("select pg_notify('erelong', n || repeat('x', 7000)) from generate_series(1, 500) n");
        pair.sql("select count(*) > 0 from pg_stat_activity where wait_event = 'ClientWrite'") == "t"
    });

    let ids = Vec::from_iter((0..10).map(|_| pair.send_from_sql(&traffic)));

    pair.servers.iter_mut().for_each(|server| server.signal(Signal::CONT));
    ids.iter().for_each(|id| traffic.wait_for_delivery(id));
    traffic.check(&pair);
}
