//! A worker keeps its leases, and says so when it cannot.

use std::sync::Arc;
use std::time::Duration;

use erelong::{CancellationToken, Clock, Code, Delivery, Interval, Time, TimeSource, Worker};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use crate::support::{Running, Site, eventually, reports, soon};

/// A worker whose handlers report their message and then run until `finish`.
fn lingering(site: &Site, finish: &CancellationToken) -> (Worker<u64>, UnboundedReceiver<Delivery<u64>>) {
    let ((report, runs), finish) = (reports(), finish.clone());
    let worker = site.jobs.worker(move |message| {
        report(message);
        let finish = finish.clone();
        async move {
            finish.cancelled().await;
            Ok(())
        }
    });
    (worker, runs)
}

#[tokio::test]
async fn a_delay_longer_than_the_lease_gives_two_workers_one_delivery() {
    let site = Site::manual().await;
    site.jobs.configure().lease(Duration::from_hours(1)).await.unwrap();
    let id = site.jobs.send(&1).after(Duration::from_hours(6)).await.unwrap().id;
    let workers = [(); 2].map(|()| Running::start(site.jobs.worker(|_| async { Ok(()) }).until_empty()));
    eventually(async || site.leases() >= 2).await;

    for _ in 0..6 {
        site.erelong.advance_clock(Duration::from_hours(1)).await.unwrap();
    }
    let mut completed = 0;
    for worker in workers {
        completed += worker.result().await.unwrap().completed;
    }
    assert_eq!((completed, site.jobs.get(id).await.unwrap().attempts), (1, 1));
}

#[tokio::test]
async fn a_handler_that_runs_for_ten_lease_lengths_runs_once() {
    let site = Site::manual().await;
    let id = site.jobs.send(&1).await.unwrap().id;
    let finish = CancellationToken::new();
    let (worker, mut runs) = lingering(&site, &finish);
    let worker = Running::start(worker.lease(Duration::from_millis(100)).concurrency(2).until_empty());
    soon(runs.recv()).await.unwrap();

    for _ in 0..20 {
        let now = site.erelong.advance_clock(Duration::from_millis(50)).await.unwrap();
        let extended = Some(now + Interval::from_millis(100));
        eventually(async || site.jobs.get(id).await.unwrap().leased_until == extended).await;
    }
    finish.cancel();
    assert_eq!(worker.result().await.unwrap().completed, 1);
    assert_eq!((runs.len(), site.jobs.get(id).await.unwrap().attempts), (0, 1));
}

#[tokio::test]
async fn leases_are_extended_when_the_clocks_are_ten_years_apart() {
    #[derive(Debug)]
    struct Stopped(Time);

    impl TimeSource for Stopped {
        fn now(&self) -> Time {
            self.0
        }
    }

    let (now, decade) = (Time::from(std::time::SystemTime::now()), Duration::from_hours(87_600).into());
    for time in [now.saturating_sub(decade), now + decade] {
        let site = Site::new(Clock::Custom(Arc::new(Stopped(time)))).await;
        site.fill(1).await;
        let finish = CancellationToken::new();
        let started = Instant::now();
        let worker = Running::start(lingering(&site, &finish).0.lease(Duration::from_millis(300)));

        eventually(async || site.extensions() >= 2).await;
        assert!(started.elapsed() >= Duration::from_millis(200), "it extended too eagerly");
        finish.cancel();
        assert_eq!(worker.stop().await.completed, 1);
    }
}

#[tokio::test]
async fn a_worker_takes_the_queues_lease_but_at_least_a_second() {
    for (setting, taken) in [(Interval::from_secs(3600), 3600), (Interval::from_millis(1), 1)] {
        let site = Site::manual().await;
        site.jobs.configure().lease(setting).await.unwrap();
        site.fill(1).await;
        let (worker, mut runs) = lingering(&site, &CancellationToken::new());
        let _worker = Running::start(worker);

        let held = site.jobs.get(soon(runs.recv()).await.unwrap().id).await.unwrap();
        assert_eq!(held.leased_until, Some(held.created_at + Interval::from_secs(taken)));
    }
}

#[tokio::test]
async fn a_handler_is_told_when_its_message_is_cancelled() {
    let site = Site::manual().await;
    site.jobs.configure().lease(Duration::from_hours(1)).await.unwrap();
    site.fill(2).await;
    let finish = CancellationToken::new();
    let (worker, mut runs) = lingering(&site, &finish);
    let worker = Running::start(worker.concurrency(2));
    let (cancelled, other) = (soon(runs.recv()).await.unwrap(), soon(runs.recv()).await.unwrap());

    site.jobs.cancel(cancelled.id).force().await.unwrap();
    soon(cancelled.lease.lost()).await;
    assert!(!other.lease.is_lost());

    finish.cancel();
    let summary = worker.stop().await;
    assert_eq!((summary.completed, summary.lost), (1, 1));
}

#[tokio::test]
async fn a_handler_is_told_when_its_lease_lapsed_and_the_same_worker_took_the_message_again() {
    let site = Site::manual().await;
    site.fill(1).await;
    let finish = CancellationToken::new();
    let (worker, mut runs) = lingering(&site, &finish);
    let worker = Running::start(worker.lease(Duration::from_hours(1)).concurrency(2));
    let first = soon(runs.recv()).await.unwrap();

    site.erelong.advance_clock(Duration::from_hours(2)).await.unwrap();
    let second = soon(runs.recv()).await.unwrap();
    assert_eq!((first.lease.is_lost(), second.lease.is_lost(), second.attempts), (true, false, 2));

    finish.cancel();
    let summary = worker.stop().await;
    assert_eq!((summary.completed, summary.lost), (1, 1));
}

#[tokio::test]
async fn a_handler_is_told_when_the_store_is_away_for_a_whole_lease_and_may_still_finish() {
    let site = Site::manual().await;
    site.fill(1).await;
    let finish = CancellationToken::new();
    let (worker, mut runs) = lingering(&site, &finish);
    let worker = Running::start(worker.lease(Duration::from_millis(300)).until_empty());
    let run = soon(runs.recv()).await.unwrap();

    site.refuse(Some(Code::Unavailable));
    soon(run.lease.lost()).await;
    finish.cancel();
    site.refuse(None);
    assert_eq!(worker.result().await.unwrap().completed, 1);
}

#[tokio::test]
async fn work_that_a_handler_started_is_told_when_the_worker_is_dropped() {
    let site = Site::manual().await;
    site.fill(1).await;
    let (worker, mut runs) = lingering(&site, &CancellationToken::new());
    let worker = tokio::spawn(worker.run());
    let run = soon(runs.recv()).await.unwrap();

    worker.abort();
    soon(run.lease.lost()).await;
}
