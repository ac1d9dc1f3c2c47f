//! A client of one queue that writes down every call for the checker.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::checker::{Verdict, check};
use crate::history::{Completion, Delivery, History, Outcome, Send, Stored};
use crate::support::{Client, Response, wait_for};

pub const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Clones write to one history.
#[derive(Clone)]
pub struct Recorder {
    pub client: Client,
    path: String,
    history: Arc<Mutex<History>>,
    messages: Arc<AtomicU64>,
}

/// When the messages of a send are due.
#[derive(Clone, Copy)]
pub enum Due {
    Now,
    At(Timestamp),
    /// A delay, and a reading of the store's clock from before the send.
    After(SignedDuration, Timestamp),
}

/// A send that can be made more than once.
pub struct Draft {
    body: String,
    names: Vec<String>,
    due: Timestamp,
}

impl Recorder {
    /// Creates the queue, set so that no message dies or is removed.
    pub fn new(client: Client, queue: &str) -> Self {
        let path = format!("/v1/queues/{queue}");
        let settings = json!({"max_attempts": 1000, "keep_finished": "365 days"});
        wait_for("a leader", || Some(client.patch(&path, &settings)).filter(|reply| reply.status != 503)).ok();
        Self { client, path, history: Arc::default(), messages: Arc::default() }
    }

    /// The same history, reached another way: through a proxy, another node or with a header.
    pub fn through(&self, client: Client) -> Self {
        Self { client, ..self.clone() }
    }

    pub fn post(&self, call: &str, body: impl ToString) -> io::Result<Response> {
        self.client.try_request("POST", &format!("{}/{call}", self.path), body.to_string())
    }

    pub fn now(&self) -> Timestamp {
        instant(&self.client.get("/v1/clock").ok()["now"])
    }

    /// Moves the manual clock.
    pub fn set_clock(&self, to: Timestamp) {
        self.client.post("/v1/clock", json!({"set": to.to_string()})).ok();
    }

