//! One server loses its power.

use std::thread::sleep;
use std::time::Duration;

use erelong_testbed::run;
use fastrand::Rng;

use super::disk::Disk;
use super::{TRIES, with_false_syncs};
use crate::checker::Promise;
use crate::load::{Load, seeded};
use crate::recorder::{Due, Recorder};
use crate::support::{BINARY, Server};

/// Cuts the power, half the time cuts it again during the recovery, and starts the server.
fn black_out(server: &mut Server, disk: &Disk, random: &mut Rng) {
    for is_second in [false, true].into_iter().take(random.usize(1..=2)) {
        if is_second {
            server.respawn();
            sleep(Duration::from_micros(random.u64(..60_000)));
        }
        server.kill();
        if random.bool() {
            disk.sync_names();
        }
        disk.cut_power();
    }
    server.restart();
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn power_cuts_under_load_and_during_recovery_break_no_promise() {
    let (disk, mut random) = (Disk::new(), seeded());
    let mut server = Server::launch().data(disk.path("data")).start();
    let recorder = Recorder::new(server.client(), "work");
    let load = Load::start(&[&recorder], &mut random, 2000);
    for _ in 0..10 {
        load.wait_for_progress(random.usize(1..40));
        black_out(&mut server, &disk, &mut random);
    }
    load.wait_for_progress(1);
    drop(load);
    recorder.verdict().assert_sound();
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn power_cuts_during_flushes_and_changes_of_journal_and_after_a_stop_break_no_promise() {
    let (disk, mut random) = (Disk::new(), seeded());
    let mut server = Server::launch().data(disk.path("data")).start();
    let recorder = Recorder::new(server.client(), "work");
    let load = Load::start(&[&recorder], &mut random, 2_000_000);
    while server.data().join("fjall/0.jnl").exists() {
        load.wait_for_progress(random.usize(5..30));
        black_out(&mut server, &disk, &mut random);
    }
    load.wait_for_progress(5);
    drop(load);

    assert!(server.stop().success());
    black_out(&mut server, &disk, &mut random);
    recorder.verdict().assert_sound();
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn a_backup_and_a_restore_that_have_returned_outlast_a_power_cut() {
    let (disk, old) = (Disk::new(), Server::start());
    let recorder = Recorder::new(old.client(), "work");
    assert!((0..4).all(|_| recorder.offer(500_000)));

    run(old.command(BINARY).arg("backup").arg(disk.path("saved")));
    disk.cut_power();
    run(old.command(BINARY).arg("restore").arg(disk.path("saved")).arg("--data").arg(disk.path("new/data")));
    disk.cut_power();

    let new = Server::launch().data(disk.path("new/data")).env("ERELONG_ADMIN_KEY", old.key()).start();
    recorder.through(new.client()).verdict().assert_sound();
}

#[test]
#[ignore = "needs root; run scripts/test-power-cuts"]
fn a_power_cut_shows_up_a_server_whose_syncs_do_nothing_where_a_kill_does_not() {
    let loses_a_write = |_| {
        let disk = Disk::new();
        let mut server = with_false_syncs(Server::launch().data(disk.path("data"))).start();
        let recorder = Recorder::new(server.client(), "work");
        disk.sync();
        recorder.send(Due::Now);
        server.restart();
        recorder.verdict().assert_sound();

        recorder.send(Due::Now);
        server.kill();
        disk.cut_power();
        server.restart();
        recorder.verdict().broken() == [Promise::NothingLost]
    };
    assert!((0..TRIES).any(loses_a_write));
}
