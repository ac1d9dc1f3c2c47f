//! A crash during a backup or a restore leaves the old state or the new, never a mix.

use std::fs;
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use crate::checker::{Promise, check};
use crate::load::{Load, seeded};
use crate::recorder::Recorder;
use crate::support::{BINARY, Server, wait_until};

fn erelong(server: &Server, words: &str) -> Command {
    let mut command = server.command(BINARY);
    command.args(words.split(' ')).stdout(Stdio::null());
    command
}

#[track_caller]
fn run(server: &Server, words: &str) {
    assert!(erelong(server, words).status().unwrap().success(), "{words}");
}

/// A server with `megabytes` of messages, and a backup of them in `saved`.
fn backed_up(megabytes: usize) -> (Server, Recorder) {
    let server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    assert!((0..2 * megabytes).all(|_| recorder.offer(500_000)));
    run(&server, "backup saved");
    (server, recorder)
}

/// Starts `backup saved` through a proxy that passes on the first 2 MB and then stalls. `release` ends the stall.
pub fn stalled_backup(server: &Server) -> (Child, impl FnOnce() + use<>) {
    let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (stalled, stall) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let (upstream, stalled) = (TcpStream::connect(address).unwrap(), stalled.clone());
            let (mut requests, mut onward) = (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut requests, &mut onward));
            thread::spawn(move || {
                if io::copy(&mut (&upstream).take(2_000_000), &mut &client).is_ok_and(|bytes| bytes == 2_000_000) {
                    stalled.send(client).unwrap();
                }
            });
        }
    });
    let child = erelong(server, &format!("backup saved --url {url}")).spawn().unwrap();
    let partial = server.folder().join("saved.partial");
    wait_until("the backup to be under way", || fs::metadata(&partial).is_ok_and(|file| file.len() > 1_900_000));
    (child, move || stall.recv().unwrap().shutdown(Shutdown::Both).unwrap())
}

/// Starts a server on the directory `new`, or returns `None` if it refuses.
fn serve_restored(old: &Server) -> Option<Server> {
    let mut new = Server::launch().data(old.folder().join("new")).env("ERELONG_ADMIN_KEY", old.key()).spawn();
    new.wait_ready().then_some(new)
}

#[test]
fn a_backup_under_load_holds_every_write_acknowledged_before_it_and_no_half_of_any() {
    let (server, recorder) = backed_up(0);
    let load = Load::start(&[&recorder], &mut seeded(), 50_000);
    load.wait_for_progress(100);
    let before = recorder.history().clone();
    run(&server, "backup saved");
    drop(load);

    run(&server, "restore saved --data new");
    run(&server, "check --data new");
    let new = serve_restored(&server).unwrap();
    let stored = recorder.through(new.client()).try_list().unwrap();
    assert!(!check(&before, &stored).broken().contains(&Promise::NothingLost));
    assert!(!check(&recorder.history(), &stored).broken().contains(&Promise::OneEffect));
}

#[test]
fn killing_either_end_of_a_backup_leaves_the_earlier_one() {
    let (mut server, recorder) = backed_up(4);
    let file = server.folder().join("saved");
    let earlier = fs::read(&file).unwrap();
    assert!(recorder.offer(10));

    let (mut backup, release) = stalled_backup(&server);
    server.kill();
    release();
    assert_eq!(backup.wait().unwrap().code(), Some(1));
    assert!(fs::read(&file).unwrap() == earlier && !server.folder().join("saved.partial").exists());

    server.restart();
    let (mut backup, _stall) = stalled_backup(&server);
    backup.kill().unwrap();
    backup.wait().unwrap();
    assert!(fs::read(&file).unwrap() == earlier);
    assert!(!erelong(&server, "restore saved.partial --data new").status().unwrap().success());

    run(&server, "backup saved");
    run(&server, "restore saved --data new");
    recorder.through(serve_restored(&server).unwrap().client()).verdict().assert_sound();
    recorder.verdict().assert_sound();
}

/// After a restore was killed, its directory is a whole store, or does not open until it is restored again.
/// Returns whether it was whole.
#[track_caller]
fn assert_whole_or_refused(old: &Server, recorder: &Recorder) -> bool {
    let found = serve_restored(old);
    let was_whole = found.is_some();
    let new = found.unwrap_or_else(|| {
        run(old, "restore saved --data new");
        serve_restored(old).unwrap()
    });
    recorder.through(new.client()).verdict().assert_sound();
    drop(new);
    fs::remove_dir_all(old.folder().join("new")).unwrap();
    was_whole
}

#[test]
fn a_restore_that_is_killed_while_it_writes_is_never_served() {
    let (server, recorder) = backed_up(20);
    let blobs = server.folder().join("new/fjall.loading/keyspaces/1/blobs");
    let mut restore = erelong(&server, "restore saved --data new").spawn().unwrap();
    wait_until("bodies to be written", || {
        fs::read_dir(&blobs).is_ok_and(|files| files.count() > 0) || restore.try_wait().unwrap().is_some()
    });
    restore.kill().unwrap();
    restore.wait().unwrap();
    assert_whole_or_refused(&server, &recorder);
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_sync_that_a_restore_depends_on_leaves_a_whole_store_or_none() {
    let (server, recorder) = backed_up(1);
    let new = server.folder().canonicalize().unwrap().join("new");
    let mut outcomes = Vec::new();
    for nth in 1.. {
        let mut strace = server.command("strace");
        strace.args(["-f", "-o", "trace", "-e", "trace=fsync", "-e", &format!("inject=fsync:signal=KILL:when={nth}")]);
        for path in [new.clone(), new.join("identity.new"), new.join("fjall.loading")] {
            strace.arg("-P").arg(path);
        }
        let status = strace.args([BINARY, "restore", "saved", "--data", "new"]).stdout(Stdio::null()).status().unwrap();
        let was_whole = assert_whole_or_refused(&server, &recorder);
        if status.success() {
            break;
        }
        assert_eq!(status.signal(), Some(9));
        outcomes.push(was_whole);
    }
    assert!(outcomes.is_sorted() && outcomes.contains(&false) && outcomes.contains(&true), "{outcomes:?}");
}