    /// Drafts `count` new messages of about `bytes` each.
    pub fn draft(&self, count: usize, bytes: usize, due: Due) -> Draft {
        let first = self.messages.fetch_add(count as u64, Ordering::Relaxed);
        let names: Vec<_> = (first..).take(count).map(|number| format!("message {number} of {bytes};")).collect();
        let (field, due) = match due {
            Due::Now => (String::new(), Timestamp::MIN),
            Due::At(at) => (format!(r#","at":"{at}""#), at),
            Due::After(delay, now) => (format!(r#","after":"{delay}""#), now + delay),
        };
        let messages: Vec<_> = names.iter().map(|name| format!(r#"{{"payload":"{}"{field}}}"#, pad(name))).collect();
        Draft { body: format!(r#"{{"messages":[{}]}}"#, messages.join(",")), names, due }
    }

    pub fn try_send(&self, draft: &Draft) -> Outcome<Vec<String>> {
        let ids = |reply: Value| messages(&reply).iter().map(|message| text(&message["id"])).collect();
        let outcome = conclude(self.post("messages", &draft.body), ids);
        let send = Send { payloads: draft.names.clone(), due: draft.due, outcome: outcome.clone() };
        self.history.lock().sends.push(send);
        outcome
    }

    /// Tries to send one message that is due now, and says whether it was acknowledged.
    pub fn offer(&self, bytes: usize) -> bool {
        matches!(self.try_send(&self.draft(1, bytes, Due::Now)), Outcome::Acknowledged(_))
    }

    /// Offers new messages until one is acknowledged, since a cluster may be between leaders at any moment.
    #[track_caller]
    pub fn insist(&self, bytes: usize) {
        wait_for("a send to be acknowledged", || self.offer(bytes).then_some(()));
    }

    /// Sends one small message, and returns its id.
    #[track_caller]
    pub fn send(&self, due: Due) -> String {
        match self.try_send(&self.draft(1, 0, due)) {
            Outcome::Acknowledged(mut ids) => ids.remove(0),
            outcome => panic!("the send was {outcome:?}"),
        }
    }

    pub fn try_lease(&self, max: usize, length: SignedDuration, wait: &str) -> Outcome<Vec<Delivery>> {
        let delivery = |message: &Value| Delivery {
            id: text(&message["id"]),
            payload: name_in(&message["payload"]),
            token: text(&message["token"]),
            attempt: message["attempts"].as_u64().unwrap(),
            leased_at: instant(&message["leased_until"]) - length,
            leased_until: instant(&message["leased_until"]),
        };
        let reply = self.post("lease", json!({"max": max, "lease": length.to_string(), "wait": wait}));
        conclude(reply, |reply| {
            let deliveries: Vec<_> = messages(&reply).iter().map(delivery).collect();
            self.history.lock().deliveries.extend_from_slice(&deliveries);
            deliveries
        })
    }

    /// Leases what is ready now.
    #[track_caller]
    pub fn lease(&self, max: usize, length: SignedDuration) -> Vec<Delivery> {
        match self.try_lease(max, length, "0s") {
            Outcome::Acknowledged(deliveries) => deliveries,
            outcome => panic!("the lease was {outcome:?}"),
        }
    }

    /// Completes the deliveries, and counts those that were not stale.
    pub fn complete(&self, deliveries: &[Delivery]) -> Outcome<usize> {
        let tokens: Vec<_> = deliveries.iter().map(|delivery| delivery.token.as_str()).collect();
        let reply = conclude(self.post("settle", json!({"complete": tokens})), |reply| reply["stale"].clone());
        let is_stale = |stale: &Value, token: &str| stale.as_array().unwrap().iter().any(|stale| stale == token);
        self.history.lock().completions.extend(tokens.iter().map(|&token| Completion {
            token: token.to_owned(),
            outcome: match &reply {
                Outcome::Acknowledged(stale) if !is_stale(stale, token) => Outcome::Acknowledged(()),
                Outcome::Acknowledged(_) | Outcome::Refused => Outcome::Refused,
                Outcome::Unknown => Outcome::Unknown,
            },
        }));
        match reply {
            Outcome::Acknowledged(stale) => Outcome::Acknowledged(tokens.len() - stale.as_array().unwrap().len()),
            Outcome::Refused => Outcome::Refused,
            Outcome::Unknown => Outcome::Unknown,
        }
    }

    pub fn history(&self) -> parking_lot::MutexGuard<'_, History> {
        self.history.lock()
    }

    /// Every message in the queue, or `None` if the server would not list them.
    pub fn try_list(&self) -> Option<Vec<Stored>> {
        let (mut stored, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.client.try_request("GET", &format!("{}/messages?limit=1000{cursor}", self.path), "");
            let page = page.ok().filter(|page| page.status == 200)?.json();
            stored.extend(messages(&page).iter().map(|message| Stored {
                id: text(&message["id"]),
                payload: name_in(&message["payload"]),
                attempts: message["attempts"].as_u64().unwrap(),
                is_completed: message["status"] == "completed",
            }));
            let Some(next) = page["next"].as_str() else { return Some(stored) };
            cursor = format!("&cursor={next}");
        }
    }

    /// Holds the history against what the queue has now.
    #[track_caller]
    pub fn verdict(&self) -> Verdict {
        let stored = wait_for("a list of the queue", || self.try_list());
        check(&self.history(), &stored)
    }
}

fn conclude<T>(reply: io::Result<Response>, read: impl FnOnce(Value) -> T) -> Outcome<T> {
    match reply {
        Ok(reply) if reply.status == 200 => Outcome::Acknowledged(read(reply.json())),
        Ok(reply) => match reply.json()["code"].as_str() {
            Some("unknown_outcome") => Outcome::Unknown,
            // Another test's server may answer on the port of one that is down.
            Some("unavailable" | "storage_full" | "overloaded" | "unauthenticated") => Outcome::Refused,
            _ => panic!("unexpected reply: {reply:?}"),
        },
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Outcome::Refused,
        Err(_) => Outcome::Unknown,
    }
}

/// A payload is its name, repeated up to the size in the name. So the history need keep only names.
fn pad(name: &str) -> String {
    let bytes = name.trim_end_matches(';').rsplit(' ').next().and_then(|bytes| bytes.parse().ok());
    name.repeat(1 + bytes.unwrap_or(0) / name.len())
}

fn name_in(payload: &Value) -> String {
    let payload = payload.as_str().unwrap_or_default();
    let name = payload.split_inclusive(';').next().filter(|name| pad(name) == payload);
    name.map_or_else(|| format!("garbled {payload:.40}"), str::to_owned)
}

fn messages(reply: &Value) -> &[Value] {
    reply["messages"].as_array().unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub fn instant(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

pub fn ids(deliveries: &[Delivery]) -> Vec<&str> {
    deliveries.iter().map(|delivery| delivery.id.as_str()).collect()
}
