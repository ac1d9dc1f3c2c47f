//! The database's machine loses its power.

use std::process::Command;

use erelong_testbed::{Postgres, run};

use super::disk::Disk;
use crate::load::{Load, seeded};
use crate::postgres::pair::{Pair, start_database_as};
use crate::recorder::Recorder;
use crate::support::Signal;
use crate::traffic::Traffic;

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn power_cuts_of_a_database_that_is_set_not_to_wait_for_its_syncs_break_no_promise() {
    let (disk, mut random) = (Disk::new(), seeded());
    let mut database = start_database_as(Postgres::with(["synchronous_commit=off", "wal_writer_delay=10s"]));
    database.stop(Signal::INT);
    run(Command::new("cp").arg("-a").arg(database.folder().join("data")).arg(disk.path("data")));
    disk.sync();
    database.program.settings.push(format!("data_directory={}", disk.path("data").display()));
    database.restart();

    let mut pair = Pair::on(database);
    let (traffic, recorder) = (Traffic::start(&pair), Recorder::new(pair.http(0), "load"));
    let load = Load::start(&[&recorder, &recorder.through(pair.http(1))], &mut random, 2000);
    for round in 0..4 {
        load.wait_for_progress(1);
        pair.start_a_wave_of_sagas(&traffic, &format!("wave{round}"));
        load.wait_for_progress(random.usize(1..40));
        pair.database.signal(Signal::STOP);
        pair.database.kill();
        disk.cut_power();
        pair.database.restart();
    }
    load.wait_for_progress(1);
    drop(load);
    recorder.verdict().assert_sound();
    traffic.check(&pair);
}
