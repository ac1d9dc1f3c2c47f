//! `kill -9` with sagas in flight: each times out exactly once, never early, unless it was completed first.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::history::{Outcome, SagaCompletion, SagaHistory, SagaStart};
use crate::load::seeded;
use crate::recorder::instant;
use crate::saga_audit::{TIMEOUTS, audit};
use crate::support::Server;

const ROUNDS: usize = 15;
const SAGAS_A_ROUND: usize = 200;

#[test]
fn kills_with_sagas_in_flight_leave_exactly_one_timeout_each() {
    let (mut server, mut random) = (Server::start(), seeded());
    let client = server.client();
    let mut history = SagaHistory::default();
    for round in 0..ROUNDS {
        // Deadlines lie on both sides of the kill, so close together that the jobs are rarely at rest.
        let start = |number| {
            let timeout = json!({"queue": TIMEOUTS, "after": format!("{}ms", random.u32(1..200)), "payload": null});
            json!({"saga": {"id": format!("{round}-{number}"), "revision": 0, "timeout": timeout}})
        };
        let operations: Vec<_> = (0..SAGAS_A_ROUND).map(start).collect();
        for saga in client.post("/v1/commit", json!({"operations": operations})).ok()["results"].as_array().unwrap() {
            let outcome = Outcome::Acknowledged(instant(&saga["deadline"]));
            history.starts.push(SagaStart { id: saga["id"].as_str().unwrap().into(), outcome });
        }
        for id in (0..5).map(|number| format!("{round}-{number}")) {
            let raced = client.post(&format!("/v1/sagas/{id}"), json!({"revision": 1, "phase": "completed"}));
            match raced.status {
                200 => history.completions.push(SagaCompletion { id, outcome: Outcome::Acknowledged(()) }),
                _ => drop(raced.problem(409, "saga_finished")),
            }
        }
        sleep(Duration::from_micros(random.u64(..120_000)));
        if random.bool() {
            server.respawn();
            sleep(Duration::from_micros(random.u64(..100_000)));
        }
        server.restart();
    }
    audit(&client, &history).assert_sound();
}
