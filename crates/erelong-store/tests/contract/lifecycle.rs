//! Opening and closing, as the `Store` trait describes them.

use erelong_core::{Caller, Code, Interval, Query};
use erelong_store::{Clock, Store};
use futures_util::FutureExt;
use tempfile::TempDir;

use crate::direct::{lease, open, send_after, wait_for_one};

const MINUTE: Interval = Interval::from_secs(60);

#[tokio::test]
async fn a_directory_refuses_the_other_kind_of_clock() {
    for (own, other) in [(Clock::Manual, Clock::System), (Clock::System, Clock::Manual)] {
        let directory = TempDir::new().unwrap();
        open(directory.path(), own.clone()).unwrap().close().await.unwrap();

        let error = open(directory.path(), other).map(drop).unwrap_err();

        assert!(error.to_string().contains("clock"), "{error}");
        open(directory.path(), own).unwrap().close().await.unwrap();
    }
}

#[tokio::test]
async fn closing_ends_a_wait_empty_and_refuses_later_calls() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::Manual).unwrap();
    let mut waiting = Box::pin(lease(&store, MINUTE, MINUTE));
    assert_eq!((&mut waiting).now_or_never(), None);
    assert!(store.is_ready());

    assert_eq!(tokio::join!(waiting, store.close()), (Ok(None), Ok(())));

    assert!(!store.is_ready());
    assert_eq!(store.stopped().await, Ok(()));
    assert_eq!(send_after(&store, MINUTE).await.unwrap_err().code, Code::Unavailable);
    assert_eq!(store.read(Caller::Owner, Query::Clock).await.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn a_message_leased_for_a_call_that_is_then_dropped_is_released() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::Manual).unwrap();
    let mut never_polled_again = Box::pin(lease(&store, MINUTE, MINUTE));
    assert_eq!((&mut never_polled_again).now_or_never(), None);
    let sent = send_after(&store, Interval::ZERO).await.unwrap();
    // One more commit, so that the store has had its chance to serve the waiter.
    send_after(&store, MINUTE).await.unwrap();

    drop(never_polled_again);

    let leased = wait_for_one(&store, MINUTE).await;
    assert_eq!((leased.id, leased.attempts), (sent.id, 1));
    store.close().await.unwrap();
}

#[tokio::test]
async fn a_lease_that_nobody_polls_does_not_keep_the_store_from_closing() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::Manual).unwrap();
    let mut neglected = Box::pin(lease(&store, MINUTE, MINUTE));
    assert_eq!((&mut neglected).now_or_never(), None);
    send_after(&store, Interval::ZERO).await.unwrap();

    assert_eq!(store.close().await, Ok(()));

    assert_eq!(neglected.await.unwrap_err().code, Code::UnknownOutcome);
}
