//! One of Erelong's queues, seen through the HTTP API.

use serde_json::{Value, json};

use crate::support::{Client, Server, wait_for};

pub struct Queue {
    client: Client,
    path: String,
}

impl Queue {
    pub fn on(server: &Server, name: &str) -> Self {
        Self { client: server.client(), path: format!("/v1/queues/{name}") }
    }

    #[track_caller]
    pub fn configure(&self, settings: Value) {
        self.client.patch(&self.path, settings).ok();
    }

    /// Sends messages in one call, and returns their ids.
    #[track_caller]
    pub fn send(&self, messages: impl IntoIterator<Item = Value>) -> Vec<String> {
        let body = json!({"messages": Vec::from_iter(messages)});
        let reply = self.client.post(&format!("{}/messages", self.path), body).ok();
        reply["messages"].as_array().unwrap().iter().map(|sent| sent["id"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.client.get(&format!("{}/messages/{id}", self.path)).ok()
    }

    /// Its first 1,000 messages.
    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        self.page("limit=1000")
    }

    /// Its first messages with this status.
    #[track_caller]
    pub fn list_of(&self, status: &str) -> Vec<Value> {
        self.page(&format!("status={status}"))
    }

    #[track_caller]
    fn page(&self, query: &str) -> Vec<Value> {
        let mut page = self.client.get(&format!("{}/messages?{query}", self.path)).ok();
        serde_json::from_value(page["messages"].take()).unwrap()
    }

    /// How many have this status, or any status for `all`.
    pub fn count(&self, status: &str) -> u64 {
        let counts = &self.client.get(&self.path).json()["counts"];
        let count = |status| counts[status].as_u64().unwrap_or(0);
        if status == "all" { ["pending", "leased", "completed", "dead"].map(count).iter().sum() } else { count(status) }
    }

    /// Waits until at least `count` have this status, and checks that no more do.
    #[track_caller]
    pub fn wait_for(&self, count: u64, status: &str) {
        let found = wait_for(&format!("{count} {status}"), || Some(self.count(status)).filter(|&found| found >= count));
        assert_eq!(found, count, "too many are {status}");
    }

    /// Waits until an attempt of this message has failed, and returns the message.
    #[track_caller]
    pub fn wait_for_failure(&self, id: &str) -> Value {
        wait_for("a failure", || Some(self.show(id)).filter(|message| message["last_error"].is_string()))
    }
}

#[track_caller]
pub fn advance(server: &Server, duration: &str) {
    server.client().post("/v1/clock", json!({"advance": duration})).ok();
}

/// A server on the manual clock, which is set to the start of 2030.
#[track_caller]
pub fn in_2030(launch: crate::support::Launch) -> Server {
    let server = launch.manual_clock().start();
    server.client().post("/v1/clock", json!({"set": "2030-01-01T00:00:00Z"})).ok();
    server
}

#[track_caller]
pub fn assert_failed_with(message: &Value, status: &str, reason: &str) {
    let error = message["last_error"].as_str().unwrap_or_default();
    assert!(message["status"] == status && error.contains(reason), "expected {status} with {reason:?}: {message}");
}
