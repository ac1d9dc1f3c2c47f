//! How much a worker takes, and in how many calls.

use std::sync::Arc;
use std::time::Duration;

use erelong::Command;
use tokio::sync::Barrier;

use crate::support::{Running, Site, eventually, reports, work_off};

#[tokio::test(flavor = "multi_thread")]
async fn quick_handlers_are_fed_in_large_batches_and_in_order() {
    const MESSAGES: u64 = 20_000;
    let site = Site::manual().await;
    site.fill(MESSAGES).await;
    let (report, mut runs) = reports();
    let worker = site.jobs.worker(move |message| {
        report(message.payload);
        async { Ok(()) }
    });
    assert_eq!(work_off(worker).await.completed, MESSAGES);

    let mut seen = Vec::new();
    runs.recv_many(&mut seen, usize::MAX).await;
    // What waits too long on a stalled machine is given back, and may be overtaken.
    if site.count(|command| matches!(command, Command::Settle { request, .. } if !request.release.is_empty())) > 0 {
        seen.sort_unstable();
    }
    assert!(seen.into_iter().eq(0..MESSAGES));
    let calls = site.count(|_| true);
    assert!(calls < MESSAGES as usize / 10, "{calls} calls");
}

#[tokio::test(flavor = "multi_thread")]
async fn several_workers_share_a_queue_and_run_each_message_once() {
    let site = Site::manual().await;
    site.fill(10_000).await;
    let (report, mut runs) = reports();
    let workers = [(1, 1), (7, 3), (64, 1), (2, 1000)].map(|(concurrency, size)| {
        let report = report.clone();
        let worker = site.jobs.batch_worker(size, move |batch| {
            assert!((1..=size).contains(&batch.len()));
            batch.iter().for_each(|message| report(message.payload));
            async {
                tokio::task::yield_now().await;
                Ok(())
            }
        });
        Running::start(worker.concurrency(concurrency).until_empty())
    });
    for worker in workers {
        assert_eq!(worker.result().await.unwrap().failed, 0);
    }

    let mut seen = Vec::new();
    runs.recv_many(&mut seen, usize::MAX).await;
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..10_000));
}

#[tokio::test]
async fn as_many_handlers_run_at_once_as_were_asked_for() {
    let site = Site::manual().await;
    site.fill(3000).await;
    let barrier = Arc::new(Barrier::new(1500));
    let worker = site.jobs.worker(move |_| {
        let barrier = barrier.clone();
        async move { Ok(_ = barrier.wait().await) }
    });
    assert_eq!(work_off(worker.concurrency(1500)).await.completed, 3000);
}

#[tokio::test]
async fn slow_handlers_take_only_what_they_can_start() {
    let site = Site::manual().await;
    site.fill(12).await;
    let worker = site.jobs.worker(|_| async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    });
    assert_eq!(work_off(worker.concurrency(3)).await.completed, 12);
    assert_eq!(site.count(|command| matches!(command, Command::Lease { request, .. } if request.max > 3)), 0);
}

#[tokio::test]
async fn what_was_leased_ahead_goes_back_when_a_handler_turns_slow() {
    let site = Site::manual().await;
    site.fill(3000).await;
    let _worker =
        Running::start(site.jobs.worker(|message| async move {
            if message.payload == 1000 { std::future::pending().await } else { Ok(()) }
        }));

    eventually(async || {
        let counts = site.jobs.info().await.unwrap().counts;
        counts.completed >= 1000 && counts.leased == 1
    })
    .await;
    assert!(site.jobs.lease(1000).await.unwrap().iter().all(|message| message.attempts == 1));
}
