//! Joining concurrent sends to one queue into one request.
//!
//! A send never waits for company. It leaves at once if a courier is free, and otherwise goes with whatever else has
//! gathered by the time one returns. Couriers are tasks of their own, so a caller that gives up harms no other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::{BoxFuture, join};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Remote;
use super::route::{Route, to_json};
use crate::limits::BATCH_MAX;
use crate::{Code, Name, Result, SendReply, SendRequest};

/// For each queue. With two, one request is written or read while the server works on the other.
const COURIERS_MAX: usize = 2;
/// After this long a request is left to finish by itself, so that its retries hold up no later send.
const COURIER_PATIENCE: Duration = Duration::from_millis(250);
/// Joining more would save nothing, and the server's other callers must wait while it stores a request.
const LOAD_BYTES_MAX: usize = 1 << 20;
const OPENING: &[u8] = br#"{"messages":["#;
const CLOSING: &[u8] = b"]}";

/// Whether a send gains from company. A large one is a batch already.
pub(super) fn is_small(request: &SendRequest) -> bool {
    (1..=BATCH_MAX / 10).contains(&request.messages.len())
}

/// Holds a lane only while its queue has a courier.
#[derive(Default)]
pub(super) struct Joiner(Mutex<HashMap<Name, Lane>>);

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Parcel>,
    couriers: usize,
}

/// One caller's send.
struct Parcel {
    /// Its messages, as a JSON array.
    json: Vec<u8>,
    messages: usize,
    reply: oneshot::Sender<Result<SendReply>>,
}

impl Lane {
    /// The oldest sends that fit in one request, without those whose callers have gone.
    fn load(&mut self) -> Vec<Parcel> {
        let mut load = Vec::with_capacity(self.waiting.len().min(BATCH_MAX));
        let (mut messages, mut bytes) = (0, 0);
        while let Some(parcel) = self.waiting.pop_front_if(|next| {
            load.is_empty() || (messages + next.messages <= BATCH_MAX && bytes + next.json.len() <= LOAD_BYTES_MAX)
        }) {
            if !parcel.reply.is_closed() {
                messages += parcel.messages;
                bytes += parcel.json.len();
                load.push(parcel);
            }
        }
        load
    }
}

/// A place among a lane's couriers. It is given up even if the task is dropped with its runtime.
struct Courier {
    remote: Arc<Remote>,
    queue: Name,
    on_duty: bool,
}

impl Courier {
    async fn run(mut self) {
        while let Some(load) = self.next_load() {
            let mut delivery = self.remote.clone().deliver(self.queue.clone(), load);
            if timeout(COURIER_PATIENCE, &mut delivery).await.is_err() {
                tokio::spawn(delivery);
            }
        }
    }

    /// Finding nothing and going off duty are one step, or a send that came between them would be left behind.
    fn next_load(&mut self) -> Option<Vec<Parcel>> {
        let mut lanes = self.remote.joiner.0.lock();
        let load = lanes.get_mut(&self.queue)?.load();
        if load.is_empty() {
            self.on_duty = false;
            leave(&mut lanes, &self.queue);
            return None;
        }
        Some(load)
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        if self.on_duty {
            leave(&mut self.remote.joiner.0.lock(), &self.queue);
        }
    }
}

fn leave(lanes: &mut HashMap<Name, Lane>, queue: &Name) {
    let lane = lanes.get_mut(queue).expect("a lane outlives its couriers");
    lane.couriers -= 1;
    if lane.couriers == 0 {
        lanes.remove(queue);
    }
}

impl Remote {
    pub(super) async fn send_joined(self: &Arc<Self>, queue: &Name, request: &SendRequest) -> Result<SendReply> {
        let (reply, replied) = oneshot::channel();
        let parcel = Parcel { json: to_json(&request.messages)?, messages: request.messages.len(), reply };
        let needs_courier = {
            let mut lanes = self.joiner.0.lock();
            let lane = lanes.entry(queue.clone()).or_default();
            lane.waiting.push_back(parcel);
            let needs_courier = lane.couriers < COURIERS_MAX;
            lane.couriers += usize::from(needs_courier);
            needs_courier
        };
        if needs_courier {
            tokio::spawn(Courier { remote: self.clone(), queue: queue.clone(), on_duty: true }.run());
        }
        replied.await.map_err(|_| Code::UnknownOutcome.because("the runtime that carried this send has stopped"))?
    }

    /// A refused request stored nothing. If one message can be the cause, each half is sent again by itself.
    fn deliver(self: Arc<Self>, queue: Name, mut load: Vec<Parcel>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            match self.send_together(&queue, &load).await {
                Ok(reply) => {
                    let mut sent = reply.messages.into_iter();
                    for parcel in load {
                        let messages = sent.by_ref().take(parcel.messages).collect();
                        _ = parcel.reply.send(Ok(SendReply { messages }));
                    }
                }
                Err(error) if load.len() > 1 && may_concern_one_message(error.code) => {
                    let second_half = load.split_off(load.len() / 2);
                    join(self.clone().deliver(queue.clone(), load), self.deliver(queue, second_half)).await;
                }
                Err(error) => load.into_iter().for_each(|parcel| _ = parcel.reply.send(Err(error.clone()))),
            }
        })
    }

    async fn send_together(&self, queue: &Name, load: &[Parcel]) -> Result<SendReply> {
        let bytes: usize = load.iter().map(|parcel| parcel.json.len()).sum();
        let mut body = Vec::with_capacity(OPENING.len() + bytes + CLOSING.len());
        body.extend_from_slice(OPENING);
        for parcel in load {
            body.extend_from_slice(&parcel.json[1..parcel.json.len() - 1]);
            body.push(b',');
        }
        body.pop();
        body.extend_from_slice(CLOSING);
        let reply = self.call(&Route::send(queue, body)?, Some(&self.new_idempotency_key())).await?;
        let reply = SendReply::try_from(reply)?;
        if reply.messages.len() != load.iter().map(|parcel| parcel.messages).sum::<usize>() {
            return Err(Code::UnknownOutcome.because("the server's reply does not name every message that was sent"));
        }
        Ok(reply)
    }
}

fn may_concern_one_message(code: Code) -> bool {
    !code.is_transient() && code != Code::Unauthenticated
}
