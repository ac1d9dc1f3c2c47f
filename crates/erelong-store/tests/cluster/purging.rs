//! Purged payloads leave the disks of an idle cluster.

use std::fs;
use std::path::Path;
use std::time::Duration;

use erelong_core::{Caller, Command, Purge, Request};
use erelong_store::Store;

use crate::calls::{note, persist, send, sending, texts};
use crate::trio::{BRISK, Trio, assert_equal_rows, eventually};

const SECRET: &str = "q7Zx-93kd-Vb2m-secret";
const LOG_AGE: Duration = Duration::from_millis(500);

async fn with_a_short_lived_log() -> Trio {
    let mut trio = Trio::new(BRISK);
    trio.options.log_age = LOG_AGE;
    trio.open([1, 2, 3]).await;
    trio
}

/// What a running node removes meanwhile holds nothing.
fn holds_the_secret(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds_the_secret(&entry.path())),
        Err(_) if path.ends_with("ballast") => false,
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET)),
    }
}

/// Under no idempotency key, which would be stored too.
async fn send_the_secret(store: &dyn Store) {
    eventually("a send", async || store.execute(sending(note(SECRET), None)).await.ok()).await;
}

#[tokio::test]
async fn purged_payloads_leave_the_logs_and_rows_of_an_idle_cluster() {
    let mut trio = with_a_short_lived_log().await;
    let copies = |trio: &Trio| (1..=3).filter(|&id| holds_the_secret(&trio.directory(id))).count();
    send_the_secret(&*trio.nodes[&1]).await;
    assert_equal_rows(trio.nodes.values()).await;
    assert_eq!(copies(&trio), 3);

    let purge = Command::Purge { queue: "mail".parse().unwrap(), request: Purge { all: true, ..Purge::default() } };
    let purge = Request::new(Caller::Owner, purge, None).unwrap();
    persist(async || trio.nodes[&1].execute(purge.clone()).await).await;

    eventually("the payload to leave every disk", async || (copies(&trio) == 0).then_some(())).await;
    trio.nodes.clear();
    assert_eq!(copies(&trio), 0);
    trio.open([1, 2, 3]).await;
    send(&*trio.nodes[&2], "after").await;
    assert_eq!(texts(&*trio.nodes[&3]).await, ["after"]);
}

#[tokio::test]
async fn the_log_does_not_expire_while_a_node_that_needs_it_is_away() {
    let mut trio = with_a_short_lived_log().await;
    let away = trio.follower().await;
    assert_equal_rows(trio.nodes.values()).await;
    trio.close(away).await;
    send_the_secret(&**trio.nodes.values().next().unwrap()).await;

    tokio::time::sleep(4 * LOG_AGE).await;

    assert!(trio.nodes.keys().all(|&id| holds_the_secret(&trio.directory(id).join("log"))));
}
