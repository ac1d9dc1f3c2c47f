//! The rows that a lease reads do not grow with what else the database holds, or with what it cannot yet forget.

use erelong_store::Store;
use erelong_store::postgres::PostgresStore;
use erelong_testbed::Database;
use serde_json::{Value, json};
use tokio_postgres::Client;

use crate::rig::{Calls, connect, eventually, open_manual, sql_send};

const CYCLES: i64 = 20;

async fn cycle(store: &PostgresStore, count: usize) {
    store.try_send(Value::Array(vec![json!({"payload": 1}); count])).await.unwrap();
    store.complete(&store.lease().await).await;
}

/// Counts what has been read from the tables of messages, once the stores' sessions have ended and reported it.
async fn rows_read(observer: &Client) -> i64 {
    let sessions = "select from pg_stat_activity where datname = current_database() and application_name = 'erelong'";
    eventually("the sessions to end", async || observer.query(sessions, &[]).await.unwrap().is_empty()).await;
    let sum = "select ((select sum(seq_tup_read) from pg_stat_user_tables where relname = any ($1)) \
        + (select sum(idx_tup_read) from pg_stat_user_indexes where relname = any ($1)))::bigint";
    observer.query_one(sum, &[&vec!["pages", "marks", "chunks", "tallies", "arrivals"]]).await.unwrap().get(0)
}

async fn rows_per_cycle(database: &Database) -> i64 {
    let observer = connect(database.url()).await;
    let before = rows_read(&observer).await;
    let store = open_manual(database.url()).await;
    for _ in 0..CYCLES {
        sql_send(&observer, "'1'").await;
        cycle(&store, 100).await;
    }
    store.close().await.unwrap();
    (rows_read(&observer).await - before) / CYCLES
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_cycle_reads_no_more_beside_future_and_finished_messages_and_an_old_snapshot() {
    let database = Database::create();
    open_manual(database.url()).await.close().await.unwrap();
    // The worst statistics: they say that every table is empty.
    database.sql("vacuum analyze");
    let when_empty = rows_per_cycle(&database).await;

    let old = connect(database.url()).await;
    old.batch_execute("begin isolation level repeatable read; select from erelong.store").await.unwrap();
    let store = open_manual(database.url()).await;
    for _ in 0..20 {
        store.try_send(Value::Array(vec![json!({"payload": 1, "after": "30 days"}); 1000])).await.unwrap();
        cycle(&store, 1000).await;
    }
    for _ in 0..200 {
        cycle(&store, 64).await;
    }
    store.close().await.unwrap();

    let when_full = rows_per_cycle(&database).await;
    assert!(when_empty > 0 && when_full < 2 * when_empty, "{when_full} rows a cycle, and {when_empty} when empty");
}
