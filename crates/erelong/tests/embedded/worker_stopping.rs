//! Draining, and what ends a worker or does not.

use std::future::pending;
use std::time::Duration;

use erelong::{CancellationToken, Code, Selector, Status};
use futures_util::TryStreamExt;

use crate::support::{Running, Site, eventually, reports, soon, work_off};

#[tokio::test]
async fn a_stop_finishes_running_handlers_and_releases_the_rest() {
    let site = Site::manual().await;
    site.fill(3000).await;
    let ((report, mut reached), finish) = (reports(), CancellationToken::new());
    let finished = finish.clone();
    let worker = Running::start(site.jobs.worker(move |message| {
        let (report, finished) = (report.clone(), finished.clone());
        async move {
            if message.payload == 1000 {
                report(message.id);
                finished.cancelled().await;
            }
            Ok(())
        }
    }));
    let running = soon(reached.recv()).await.unwrap();

    worker.stop.cancel();
    eventually(async || site.jobs.info().await.unwrap().counts.leased == 1).await;
    finish.cancel();
    let summary = worker.result().await.unwrap();

    assert_eq!(site.jobs.get(running).await.unwrap().status, Status::Completed);
    let ready: Vec<_> = site.jobs.messages(Selector::status(Status::Ready)).try_collect().await.unwrap();
    assert_eq!(summary.completed + ready.len() as u64, 3000);
    assert!(!ready.is_empty() && ready.iter().all(|message| message.attempts == 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_in_full_flow_leaves_nothing_leased() {
    let site = Site::manual().await;
    site.fill(10_000).await;
    let mut completed = 0;
    for stop_at in [1, 30, 700, 2000] {
        let stop = CancellationToken::new();
        let stopper = stop.clone();
        let worker = site.jobs.worker(move |message| {
            if message.payload >= completed + stop_at {
                stopper.cancel();
            }
            async { Ok(()) }
        });
        completed +=
            soon(worker.concurrency(8).until(stop.cancelled_owned()).until_empty().run()).await.unwrap().completed;
        let counts = site.jobs.info().await.unwrap().counts;
        assert_eq!((counts.leased, counts.completed), (0, completed));
    }
}

#[tokio::test]
async fn a_handler_that_outlasts_the_drain_is_dropped_and_its_attempt_fails() {
    let site = Site::manual().await;
    site.fill(1).await;
    let (report, mut runs) = reports();
    let worker = site.jobs.worker(move |message| {
        let dropped = CancellationToken::new();
        report((message, dropped.clone()));
        async move {
            let _guard = dropped.drop_guard();
            pending().await
        }
    });
    let worker = Running::start(worker.drain_timeout(Duration::from_millis(50)));
    let (run, dropped) = soon(runs.recv()).await.unwrap();

    assert_eq!(worker.stop().await.failed, 1);
    assert!(run.lease.is_lost() && dropped.is_cancelled());
    let message = site.jobs.get(run.id).await.unwrap();
    assert_eq!(message.status, Status::Ready);
    assert_eq!(message.last_error.unwrap(), "the worker stopped before the handler finished");
}

#[tokio::test]
async fn a_drain_that_cannot_reach_the_store_ends_and_says_so() {
    let site = Site::manual().await;
    site.fill(1).await;
    let (report, mut runs) = reports();
    let worker = site.jobs.worker(move |_| {
        report(());
        pending()
    });
    let worker = Running::start(worker.drain_timeout(Duration::ZERO));
    soon(runs.recv()).await.unwrap();

    site.refuse(Some(Code::Unavailable));
    worker.stop.cancel();
    assert_eq!(worker.result().await.unwrap_err().code, Code::UnknownOutcome);
}

#[tokio::test]
async fn until_empty_waits_for_other_workers_leases_but_not_for_a_queue_to_exist() {
    let site = Site::manual().await;
    let worker = || site.jobs.worker(|_| async { Ok(()) });
    assert_eq!(work_off(worker()).await.completed, 0);

    site.fill(1).await;
    let elsewhere = site.jobs.lease(1).await.unwrap();
    let leases = site.leases();
    let worker = Running::start(worker().until_empty());
    eventually(async || site.leases() > leases).await;
    site.jobs.release(&elsewhere[0]).await.unwrap();
    assert_eq!(worker.result().await.unwrap().completed, 1);
}

#[tokio::test]
async fn a_worker_waits_out_passing_errors() {
    for code in [Code::Unavailable, Code::Overloaded, Code::UnknownOutcome, Code::StorageFull] {
        let site = Site::manual().await;
        site.fill(1).await;
        site.refuse(Some(code));
        let worker = Running::start(site.jobs.worker(|_| async { Ok(()) }).until_empty());
        eventually(async || site.leases() >= 3).await;
        site.refuse(None);
        assert_eq!(worker.result().await.unwrap().completed, 1);
    }
}

#[tokio::test]
async fn a_worker_returns_an_error_that_waiting_cannot_mend() {
    let site = Site::manual().await;
    site.refuse(Some(Code::Forbidden));
    assert_eq!(soon(site.jobs.worker(|_| async { Ok(()) }).run()).await.unwrap_err().code, Code::Forbidden);
}

#[tokio::test]
async fn closing_the_handle_ends_a_worker() {
    let site = Site::manual().await;
    let worker = Running::start(site.jobs.worker(|_| async { Ok(()) }));
    eventually(async || site.leases() > 0).await;
    site.erelong.close().await.unwrap();
    assert_eq!(worker.result().await.unwrap_err().code, Code::Unavailable);
}
