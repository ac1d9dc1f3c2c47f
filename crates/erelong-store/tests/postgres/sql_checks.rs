//! What `erelong.send` takes, what it refuses, and who may call it.

use erelong_core::Code;
use erelong_testbed::Database;
use serde_json::json;
use tokio_postgres::error::SqlState;

use crate::rig::{Calls, connect, open_manual, sql_send};
use crate::through_sql::refusal;

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_payload_is_kept_byte_for_byte() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    let odd = r#"{"b": 1970670598291982290,  "a": "\u0000\ud800é", "b": 1.50}"#;
    for payload in [&format!("' {odd} '"), &format!("'{odd}'::json"), "jsonb_build_array(1)", r"'\x00ff'::bytea"] {
        sql_send(&app, payload).await;
    }

    let payloads: Vec<_> = store.lease().await.into_iter().map(|message| message.payload.unwrap()).collect();

    let found: Vec<_> = payloads.iter().map(|payload| (payload.as_bytes(), payload.is_json())).collect();
    assert_eq!(found, [(odd.as_bytes(), true), (odd.as_bytes(), true), (&b"[1]"[..], true), (&[0, 255][..], false)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_bad_argument_is_refused_by_name_and_nothing_is_stored() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    let cases = [
        ("'no queue', '1'", "queue:"),
        ("E'mail\\n', '1'", "queue:"),
        ("repeat('q', 129), '1'", "queue:"),
        ("null, '1'", "queue:"),
        ("'mail', 'not json'", "payload:"),
        ("'mail', null", "payload:"),
        ("'mail', now()", "payload:"),
        ("'mail', '1', after => null", "after:"),
        ("'mail', '1', at => null", "at:"),
        ("'mail', '1', after => '-1s'", "after:"),
        ("'mail', '1', after => '1 month'", "after:"),
        ("'mail', '1', after => '3000000 days'", "after:"),
        ("'mail', '1', at => 'infinity'", "at:"),
        ("'mail', '1', at => '-infinity'", "at:"),
        ("'mail', '1', at => now(), after => '1s'", "`at` and `after`"),
        ("'mail', '1', expires_at => '9999-01-01Z'", "expires_at:"),
        ("'mail', '1', key => ''", "key:"),
        ("'mail', '1', key => repeat('é', 257)", "key:"),
        ("'mail', '1', key => chr(133)", "key:"),
        ("'mail', '1', key => '..'", "key:"),
        ("'mail', '1', key => 'erelong:mine'", "key:"),
        ("'mail', '1', group_name => chr(9)", "group_name:"),
        ("'mail', '1', on_conflict => 'keep'", "on_conflict:"),
        ("'mail', '1', key => 'k', on_conflict => 'ignore'", "on_conflict:"),
        ("'mail', '1', headers => '[]'", "headers:"),
        (r#"'mail', '1', headers => '{"a": 1}'"#, "headers:"),
        (r#"'mail', '1', headers => '{"": "a"}'"#, "headers:"),
        ("'mail', '1', headers => (select jsonb_object_agg(n, 'v') from generate_series(1, 65) n)", "headers:"),
    ];
    let too_large = [
        ("'mail', repeat('1', 1048577)", "payload:"),
        ("'mail', repeat('[', 500000) || repeat(']', 500000)", "payload:"),
        ("'mail', '1', headers => jsonb_build_object('a', repeat('v', 16384))", "headers:"),
    ];
    for (cases, code) in [(&cases[..], Code::InvalidRequest), (&too_large[..], Code::TooLarge)] {
        for (arguments, start) in cases {
            let error =
                refusal(app.batch_execute(&format!("select erelong.send({arguments})")).await.expect_err(arguments));
            assert!(error.code == code && error.detail.starts_with(start), "{arguments}: {error}");
        }
    }
    assert_eq!(store.lease().await, []);

    sql_send(
        &app,
        "repeat('1', 1048576), key => repeat('é', 256), headers => jsonb_build_object('a', repeat('v', 16383))",
    )
    .await;
    assert_eq!(store.lease().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn one_transaction_cannot_pass_max_pending() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    store.configure(json!({"max_pending": 5})).await;
    store.send(json!({"payload": 0})).await;
    let send = async |count: u32| {
        app.batch_execute(&format!("select erelong.send('mail', '1') from generate_series(1, {count})")).await
    };

    assert_eq!(refusal(send(5).await.unwrap_err()).code, Code::QueueFull);
    send(4).await.unwrap();
    assert_eq!(refusal(send(1).await.unwrap_err()).code, Code::QueueFull);
    assert_eq!(store.counts().await.pending, 5);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn the_room_that_a_transaction_has_left_follows_its_savepoints_and_none_of_its_settings() {
    let database = Database::create();
    let (store, app) = (open_manual(database.url()).await, connect(database.url()).await);
    store.configure(json!({"max_pending": 2})).await;
    let forge = "select set_config('erelong.room_' || id % 1024, id || ' 99', true) from erelong.queues";
    let send = "select erelong.send('mail', '1')";

    app.batch_execute(&format!("begin; {send}; savepoint s; {send}; rollback to s; {send}; {forge}")).await.unwrap();

    assert_eq!(refusal(app.batch_execute(send).await.unwrap_err()).code, Code::QueueFull);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_role_can_send_once_it_is_granted_that_and_can_do_nothing_else() {
    let database = Database::create();
    let (store, role) = (open_manual(database.url()).await, format!("{}_app", database.name()));
    database.sql(&format!(
        "create role {role} login; grant usage on schema erelong to {role}; create schema own authorization {role}"
    ));
    let app = connect(&database.server().url(&role, database.name())).await;
    let is_denied =
        async |sql: &str| app.batch_execute(sql).await.unwrap_err().code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE);
    assert!(is_denied("select erelong.send('mail', '1')").await);

    database.sql(&format!("grant execute on function erelong.send to {role}"));
    // The caller's own functions do not stand in for those that the send uses.
    let shadow = "create function own.hashtext(text) returns integer language sql return 1 / length(left($1, 0)); \
        set search_path = own, pg_catalog";
    app.batch_execute(shadow).await.unwrap();
    // Nor do its own types, though it calls one of those functions first.
    let shadow = "create domain pg_temp.text as pg_catalog.text check (current_user = session_user); \
        select erelong.check_label('key', 'k')";
    app.batch_execute(shadow).await.unwrap();
    sql_send(&app, "'1', key => 'k'").await;

    assert_eq!(store.lease().await.len(), 1);
    for sql in [
        "select from erelong.messages",
        "select from erelong.records",
        "select erelong.read_records('{a}')",
        "select erelong.take_arrivals('mail')",
        "select erelong.join_transaction('', '[]')",
    ] {
        assert!(is_denied(sql).await, "{sql}");
    }
}
