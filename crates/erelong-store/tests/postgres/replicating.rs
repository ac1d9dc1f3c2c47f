//! A database that is replicated, to standbys or logically.

use std::cell::Cell;

use erelong_core::Code;
use erelong_store::Store;
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_testbed::{Database, Postgres, Server};
use serde_json::json;

use crate::rig::{Calls, connect, eventually, ids, open, open_manual, sql_send};

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_publication_of_all_tables_stops_nothing() {
    let database = Database::create();
    database.sql("create publication everything for all tables");

    let store = open_manual(database.url()).await;
    let sent = store.send(json!({"payload": 1, "key": "k", "after": "1s"})).await;
    store.advance(1).await;

    assert_eq!(ids(&store.lease().await), [sent]);
    database.sql("delete from erelong.unreadable_arrivals");
}

/// The first send may be one whose own wait was cut short.
#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_repeated_send_is_acknowledged_only_once_a_synchronous_standby_has_it() {
    let server = Server::start(Postgres::default());
    let url = server.create_database("shop");
    let options = PostgresOptions { may_lead: false, ..PostgresOptions::default() };
    let (store, app) = (PostgresStore::open(&url, options).await.unwrap(), connect(&url).await);
    let require = |standby: &str| {
        let setting = format!("alter system set synchronous_standby_names = '{standby}'");
        server.sql("shop", &[&setting, "select pg_reload_conf()"]);
    };
    let first = store.send(json!({"payload": 1, "key": "k"})).await;

    for through_sql in [false, true] {
        // The setting takes a moment to reach every process, so the send is repeated until one is held up.
        require("absent");
        let is_held_up = Cell::new(false);
        let repeat = async {
            while !is_held_up.get() {
                match through_sql {
                    true => assert_eq!(sql_send(&app, "'1', key => 'k'").await, first),
                    false => assert_eq!(store.send(json!({"payload": 1, "key": "k"})).await, first),
                }
            }
        };
        let release = async {
            let waiting = "select count(*) from pg_stat_activity where wait_event = 'SyncRep'";
            eventually("a commit to wait", async || server.sql("shop", &[waiting]) != "0").await;
            is_held_up.set(true);
            require("");
        };
        tokio::join!(repeat, release);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_copy_without_its_sequence_is_refused_until_that_is_set() {
    let database = Database::create();
    let store = open(database.url()).await;
    let first = store.send(json!({"payload": 1})).await;
    // Its arrival makes the store take new numbers for its next send.
    let second = database.sql("select erelong.send('mail', '2')");
    assert_eq!(store.counts().await.ready, 2);
    let last = database.sql("select last_value from erelong.numbers");
    database.sql("alter sequence erelong.numbers restart");

    assert_eq!(store.try_send(json!([{"payload": 3}])).await.unwrap_err().code, Code::Unavailable);
    assert!(store.stopped().await.unwrap_err().detail.contains("setval"));
    database.sql("alter sequence erelong.numbers restart");
    let refusal = PostgresStore::open(database.url(), PostgresOptions::default()).await.err().unwrap();
    assert!(refusal.to_string().contains("setval"));

    database.sql(&format!("select setval('erelong.numbers', {last})"));
    let store = open(database.url()).await;
    let third = store.send(json!({"payload": 3})).await;
    assert_eq!(ids(&store.lease().await), [first, second, third]);
}
