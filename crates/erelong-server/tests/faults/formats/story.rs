//! What a sample holds, and what must still work in it. All of it goes through the HTTP API, on the manual clock.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::support::Client;

/// What clients were told when a sample was made. It is stored beside the sample.
#[derive(Serialize, Deserialize)]
pub struct Notes {
    /// The reply to a `GET` of each path.
    views: Map<String, Value>,
    shop_key: String,
    /// It holds the first message of the queue `line`.
    token: String,
    receipt: Value,
}

fn send(client: &Client, queue: &str, messages: Value) -> Value {
    client.post(&format!("/v1/queues/{queue}/messages"), json!({"messages": messages})).ok()
}

fn lease(client: &Client, queue: &str, max: u32) -> Value {
    client.post(&format!("/v1/queues/{queue}/lease"), json!({"max": max, "lease": "12h"})).ok()["messages"].take()
}

fn put(client: &Client, path: &str, body: Value) {
    client.request("PUT", path, body.to_string()).ok();
}

fn send_once(client: &Client) -> Value {
    send(&client.with_header("Idempotency-Key", "once"), "mail", json!([{"payload": "once"}]))
}

fn advance(client: &Client, duration: &str) {
    client.post("/v1/clock", json!({"advance": duration})).ok();
}

/// Leaves messages in every state, and writes enough for a graceful stop to move them from the journal into tables.
pub fn write_messages(client: &Client) {
    client.post("/v1/clock", json!({"set": "2040-03-01T09:00:00Z"})).ok();
    client.patch("/v1/queues/mail", json!({"kind": "outbox", "max_attempts": 3, "keep_finished": "365 days"})).ok();
    let settled = ["completed", "dead", "retried", "leased"].map(|payload| json!({"payload": payload}));
    send(client, "mail", json!(settled));
    let leased = lease(client, "mail", 4);
    let settlement = json!({
        "complete": [leased[0]["token"]],
        "dead_letter": [{"token": leased[1]["token"], "error": "mailbox full"}],
        "fail": [{"token": leased[2]["token"], "error": "try later", "after": "2h"}],
    });
    client.post("/v1/queues/mail/settle", settlement).ok();
    let waiting = json!([
        {"payload_base64": "AP8=", "headers": {"tenant": "7"}},
        {"payload": {"total": 12.5}, "key": "reminder", "after": "1h", "expires_at": "2041-01-01T00:00:00Z"},
        {"payload": "cancelled", "key": "cancelled"},
        {"payload": "expired", "expires_at": "2040-03-01T09:00:30Z"},
        {"payload": "large ".repeat(4000)},
    ]);
    send(client, "mail", waiting);
    client.delete("/v1/queues/mail/keys/cancelled").ok();

    client.patch("/v1/queues/line", json!({"rate": {"limit": 100, "per": "1h"}, "max_leased": 5})).ok();
    send(client, "line", (0..120).map(|place| json!({"payload": place, "group": "g"})).collect());
    send(client, "purged", json!([{"payload": "x".repeat(600_000)}, {"payload": "x".repeat(600_000)}]));
    client.post("/v1/queues/purged/purge", json!({"all": true})).ok();
}

/// Adds a principal, sagas in every phase, schedules, a lease and a receipt.
pub fn write_the_rest(client: &Client, as_holder_of: impl Fn(&str) -> Client) -> Notes {
    put(client, "/v1/principals/shop", json!({"grants": ["saga:*", "send:*"]}));
    let shop_key = client.post("/v1/principals/shop/keys", "").ok()["key"].as_str().unwrap().to_owned();
    client.patch("/v1/queues/full", json!({"max_pending": 1})).ok();
    send(client, "full", json!([{"payload": 0}]));
    for (creator, id, queue, after) in [
        (client, "waiting", "timeouts", "1h"),
        (client, "completed", "timeouts", "1h"),
        (client, "cancelled", "timeouts", "1h"),
        (client, "timed_out", "timeouts", "1s"),
        (client, "queue_full", "full", "1s"),
        (&as_holder_of(&shop_key), "creator_forbidden", "timeouts", "1s"),
    ] {
        let timeout = json!({"queue": queue, "after": after, "payload": id});
        let state = if id == "waiting" { "long ".repeat(200) } else { "short".into() };
        creator.post(&format!("/v1/sagas/{id}"), json!({"revision": 0, "state": state, "timeout": timeout})).ok();
    }
    for phase in ["completed", "cancelled"] {
        client.post(&format!("/v1/sagas/{phase}"), json!({"revision": 1, "phase": phase})).ok();
    }
    put(client, "/v1/principals/shop", json!({"grants": ["saga:*"]}));
    let nightly = json!({"queue": "ticks", "payload": "nightly", "cron": "30 2 * * *", "time_zone": "Asia/Tokyo"});
    put(client, "/v1/schedules/nightly", nightly);
    put(client, "/v1/schedules/often", json!({"queue": "ticks", "payload": "often", "every": "45s"}));
    advance(client, "1m");

    let (token, receipt) = (lease(client, "line", 1)[0]["token"].as_str().unwrap().to_owned(), send_once(client));
    let queues = ["mail", "line", "purged", "full", "timeouts", "ticks"];
    let queues =
        queues.iter().flat_map(|queue| [format!("queues/{queue}"), format!("queues/{queue}/messages?limit=999")]);
    let paths = queues.chain(["clock", "sagas", "schedules", "principals"].map(String::from));
    let views = paths.map(|path| (format!("/v1/{path}"), client.get(&format!("/v1/{path}")).ok())).collect();
    Notes { views, shop_key, token, receipt }
}

/// Whether `now` has all that `then` had. A later release may show more fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(field, then)| includes(&now[field], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

fn payloads(messages: &Value) -> Value {
    messages.as_array().unwrap().iter().map(|message| message["payload"].clone()).collect()
}

impl Notes {
    /// Expects the store to show what it showed then, and to carry on from there. A restore makes tokens stale.
    pub fn check(&self, client: &Client, as_holder_of: impl Fn(&str) -> Client, is_restored: bool) {
        for (path, then) in &self.views {
            let now = client.get(path).ok();
            assert!(includes(&now, then), "{path} was {then}\nand is {now}");
        }
        assert_eq!(as_holder_of(&self.shop_key).get("/v1/whoami").ok()["name"], "shop");
        assert!(includes(&send_once(client), &self.receipt));

        assert_eq!(lease(client, "line", 9), json!([]), "the group is still held");
        let stale = client.post("/v1/queues/line/settle", json!({"complete": [self.token]})).ok()["stale"].take();
        assert_eq!(stale, json!(Vec::from_iter(is_restored.then_some(&self.token))));

        put(client, "/v1/principals/shop", json!({"grants": ["saga:*", "send:*"]}));
        client.patch("/v1/queues/full", json!({"max_pending": 2})).ok();
        advance(client, "12h");
        assert_eq!(payloads(&lease(client, "line", 9)), json!([u8::from(!is_restored)]));
        assert_eq!(payloads(&lease(client, "full", 9)), json!([0, "queue_full"]));
        let sent = |queue| {
            let mut sent: Vec<String> = serde_json::from_value(payloads(&lease(client, queue, 9))).unwrap();
            sent.sort();
            sent.dedup();
            sent
        };
        assert_eq!(sent("timeouts"), ["creator_forbidden", "timed_out", "waiting"]);
        assert_eq!(sent("ticks"), ["nightly", "often"]);
        let mail = json!(["retried", "leased", null, {"total": 12.5}, "large ".repeat(4000), "once"]);
        assert_eq!(payloads(&lease(client, "mail", 9)), mail);
    }
}
