//! Opening, closing, clocks and payloads.

use std::sync::Arc;
use std::time::Duration;

use erelong::{Clock, Code, Erelong, Paging, Payload, RemoteOptions, Time, TimeSource};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::support::{Site, reports, work_off};

#[tokio::test]
async fn a_message_outlives_its_handle_and_a_directory_has_one_owner() {
    let directory = tempfile::tempdir().unwrap();
    let erelong = Erelong::open(&directory).await.unwrap();
    let jobs = erelong.queue::<u64>("jobs").unwrap();
    let sent = jobs.send(&7).after(Duration::from_hours(1)).await.unwrap();
    assert!(erelong.is_ready().await);
    assert!(Erelong::open(&directory).await.is_err());

    erelong.close().await.unwrap();
    assert!(!erelong.is_ready().await);
    assert_eq!(jobs.send(&8).await.unwrap_err().code, Code::Unavailable);

    let erelong = Erelong::open(&directory).await.unwrap();
    let jobs = erelong.queue::<u64>("jobs").unwrap();
    let message = jobs.get(sent.id).await.unwrap();
    assert_eq!((jobs.payload(&message), message.visible_after), (Ok(7), sent.visible_after));
    assert_eq!(erelong.queues(Paging::default()).await.unwrap().queues[0].counts.pending, 1);
}

#[tokio::test]
async fn the_manual_clock_moves_both_ways_and_once_under_a_key() {
    let Site { erelong, .. } = &Site::manual().await;
    let start = erelong.now().await.unwrap();
    let later = start + Duration::from_hours(1).into();
    for _ in 0..2 {
        assert_eq!(erelong.advance_clock(Duration::from_hours(1)).idempotency_key("tick").await, Ok(later));
    }
    assert_eq!(erelong.set_clock(start).await, Ok(start));
    assert_eq!(erelong.now().await, Ok(start));
}

#[tokio::test]
async fn a_program_can_supply_the_clock() {
    #[derive(Debug)]
    struct Dial(Mutex<Time>);

    impl TimeSource for Dial {
        fn now(&self) -> Time {
            *self.0.lock()
        }
    }

    let dial = Arc::new(Dial(Mutex::new("2001-01-01T00:00:00Z".parse().unwrap())));
    let site = Site::new(Clock::Custom(dial.clone())).await;
    let due: Time = "2001-01-02T00:00:00Z".parse().unwrap();
    site.jobs.send(&1).at(due).await.unwrap();
    assert!(site.jobs.lease(1).await.unwrap().is_empty());

    *dial.0.lock() = due;
    assert_eq!(site.jobs.lease(1).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_large_integer_keeps_its_digits_through_retry_and_redrive() {
    #[derive(Serialize, Deserialize)]
    struct Post {
        id: u64,
    }

    let site = Site::manual().await;
    let (typed, raw) = (site.erelong.queue::<Post>("posts").unwrap(), site.erelong.raw_queue("posts").unwrap());
    typed.configure().max_attempts(2).await.unwrap();
    typed.send(&Post { id: 1970670598291982290 }).await.unwrap();

    let (report, mut seen) = reports();
    let failing = typed.worker(move |message| {
        report(message.payload.id);
        async { Err(erelong::Failure::retry_after(Duration::ZERO, "again")) }
    });
    assert_eq!(work_off(failing).await.failed, 2);
    assert_eq!([seen.try_recv(), seen.try_recv()], [Ok(1970670598291982290); 2]);

    raw.redrive(Default::default()).all().await.unwrap();
    assert_eq!(raw.payload(&raw.lease(1).await.unwrap()[0]).unwrap().as_bytes(), br#"{"id":1970670598291982290}"#);
}

#[tokio::test]
async fn a_raw_queue_passes_payloads_on_as_they_are() {
    let site = Site::manual().await;
    let raw = site.erelong.raw_queue("raw").unwrap();
    let payloads = [Payload::json(r#"{"b": 1.50,  "a": "\u0000"}"#).unwrap(), Payload::binary(vec![0, 255, 13])];
    raw.send_batch(&payloads).await.unwrap();
    let leased = raw.lease(10).await.unwrap();
    assert_eq!(Vec::from_iter(leased.iter().map(|message| raw.payload(message).unwrap())), payloads);
}

#[test]
fn a_bad_address_key_or_option_is_refused_without_showing_secrets() {
    for url in [
        "",
        "localhost:7420",
        "ftp://host",
        "http://",
        "http://me:s3cret@host",
        "http://host/?key=s3cret",
        "http://host:99999",
    ] {
        let error = Erelong::connect(url, "key").unwrap_err();
        assert!(error.detail.starts_with("url: ") && !error.detail.contains("s3cret"), "{url}: {error}");
    }
    for key in ["", " \n", "s3cret\nHost: other"] {
        let error = Erelong::connect("http://127.0.0.1:1", key).unwrap_err();
        assert!(error.detail.starts_with("key: ") && !error.detail.contains("s3cret"), "{error}");
    }
    let too_patient = RemoteOptions { retry_deadline: Duration::from_hours(1), ..RemoteOptions::default() };
    let error = Erelong::connect_with("http://127.0.0.1:1", "key", too_patient).unwrap_err();
    assert_eq!(error.detail, "retry_deadline: 1h is out of range; give 0s to 10m");
}

#[test]
fn debug_does_not_show_the_key() {
    let jobs = Erelong::connect("http://[::1]:1/behind/a/proxy/", "s3cret").unwrap().queue::<u64>("jobs").unwrap();
    assert_eq!(format!("{jobs:?}"), r#"Queue("jobs", Erelong(http://[::1]:1/behind/a/proxy))"#);
    assert!(!format!("{:?} {:?}", jobs.send(&1), jobs.worker(|_| async { Ok(()) })).contains("s3cret"));
}
