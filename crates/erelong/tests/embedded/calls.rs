//! Each typed call and option reaches the store.

use std::time::Duration;

use erelong::{
    Backoff, ByKey, Code, Interval, OnConflict, Outcome, QueueKind, Rate, Selector, Settings, SettingsChange,
    Settlement, Status, Visibility,
};
use futures_util::TryStreamExt;

use crate::support::Site;

const HOUR: Interval = Interval::from_secs(3600);

#[tokio::test]
async fn a_send_carries_its_time_key_and_headers() {
    let Site { erelong, jobs, .. } = &Site::manual().await;
    let time = erelong.now().await.unwrap() + HOUR;
    let later = Some(time);

    let sent = jobs.send(&1).after(HOUR).key("one").header("tenant", "7").await.unwrap();
    let message = jobs.get(ByKey("one")).await.unwrap();
    assert_eq!((message.id, message.visible_after, &*message.headers["tenant"]), (sent.id, later, "7"));

    assert_eq!(jobs.send(&2).key("one").await.unwrap_err().code, Code::KeyConflict);
    assert_eq!(jobs.send(&2).key("one").on_conflict(OnConflict::Keep).await.unwrap().outcome, Outcome::Duplicate);
    assert_eq!(jobs.send(&3).at(time).await.unwrap().visible_after, later);
    assert!(jobs.send_batch(&[4, 5]).after(HOUR).await.unwrap().iter().all(|sent| sent.visible_after == later));

    let prepared = [jobs.message(&6).unwrap(), jobs.message(&7).unwrap().after(HOUR)];
    let sent = jobs.send_messages(prepared).await.unwrap();
    assert_eq!([sent[0].visible_after, sent[1].visible_after], [None, later]);
}

#[tokio::test]
async fn a_bad_option_names_itself_and_stores_nothing() {
    let Site { erelong, jobs, .. } = &Site::manual().await;
    assert!(erelong.queue::<u64>("no spaces").unwrap_err().detail.starts_with("queue: "));
    assert!(jobs.send(&1).key("").after(HOUR).await.unwrap_err().detail.starts_with("key: "));
    assert!(jobs.send(&1).idempotency_key("\n").await.unwrap_err().detail.starts_with("idempotency_key: "));
    assert!(jobs.cancel(ByKey("..")).await.unwrap_err().detail.starts_with("key: "));
    assert_eq!(jobs.send_batch(&[0; 1001]).await.unwrap_err().code, Code::InvalidRequest);
    assert_eq!(jobs.info().await.unwrap_err().code, Code::NotFound);
}

#[tokio::test]
async fn a_write_under_an_idempotency_key_has_one_effect() {
    let Site { jobs, .. } = &Site::manual().await;
    let first = jobs.send(&1).idempotency_key("order-1").await.unwrap();
    assert_eq!(jobs.send(&1).idempotency_key("order-1").await, Ok(first));
    assert_eq!(jobs.send(&2).idempotency_key("order-1").await.unwrap_err().code, Code::IdempotencyMismatch);
    for _ in 0..2 {
        assert_eq!(jobs.purge(Selector::status(Status::Ready)).idempotency_key("clean").await, Ok(1));
    }
}

