//! A database that holds another format, another store or an unreadable row is not served.

use erelong_testbed::{Database, Postgres, run};

use super::pair::KEY;
use crate::recorder::{Due, Recorder};
use crate::support::{Launch, Server, wait_until};

fn launch_on(database: &Database) -> Launch {
    Server::launch().env("ERELONG_POSTGRES", database.url()).env("ERELONG_ADMIN_KEY", KEY)
}

/// The schema and its rows as SQL, without the lines that differ from one dump to the next.
pub fn dump(database: &Database) -> String {
    let mut command = database.server().command(Postgres::tool("pg_dump"));
    let dump = run(command.args(["--no-owner", "--schema=erelong", database.url()]));
    let is_noise = |line: &&str| ["\\restrict ", "\\unrestrict ", "-- Dumped "].iter().any(|it| line.starts_with(it));
    dump.lines().filter(|line| !is_noise(line)).flat_map(|line| [line, "\n"]).collect()
}

#[track_caller]
fn assert_stops_saying(server: &mut Server, reason: &str) {
    wait_until("the server to stop", || {
        let reply = server.client().try_request("POST", "/v1/queues/work/lease", "");
        assert!(!reply.is_ok_and(|reply| reply.status == 200), "it still serves");
        server.exited().is_some()
    });
    assert!(server.wait().code().is_some_and(|code| code != 0));
    assert!(server.stderr().contains(reason));
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_schema_of_another_format_stops_a_running_server_and_is_refused_untouched() {
    let database = Database::create();
    let mut server = launch_on(&database).start();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);

    database.sql("update erelong.store set format_epoch = 2");
    assert_stops_saying(&mut server, "has format epoch 2");

    for (change, reason) in [
        ("format_epoch = 0", "has format epoch 0"),
        ("format_epoch = 1, reader_contract = 2", "has reader contract 2"),
        ("reader_contract = 1, magic = 'other'", "is not an Erelong store"),
    ] {
        database.sql(&format!("update erelong.store set {change}"));
        let (before, log) = (dump(&database), launch_on(&database).refused());
        assert!(log.contains(reason), "{log}");
        assert!(dump(&database) == before);
    }
    database.sql("update erelong.store set magic = 'erelong'");
    server.restart();
    recorder.verdict().assert_sound();
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_database_that_comes_back_empty_is_never_served_as_the_old_store() {
    let database = Database::create();
    let mut old = launch_on(&database).start();
    let recorder = Recorder::new(old.client(), "work");
    recorder.send(Due::Now);

    wait_until("the schema to be dropped", || {
        // The drop may be the victim of a deadlock with the server's reads.
        database.sql("do $$ begin drop schema erelong cascade; exception when deadlock_detected then null; end $$");
        database.sql("select to_regnamespace('erelong') is null") == "t"
    });
    recorder.client.get("/v1/queues/work").problem(503, "unavailable");

    let _new = launch_on(&database).start();
    assert_stops_saying(&mut old, "now holds another store");
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_row_that_cannot_be_read_stops_the_server_and_is_not_passed_over() {
    let database = Database::create();
    let mut server = launch_on(&database).start();
    Recorder::new(server.client(), "work").send(Due::Now);
    assert!(server.stop().success());

    database.sql("update erelong.pages set states = substring(states for 20)");

    server.restart();
    assert_stops_saying(&mut server, "restore them from a backup");
}
