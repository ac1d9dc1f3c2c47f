//! On the machine's clock, time passes with nobody to move it.

use std::time::SystemTime;

use erelong_core::{ClockMove, Code, Command, Interval, Time};
use erelong_store::{Clock, Store};
use tempfile::TempDir;

use crate::direct::{execute, open, send_after, wait_for_one};

const SHORT: Interval = Interval::from_millis(200);

#[tokio::test]
async fn a_waiter_gets_a_message_no_sooner_than_it_is_due_and_again_when_its_lease_lapses() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::System).unwrap();
    let sent = send_after(&store, SHORT).await.unwrap();

    let first = wait_for_one(&store, SHORT).await;
    assert!(Time::from(SystemTime::now()) >= sent.visible_after.unwrap());
    let second = wait_for_one(&store, SHORT).await;
    assert!(Time::from(SystemTime::now()) >= first.leased_until.unwrap());

    assert_eq!([(first.id, first.attempts), (second.id, second.attempts)], [(sent.id, 1), (sent.id, 2)]);
    store.close().await.unwrap();
}

#[tokio::test]
async fn a_message_sent_before_a_reopening_wakes_a_waiter() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::System).unwrap();
    let sent = send_after(&store, Interval::from_secs(1)).await.unwrap();
    store.close().await.unwrap();

    let store = open(directory.path(), Clock::System).unwrap();

    assert_eq!(wait_for_one(&store, SHORT).await.id, sent.id);
    store.close().await.unwrap();
}

#[tokio::test]
async fn a_waiter_is_woken_when_time_alone_lifts_a_limit() {
    for settings in [r#"{"rate": {"limit": 1, "per": "200ms"}}"#, r#"{"max_leased": 1}"#] {
        let directory = TempDir::new().unwrap();
        let store = open(directory.path(), Clock::System).unwrap();
        let request = erelong_core::json::parse(settings.as_bytes()).unwrap();
        execute(&store, Command::Configure { queue: "mail".parse().unwrap(), request }).await.unwrap();
        for _ in 0..2 {
            send_after(&store, Interval::ZERO).await.unwrap();
        }

        let first = wait_for_one(&store, SHORT).await;
        let second = wait_for_one(&store, SHORT).await;

        assert!(second.leased_until >= first.leased_until.map(|until| until + SHORT), "{settings}");
        store.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_real_clock_cannot_be_moved() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::System).unwrap();

    for clock_move in [ClockMove::Advance(SHORT), ClockMove::Set(Time::from_micros(0))] {
        assert_eq!(execute(&store, Command::MoveClock(clock_move)).await.unwrap_err().code, Code::InvalidRequest);
    }
    store.close().await.unwrap();
}
