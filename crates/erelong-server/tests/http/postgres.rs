//! `serve --postgres`.

use std::process::Command;

use erelong_testbed::{Database, run};
use serde_json::json;

use crate::support::{Client, Server};

fn erelong() -> Command {
    Command::new(env!("CARGO_BIN_EXE_erelong"))
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn two_servers_share_a_database_and_its_key_and_never_show_the_password() {
    let database = Database::create();
    let url = database.url().replace('@', ":hunter2@");
    let mut first = Server::launch().args(["--postgres", &url]).start();
    let second = Server::launch().config(format!("[postgres]\nurl = '{url}'\nconnections = 3")).start();
    let key = first.key();

    first.client().post("/v1/queues/mail/messages", json!({"messages": [{"payload": 1}]})).ok();
    database.sql("select erelong.send('mail', '2')");
    first.kill();

    let leased = Client::new(second.address()).with_key(&key).post("/v1/queues/mail/lease", json!({"max": 9})).ok();
    assert_eq!([&leased["messages"][0]["payload"], &leased["messages"][1]["payload"]], [1, 2]);
    assert!(!second.data().exists());
    for server in [&first, &second] {
        assert!(server.stdout().contains(database.url()), "{}", server.stdout());
        assert!(!(server.stdout() + &server.stderr()).contains("hunter2"));
    }

    run(erelong().args(["principal", "reset-admin", "--postgres", &url, "--data"]).arg(second.data()));
    Client::new(second.address()).with_key(&key).get("/v1/queues").problem(401, "unauthenticated");
    second.client().get("/v1/queues").ok();
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn the_printed_schema_is_one_that_the_benchmark_runs_on_and_leaves_empty() {
    let database = Database::create();
    let schema = run(erelong().args(["serve", "--print-schema"]));
    database.sql(&format!("set role {}; {schema}", database.name()));
    let id = database.sql("select id from erelong.store");

    let figures = run(erelong().args(["bench", "--messages", "2000", "--postgres", database.url()]));

    assert!(figures.contains("postgres") && figures.contains("cycle"), "{figures}");
    assert_eq!(
        database.sql("select id, (select count(*) from erelong.messages) from erelong.store"),
        format!("{id}|0")
    );
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_database_that_cannot_be_used_is_named_without_its_password() {
    let url = Database::create().url().replace('@', ":hunter2@");

    let error = Server::launch().env("ERELONG_POSTGRES", &url).refused();

    assert!(error.contains("does not exist") && !error.contains("hunter2"), "{error}");
}
