//! The library's remote client against the real binary.

mod calls;
mod connections;
mod contract;
#[path = "../../../erelong/examples/remote.rs"]
#[expect(dead_code, reason = "its `main` only reads the environment")]
mod example;
mod failover;
mod joining;
mod principals;
mod proxy;
mod retries;
#[path = "../support/mod.rs"]
mod support;
mod workers;

use std::time::Duration;

use erelong::{Erelong, Queue, RemoteOptions};
use proxy::{Action, Proxy};
use support::{PATIENCE, Server};

/// A server on the manual clock, and a client that reaches it through a proxy.
struct Site {
    server: Server,
    proxy: Proxy,
    erelong: Erelong,
    jobs: Queue<u64>,
}

impl Site {
    async fn new() -> Self {
        Self::with(patient(), |_| Action::Forward).await
    }

    /// `plan` says what the proxy does with each request, by its number from 0.
    async fn with(options: RemoteOptions, plan: impl Fn(usize) -> Action + Send + Sync + 'static) -> Self {
        let server = Server::manual();
        let proxy = Proxy::start(server.address(), plan).await;
        let erelong = Erelong::connect_with(proxy.url(), server.key(), options).unwrap();
        Self { jobs: erelong.queue("jobs").unwrap(), erelong, proxy, server }
    }

    /// How many messages the server holds, asked past the proxy.
    async fn stored(&self) -> u64 {
        jobs_of(&self.server).info().await.map_or(0, |info| info.counts.pending)
    }
}

/// Options under which a loaded machine causes no timeout.
fn patient() -> RemoteOptions {
    RemoteOptions {
        connect_timeout: PATIENCE,
        request_timeout: PATIENCE,
        retry_deadline: PATIENCE,
        ..Default::default()
    }
}

fn jobs_of(server: &Server) -> Queue<u64> {
    Erelong::connect_with(server.url(), server.key(), patient()).unwrap().queue("jobs").unwrap()
}

async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it happens in time")
}

async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn the_example_runs() {
    let server = Server::start();
    soon(example::thank_customers(&server.url(), &server.key())).await.unwrap();
}
