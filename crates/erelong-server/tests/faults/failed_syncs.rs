//! A failed sync is neither acknowledged nor tried again: the server exits.

use std::fs;

use tempfile::TempDir;

use crate::recorder::Recorder;
use crate::support::Server;

#[track_caller]
fn assert_exits_and_recovers(server: &mut Server, recorder: &Recorder) {
    assert!(server.wait().code().is_some_and(|code| code != 0));
    assert!(server.stderr().contains("check the disk"));
    server.launch = server.launch.clone().wrapper([""; 0]);
    server.restart();
    assert!(recorder.offer(0));
    recorder.verdict().assert_sound();
}

#[test]
#[ignore = "needs strace"]
fn each_reply_follows_a_sync_and_none_follows_one_that_failed() {
    // Only one sync fails, so a server that tried again would carry on.
    let calls = ["-e", "trace=fdatasync,fsync,write,writev,sendto,sendmsg", "-e", "inject=fdatasync:error=EIO:when=20"];
    let mut server =
        Server::launch().manual_clock().wrapper(["strace", "-f", "-o", "trace"].iter().chain(&calls)).start();
    let recorder = Recorder::new(server.client(), "work");
    let acknowledged = (0..20).take_while(|_| recorder.offer(0)).count();
    assert!((1..20).contains(&acknowledged) && !recorder.offer(0));
    assert_exits_and_recovers(&mut server, &recorder);

    let trace = fs::read_to_string(server.folder().join("trace")).unwrap();
    let (before, after) = trace.split_once("(INJECTED)").expect("a sync failed");
    assert!(!after.contains("HTTP/1.1 200") && !after.contains("sync("), "{after}");
    let up_to_replies: Vec<_> = before.split("HTTP/1.1 200").collect();
    let has_sync = |calls: &&str| calls.lines().any(|call| call.contains("fdatasync") && call.ends_with("= 0"));
    // Creating the queue was acknowledged too.
    assert_eq!(up_to_replies.len() - 1, acknowledged + 1);
    assert!(up_to_replies[..=acknowledged].iter().all(has_sync), "{before}");
}

#[test]
#[ignore = "needs strace"]
fn a_failed_sync_in_the_background_stops_the_server_too() {
    let data = TempDir::new().unwrap();
    let blob_file = data.path().canonicalize().unwrap().join("fjall/keyspaces/1/blobs/0");
    let calls = ["-P", blob_file.to_str().unwrap(), "-e", "trace=fsync", "-e", "inject=fsync:error=EIO"];
    let strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace"];
    let mut server = Server::launch().data(data.path()).wrapper(strace.iter().chain(&calls)).start();
    let recorder = Recorder::new(server.client(), "work");
    assert!((0..200).any(|_| !recorder.offer(900_000)), "no send was refused");
    assert_exits_and_recovers(&mut server, &recorder);
}
