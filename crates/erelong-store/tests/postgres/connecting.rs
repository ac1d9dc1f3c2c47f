//! TLS, and a database that goes away.

use erelong_core::Code;
use erelong_store::Store;
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_testbed::{Postgres, Server};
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
        (format!("{url}?sslrootcert={trusted}"), false),
        (format!("{by_name}?sslrootcert={trusted}"), true),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={untrusted}"), false),
    ] {
        let outcome = attempt(url.clone()).await;
        assert_eq!(outcome.is_ok(), is_accepted, "{url}: {outcome:?}");
    }
}
