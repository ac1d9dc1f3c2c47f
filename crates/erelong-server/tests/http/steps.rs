//! The steps of a timeline, on the queue `q`.

use serde_json::{Value, json};

use crate::support::{Client, Connection};

pub const QUEUE: &str = "/v1/queues/q";
pub const MESSAGES: &str = "/v1/queues/q/messages";
pub const LEASE: &str = "/v1/queues/q/lease";
pub const SETTLE: &str = "/v1/queues/q/settle";
pub const REDRIVE: &str = "/v1/queues/q/redrive";
pub const PURGE: &str = "/v1/queues/q/purge";
pub const MIB: usize = 1 << 20;

/// The body that sends one message.
pub fn one(message: impl ToString) -> String {
    format!(r#"{{"messages": [{}]}}"#, message.to_string())
}

/// A message whose payload takes exactly `bytes`.
pub fn sized(bytes: usize) -> String {
    format!(r#"{{"payload": "{}"}}"#, "x".repeat(bytes - 2))
}

/// The body that sends `count` of `message`.
pub fn many(count: usize, message: &str) -> String {
    one(vec![message; count].join(","))
}

/// The string in `value`.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// `field` of each element of `list`.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}

#[track_caller]
pub fn instant(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

impl Client {
    /// Sends one message, and returns its path.
    #[track_caller]
    pub fn send(&self, message: impl ToString) -> String {
        format!("{MESSAGES}/{}", text(&self.post(MESSAGES, one(message)).ok()["messages"][0]["id"]))
    }

    /// Leases every ready message.
    #[track_caller]
    pub fn lease(&self) -> Value {
        self.post(LEASE, json!({"max": 1000})).ok()["messages"].take()
    }

    #[track_caller]
    pub fn advance(&self, duration: &str) {
        self.post("/v1/clock", json!({"advance": duration})).ok();
    }

    #[track_caller]
    pub fn count(&self, status: &str) -> u64 {
        self.get(QUEUE).ok()["counts"][status].as_u64().unwrap()
    }

    #[track_caller]
    pub fn assert_nothing_stored(&self) {
        assert_eq!(self.get("/v1/queues").ok(), json!({"queues": []}));
    }

    /// Starts a request, and returns once the server is waiting for its body of `length` bytes.
    #[track_caller]
    pub fn begin(&self, path: &str, length: usize) -> Connection {
        let mut connection = self.connect().unwrap();
        connection.send_head("POST", path, &format!("Content-Length: {length}\r\nExpect: 100-continue")).unwrap();
        assert_eq!(connection.receive().unwrap().status, 100);
        connection
    }

    /// A connection on which the server has taken up a lease that waits for a minute.
    #[track_caller]
    pub fn waiting_worker(&self) -> Connection {
        let body = r#"{"wait": "60s", "lease": "1h"}"#;
        let mut connection = self.begin(LEASE, body.len());
        connection.write(body).unwrap();
        connection
    }
}
