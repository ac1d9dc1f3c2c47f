//! A flood of sends makes no lease late.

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
