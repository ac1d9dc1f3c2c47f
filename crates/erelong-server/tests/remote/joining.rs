//! Concurrent sends share requests, and nothing else. On one thread, sends made together are all waiting at once.

use std::future::IntoFuture;

use erelong::{Code, Payload, RemoteOptions, Result, Sent};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::proxy::Action;
use crate::{Site, eventually, patient, soon};

async fn together<C: IntoFuture>(calls: impl IntoIterator<Item = C>) -> Vec<C::Output> {
    soon(join_all(calls.into_iter().map(C::into_future))).await
}

fn codes(results: &[Result<Sent>]) -> Vec<Option<Code>> {
    results.iter().map(|result| result.as_ref().err().map(|error| error.code)).collect()
}

#[tokio::test]
async fn concurrent_sends_share_requests_and_each_gets_its_own_result() {
    let site = Site::new().await;
    let sent = together((0..2500).map(|number| site.jobs.send(&number))).await;
    let requests = site.proxy.requests().len();
    assert!((3..50).contains(&requests), "{requests} requests");

    let mut leased = Vec::new();
    for _ in 0..3 {
        leased.extend(site.jobs.lease(1000).await.unwrap());
    }
    assert_eq!(leased.len(), 2500);
    for message in leased {
        assert_eq!(sent[site.jobs.payload(&message).unwrap() as usize].as_ref().unwrap().id, message.id);
    }
}

#[tokio::test]
async fn small_batches_are_joined_and_stay_all_or_none() {
    let site = Site::new().await;
    site.jobs.send(&0).key("taken").await.unwrap();
    let message = |number| site.jobs.message(&number).unwrap();
    let batches = [
        vec![message(1), message(2)],
        vec![message(3), message(4).key("taken".parse().unwrap())],
        vec![message(5), message(6), message(7)],
    ];
    let results = together(batches.map(|batch| site.jobs.send_messages(batch))).await;

    assert_eq!((results[0].as_ref().unwrap().len(), results[2].as_ref().unwrap().len()), (2, 3));
    let error = results[1].as_ref().unwrap_err();
    assert!(error.code == Code::KeyConflict && error.detail.starts_with("messages[1]"), "{error}");
    assert_eq!(site.stored().await, 6);
}

#[tokio::test]
async fn joined_requests_hold_at_most_a_mebibyte() {
    let site = Site::new().await;
    let (blobs, payload) = (site.erelong.raw_queue("jobs").unwrap(), Payload::binary(vec![7; 300_000]));
    assert_eq!(codes(&together((0..14).map(|_| blobs.send(&payload))).await), [None; 14]);
    assert_eq!((site.proxy.requests().len(), site.stored().await), (7, 14));
}

#[tokio::test]
async fn a_bad_message_fails_only_its_caller() {
    let site = Site::new().await;
    site.jobs.send(&99).key("taken").await.unwrap();
    let results = together((0..20).map(|number| match number {
        3 => site.jobs.send(&number).key("taken"),
        // The client sees this fault itself. Only the server can see the next.
        7 => site.jobs.send(&number).key("erelong:mine"),
        12 => site.jobs.send(&number).after(std::time::Duration::from_hours(9000 * 8760)),
        _ => site.jobs.send(&number),
    }))
    .await;

    let mut expected = [None; 20];
    (expected[3], expected[7], expected[12]) =
        [Code::KeyConflict, Code::InvalidRequest, Code::InvalidRequest].map(Some).into();
    assert_eq!(codes(&results), expected);
    assert_eq!(site.stored().await, 1 + 17);
}

#[tokio::test]
async fn a_queue_with_some_room_takes_as_many_sends_as_fit() {
    let site = Site::new().await;
    site.jobs.configure().max_pending(7).await.unwrap();
    let mut codes = codes(&together((0..20).map(|number| site.jobs.send(&number))).await);
    codes.retain(Option::is_some);
    assert_eq!((codes, site.stored().await), (vec![Some(Code::QueueFull); 13], 7));
}

#[tokio::test]
async fn a_request_in_doubt_is_not_split_when_its_retry_is_refused() {
    let site = Site::with(patient(), |number| match number {
        0 => Action::DropReply,
        1 => Action::Answer("429 Full", r#"{"code": "queue_full", "detail": "the first try has not arrived yet"}"#),
        _ => Action::Forward,
    })
    .await;
    let results = together((0..10).map(|number| site.jobs.send(&number))).await;
    assert_eq!((codes(&results), site.stored().await), (vec![Some(Code::UnknownOutcome); 10], 10));
}

#[tokio::test]
async fn a_caller_that_gives_up_harms_no_other() {
    let gate = CancellationToken::new();
    let held = gate.clone();
    let site = Site::with(patient(), move |_| Action::Hold(held.clone())).await;
    let [first, second, third] = [1, 2, 3].map(|number| tokio::spawn(site.jobs.send(&number).into_future()));
    eventually(async || !site.proxy.requests().is_empty()).await;

    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    gate.cancel();
    assert!(soon(second).await.unwrap().is_ok() && soon(third).await.unwrap().is_ok());
    assert_eq!(site.proxy.requests().len(), 1);
}

#[tokio::test]
async fn requests_that_hang_do_not_hold_up_later_sends() {
    let site = Site::with(
        patient(),
        |number| if number < 2 { Action::Hold(CancellationToken::new()) } else { Action::Forward },
    )
    .await;
    for number in 1..=2 {
        tokio::spawn(site.jobs.send(&0).into_future());
        eventually(async || site.proxy.requests().len() == number).await;
    }
    soon(site.jobs.send(&3)).await.unwrap();
    assert_eq!(site.stored().await, 1);
}

#[tokio::test]
async fn sends_go_apart_under_their_own_idempotency_keys_or_when_joining_is_off() {
    let site = Site::new().await;
    together((0..10).map(|number| site.jobs.send(&number).idempotency_key(format!("send-{number}")))).await;
    assert_eq!((site.proxy.requests().len(), site.stored().await), (10, 10));

    let site = Site::with(RemoteOptions { join_sends: false, ..patient() }, |_| Action::Forward).await;
    together((0..10).map(|number| site.jobs.send(&number))).await;
    assert_eq!((site.proxy.requests().len(), site.stored().await), (10, 10));
}
