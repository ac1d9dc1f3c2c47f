//! No flood keeps another call out.

use std::cell::Cell;

use erelong_core::{Command, NewMessage, Payload, SendRequest};
use erelong_testbed::Database;
use futures_util::future::{join, join_all};
use serde_json::json;

use crate::rig::{Calls, open};

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_lease_does_not_wait_for_a_line_of_sends_that_each_fill_a_round() {
    const SENDS: usize = 6;
    let database = Database::create();
    let store = open(database.url()).await;
    store.send(json!({"payload": 1})).await;
    let message = NewMessage::new(Payload::from_stored(vec![0; 1 << 20].into(), false));
    let heavy = Command::Send { queue: "bulk".parse().unwrap(), request: SendRequest { messages: vec![message; 5] } };
    let stored = Cell::new(0);

    let sends = (0..SENDS).map(|_| async {
        store.run(heavy.clone()).await.unwrap();
        stored.update(|count| count + 1);
    });
    let lease = async { (store.lease().await.len(), stored.get()) };
    let (_, (leased, stored_by_then)) = join(join_all(sends), lease).await;

    assert_eq!(leased, 1);
    assert!(stored_by_then < SENDS - 1, "the lease waited for {stored_by_then} sends");
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn light_sends_that_fill_every_round_do_not_keep_a_heavy_one_out() {
    const EACH: usize = 12;
    let database = Database::create();
    let store = open(database.url()).await;
    let send = |queue: &str, count| {
        let messages = vec![NewMessage::new(Payload::from_stored(vec![0; 3100].into(), false)); count];
        store.run(Command::Send { queue: queue.parse().unwrap(), request: SendRequest { messages } })
    };
    let is_stored = Cell::new(false);

    // Enough that some always wait while the others are being answered.
    let light = (0..48).map(|sender| {
        let (queue, is_stored) = (format!("light-{}", sender % 4), &is_stored);
        async move {
            for _ in 0..EACH {
                if is_stored.get() {
                    return true;
                }
                send(&queue, 21).await.unwrap();
            }
            false
        }
    });
    let heavy = async {
        send("heavy", 100).await.unwrap();
        is_stored.set(true);
    };
    let (saw_it_stored, ()) = join(join_all(light), heavy).await;

    assert_eq!(saw_it_stored, [true; 48]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn heavy_leases_get_their_messages_among_light_rounds() {
    let database = Database::create();
    let store = open(database.url()).await;
    let payload = "x".repeat(100_000);

    let leases = join_all((0..8).map(|_| store.lease_with(json!({"max": 1, "wait": "1m"}))));
    let sends = async {
        for _ in 0..8 {
            store.send(json!({"payload": payload, "after": "100ms"})).await;
        }
    };
    let (leased, ()) = join(leases, sends).await;

    let order: Vec<_> = leased.iter().map(|messages| (messages[0].id, messages[0].attempts)).collect();
    assert!(order.is_sorted_by(|one, next| one.0.to_string() < next.0.to_string()), "{order:?}");
    assert!(order.iter().all(|&(_, attempts)| attempts == 1), "{order:?}");
}