#[tokio::test]
async fn leases_are_settled_by_hand() {
    let site = Site::manual().await;
    let (jobs, now) = (&site.jobs, site.erelong.now().await.unwrap());
    site.fill(5).await;
    let leased = jobs.lease(10).hold_for(Duration::from_mins(1)).await.unwrap();
    assert_eq!(leased[0].leased_until, Some(now + Duration::from_mins(1).into()));

    jobs.complete(&leased[0]).await.unwrap();
    jobs.fail(&leased[1], "busy").after(HOUR).await.unwrap();
    jobs.release(&leased[2]).after(HOUR).await.unwrap();
    jobs.dead_letter(&leased[3], "hopeless").await.unwrap();
    jobs.extend(&leased[4], HOUR).await.unwrap();
    site.erelong.advance_clock(Duration::from_mins(30)).await.unwrap();

    let all: Vec<_> = jobs.messages(Selector::default()).try_collect().await.unwrap();
    assert_eq!(
        Vec::from_iter(all.iter().map(|message| (message.status, message.attempts, message.last_error.as_deref()))),
        [
            (Status::Completed, 1, None),
            (Status::Scheduled, 1, Some("busy")),
            (Status::Scheduled, 0, None),
            (Status::Dead, 1, Some("hopeless")),
            (Status::Leased, 1, None),
        ]
    );

    assert_eq!(jobs.complete(&leased[3]).await.unwrap_err().code, Code::StaleLease);
    assert_eq!(jobs.complete(&all[4]).await.unwrap_err().code, Code::InvalidRequest);
    let complete = Vec::from_iter(leased[3..].iter().filter_map(|message| message.token.clone()));
    let settled = jobs.settle(Settlement { complete: complete.clone(), ..Settlement::default() }).await.unwrap();
    assert_eq!(settled.stale, complete[..1]);
}

#[tokio::test]
async fn messages_are_rescheduled_cancelled_redriven_and_purged() {
    let Site { jobs, .. } = &Site::manual().await;
    let id = jobs.send(&1).after(HOUR).await.unwrap().id;
    assert_eq!(jobs.reschedule(id, Visibility::Immediate).await.unwrap().status, Status::Ready);
    jobs.dead_letter(&jobs.lease(1).await.unwrap()[0], "no").await.unwrap();

    assert_eq!(jobs.redrive(Selector::default()).await.unwrap_err().code, Code::InvalidRequest);
    for call in [jobs.redrive(Selector::default()).all().dry_run(), jobs.redrive(Selector::ids([id]))] {
        assert_eq!(call.await, Ok(1));
    }
    jobs.lease(1).await.unwrap();
    assert_eq!(jobs.cancel(id).await.unwrap_err().code, Code::WrongStatus);
    assert_eq!(jobs.cancel(id).force().await.unwrap().status, Status::Cancelled);

    for call in [jobs.purge(Selector::ids([id])).dry_run(), jobs.purge(Selector::default()).all()] {
        assert_eq!(call.await, Ok(1));
    }
    jobs.delete().await.unwrap();
    assert_eq!(jobs.info().await.unwrap_err().code, Code::NotFound);
}

#[tokio::test]
async fn settings_change_only_where_given() {
    let Site { jobs, .. } = &Site::manual().await;
    let backoff = Backoff { jitter: 0.0, factor: 3.0, ..Backoff::default() };
    jobs.configure().kind(QueueKind::Outbox).lease(HOUR).max_pending(5).await.unwrap();
    let settings = jobs.configure().max_attempts(3).backoff(backoff).keep_finished(HOUR).await.unwrap().settings;
    assert_eq!((settings.kind, settings.lease, settings.max_pending), (QueueKind::Outbox, HOUR, Some(5)));
    assert_eq!((settings.max_attempts, settings.backoff, settings.keep_finished), (3, backoff, HOUR));

    let restore = SettingsChange { lease: Some(None), ..SettingsChange::default() };
    let settings = jobs.configure().change(restore).max_pending(None).await.unwrap().settings;
    assert_eq!((settings.lease, settings.max_pending, settings.max_attempts), (Settings::default().lease, None, 3));

    assert_eq!(jobs.configure().rate(2, HOUR).await.unwrap().settings.rate, Some(Rate { limit: 2, per: HOUR }));
    assert_eq!(jobs.configure().no_rate().await.unwrap().settings, settings);
}

#[tokio::test]
async fn the_stream_of_messages_crosses_pages() {
    let site = Site::manual().await;
    site.fill(250).await;
    let payloads = site.jobs.messages(Selector::default()).map_ok(|message| site.jobs.payload(&message).unwrap());
    assert_eq!(payloads.try_collect::<Vec<_>>().await.unwrap(), Vec::from_iter(0..250));
}
