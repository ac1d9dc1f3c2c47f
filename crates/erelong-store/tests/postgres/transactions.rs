//! Sends inside an application's transaction, however long that stays open and however it ends.

use std::time::Duration;

use erelong_core::{Code, Command, Interval, Outcome};
use erelong_store::postgres::SCHEMA;
use erelong_testbed::Database;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::rig::{Calls, PATIENCE, begin, connect, eventually, ids, mail, open, open_manual, sql_send};

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_rolled_back_send_never_appears_and_leaves_its_key_free() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, begin(database.url()).await);
    sql_send(&app, "'1', key => 'k'").await;
    app.batch_execute("rollback; begin").await.unwrap();
    let kept = sql_send(&app, "'2'").await;
    app.batch_execute("savepoint attempt").await.unwrap();
    sql_send(&app, "'3'").await;
    app.batch_execute("rollback to attempt; commit").await.unwrap();

    assert_eq!(ids(&store.lease().await), [kept]);
    assert_eq!(store.try_send(json!([{"payload": 4, "key": "k"}])).await.unwrap()[0].outcome, Outcome::Created);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn an_open_transaction_holds_up_no_other_message_and_its_late_commit_is_not_skipped() {
    let database = Database::create();
    let (store, slow, quick) =
        (open_manual(database.url()).await, begin(database.url()).await, connect(database.url()).await);
    // It is also the first to name the queue and the group.
    let late = sql_send(&slow, "'0', key => 'late', group_name => 'g'").await;

    for round in 0..3 {
        let by_sql = sql_send(&quick, &format!("'1', key => 'sql {round}', group_name => 'g'")).await;
        let by_store = store.send(json!({"payload": 2, "key": format!("store {round}")})).await;
        let leased = store.lease().await;
        assert_eq!(ids(&leased), [by_sql, by_store]);
        store.complete(&leased).await;
    }
    let later = store.send(json!({"payload": 3})).await;
    slow.batch_execute("commit").await.unwrap();

    assert_eq!(ids(&store.lease().await), [late, later]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn each_step_through_a_backlog_takes_the_earliest_of_a_group() {
    let database = Database::create();
    let quick = connect(database.url()).await;
    quick.batch_execute(SCHEMA).await.unwrap();
    // This transaction is numbered first, and sends last.
    let slow = begin(database.url()).await;
    slow.batch_execute("select pg_current_xact_id()").await.unwrap();
    let many = "select erelong.send('mail', n::text, group_name => 'g') from generate_series(1, 2100) n";
    quick.batch_execute(many).await.unwrap();
    sql_send(&slow, "'2101', group_name => 'g'").await;
    slow.batch_execute("commit").await.unwrap();

    let step = "select min(n), max(n) from erelong.take_arrivals('mail') a, \
        cast(convert_from(a.payload, 'UTF8') as integer) n";
    for expected in [(1, 2048), (2049, 2101)] {
        let taken = quick.query_one(step, &[]).await.unwrap();
        assert_eq!((taken.get::<_, i32>(0), taken.get::<_, i32>(1)), expected);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_send_of_a_key_that_an_open_transaction_holds_waits_alone_for_its_outcome() {
    let database = Database::create();
    let store = open_manual(database.url()).await;
    for (end, outcome) in [("commit", Outcome::Duplicate), ("rollback", Outcome::Created)] {
        let app = begin(database.url()).await;
        let first = sql_send(&app, &format!("'1', key => '{end}'")).await;

        let (same_key, ()) = tokio::join!(biased; store.try_send(json!([{"payload": 1, "key": end}])), async {
            let other = store.send(json!({"payload": 2, "key": format!("not {end}")})).await;
            assert_eq!(ids(&store.lease().await), [other]);
            app.batch_execute(end).await.unwrap();
        });

        let same_key = same_key.unwrap()[0];
        assert_eq!((same_key.outcome, same_key.id.to_string() == first), (outcome, end == "commit"));
        assert_eq!(ids(&store.lease().await), [same_key.id.to_string()]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_replacement_whose_message_is_leased_before_the_commit_becomes_a_new_message() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, begin(database.url()).await);
    let old = store.send(json!({"payload": "old", "key": "k"})).await;
    assert_eq!(sql_send(&app, r#"'"new"', key => 'k', on_conflict => 'replace'"#).await, old);

    let leased = store.lease().await;
    app.batch_execute("commit").await.unwrap();
    store.settle(json!({"release": [{"token": leased[0].token}]})).await;

    let payloads = [leased, store.lease().await].concat().into_iter().map(|it| it.payload.unwrap().decode().unwrap());
    assert_eq!(payloads.collect::<Vec<String>>(), ["old", "new"]);
    assert_eq!(store.counts().await.cancelled, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_queue_is_not_deleted_under_a_transaction_that_has_sent_to_it() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, begin(database.url()).await);
    store.configure(json!({})).await;
    let id = sql_send(&app, "'1'").await;

    let (deleted, ()) = tokio::join!(biased; store.run(Command::DeleteQueue { queue: mail() }), async {
        assert_eq!(store.lease().await, []);
        app.batch_execute("commit").await.unwrap();
    });

    assert_eq!(deleted.unwrap_err().code, Code::WrongStatus);
    assert_eq!(ids(&store.lease().await), [id]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_deferred_inbox_or_outbox_message_is_handled_when_it_is_due_and_not_before() {
    let database = Database::create();
    let store = open_manual(database.url()).await;
    for kind in ["inbox", "outbox"] {
        store.configure(json!({"kind": kind})).await;
        let app = begin(database.url()).await;
        let id = sql_send(&app, "'1', after => interval '10 minutes'").await;
        app.batch_execute("commit").await.unwrap();

        store.advance(599).await;
        assert_eq!((store.lease().await, store.counts().await.pending), (vec![], 1));
        store.advance(1).await;

        let leased = store.lease().await;
        assert_eq!(ids(&leased), [id]);
        assert_eq!(leased[0].visible_after, Some(leased[0].created_at + Interval::from_secs(600)));
        store.complete(&leased).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn after_counts_from_the_call_by_the_database_s_clock_and_the_commit_wakes_a_waiter() {
    let database = Database::create();
    let (store, app) = (open(database.url()).await, begin(database.url()).await);
    let (leased, before) = tokio::join!(store.lease_with(json!({"wait": "60s", "lease": "1h"})), async {
        sleep(Duration::from_millis(100)).await;
        let before = app.query_one("select erelong.micros(clock_timestamp())", &[]).await.unwrap().get::<_, i64>(0);
        sql_send(&app, "'1', after => interval '300 ms'").await;
        app.batch_execute("commit").await.unwrap();
        before
    });

    let (due, leased_at) =
        (leased[0].visible_after.unwrap(), leased[0].leased_until.unwrap().saturating_sub(Interval::from_secs(3600)));
    assert!(due.as_micros() >= before + 300_000 && leased_at >= due);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_waiter_that_misses_the_notification_still_gets_the_message() {
    let database = Database::create();
    let (store, app) = (open(database.url()).await, connect(database.url()).await);
    database.sql("create or replace function erelong.ring() returns void language plpgsql as 'begin end'");

    let (leased, id) = tokio::join!(biased; store.lease_with(json!({"wait": "60s"})), async {
        assert_eq!(store.lease().await, []);
        sql_send(&app, "'1'").await
    });

    assert_eq!(ids(&leased), [id]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn thousands_of_sends_in_one_transaction_are_absorbed_unasked_and_keep_their_order() {
    let database = Database::create();
    let (store, app) = (open(database.url()).await, connect(database.url()).await);
    app.batch_execute("select erelong.send('mail', n::text) from generate_series(0, 2499) n").await.unwrap();

    eventually("the arrivals to go", async || {
        app.query("select from erelong.arrivals limit 1", &[]).await.unwrap().is_empty()
    })
    .await;

    let mut leased = Vec::new();
    for _ in 0..3 {
        leased.extend(store.lease_with(json!({"max": 1000, "lease": "1h"})).await);
    }
    assert!(leased.iter().map(|it| it.payload.as_ref().unwrap().decode::<u32>().unwrap()).eq(0..2500));
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_server_that_freezes_while_it_listens_and_holds_every_lock_stops_no_send_and_loses_the_locks() {
    let database = Database::create();
    let (store, app, frozen) =
        (open(database.url()).await, connect(database.url()).await, connect(database.url()).await);
    frozen.batch_execute("listen erelong").await.unwrap();
    frozen.batch_execute("begin; select erelong.lock(true, true, true, '{}')").await.unwrap();

    // A send that waited for a lock at all would fail.
    app.batch_execute("set lock_timeout = '1ms'").await.unwrap();
    let id = sql_send(&app, "'1', key => 'k'").await;

    assert_eq!(ids(&timeout(PATIENCE, store.lease()).await.unwrap()), [id]);
    assert!(frozen.batch_execute("commit").await.is_err());
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_send_from_an_old_snapshot_must_be_retried_only_if_its_queue_was_deleted() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    let take_snapshot = "begin isolation level repeatable read; select 1";
    store.configure(json!({})).await;

    app.batch_execute(take_snapshot).await.unwrap();
    store.configure(json!({"max_attempts": 3})).await;
    sql_send(&app, "'1'").await;
    app.batch_execute("rollback").await.unwrap();

    app.batch_execute(take_snapshot).await.unwrap();
    store.run(Command::DeleteQueue { queue: mail() }).await.unwrap();
    let refusal = app.batch_execute("select erelong.send('mail', '2')").await.unwrap_err();
    assert_eq!(refusal.code().unwrap().code(), "40001");
}
