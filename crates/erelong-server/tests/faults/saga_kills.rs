//! `kill -9` with sagas in flight: each times out exactly once, never early, unless it was completed first.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::load::seeded;
use crate::support::{Client, Server, wait_until};

const ROUNDS: usize = 15;
const SAGAS_A_ROUND: usize = 200;

/// Every item of a paged list.
fn list(client: &Client, path: &str, field: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("{path}?limit=1000{cursor}")).ok();
        items.extend_from_slice(page[field].as_array().unwrap());
        let Some(next) = page["next"].as_str() else { return items };
        cursor = format!("&cursor={next}");
    }
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn kills_with_sagas_in_flight_leave_exactly_one_timeout_each() {
    let (mut server, mut random) = (Server::start(), seeded());
    let client = server.client();
    let (mut deadlines, mut completed) = (BTreeMap::new(), Vec::new());
    for round in 0..ROUNDS {
        // Deadlines lie on both sides of the kill, so close together that the jobs are rarely at rest.
        let start = |number| {
            let timeout = json!({"queue": "orders", "after": format!("{}ms", random.u32(1..200)), "payload": null});
            json!({"saga": {"id": format!("{round}-{number}"), "revision": 0, "timeout": timeout}})
        };
        let operations: Vec<_> = (0..SAGAS_A_ROUND).map(start).collect();
        for saga in client.post("/v1/commit", json!({"operations": operations})).ok()["results"].as_array().unwrap() {
            deadlines.insert(saga["id"].as_str().unwrap().to_owned(), time(&saga["deadline"]));
        }
        for id in (0..5).map(|number| format!("{round}-{number}")) {
            let raced = client.post(&format!("/v1/sagas/{id}"), json!({"revision": 1, "phase": "completed"}));
            match raced.status {
                200 => completed.push(id),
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
    wait_until("no saga is waiting", || {
        client.get("/v1/sagas?phase=waiting").ok()["sagas"].as_array().unwrap().is_empty()
    });

    for saga in list(&client, "/v1/sagas", "sagas") {
        let was_completed = completed.iter().any(|id| saga["id"] == **id);
        assert_eq!(saga["phase"], if was_completed { "completed" } else { "timed_out" }, "{saga}");
    }
    deadlines.retain(|id, _| !completed.contains(id));
    for message in list(&client, "/v1/queues/orders/messages", "messages") {
        let deadline = deadlines.remove(message["headers"]["saga-id"].as_str().unwrap());
        let deadline = deadline.unwrap_or_else(|| panic!("a second timeout, or one of a completed saga: {message}"));
        assert!(deadline <= time(&message["created_at"]), "{message} came before {deadline}");
    }
    assert_eq!(deadlines, BTreeMap::new(), "these sagas sent no timeout");
}
