//! TLS, and a database that goes away.

use erelong_core::Code;
use erelong_store::Store;
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_testbed::{Database, Postgres, Server};
use serde_json::json;

use crate::rig::{Calls, connect, eventually, ids, open, sql_send};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_store_outlasts_a_crash_of_the_database_and_loses_nothing() {
    // The store must turn this on for its own commits.
    let mut server = Server::start(Postgres::with(["synchronous_commit=off", "wal_writer_delay=10s"]));
    let url = server.create_database("shop");
    let store = open(&url).await;
    let before = store.send(json!({"payload": 1})).await;

    server.kill();
    assert_eq!(store.try_send(json!([{"payload": 2}])).await.unwrap_err().code, Code::Unavailable);
    eventually("the store to say so", async || !store.is_ready()).await;
    server.restart();

    eventually("the store to reconnect", async || store.is_ready()).await;
    assert_eq!(ids(&store.lease_with(json!({"max": 9, "lease": "1h"})).await), [before]);
    let (leased, after) =
        tokio::join!(store.lease_with(json!({"wait": "60s"})), async { sql_send(&connect(&url).await, "'3'").await });
    assert_eq!(ids(&leased), [after]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn tls_checks_what_sslmode_asks_for() {
    let mut server = Server::start(Postgres::default());
    let url = server.create_database("shop");
    let attempt = async |url: String| {
        PostgresStore::open(&url, PostgresOptions::default()).await.map(drop).map_err(|it| it.to_string())
    };
    assert!(attempt(format!("{url}?sslmode=require")).await.unwrap_err().contains("sslmode=disable"));

    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let (trusted, untrusted) =
        (server.write("data/server.crt", own.cert.pem()), server.write("other.crt", other.cert.pem()));
    server.write("data/server.key", own.signing_key.serialize_pem());
    server.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    server.program.settings.push("ssl=on".into());
    server.restart();

    let (by_name, trusted, untrusted) = (url.replace("127.0.0.1", "localhost"), trusted.display(), untrusted.display());
    for (url, is_accepted) in [
        (format!("{url}?sslmode=disable"), false),
        (format!("{url}?sslmode=require"), true),
        (format!("{url}?sslmode=verify-ca&sslrootcert={trusted}"), true),
        (format!("{url}?sslmode=verify-ca&sslrootcert={untrusted}"), false),
        (format!("{url}?sslmode=prefer&sslrootcert={trusted}"), true),
        (format!("{url}?sslmode=prefer&sslrootcert={untrusted}"), false),
        (format!("{url}?sslrootcert={trusted}"), false),
        (format!("{by_name}?sslrootcert=system"), false),
        (format!("{by_name}?sslrootcert={trusted}"), true),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={untrusted}"), false),
    ] {
        let outcome = attempt(url.clone()).await;
        assert_eq!(outcome.is_ok(), is_accepted, "{url}: {outcome:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_host_that_accepts_and_then_says_nothing_is_passed_over() {
    let (database, frozen) = (Database::create(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = database.url().replacen('@', &format!("@{},", frozen.local_addr().unwrap()), 1);

    let store = open(&format!("{url}?connect_timeout=1&target_session_attrs=read-write")).await;

    let sent = store.send(json!({"payload": 1})).await;
    assert_eq!(ids(&store.lease().await), [sent]);
}

/// Waiting leases poll as well, so no test of those would miss a notification.
#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_commit_notifies_listeners_unless_it_is_prepared() {
    let server = Server::start(Postgres::with(["max_prepared_transactions=1"]));
    let url = server.create_database("shop");
    open(&url).await.close().await.unwrap();
    let bell = "select setval('erelong.bell', 1)";
    let heard = |send: &str| server.sql("shop", &["listen erelong", bell, send]).contains("notification");

    assert!(heard("select erelong.send('mail', '1')"));
    assert!(!heard("begin; select erelong.send('mail', '2'); /* why not */ prepare transaction 'later'"));
}
