//! A write has one effect however often it is tried, and its error says what is known.

use std::time::{Duration, Instant};

use erelong::{Code, RemoteOptions, Selector};
use tokio_util::sync::CancellationToken;

use crate::proxy::Action;
use crate::{Site, patient, soon};

const OVERLOADED: &str = r#"{"status": 429, "code": "overloaded", "detail": "slow down"}"#;
const UNAVAILABLE: &str = r#"{"status": 503, "code": "unavailable", "detail": "starting"}"#;

fn hasty() -> RemoteOptions {
    RemoteOptions { retry_deadline: Duration::from_millis(300), ..patient() }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_has_one_effect() {
    for join_sends in [true, false] {
        let plan = |number| if number % 3 == 2 { Action::Forward } else { Action::DropReply };
        let site = Site::with(RemoteOptions { join_sends, ..patient() }, plan).await;
        soon(site.jobs.send(&1)).await.unwrap();
        assert_eq!(site.stored().await, 1);
        assert_eq!(soon(site.jobs.purge(Selector::default()).all()).await, Ok(1));

        let requests = site.proxy.requests();
        let mut keys = Vec::from_iter(requests.iter().map(|request| request.header("idempotency-key").unwrap()));
        assert_eq!(keys.len(), 6);
        keys.dedup();
        assert_eq!(keys.len(), 2);
    }
}

#[tokio::test]
async fn a_request_that_hangs_is_tried_again_and_its_late_arrival_does_nothing() {
    let gate = CancellationToken::new();
    let held = gate.clone();
    let options = RemoteOptions { request_timeout: Duration::from_secs(1), ..patient() };
    let site =
        Site::with(options, move |number| if number == 0 { Action::Hold(held.clone()) } else { Action::Forward }).await;
    soon(site.jobs.send(&1)).await.unwrap();

    gate.cancel();
    crate::eventually(async || site.proxy.connections().1 > 0).await;
    assert_eq!(site.stored().await, 1);
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let busy = || Action::Answer("429 Too Many Requests\r\nretry-after: 1", OVERLOADED);
    let site = Site::with(patient(), move |number| if number == 0 { busy() } else { Action::Forward }).await;
    let started = Instant::now();
    soon(site.jobs.send(&1)).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(1));

    let site = Site::with(hasty(), move |_| busy()).await;
    assert_eq!(soon(site.jobs.send(&1)).await, Err(Code::Overloaded.because("slow down")));
    assert_eq!(site.proxy.requests().len(), 1);
}

#[tokio::test]
async fn a_write_that_was_never_applied_is_unavailable() {
    let site = Site::with(hasty(), |_| Action::Answer("503 Service Unavailable", UNAVAILABLE)).await;
    assert_eq!(soon(site.jobs.send(&1)).await.unwrap_err().code, Code::Unavailable);

    // The port stays bound, so that no other test's server takes it, but nothing listens.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let erelong = erelong::Erelong::connect_with(&url, "key", hasty()).unwrap();
    let error = soon(erelong.queue("jobs").unwrap().send(&1)).await.unwrap_err();
    assert!(error.code == Code::Unavailable && error.detail.starts_with(&format!("cannot reach {url}")), "{error}");
    assert!(!erelong.is_ready().await);
}

#[tokio::test]
async fn a_write_that_may_have_been_applied_stays_in_doubt_whatever_later_tries_meet() {
    // The last is what some proxies say while a server restarts.
    let answers = [("503 Away", UNAVAILABLE), ("429 Busy", OVERLOADED), ("401 No", ""), ("404 Not Found", "<html>")];
    for (status, body) in answers {
        let site = Site::with(
            hasty(),
            move |number| if number == 0 { Action::DropReply } else { Action::Answer(status, body) },
        )
        .await;
        assert_eq!(soon(site.jobs.send(&1)).await.unwrap_err().code, Code::UnknownOutcome);
        assert_eq!(site.stored().await, 1);
    }
}

#[tokio::test]
async fn a_read_is_never_in_doubt() {
    let site = Site::with(hasty(), |_| Action::DropReply).await;
    assert_eq!(soon(site.erelong.now()).await.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn an_answer_from_something_else_is_not_taken_for_the_servers() {
    for (status, code) in [
        ("502 Bad Gateway", Code::UnknownOutcome),
        ("200 OK", Code::UnknownOutcome),
        ("404 Not Found", Code::InvalidRequest),
        ("308 Moved\r\nlocation: /elsewhere", Code::InvalidRequest),
    ] {
        let site = Site::with(hasty(), move |_| Action::Answer(status, "<html>")).await;
        assert_eq!(soon(site.jobs.send(&1)).await.unwrap_err().code, code, "{status}");
    }
}
