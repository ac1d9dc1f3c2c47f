//! A store and an application on one database.

use std::time::{Duration, Instant};

use erelong_core::{
    Caller, ClockKind, ClockMove, Command, Counts, Interval, Leased, Message, Name, Query, QueueInfo, Reply, Request,
    Result, SendReply, Sent, json,
};
use erelong_store::Store;
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_postgres::{Client, NoTls};

/// It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub async fn open(url: &str) -> PostgresStore {
    PostgresStore::open(url, PostgresOptions::default()).await.unwrap()
}

pub async fn open_manual(url: &str) -> PostgresStore {
    PostgresStore::open(url, PostgresOptions { clock: ClockKind::Manual, ..PostgresOptions::default() }).await.unwrap()
}

/// An application's connection.
pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// An application's connection, in an open transaction.
pub async fn begin(url: &str) -> Client {
    let client = connect(url).await;
    client.batch_execute("begin").await.unwrap();
    client
}

/// Sends to `mail` with these further arguments, and returns the id.
pub async fn sql_send(client: &Client, arguments: &str) -> String {
    client.query_one(&format!("select erelong.send('mail', {arguments})"), &[]).await.unwrap().get(0)
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn ids(messages: &[Message]) -> Vec<String> {
    messages.iter().map(|message| message.id.to_string()).collect()
}

pub fn body<T: DeserializeOwned>(value: Value) -> T {
    json::parse(value.to_string().as_bytes()).unwrap()
}

pub fn mail() -> Name {
    "mail".parse().unwrap()
}

/// The owner's calls on the queue `mail`.
pub trait Calls: Store {
    async fn run(&self, command: Command) -> Result<Reply> {
        self.execute(Request::new(Caller::Owner, command, None)?).await
    }

    async fn try_send(&self, messages: Value) -> Result<Vec<Sent>> {
        let reply = self.run(Command::Send { queue: mail(), request: body(json!({"messages": messages})) }).await?;
        Ok(SendReply::try_from(reply)?.messages)
    }

    async fn send(&self, message: Value) -> String {
        self.try_send(json!([message])).await.unwrap()[0].id.to_string()
    }

    async fn lease_with(&self, request: Value) -> Vec<Message> {
        Leased::try_from(self.run(Command::Lease { queue: mail(), request: body(request) }).await.unwrap())
            .unwrap()
            .messages
    }

    async fn lease(&self) -> Vec<Message> {
        self.lease_with(json!({"max": 1000})).await
    }

    async fn settle(&self, request: Value) {
        self.run(Command::Settle { queue: mail(), request: body(request) }).await.unwrap();
    }

    async fn complete(&self, leased: &[Message]) {
        self.settle(json!({"complete": leased.iter().map(|it| &it.token).collect::<Vec<_>>()})).await;
    }

    async fn configure(&self, settings: Value) {
        self.run(Command::Configure { queue: mail(), request: body(settings) }).await.unwrap();
    }

    async fn counts(&self) -> Counts {
        QueueInfo::try_from(self.read(Caller::Owner, Query::Queue { queue: mail() }).await.unwrap()).unwrap().counts
    }

    async fn advance(&self, seconds: u64) {
        self.run(Command::MoveClock(ClockMove::Advance(Interval::from_secs(seconds)))).await.unwrap();
    }
}

impl Calls for PostgresStore {}
