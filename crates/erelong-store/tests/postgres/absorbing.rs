//! What an application has committed takes effect, whatever else is in the way.

use erelong_core::{Command, Outcome};
use erelong_store::postgres::SCHEMA;
use erelong_testbed::Database;
use serde_json::json;

use crate::rig::{Calls, begin, body, connect, eventually, ids, mail, open_manual, sql_send};

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_replacement_keeps_its_place_while_an_open_transaction_holds_its_key() {
    let database = Database::create();
    let (store, app, slow) =
        (open_manual(database.url()).await, connect(database.url()).await, begin(database.url()).await);
    let replace = "'2', key => 'k', group_name => 'g', on_conflict => 'replace'";
    store.send(json!({"payload": 1, "key": "k", "group": "g"})).await;
    let old = store.lease().await;

    // No round comes between the two replacements.
    let gate = begin(database.url()).await;
    gate.batch_execute("select pg_advisory_xact_lock(1701995885, hashtext('mail'))").await.unwrap();
    let new = sql_send(&app, replace).await;
    sql_send(&slow, replace).await;
    gate.batch_execute("rollback").await.unwrap();
    store.send(json!({"payload": 3, "group": "g"})).await;
    store.settle(json!({"fail": [{"token": old[0].token, "after": "0s"}]})).await;

    let leased = store.lease().await;
    assert_eq!((ids(&leased), store.counts().await.cancelled), (vec![new.clone()], 1));

    // The key has followed, for both kinds of sender, and goes with its message.
    slow.batch_execute("rollback").await.unwrap();
    assert_eq!(sql_send(&app, "'2', key => 'k'").await, new);
    assert_eq!(store.send(json!({"payload": 2, "key": "k"})).await, new);
    store.complete(&leased).await;
    store.run(Command::Purge { queue: mail(), request: body(json!({"all": true})) }).await.unwrap();
    assert_eq!(database.sql("select count(*) from erelong.moved_keys"), "0");
    assert_eq!(store.try_send(json!([{"payload": 4, "key": "k"}])).await.unwrap()[0].outcome, Outcome::Created);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn unreadable_arrivals_are_set_aside_and_the_others_go_on() {
    let database = Database::create();
    let app = connect(database.url()).await;
    app.batch_execute(SCHEMA).await.unwrap();
    let damages = [
        "headers = 'not json'",
        "is_json = null",
        "kind = 'other'",
        "name = 'no name'",
        "payload = repeat('1', 3000000)::bytea",
    ];
    for (number, damage) in damages.iter().enumerate() {
        sql_send(&app, &format!("'1', key => '{number}'")).await;
        app.batch_execute(&format!("update erelong.arrivals set {damage} where key = '{number}'")).await.unwrap();
    }
    let sound = sql_send(&app, "'1'").await;

    let store = open_manual(database.url()).await;

    assert_eq!(ids(&store.lease().await), [sound]);
    eventually("all to be set aside", async || database.sql("select count(*) from erelong.unreadable_arrivals") == "5")
        .await;
    assert_eq!(store.try_send(json!([{"payload": 2, "key": "0"}])).await.unwrap()[0].outcome, Outcome::Created);
}
