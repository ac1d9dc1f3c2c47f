//! Creating the schema, and refusing one that is not this release's.

use erelong_core::Code;
use erelong_store::Store;
use erelong_store::postgres::{PostgresOptions, PostgresStore, SCHEMA};
use erelong_testbed::Database;
use futures_util::future::join_all;
use serde_json::json;

use crate::rig::{Calls, connect, ids, open, open_manual};

async fn refusal(url: &str) -> String {
    PostgresStore::open(url, PostgresOptions::default()).await.err().expect("the store is refused").to_string()
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn servers_that_start_at_once_share_one_store_whatever_the_database_s_isolation() {
    let database = Database::create();
    database.sql(&format!("alter database {} set default_transaction_isolation = serializable", database.name()));

    let stores = join_all([(); 5].map(|()| open(database.url()))).await;

    let mut sent = join_all(stores.iter().map(|store| store.send(json!({"payload": 1})))).await;
    sent.sort();
    assert_eq!(ids(&stores[0].lease().await), sent);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_role_that_may_create_no_schema_uses_one_that_an_administrator_made_for_it() {
    let database = Database::create();
    let role = format!("{}_server", database.name());
    database.sql(&format!("create role {role} login"));
    let url = database.server().url(&role, database.name());
    assert!(refusal(&url).await.contains("--print-schema"));

    database.sql(&format!("create schema erelong authorization {role}"));
    connect(&url).await.batch_execute(SCHEMA).await.unwrap();

    let store = open(&url).await;
    assert_eq!([store.send(json!({"payload": 1})).await], *ids(&store.lease().await));
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_schema_that_fails_for_another_reason_is_not_blamed_on_the_role() {
    let database = Database::create();
    database.sql(&format!("alter database {} set default_transaction_read_only = on", database.name()));

    let refusal = refusal(database.url()).await;

    assert!(refusal.contains("read-only") && !refusal.contains("--print-schema"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn another_format_or_program_or_kind_of_clock_is_refused_before_anything_changes() {
    let database = Database::create();
    open_manual(database.url()).await.close().await.unwrap();
    assert!(refusal(database.url()).await.contains("manual clock"));

    let leader = database.sql("select xmin, * from erelong.leader");
    for (change, expected) in [
        ("update erelong.store set reader_contract = 2", "reader contract 2"),
        ("alter table erelong.store drop reader_contract", "reader contract 0"),
        ("update erelong.store set format_epoch = 0", "format epoch 0"),
        ("update erelong.store set magic = 'other'", "not an Erelong store"),
        ("alter table erelong.store rename to other", "not an Erelong store"),
    ] {
        database.sql(change);
        let refusal = refusal(database.url()).await;
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(database.sql("select xmin, * from erelong.leader"), leader);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_running_store_stops_once_its_schema_is_converted() {
    let database = Database::create();
    let store = open(database.url()).await;

    database.sql("update erelong.store set reader_contract = 2");

    assert_eq!(store.try_send(json!([{"payload": 1}])).await.unwrap_err().code, Code::Unavailable);
    assert!(store.stopped().await.unwrap_err().detail.contains("reader contract 2"));
    assert_eq!(database.sql("select count(*) from erelong.queues"), "0");
}
