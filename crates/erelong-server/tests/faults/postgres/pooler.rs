//! Servers and applications that reach the database only through a transaction pooler.

use erelong_testbed::{PgBouncer, Server};

use super::pair::{DATABASE, Pair, start_database};
use crate::traffic::Traffic;

#[test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
fn servers_and_sends_from_sql_work_behind_pgbouncer_and_outlast_its_restart() {
    let database = start_database(&[]);
    let mut pooler = Server::start(PgBouncer::before(&database, DATABASE));
    let pair = Pair::through(pooler.url(), database);
    let traffic = Traffic::start(&pair);

    pair.start_a_wave_of_sagas(&traffic, "wave");
    traffic.wait_for_delivery(&pair.send_from_sql(&traffic));
    pair.wait_for_the_end_of_the_wave(1, "wave");
    // Clients repeat what fails, so only the log shows a statement that relied on its session.
    let log = pair.database.log();
    let is_expected = |line: &str| line.contains("lock timeout") || line.contains("duplicate key");
    assert!(log.lines().filter(|line| line.contains("ERROR:")).all(is_expected), "a statement failed");
    assert!(!pooler.log().contains("got packet 'A'"), "a pooled session was left listening");

    pooler.restart();
    traffic.wait_for_delivery(&pair.send_from_sql(&traffic));
    traffic.check(&pair);
}
