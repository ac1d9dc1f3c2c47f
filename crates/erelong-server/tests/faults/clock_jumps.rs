//! After the clock jumps forward and back, order holds, delays work, no lease is stranded in the
//! future, and nothing future is leased.

use std::fs;
use std::path::Path;

use jiff::SignedDuration;

use crate::checker::{Promise, check};
use crate::recorder::{Due, HOUR, Recorder, ids};
use crate::support::{Launch, Server, wait_for};

/// `shift` puts the server's clock that many hours ahead of where it started.
pub fn jump_forward_and_back(
    server: &mut Server,
    shift: impl Fn(&Server, &Recorder, i32),
    mut between: impl FnMut(&mut Server),
) {
    let recorder = Recorder::new(server.client(), "work");
    let after = |hours: i32| Due::After(HOUR * hours, recorder.now());
    let [leased_in_the_future, seen_in_the_future] = [after(10), after(20)].map(|due| recorder.send(due));

    shift(server, &recorder, 1000);
    assert_eq!(ids(&recorder.lease(1, HOUR)), [&leased_in_the_future]);
    between(server);
    shift(server, &recorder, 0);
    assert!(recorder.lease(9, HOUR).is_empty());
    between(server);

    // This is due before the point that the server has already seen.
    let delayed = recorder.send(after(2));
    let immediate = recorder.send(Due::Now);
    let leased = recorder.lease(9, HOUR);
    assert_eq!(ids(&leased), [&immediate]);
    recorder.complete(&leased);
    between(server);

    shift(server, &recorder, 3);
    assert_eq!(ids(&recorder.lease(9, HOUR)), [&delayed]);
    shift(server, &recorder, 30);
    assert_eq!(ids(&recorder.lease(9, HOUR)), [&leased_in_the_future, &seen_in_the_future, &delayed]);

    // Going back cut the first lease short, which the checker has no way to know.
    let stored = recorder.try_list().unwrap();
    let mut history = recorder.history();
    history.deliveries.remove(0);
    check(&history, &stored).assert_sound();
}

fn on_the_manual_clock(between: impl FnMut(&mut Server)) {
    let mut server = Server::manual();
    let start = Recorder::new(server.client(), "work").now();
    jump_forward_and_back(&mut server, |_, recorder, hours| recorder.set_clock(start + HOUR * hours), between);
}

#[test]
fn a_jump_of_the_manual_clock_strands_nothing() {
    on_the_manual_clock(|_| {});
}

#[test]
fn a_jump_strands_nothing_with_kills_between_the_steps() {
    on_the_manual_clock(Server::restart);
}

/// A server whose wall clock is off by what the file `offset` says.
pub fn with_a_false_clock(launch: Launch) -> Launch {
    launch
        .wrapper(["faketime", "-m", "--exclude-monotonic", "-f", "+0", "env", "-u", "FAKETIME"])
        .env("FAKETIME_TIMESTAMP_FILE", "offset")
        .env("FAKETIME_NO_CACHE", "1")
        .file("offset", "+0h")
}

pub fn set_offset(server: &Server, minutes: i32) {
    set_offset_in(server.folder(), minutes);
}

pub fn set_offset_in(folder: &Path, minutes: i32) {
    let draft = folder.join("offset.new");
    fs::write(&draft, format!("{minutes:+}m")).unwrap();
    fs::rename(draft, folder.join("offset")).unwrap();
}

#[test]
#[ignore = "needs faketime"]
fn a_jump_of_the_system_clock_strands_nothing() {
    let mut server = with_a_false_clock(Server::launch()).start();
    jump_forward_and_back(&mut server, |server, _, hours| set_offset(server, 60 * hours), |_| {});
    assert!(server.stop().success());
}

#[test]
#[ignore = "needs faketime"]
fn a_waiting_worker_notices_that_the_system_clock_has_jumped_past_a_due_time() {
    let mut server = with_a_false_clock(Server::launch()).start();
    let recorder = Recorder::new(server.client(), "work");
    let id = recorder.send(Due::After(HOUR, recorder.now()));
    let mut waiting = recorder.client.connect().unwrap();
    waiting.send("POST", "/v1/queues/work/lease", r#"{"wait": "60s"}"#).unwrap();
    assert!(recorder.lease(1, HOUR).is_empty());

    set_offset(&server, 120);
    // The message is taken long before the wait would have ended by itself.
    let jumped_at = recorder.now();
    wait_for("the lease", || (recorder.try_list()?[0].attempts == 1).then_some(()));
    assert!(recorder.now() < jumped_at + SignedDuration::from_secs(45));
    assert_eq!(waiting.receive().unwrap().ok()["messages"][0]["id"], id);
    assert!(server.stop().success());
}

#[test]
fn the_checker_catches_a_server_that_delivers_early() {
    let server = Server::manual();
    let recorder = Recorder::new(server.client(), "work");
    // The history is told of a later start than the server's.
    recorder.send(Due::After(HOUR, recorder.now() + HOUR));
    recorder.set_clock(recorder.now() + HOUR);
    recorder.lease(1, HOUR);
    assert_eq!(recorder.verdict().broken(), [Promise::NothingEarly]);
}
