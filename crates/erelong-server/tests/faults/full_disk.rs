//! On a full disk sends are refused, the rest works from a reserve, and no restart is needed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::history::Outcome;
use crate::load::{Load, seeded};
use crate::recorder::{HOUR, Recorder};
use crate::support::{Launch, Server, wait_for, wait_until};

/// Puts the data on a tmpfs, in a mount namespace of the server's own.
pub fn with_a_tmpfs(launch: Launch, mebibytes: u32) -> Launch {
    let mount = format!(r#"mkdir disk && mount -t tmpfs -o size={mebibytes}m tmpfs disk && exec "$@""#);
    launch.wrapper(["unshare", "--map-root-user", "--mount", "sh", "-c", &mount, "sh"]).data("disk/data")
}

/// The way to that disk from outside.
pub fn tmpfs_of(server: &mut Server) -> PathBuf {
    format!("/proc/{}/cwd/disk", server.pid().unwrap().as_raw_pid()).into()
}

fn on_small_disk(mebibytes: u32) -> (Server, PathBuf) {
    let launch = Server::launch().env("ERELONG_ADMIN_KEY", "a-key-for-the-test-of-a-full-disk");
    let mut server = with_a_tmpfs(launch, mebibytes).start();
    let disk = tmpfs_of(&mut server);
    (server, disk)
}

/// Takes all the free space, as another program might.
pub fn fill(disk: &Path) {
    let mut filler = File::options().append(true).create(true).open(disk.join("filler")).unwrap();
    let failure = std::iter::repeat_with(|| filler.write_all(&[0; 1 << 16])).find_map(Result::err).unwrap();
    assert_eq!(failure.kind(), ErrorKind::StorageFull);
}

fn offer_one_mebibyte(recorder: &Recorder) -> crate::support::Response {
    recorder.post("messages", json!({"messages": [{"payload": "x".repeat(1_000_000)}]})).unwrap()
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_store_that_fills_its_disk_refuses_sends_until_a_purge_makes_room() {
    let (mut server, _) = on_small_disk(64);
    for queue in ["first", "second"] {
        let recorder = Recorder::new(server.client(), queue);
        // Each round needs the space of the round before.
        let mut stored = 0;
        wait_until("the disk to take 36 MB", || {
            stored += (0..).take_while(|_| recorder.offer(200_000)).count();
            stored >= 180
        });
        assert!(recorder.history().sends.iter().all(|send| send.outcome != Outcome::Unknown), "the floor gave way");
        let bystander = Recorder::new(server.client(), "bystander");
        let refusal = std::iter::repeat_with(|| offer_one_mebibyte(&bystander)).find(|reply| reply.status != 200);
        refusal.unwrap().problem(507, "storage_full");

        let deliveries = recorder.lease(20, HOUR);
        assert_eq!(recorder.complete(&deliveries), Outcome::Acknowledged(20));
        recorder.verdict().assert_sound();
        assert_eq!(recorder.post("purge", json!({"all": true})).unwrap().ok()["count"], stored);
        bystander.post("purge", json!({"all": true})).unwrap().ok();
    }
    assert!(server.stop().success());
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn workers_go_on_from_the_ballast_when_something_else_takes_the_last_byte() {
    let (mut server, disk) = on_small_disk(64);
    let recorder = Recorder::new(server.client(), "work");
    assert!((0..200).all(|_| recorder.offer(1000)));

    fill(&disk);
    offer_one_mebibyte(&recorder).problem(507, "storage_full");
    let mut completed = 0;
    wait_until("a hundred completions", || {
        while let Outcome::Acknowledged(deliveries) = recorder.try_lease(1, HOUR, "0s")
            && !deliveries.is_empty()
        {
            wait_for("the completion", || (recorder.complete(&deliveries) == Outcome::Acknowledged(1)).then_some(()));
            completed += 1;
        }
        completed >= 100
    });
    assert!(!disk.join("data/ballast").exists());

    fs::remove_file(disk.join("filler")).unwrap();
    wait_until("a send to be accepted", || recorder.offer(1000));
    wait_until("the ballast to be back", || disk.join("data/ballast").exists());
    recorder.verdict().assert_sound();
    assert!(server.stop().success());
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_disk_that_fills_again_and_again_under_load_breaks_no_promise() {
    let ((mut server, disk), mut random) = (on_small_disk(256), seeded());
    let recorder = Recorder::new(server.client(), "work");
    let load = Load::start(&[&recorder], &mut random, 200_000);
    for _ in 0..3 {
        load.wait_for_progress(random.usize(20..60));
        let log_before = server.stderr().len();
        wait_until("a write to meet the full disk", || {
            fill(&disk);
            // The workers may have nothing left to write.
            recorder.client.request(
                "PATCH",
                "/v1/queues/other",
                json!({"max_attempts": random.u32(1..999)}).to_string(),
            );
            server.stderr()[log_before..].contains("the disk is full")
        });
        fs::remove_file(disk.join("filler")).unwrap();
    }
    load.wait_for_progress(1);
    drop(load);
    recorder.verdict().assert_sound();
    assert!(server.stop().success());
}
