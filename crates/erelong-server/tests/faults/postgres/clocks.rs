//! The database's clock jumps, and a server's own is far off.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use erelong_testbed::{Postgres, run};
use serde_json::json;

use super::pair::{Pair, start_database_as};
use crate::clock_jumps::{jump_forward_and_back, set_offset, set_offset_in, with_a_false_clock};
use crate::support::{Server, wait_until};

#[test]
#[ignore = "needs PostgreSQL and faketime; run scripts/test"]
fn a_jump_of_the_databases_clock_strands_no_message_and_no_leadership() {
    let clock = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
    set_offset_in(clock.path(), 0);
    // The faketime command itself would stand between the test and the server that it signals.
    let library = run(Command::new("faketime").args(["-f", "+0", "printenv", "LD_PRELOAD"]));
    let (library, file) =
        (format!("LD_PRELOAD={library}"), format!("FAKETIME_TIMESTAMP_FILE={}/offset", clock.path().display()));
    let wrapper = ["env", &library, &file, "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"];
    let database =
        start_database_as(Postgres { wrapper: wrapper.map(String::from).into(), ..Postgres::with(["fsync=off"]) });
    let mut pair = Pair::with(database, |server, launch| if server == 1 { with_a_false_clock(launch) } else { launch });
    set_offset(&pair.servers[1], 100_000);

    // The leader looks at the clock once a second, and these jumps are quicker. A read waits for a queue's upkeep.
    let notice = |server: &mut Server| drop(server.client().get("/v1/queues/work").ok());
    jump_forward_and_back(&mut pair.servers[1], |_, _, hours| set_offset_in(clock.path(), 60 * hours), notice);

    // A leader dies with a lease on the lead that the next jump leaves 30 hours long.
    assert!(pair.servers[1].stop().success());
    pair.wait_for_leader(0);
    pair.servers[0].kill();
    set_offset_in(clock.path(), 0);
    pair.servers[0].restart();
    let saga = json!({"revision": 0, "timeout": {"queue": "timeouts", "after": "10ms", "payload": null}});
    pair.http(0).post("/v1/sagas/late", saga).ok();
    wait_until("the saga to time out", || pair.http(0).get("/v1/sagas/late").ok()["phase"] == "timed_out");
}
