//! `kill -9` at any point: the server starts again unaided, with every acknowledged write.

use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use crate::checker::Promise;
use crate::files::Image;
use crate::load::{Load, seeded};
use crate::recorder::{Due, Recorder};
use crate::support::{Launch, Server};

/// Kills the server, half the time kills it again while it recovers, and starts it.
fn crash(server: &mut Server, random: &mut Rng) {
    if random.bool() {
        server.respawn();
        sleep(Duration::from_micros(random.u64(..60_000)));
    }
    server.restart();
}

#[test]
fn kills_under_load_and_during_recovery_break_no_promise() {
    let (mut server, mut random) = (Server::start(), seeded());
    let recorder = Recorder::new(server.client(), "work");
    let load = Load::start(&[&recorder], &mut random, 2000);
    for _ in 0..20 {
        load.wait_for_progress(random.usize(1..40));
        crash(&mut server, &mut random);
    }
    load.wait_for_progress(1);
    drop(load);
    recorder.verdict().assert_sound();
}

#[test]
fn kills_during_flushes_compactions_and_changes_of_journal_break_no_promise() {
    let (mut server, mut random) = (Server::start(), seeded());
    let recorder = Recorder::new(server.client(), "work");
    let load = Load::start(&[&recorder], &mut random, 2_000_000);
    while server.data().join("fjall/0.jnl").exists() || server.data().join("fjall/1.jnl").exists() {
        load.wait_for_progress(random.usize(5..30));
        crash(&mut server, &mut random);
    }
    drop(load);
    recorder.verdict().assert_sound();
}

/// A launch that is killed as one of its threads enters its `nth` call of `fsync`.
fn killed_at_sync(nth: usize) -> Launch {
    let inject = format!("inject=fsync:signal=KILL:when={nth}");
    Server::launch().wrapper(["strace", "-f", "-o", "trace", "-e", "trace=fsync", "-e", &inject])
}

#[test]
#[ignore = "needs strace"]
fn a_kill_during_the_first_start_leaves_a_store_that_works() {
    let is_killed_at = |nth: &usize| {
        let mut server = killed_at_sync(*nth).spawn();
        if server.wait_ready() {
            return false;
        }
        assert_eq!(server.wait().signal(), Some(9), "at sync {nth}");
        server.launch = Server::launch();
        server.restart();
        Recorder::new(server.client(), "work").send(Due::Now);
        true
    };
    // Most syncs build the draft, which a restart throws away. Each of the last ones matters.
    let late = (1..).step_by(12).take_while(is_killed_at).last().expect("a sync was seen");
    assert!((late.saturating_sub(10)..).take_while(is_killed_at).count() > 10);
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_sync_of_a_graceful_stop_loses_nothing() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    assert!(recorder.offer(600_000) && recorder.offer(600_000));
    server.kill();
    let image = Image::of(&server);
    for nth in 1.. {
        server.launch = killed_at_sync(nth);
        let has_stopped = server.try_restart() && server.stop().success();
        server.launch = Server::launch();
        server.restart();
        recorder.verdict().assert_sound();
        if has_stopped {
            assert!(nth > 5 && !server.data().join("fjall/0.jnl").exists(), "the stop wrote no checkpoint");
            return;
        }
        image.restore(&mut server);
    }
}

#[test]
fn the_checker_catches_a_server_that_forgets() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);
    server.kill();
    let earlier = Image::of(&server);
    server.restart();
    recorder.send(Due::Now);

    earlier.restore(&mut server);
    server.restart();
    assert_eq!(recorder.verdict().broken(), [Promise::NothingLost]);
}
