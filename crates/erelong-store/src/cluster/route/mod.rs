//! Getting a call to the leader, wherever that is, and saying truly what became of it.

mod errand;
mod write;

use std::sync::Arc;
use std::time::Duration;

use erelong_core::{Code, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

pub(super) use self::errand::{Errand, Found};
use super::desk::DECLINED;
use super::link::{LinkError, Purpose};
use super::node::Node;
use crate::intake::closed;

/// A purge or a replacement may take long. A leader that falls silent ends the call much sooner.
const FORWARD_TIME_MAX: Duration = Duration::from_secs(24 * 3600);
const PAUSE_MAX: Duration = Duration::from_millis(25);

enum Seat {
    Here,
    At(u64),
}

enum Forwarded<T> {
    Answered(Result<T>),
    /// It was certainly not applied.
    Declined,
    /// It may have been.
    Lost,
}

/// One call's search for a leader who will take it.
struct Search<'a> {
    node: &'a Node,
    since: Instant,
    tries: u32,
    may_have_applied: bool,
}

impl<'a> Search<'a> {
    fn new(node: &'a Node) -> Self {
        Self { node, since: Instant::now(), tries: 0, may_have_applied: false }
    }

    /// Where to try next. Every try but the first comes after a pause.
    async fn next(&mut self) -> Result<Seat> {
        let node = self.node;
        loop {
            if self.tries > 0 {
                if node.halt.is_cancelled() {
                    return Err(self.truthful(closed()));
                }
                if self.since.elapsed() > node.options.search_max() {
                    return Err(self.truthful(node.no_quorum()));
                }
                sleep((Duration::from_millis(1) * self.tries).min(PAUSE_MAX)).await;
            }
            self.tries += 1;
            match node.leading().map(|_| Seat::Here).or_else(|| node.other_leader().map(Seat::At)) {
                Some(seat) => return Ok(seat),
                None if node.closing.is_cancelled() => return Err(self.truthful(closed())),
                None => {}
            }
        }
    }

    /// The time that a call spent waiting at a leader, because it asked to, is not time spent looking for one.
    fn excuse_wait(&mut self, tried_at: Instant) {
        if tried_at.elapsed() > self.node.options.election_timeout {
            self.since = Instant::now();
        }
    }

    /// After a try that may have been applied, no error may say that the call was not.
    fn truthful(&self, error: Error) -> Error {
        if self.may_have_applied && !error.code.settles_doubt() { lost() } else { error }
    }
}

fn lost() -> Error {
    Code::UnknownOutcome.because("the leader was lost during the call; repeat it with the same idempotency key")
}

/// The reply to a forwarded call, which is never mistaken for [`DECLINED`].
fn answer<T: Serialize>(outcome: &Result<T>) -> Vec<u8> {
    serde_json::to_vec(outcome).expect("a reply has a JSON form")
}

impl Node {
    fn no_quorum(&self) -> Error {
        Code::Unavailable.because(match self.raft.get() {
            Some(_) => "this node cannot reach a leader with a quorum; retry, or try another node".to_owned(),
            None => format!("this node is not in a cluster yet: {}", self.obstacle.lock()),
        })
    }

    /// Calls `leader` for as long as it stays that. It must run on the node's own thread.
    async fn forward(&self, leader: u64, purpose: Purpose, body: bytes::Bytes) -> Result<bytes::Bytes, LinkError> {
        let is_replaced = async {
            while self.other_leader() == Some(leader) {
                sleep(self.options.heartbeat()).await;
            }
            // One that hands over has answered by now, but the answer may still be on its way.
            sleep(self.options.election_timeout / 4).await;
        };
        let address = self.address_of(leader);
        tokio::select! {
            biased;
            reply = self.link.call(leader, &address, purpose, body, FORWARD_TIME_MAX) => reply,
            () = is_replaced => Err(LinkError::Unknown("it no longer leads".into())),
        }
    }

    async fn forward_from_caller<T: DeserializeOwned>(
        self: &Arc<Self>,
        leader: u64,
        purpose: Purpose,
        body: Vec<u8>,
    ) -> Forwarded<T> {
        let node = Arc::clone(self);
        let reply = self.on_own_thread(async move { node.forward(leader, purpose, body.into()).await }).await;
        reply.map_or(Forwarded::Lost, Forwarded::read)
    }
}

impl<T: DeserializeOwned> Forwarded<T> {
    fn read(reply: Result<bytes::Bytes, LinkError>) -> Self {
        match reply {
            Ok(bytes) if bytes == DECLINED => Self::Declined,
            Ok(bytes) => Self::Answered(serde_json::from_slice(&bytes).unwrap_or_else(|cause| {
                Err(Code::UnknownOutcome.because(format!("the leader's reply cannot be read: {cause}")))
            })),
            Err(LinkError::NotSent(_) | LinkError::Refused(_)) => Self::Declined,
            Err(LinkError::Unknown(_)) => Self::Lost,
        }
    }
}
