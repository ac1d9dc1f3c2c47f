//! Leasing, waiting and settling.

use std::time::Duration;

use erelong_core::limits::{BATCH_MAX, WAIT_MAX};
use erelong_core::{Code, Command, Interval, LeaseRequest, Leased, Message, MessageId, Reply, Result, Settled, Token};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{World, body};
use crate::contract::prelude::token;

/// Time for a lease to start waiting. One that starts later gets the same messages, so no result depends on it.
const HEAD_START: Duration = Duration::from_millis(50);

/// Half the longest wait, so that a store which only looks again when the wait ends does not pass for one that wakes.
const WAKING_TIME_MAX: Duration = Duration::from_secs(30);

impl World {
    /// Leases up to `max` messages, for the queue's lease length.
    #[track_caller]
    pub fn lease(&self, max: u32) -> Vec<Message> {
        self.try_lease(json!({"max": max})).expect("the lease succeeds")
    }

    /// Leases with a body written as JSON.
    pub fn try_lease(&self, request: Value) -> Result<Vec<Message>> {
        let command = Command::Lease { queue: self.queue(), request: body(&request)? };
        self.execute::<Leased>(command).map(|leased| leased.messages)
    }

    /// Leases the next message, which must be there.
    #[track_caller]
    pub fn lease_one(&self) -> Message {
        only(self.lease(1))
    }

    /// Leases the next message for `length`.
    #[track_caller]
    pub fn lease_for(&self, length: Interval) -> Message {
        only(self.try_lease(json!({"lease": length})).expect("the lease succeeds"))
    }

    /// Leases until nothing is ready.
    pub fn lease_all(&self) -> Vec<Message> {
        std::iter::repeat_with(|| self.lease(BATCH_MAX as u32)).take_while(|some| !some.is_empty()).flatten().collect()
    }

    /// Leases and completes until nothing is ready. Each lease asks for several, and must get only one.
    #[track_caller]
    pub fn drain_one_by_one(&self) -> Vec<MessageId> {
        let mut ids = Vec::new();
        while let some = self.lease(10)
            && !some.is_empty()
        {
            let leased = only(some);
            self.complete(&leased).expect("the token holds");
            ids.push(leased.id);
        }
        ids
    }

    /// Starts a lease of one message that waits for as long as a lease may.
    #[track_caller]
    pub fn wait(&self) -> Waiter {
        let request = LeaseRequest { wait: WAIT_MAX, ..LeaseRequest::default() };
        let task = self.stage.runtime.spawn(self.call(Command::Lease { queue: self.queue(), request }));
        let waiter = Waiter { world: self.clone(), task };
        assert!(waiter.is_waiting(), "the lease should wait, but gave {:?}", waiter.finish());
        waiter
    }

    /// Settles with a body written as JSON, and returns the stale tokens.
    pub fn settle(&self, request: Value) -> Result<Vec<Token>> {
        let command = Command::Settle { queue: self.queue(), request: body(&request)? };
        self.execute::<Settled>(command).map(|settled| settled.stale)
    }

    /// Puts any number of messages in one list of a settlement, such as `fail`. No token may be stale.
    #[track_caller]
    pub fn settle_all(&self, list: &str, leased: &[Message]) {
        for batch in leased.chunks(BATCH_MAX) {
            let entry =
                |leased| if list == "complete" { json!(token(leased)) } else { json!({"token": token(leased)}) };
            assert_eq!(self.settle(json!({list: batch.iter().map(entry).collect::<Value>()})), Ok(vec![]));
        }
    }

    /// Completes a message. Here and in the like methods, a stale token gives [`Code::StaleLease`].
    pub fn complete(&self, leased: &Message) -> Result<(), Code> {
        self.settle_one(leased, json!({"complete": [token(leased)]}))
    }

    /// Fails an attempt.
    pub fn fail(&self, leased: &Message, error: &str) -> Result<(), Code> {
        self.settle_one(leased, json!({"fail": [{"token": token(leased), "error": error}]}))
    }

    /// Holds a message for `length` from now.
    pub fn extend(&self, leased: &Message, length: Interval) -> Result<(), Code> {
        self.settle_one(leased, json!({"extend": [{"token": token(leased), "lease": length}]}))
    }

    /// Gives a message back.
    pub fn release(&self, leased: &Message) -> Result<(), Code> {
        self.settle_one(leased, json!({"release": [{"token": token(leased)}]}))
    }

    /// Gives up on a message.
    pub fn dead_letter(&self, leased: &Message, error: &str) -> Result<(), Code> {
        self.settle_one(leased, json!({"dead_letter": [{"token": token(leased), "error": error}]}))
    }

    fn settle_one(&self, leased: &Message, request: Value) -> Result<(), Code> {
        let stale = self.settle(request).map_err(|error| error.code)?;
        if stale.is_empty() {
            return Ok(());
        }
        assert_eq!(stale, [token(leased)]);
        Err(Code::StaleLease)
    }
}

/// A lease that is waiting. Dropping it drops the call.
pub struct Waiter {
    world: World,
    task: JoinHandle<Result<Reply>>,
}

impl Waiter {
    /// Whether it still has no reply after a moment.
    pub fn is_waiting(&self) -> bool {
        std::thread::sleep(HEAD_START);
        !self.task.is_finished()
    }

    /// The message that it is woken with.
    #[track_caller]
    pub fn message(self) -> Message {
        only(self.finish().expect("the lease succeeds"))
    }

    /// The reply that it is woken with.
    #[track_caller]
    pub fn finish(mut self) -> Result<Vec<Message>> {
        let woken = self.world.block_on(async { tokio::time::timeout(WAKING_TIME_MAX, &mut self.task).await });
        let reply = woken.expect("the lease is woken").expect("the lease does not panic")?;
        Ok(Leased::try_from(reply)?.messages)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.task.abort();
        while !self.task.is_finished() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[track_caller]
fn only(mut leased: Vec<Message>) -> Message {
    assert_eq!(leased.len(), 1, "the lease should give one message");
    leased.remove(0)
}
