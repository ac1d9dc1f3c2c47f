//! Both servers get the same queues, keys and sagas at once, in opposite orders.

use std::collections::BTreeMap;
use std::thread;

use serde_json::{Value, json};

use super::pair::Pair;
use crate::support::Client;

const ROUNDS: usize = 15;

/// Makes the calls of one round. All callers use the same names.
struct Caller {
    client: Client,
    round: usize,
    names: [&'static str; 3],
}

impl Caller {
    /// Returns the id that it was told for each key.
    fn send_a_batch(&self) -> BTreeMap<&'static str, Value> {
        let messages = self.names.map(|name| json!({"payload": 1, "key": format!("{name}{}", self.round)}));
        let reply = self.client.post("/v1/queues/batches/messages", json!({"messages": messages})).ok();
        self.names.into_iter().zip(reply["messages"].as_array().unwrap().iter().map(|it| it["id"].clone())).collect()
    }

    /// Replaces every key in every queue, cancels some, and completes what it can lease.
    fn change_every_queue(&self) {
        let mut operations = Vec::new();
        for queue in self.names {
            let lease = json!({"max": 2, "lease": "1h"});
            let leased = self.client.post(&format!("/v1/queues/{queue}/lease"), lease).ok();
            let complete = |message: &Value| json!({"complete": {"queue": queue, "token": message["token"]}});
            operations.extend(leased["messages"].as_array().unwrap().iter().map(complete));
            let send = |key| json!({"send": {"queue": queue, "payload": 1, "key": key, "on_conflict": "replace"}});
            operations.extend(self.names.map(send));
            operations.push(json!({"cancel": {"queue": queue, "key": self.names[0], "if_pending": true}}));
        }
        self.client.post("/v1/commit", json!({"operations": operations})).ok();
    }

    /// Tries to move every saga to its next revision, with a message for each, and says whether it won.
    fn step_every_saga(&self) -> bool {
        let steps = self.names.map(|name| {
            let send = json!({"send": {"queue": format!("steps-{name}"), "payload": self.round}});
            [send, json!({"saga": {"id": name, "revision": self.round}})]
        });
        let reply = self.client.post("/v1/commit", json!({"operations": steps.as_flattened()}));
        if reply.status != 200 {
            reply.problem(409, "revision_conflict");
        }
        reply.status == 200
    }

    /// The very same request as all the others.
    fn repeat_a_send(&self) -> Value {
        let client = self.client.with_header("Idempotency-Key", &format!("round-{}", self.round));
        client.post("/v1/queues/repeats/messages", json!({"messages": [{"payload": 1}]})).ok()
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn commits_and_batches_in_opposite_orders_from_both_servers_never_deadlock_and_each_has_one_effect() {
    let pair = Pair::start();
    let (forwards, backwards) = (["a", "b", "c"], ["c", "b", "a"]);

    for round in 0..ROUNDS {
        let callers = [(0, forwards), (1, backwards), (0, backwards), (1, forwards)];
        let callers = callers.map(|(server, names)| Caller { client: pair.http(server), round, names });
        let (batches, wins, repeats) = thread::scope(|scope| {
            let callers = callers.each_ref();
            let batches = callers.map(|caller| scope.spawn(|| caller.send_a_batch()));
            let changes = callers.map(|caller| scope.spawn(|| caller.change_every_queue()));
            let wins = callers.map(|caller| scope.spawn(|| caller.step_every_saga()));
            let repeats = callers.map(|caller| scope.spawn(|| caller.repeat_a_send()));
            join(changes);
            (join(batches), join(wins), join(repeats))
        });

        assert!(batches.iter().all(|ids| *ids == batches[0]), "{batches:?}");
        assert!(repeats.iter().all(|reply| *reply == repeats[0]), "{repeats:?}");
        assert_eq!(wins.into_iter().filter(|&has_won| has_won).count(), 1);
    }

    for (queue, each_round) in [("batches", 3), ("repeats", 1), ("steps-a", 1), ("steps-b", 1), ("steps-c", 1)] {
        let counts = &pair.http(0).get(&format!("/v1/queues/{queue}")).ok()["counts"];
        assert_eq!(counts["pending"], ROUNDS * each_round, "{queue}");
    }
    // A server repeats a round that deadlocked, so its callers would not notice.
    assert!(!pair.database.log().contains("deadlock detected"));
}

fn join<T>(threads: [thread::ScopedJoinHandle<'_, T>; 4]) -> [T; 4] {
    threads.map(|thread| thread.join().unwrap())
}
