//! Typed sagas, commits, and workers that commit.

use std::time::Duration;

use erelong::{ByKey, Code, Command, Interval, OperationResult, Paging, SagaFilter, SagaPhase};

use crate::support::{Running, Site, eventually, reports, soon, work_off};

const HOUR: Duration = Duration::from_hours(1);

#[tokio::test]
async fn a_typed_saga_is_stepped_by_compare_and_set_and_times_out() {
    let site = Site::manual().await;
    let carts = site.erelong.sagas::<Vec<u64>>();
    let nudge = site.jobs.timeout(&1).unwrap().after(HOUR).header("tenant", "7").not_final();
    let mut cart = carts.start("cart", &vec![]).timeout(nudge).await.unwrap();
    cart.state.push(u64::MAX);
    let cart = carts.update(&cart).await.unwrap();

    let now = site.erelong.advance_clock(HOUR).await.unwrap();
    assert_eq!(carts.update(&cart).await.unwrap_err().code, Code::RevisionConflict);
    carts.step("cart", 3).timeout(site.jobs.timeout(&2).unwrap().at(now + HOUR.into())).await.unwrap();
    site.erelong.advance_clock(HOUR).await.unwrap();

    let sent = site.jobs.lease(10).await.unwrap();
    assert_eq!(sent.iter().map(|sent| site.jobs.payload(sent).unwrap()).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(sent[0].headers["tenant"], "7");
    let cart = carts.get("cart").await.unwrap();
    assert_eq!((cart.phase, cart.state), (SagaPhase::TimedOut, vec![u64::MAX]));

    carts.start("kept", &vec![]).timeout(site.jobs.timeout(&3).unwrap().after(HOUR)).await.unwrap();
    let kept = carts.step("kept", 1).clear_timeout().await.unwrap();
    assert_eq!((kept.phase, kept.deadline), (SagaPhase::Waiting, None));
}

#[tokio::test]
async fn a_saga_whose_block_has_just_been_lifted_times_out_though_the_clock_is_set_back() {
    let site = Site::manual().await;
    let sagas = site.erelong.sagas::<()>();
    site.jobs.configure().max_pending(1).await.unwrap();
    site.fill(1).await;
    sagas.start("order", &()).timeout(site.jobs.timeout(&1).unwrap().after(HOUR)).await.unwrap();
    let deadline = site.erelong.advance_clock(HOUR).await.unwrap();
    site.erelong.advance_clock(HOUR).await.unwrap();

    site.jobs.lease(1).await.unwrap();
    site.erelong.set_clock(deadline).await.unwrap();

    assert_eq!(sagas.get("order").await.unwrap().phase, SagaPhase::TimedOut);
}

#[tokio::test]
async fn a_saga_of_another_type_can_be_listed_and_deleted_but_not_read() {
    let site = Site::manual().await;
    site.erelong.sagas::<String>().start("note", &"text".into()).await.unwrap();
    let numbers = site.erelong.sagas::<u32>();
    assert!(numbers.get("note").await.unwrap_err().detail.contains("cannot be decoded"));
    assert_eq!(numbers.list(SagaFilter::default(), Paging::default()).await.unwrap().sagas.len(), 1);
    assert_eq!(numbers.delete("note").await.unwrap().state.as_bytes(), b"\"text\"");
}

#[tokio::test]
async fn a_commit_joins_the_calls_that_it_is_given() {
    let site = Site::manual().await;
    let (jobs, sagas) = (&site.jobs, site.erelong.sagas::<()>());
    site.fill(1).await;
    let leased = jobs.lease(1).await.unwrap().remove(0);
    let commit = || {
        let commit = site.erelong.commit().and(jobs.complete(&leased)).and(jobs.send_batch(&[1, 2]));
        let commit = commit.and(jobs.send(&3).key("k")).and(jobs.cancel(ByKey("k")));
        commit
            .and(jobs.cancel(ByKey("unused")).if_pending())
            .and(sagas.start("s", &()))
            .and(sagas.step("s", 1).cancel())
    };
    let results = commit().idempotency_key("once").await.unwrap();
    assert_eq!((results.len(), &results[5]), (8, &OperationResult::Missing));
    assert_eq!(commit().idempotency_key("once").await, Ok(results));
    assert_eq!(commit().await.unwrap_err().code, Code::StaleLease);

    let counts = jobs.info().await.unwrap().counts;
    assert_eq!((counts.completed, counts.pending, counts.cancelled), (1, 2, 1));
    assert_eq!(sagas.get("s").await.unwrap().phase, SagaPhase::Cancelled);
}

#[tokio::test]
async fn a_call_that_cannot_be_part_of_a_commit_fails_it() {
    let (site, other) = (Site::manual().await, Site::manual().await);
    for (call, reason) in [
        (site.jobs.send(&2).key(""), "key"),
        (site.jobs.send(&2).idempotency_key("mine"), "idempotency_key"),
        (other.jobs.send(&2), "a commit cannot span handles"),
    ] {
        let error = site.erelong.commit().and(site.jobs.send(&1)).and(call).await.unwrap_err();
        assert!(error.detail.starts_with(&format!("operations[1]: {reason}")), "{error}");
    }
    assert_eq!(site.jobs.info().await.unwrap_err().code, Code::NotFound);
}

#[tokio::test]
async fn a_committed_message_is_not_settled_again() {
    let site = Site::manual().await;
    site.fill(50).await;
    let (erelong, out) = (site.erelong.clone(), site.erelong.queue::<u64>("out").unwrap());
    let sender = out.clone();
    let worker = site.jobs.commit_worker(move |message| {
        let commit = erelong.commit().and(sender.send(&message.payload));
        async { Ok(commit) }
    });
    let summary = work_off(worker.concurrency(4)).await;

    assert_eq!((summary.completed, summary.failed, summary.lost), (50, 0, 0));
    assert_eq!((site.jobs.info().await.unwrap().counts.completed, out.info().await.unwrap().counts.pending), (50, 50));
    assert_eq!(
        site.count(|command| matches!(command, Command::Settle { request, .. } if !request.complete.is_empty())),
        0
    );
}

#[tokio::test]
async fn handlers_that_collide_on_a_saga_are_retried_and_each_counts_once() {
    let site = Site::manual().await;
    let backoff = erelong::Backoff { initial: Interval::ZERO, ..Default::default() };
    site.jobs.configure().max_attempts(1000).backoff(backoff).await.unwrap();
    site.fill(40).await;
    let (erelong, sums) = (site.erelong.clone(), site.erelong.sagas::<u64>());
    sums.start("sum", &0).await.unwrap();

    let worker = site.jobs.commit_worker(move |message| {
        let (erelong, sums) = (erelong.clone(), erelong.sagas::<u64>());
        async move {
            let mut sum = sums.get("sum").await?;
            sum.state += message.payload;
            // The first attempt of one message is sure to collide.
            sum.revision += u64::from((message.payload, message.attempts) == (7, 1)) * 1000;
            Ok(erelong.commit().and(sums.update(&sum)))
        }
    });
    let summary = work_off(worker.concurrency(4)).await;

    let sum = sums.get("sum").await.unwrap();
    assert_eq!((sum.state, sum.revision, summary.completed), ((0..40).sum(), 41, 40));
    assert!(summary.failed > 0);
}

#[tokio::test]
async fn a_handler_that_lost_its_message_has_no_effect() {
    let site = Site::manual().await;
    let id = site.jobs.send(&1).await.unwrap().id;
    let (erelong, (report, mut started)) = (site.erelong.clone(), reports());
    let resume = erelong::CancellationToken::new();
    let resumed = resume.clone();
    let running = Running::start(site.jobs.commit_worker(move |_| {
        report(());
        let (commit, resumed) = (erelong.commit().and(erelong.sagas().start("effect", &())), resumed.clone());
        async move {
            resumed.cancelled().await;
            Ok(commit)
        }
    }));
    soon(started.recv()).await;
    site.jobs.cancel(id).force().await.unwrap();
    resume.cancel();
    eventually(async || site.count(|command| matches!(command, Command::Commit(_))) == 1).await;

    let summary = running.stop().await;
    assert_eq!((summary.completed, summary.lost), (0, 1));
    assert_eq!(site.erelong.sagas::<()>().get("effect").await.unwrap_err().code, Code::NotFound);
}
