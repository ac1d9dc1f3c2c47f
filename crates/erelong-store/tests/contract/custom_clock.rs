//! A program's own clock may jump either way without telling the store.

use std::sync::Arc;

use erelong_core::{Caller, Code, Command, Interval, Message, Query, Status, Time};
use erelong_store::{Clock, LocalStore, Store, TimeSource};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::direct::{execute, lease, open, send_after, wait_for_one};

const MINUTE: Interval = Interval::from_secs(60);

#[derive(Debug)]
struct Dial(Mutex<Time>);

impl TimeSource for Dial {
    fn now(&self) -> Time {
        *self.0.lock()
    }
}

impl Dial {
    fn turn_to(&self, minute: i64) {
        *self.0.lock() = Time::from_micros(minute * 60_000_000);
    }
}

fn store_at_minute(minute: i64) -> (TempDir, Arc<Dial>, LocalStore) {
    let (directory, dial) = (TempDir::new().unwrap(), Arc::new(Dial(Mutex::new(Time::MIN))));
    dial.turn_to(minute);
    let store = open(directory.path(), Clock::Custom(dial.clone())).unwrap();
    (directory, dial, store)
}

async fn lease_now(store: &LocalStore) -> Option<Message> {
    lease(store, MINUTE, Interval::ZERO).await.unwrap()
}

#[tokio::test]
async fn the_first_lease_after_a_jump_forward_finds_what_fell_due_or_lapsed() {
    let (_directory, dial, store) = store_at_minute(100);
    send_after(&store, MINUTE).await.unwrap();

    for attempt in 1..=3 {
        assert_eq!(lease_now(&store).await, None);
        dial.turn_to(100 + i64::from(attempt));
        assert_eq!(lease_now(&store).await.unwrap().attempts, attempt);
    }
    store.close().await.unwrap();
}

#[tokio::test]
async fn the_first_read_after_a_jump_shows_the_status_at_the_new_time() {
    let (_directory, dial, store) = store_at_minute(100);
    let id = send_after(&store, MINUTE).await.unwrap().id;

    for (minute, status) in [(101, Status::Ready), (100, Status::Scheduled)] {
        dial.turn_to(minute);
        let query = Query::Message { queue: "mail".parse().unwrap(), target: id.into() };
        let shown: Message = store.read(Caller::Owner, query).await.unwrap().try_into().unwrap();
        assert_eq!(shown.status, status);
    }
    store.close().await.unwrap();
}

#[tokio::test]
async fn a_waiter_notices_a_jump_forward() {
    let (_directory, dial, store) = store_at_minute(100);
    let sent = send_after(&store, Interval::from_secs(3600)).await.unwrap();

    let jump = async {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        dial.turn_to(160);
    };
    let (leased, ()) = tokio::join!(wait_for_one(&store, MINUTE), jump);

    assert_eq!(leased.id, sent.id);
    store.close().await.unwrap();
}

#[tokio::test]
async fn after_a_jump_back_nothing_future_is_leased_and_no_lease_is_stranded() {
    let (_directory, dial, store) = store_at_minute(100);
    let held = send_after(&store, Interval::ZERO).await.unwrap();
    send_after(&store, Interval::from_secs(3600)).await.unwrap();
    dial.turn_to(9000);
    assert_eq!(lease_now(&store).await.unwrap().id, held.id);

    dial.turn_to(100);
    assert_eq!(lease_now(&store).await, None);
    dial.turn_to(101);

    assert_eq!(lease_now(&store).await.unwrap().id, held.id);
    assert_eq!(lease_now(&store).await, None);
    store.close().await.unwrap();
}

#[tokio::test]
async fn what_would_be_kept_past_the_last_instant_is_removed_at_it() {
    let (_directory, dial, store) = store_at_minute(0);
    *dial.0.lock() = Time::MAX.saturating_sub(MINUTE);
    let (queue, id) = (|| "mail".parse().unwrap(), send_after(&store, Interval::ZERO).await.unwrap().id);
    execute(&store, Command::Cancel { queue: queue(), target: id.into(), force: false }).await.unwrap();

    *dial.0.lock() = Time::MAX;

    let shown = store.read(Caller::Owner, Query::Message { queue: queue(), target: id.into() }).await;
    assert_eq!(shown.unwrap_err().code, Code::NotFound);
}
