//! What becomes of a message, by what its handler does.

use std::time::Duration;

use anyhow::Context;
use erelong::{Code, Failure, Message, Payload, Selector, Status};
use futures_util::TryStreamExt;

use crate::support::{Running, Site, eventually, reports, soon, work_off};

async fn all_messages(site: &Site) -> Vec<Message> {
    site.jobs.messages(Selector::default()).try_collect().await.unwrap()
}

async fn last_errors(site: &Site) -> Vec<String> {
    all_messages(site).await.into_iter().map(|message| message.last_error.unwrap_or_default()).collect()
}

async fn with_one_attempt() -> Site {
    let site = Site::manual().await;
    site.jobs.configure().max_attempts(1).await.unwrap();
    site
}

#[tokio::test]
async fn a_group_runs_in_order_through_a_retry_however_many_handlers_are_free() {
    let site = Site::manual().await;
    let expiry = site.erelong.now().await.unwrap() + Duration::from_hours(1).into();
    site.jobs.send_batch(&[1, 2]).group("g").await.unwrap();
    site.jobs.send(&3).group("g").expires_at(expiry).await.unwrap();
    assert!(site.jobs.send(&4).group("").await.unwrap_err().detail.starts_with("group"));
    let (report, mut runs) = reports();

    let worker = site.jobs.worker(move |message| {
        let fails = (message.payload, message.attempts) == (1, 1);
        assert_eq!(message.group.unwrap().as_str(), "g");
        report((message.payload, message.expires_at));
        async move { if fails { Err(Failure::retry_after(Duration::ZERO, "once")) } else { Ok(()) } }
    });
    work_off(worker.concurrency(8)).await;

    let runs: Vec<_> = std::iter::from_fn(|| runs.try_recv().ok()).collect();
    assert_eq!(runs, [(1, None), (1, None), (2, None), (3, Some(expiry))]);
}

#[tokio::test]
async fn a_message_is_not_run_before_it_is_due_and_then_once() {
    let site = Site::manual().await;
    let id = site.jobs.send(&7).after(Duration::from_hours(1)).key("k").header("a", "b").await.unwrap().id;
    let (report, mut runs) = reports();
    let worker = Running::start(
        site.jobs
            .worker(move |message| {
                report(message);
                async { Ok(()) }
            })
            .until_empty(),
    );

    site.erelong.advance_clock(Duration::from_mins(59)).await.unwrap();
    eventually(async || site.leases() > 0).await;
    assert!(runs.is_empty());
    assert_eq!(site.jobs.get(id).await.unwrap().status, Status::Scheduled);

    let now = site.erelong.advance_clock(Duration::from_mins(1)).await.unwrap();
    assert_eq!(worker.result().await.unwrap().completed, 1);
    let run = runs.recv().await.unwrap();
    assert_eq!((run.id, run.payload, run.attempts, run.visible_after), (id, 7, 1, Some(now)));
    assert_eq!((run.key.unwrap().as_str(), &*run.headers["a"]), ("k", "b"));
    assert!(runs.is_empty());
    assert_eq!(site.jobs.get(id).await.unwrap().status, Status::Completed);
}

#[tokio::test]
async fn an_undecodable_payload_or_a_panic_fails_only_its_message() {
    let site = with_one_attempt().await;
    let payloads = ["1", r#""two""#, "3", "4", "5"].map(|json| Payload::json(json).unwrap());
    site.erelong.raw_queue("jobs").unwrap().send_batch(&payloads).await.unwrap();

    let worker = site.jobs.worker(|message| {
        assert!(message.payload != 3, "before the future");
        async move { if message.payload == 4 { panic!("in the future of {}", message.payload) } else { Ok(()) } }
    });
    let summary = work_off(worker.concurrency(5)).await;

    assert_eq!((summary.completed, summary.failed), (2, 3));
    let errors = last_errors(&site).await;
    assert!(errors[1].starts_with("the payload cannot be decoded: invalid type: string"), "{errors:?}");
    assert_eq!(
        errors[2..],
        ["the handler panicked: before the future", "the handler panicked: in the future of 4", ""]
    );
}

#[tokio::test]
async fn a_handler_retries_gives_up_or_snoozes() {
    let site = Site::manual().await;
    site.fill(5).await;
    let now = site.erelong.now().await.unwrap();
    let worker = Running::start(site.jobs.worker(|message| async move {
        match message.payload {
            0 => Ok(_ = "x".parse::<u8>().context("reading the count")?),
            1 => Err(Failure::retry_after(Duration::from_hours(2), "rate limited")),
            2 => Err(Failure::give_up("no such user")),
            3 => Err(Failure::snooze(Duration::from_hours(2))),
            _ => Err(Failure::snooze(Duration::MAX)),
        }
    }));
    eventually(async || site.jobs.info().await.unwrap().counts.scheduled == 4).await;
    let summary = worker.stop().await;

    assert_eq!((summary.failed, summary.given_up, summary.snoozed), (2, 1, 2));
    let errors = last_errors(&site).await;
    assert_eq!(errors, ["reading the count: invalid digit found in string", "rate limited", "no such user", "", ""]);
    let messages = all_messages(&site).await;
    assert_eq!(Vec::from_iter(messages.iter().map(|message| message.attempts)), [1, 1, 1, 0, 0]);
    assert_eq!(messages[2].status, Status::Dead);
    assert_eq!([messages[1].visible_after, messages[3].visible_after], [Some(now + Duration::from_hours(2).into()); 2]);
}

#[tokio::test]
async fn a_batch_ends_as_one_or_message_by_message() {
    let site = with_one_attempt().await;
    site.fill(12).await;
    site.erelong.raw_queue("jobs").unwrap().send(&Payload::binary("?")).await.unwrap();
    let worker = site.jobs.batch_worker(3, |batch| async move {
        match batch[0].payload {
            0 => Ok(vec![Ok(()), Err(Failure::retry("only this")), Ok(())]),
            3 => Err(Failure::give_up("all")),
            6 => Ok(vec![Ok(())]),
            _ => Ok(vec![Ok(()); batch.len()]),
        }
    });
    let summary = work_off(worker.prefetch_max(0)).await;

    assert_eq!((summary.completed, summary.failed, summary.given_up), (5, 5, 3));
    let errors = last_errors(&site).await;
    assert_eq!(errors[..6], ["", "only this", "", "all", "all", "all"]);
    assert_eq!(errors[6..9], ["the handler returned 1 results for 3 messages; return one for each"; 3]);
    assert!(errors[12].starts_with("the payload cannot be decoded"));
}

#[tokio::test]
async fn a_worker_that_could_do_nothing_is_refused() {
    let Site { jobs, .. } = &Site::manual().await;
    let idle = || jobs.worker(|_| async { Ok(()) });
    for (worker, field) in [
        (idle().concurrency(0), "concurrency: "),
        (idle().lease(Duration::ZERO), "lease: "),
        (jobs.batch_worker(0, |_| async { Ok(()) }), "size: "),
    ] {
        let error = soon(worker.run()).await.unwrap_err();
        assert!(error.code == Code::InvalidRequest && error.detail.starts_with(field), "{error}");
    }
}
