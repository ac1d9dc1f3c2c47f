//! The database's disk fails a sync, or fills up.

use std::fs;
use std::path::PathBuf;

use erelong_testbed::Postgres;
use serde_json::json;

use super::pair::{DATABASE, Pair, start_database, start_database_as};
use crate::full_disk::fill;
use crate::history::Outcome;
use crate::recorder::{HOUR, Recorder};
use crate::support::{Signal, wait_until};
use crate::traffic::Traffic;

#[test]
#[ignore = "needs PostgreSQL and strace; run scripts/test"]
fn a_commit_whose_sync_fails_in_the_database_breaks_no_promise() {
    // strace counts for each process, and only the connection of a server's writer gets this far soon.
    let calls = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO:when=100"];
    let strace = ["strace", "-D", "-f", "--seccomp-bpf", "-o", "trace"].into_iter().chain(calls);
    let program = Postgres { wrapper: strace.map(String::from).collect(), ..Postgres::default() };
    let mut pair = Pair::on(start_database_as(program));
    let traffic = Traffic::start(&pair);

    wait_until("a sync to fail", || pair.database.log().contains("PANIC:  could not fdatasync"));

    pair.database.program.wrapper.clear();
    pair.database.restart();
    traffic.check(&pair);
}

/// Two servers whose tables are on a tmpfs, and the way to that disk from outside.
fn with_a_small_disk() -> (Pair, PathBuf) {
    // From outside the namespace, root could not create the filler.
    let mount = r#"mkdir -p disk && mount -t tmpfs -o size=16m,mode=700 tmpfs disk && touch disk/filler && exec "$@""#;
    let mut database = start_database(&[]);
    let wrapper = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", mount, "sh"];
    database.program.wrapper = wrapper.map(String::from).into();
    database.stop(Signal::INT);
    database.restart();

    let disk = database.folder().join("disk").display().to_string();
    let create = format!("create tablespace small owner {DATABASE} location '{disk}'");
    database.sql(DATABASE, &[&create, &format!("alter database {DATABASE} set default_tablespace = small")]);
    let process = fs::read_to_string(database.folder().join("data/postmaster.pid")).unwrap();
    (Pair::on(database), format!("/proc/{}/root{disk}", process.lines().next().unwrap()).into())
}

#[test]
#[ignore = "needs PostgreSQL, unshare and user namespaces; run scripts/test"]
fn a_full_database_refuses_sends_at_once_while_workers_go_on_and_needs_no_restart() {
    let (pair, disk) = with_a_small_disk();
    let recorder = Recorder::new(pair.http(0), "work");
    assert!((0..12).all(|_| recorder.offer(1000)));
    recorder.complete(&recorder.lease(2, HOUR));

    fill(&disk);
    let large = json!({"messages": [{"payload": "x".repeat(100_000)}]}).to_string();
    for _ in 0..10 {
        // Neither may fail a round that it shares with the worker.
        let senders = [(); 2].map(|()| {
            let mut sender = recorder.client.connect().unwrap();
            sender.send("POST", "/v1/queues/work/messages", &large).map(|()| sender).unwrap()
        });
        assert_eq!(recorder.complete(&recorder.lease(1, HOUR)), Outcome::Acknowledged(1));
        senders.into_iter().for_each(|mut sender| drop(sender.receive().unwrap().problem(507, "storage_full")));
    }
    recorder.verdict().assert_sound();

    fs::remove_file(disk.join("filler")).unwrap();
    recorder.insist(100_000);
    recorder.through(pair.http(1)).verdict().assert_sound();
}
