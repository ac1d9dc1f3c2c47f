//! `erelong.messages` decodes pages and chunks by itself, and must agree with the API.

use erelong_core::{Caller, Command, Message, MessagePage, Paging, Query, Selector, Target, Time};
use erelong_store::Store;
use erelong_testbed::Database;
use serde_json::{Value, json};

use crate::rig::{Calls, connect, mail, open_manual, sql_send};

const ROWS: &str = "select json_build_array(id, status, payload::text, encode(payload_bytes, 'escape'), headers, key, \
    group_name, erelong.micros(created_at), erelong.micros(visible_after), erelong.micros(expires_at), \
    erelong.micros(leased_until), erelong.micros(finished_at), attempts, last_error)::text \
    from erelong.messages where queue = 'mail' order by id";

fn row_of(it: &Message) -> Value {
    let (payload, micros) = (it.payload.as_ref().unwrap(), |time: Option<Time>| time.map(Time::as_micros));
    let text = str::from_utf8(payload.as_bytes()).unwrap();
    let row = json!([
        it.id,
        it.status,
        payload.is_json().then_some(text),
        (!payload.is_json()).then_some(text),
        it.headers,
        it.key,
        it.group,
        it.created_at.as_micros(),
        micros(it.visible_after),
        micros(it.expires_at),
        micros(it.leased_until),
        micros(it.finished_at),
        it.attempts,
        it.last_error
    ]);
    serde_json::from_str(&row.to_string().replace("\\u0000", "\u{fffd}")).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn the_view_shows_every_message_as_the_api_does() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    store.configure(json!({"max_attempts": 1})).await;
    let message = |number: usize| match number % 5 {
        0 => json!({"payload": "long ".repeat(number * 10), "key": format!("key {number}")}),
        1 => json!({"payload_base64": "Ynl0ZXM=", "headers": {"é": "a\u{0}b", "tenant": "7"}}),
        2 => json!({"payload": number, "group": "g", "expires_at": "9000-01-01T00:00:00.000001Z"}),
        3 => json!({"payload": null, "after": "1h"}),
        _ => json!({"payload": [], "expires_at": "2001-01-01T00:00:00Z"}),
    };
    let sent = store.try_send((0..150).map(message).collect()).await.unwrap();
    let leased = store.lease_with(json!({"max": 20, "lease": "10s"})).await;
    store.complete(&leased[..5]).await;
    store.settle(json!({"fail": [{"token": leased[5].token, "error": "it\u{0}broke"}]})).await;
    store.settle(json!({"release": [{"token": leased[6].token, "after": "1h"}]})).await;
    let timed = store.try_send(json!([{"payload": 0, "at": "2001-01-01T00:00:00Z"}])).await.unwrap()[0].id;
    let rest = store.lease_with(json!({"max": 150})).await;
    let release = |it: &Message| json!({"token": it.token, "after": if it.id == timed { "1h" } else { "0s" }});
    store.settle(json!({"release": Vec::from_iter(rest.iter().map(release))})).await;
    store.run(Command::Cancel { queue: mail(), target: Target::Id(sent[3].id), force: false }).await.unwrap();
    store
        .run(Command::Purge { queue: mail(), request: crate::rig::body(json!({"ids": [sent[8].id, sent[70].id]})) })
        .await
        .unwrap();
    store.advance(10).await;
    store.lease_with(json!({"max": 3})).await;
    sql_send(&app, r#"'{"by": "sql"}', after => '5s', key => 'sql', headers => '{"a": "b"}'"#).await;

    let rows = app.query(ROWS, &[]).await.unwrap();

    let all =
        Query::Messages { queue: mail(), selector: Selector::default(), paging: Paging { limit: 1000, cursor: None } };
    let listed = MessagePage::try_from(store.read(Caller::Owner, all).await.unwrap()).unwrap().messages;
    assert_eq!((rows.len(), listed.len()), (150, 150));
    for (row, message) in rows.iter().zip(&listed) {
        assert_eq!(serde_json::from_str::<Value>(row.get(0)).unwrap(), row_of(message));
    }
    assert!(app.batch_execute("delete from erelong.messages").await.is_err());
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn json_that_is_too_deep_for_postgresql_is_shown_as_bytes() {
    let database = Database::create();
    let store = open_manual(database.url()).await;
    let send = format!(r#"{{"messages": [{{"payload": {}{}}}]}}"#, "[".repeat(500_000), "]".repeat(500_000));
    let request = erelong_core::json::parse(send.as_bytes()).unwrap();
    store.run(Command::Send { queue: mail(), request }).await.unwrap();

    assert_eq!(database.sql("select payload is null, length(payload_bytes) from erelong.messages"), "t|1000000");
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn json_with_an_escape_that_text_cannot_hold_fails_no_query() {
    let database = Database::create();
    let store = open_manual(database.url()).await;
    for payload in [r#"{"note": "\u0000"}"#, r#"{"note": "\ud800"}"#, r#"{"note": "\u00e9"}"#] {
        let request = erelong_core::json::parse(format!(r#"{{"messages": [{{"payload": {payload}}}]}}"#).as_bytes());
        store.run(Command::Send { queue: mail(), request: request.unwrap() }).await.unwrap();
    }

    let notes = "select string_agg(payload ->> 'note', ''), count(payload_bytes) from erelong.messages";
    assert_eq!(database.sql(notes), "é|2");
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn the_view_needs_neither_default_rights_to_functions_nor_standard_strings() {
    let database = Database::create();
    let (name, analyst) = (database.name(), format!("analyst_of_{}", database.name()));
    database.sql("alter default privileges revoke execute on functions from public");
    database.sql(&format!("alter database {name} set standard_conforming_strings = off"));
    let store = open_manual(database.url()).await;
    store.send(json!({"payload": 7, "key": "k", "headers": {"a": "b"}})).await;

    let grants = format!("grant usage on schema erelong to {analyst}; grant select on erelong.messages to {analyst}");
    let row = database.sql(&format!(
        "create role {analyst}; {grants}; set role {analyst}; select to_json(m) from erelong.messages m"
    ));

    assert_eq!(serde_json::from_str::<Value>(&row).unwrap()["payload"], 7);
}
