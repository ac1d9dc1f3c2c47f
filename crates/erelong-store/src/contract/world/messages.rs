//! Sending, reading and editing messages.

use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Command, Message, MessageId, MessagePage, NewMessage, Paging, Query, Result, Selector, SendReply, SendRequest,
    Sent, Status, Target, Visibility,
};
use serde_json::Value;

use super::{World, body};
use crate::contract::prelude::{hours, key, message};

impl World {
    /// Sends one message.
    #[track_caller]
    pub fn send(&self, message: NewMessage) -> MessageId {
        self.try_send([message]).expect("the send succeeds")[0].id
    }

    /// Sends any number of messages, in as few calls as the limit on their count allows.
    #[track_caller]
    pub fn send_all(&self, messages: impl IntoIterator<Item = NewMessage>) -> Vec<MessageId> {
        let mut messages = messages.into_iter().peekable();
        let mut ids = Vec::new();
        while messages.peek().is_some() {
            let sent = self.try_send(messages.by_ref().take(BATCH_MAX)).expect("the send succeeds");
            ids.extend(sent.iter().map(|sent| sent.id));
        }
        ids
    }

    /// Sends messages in one call.
    pub fn try_send(&self, messages: impl IntoIterator<Item = NewMessage>) -> Result<Vec<Sent>> {
        self.send_request(SendRequest { messages: messages.into_iter().collect() })
    }

    /// Sends the body of an HTTP send, as typed.
    pub fn send_json(&self, text: &str) -> Result<Vec<Sent>> {
        self.send_request(erelong_core::json::parse(text.as_bytes())?)
    }

    fn send_request(&self, request: SendRequest) -> Result<Vec<Sent>> {
        self.execute::<SendReply>(Command::Send { queue: self.queue(), request }).map(|reply| reply.messages)
    }

    /// Reads a message.
    #[track_caller]
    pub fn show(&self, target: impl Into<Target>) -> Message {
        self.try_show(target).expect("the message is there")
    }

    /// Reads a message that may be missing.
    pub fn try_show(&self, target: impl Into<Target>) -> Result<Message> {
        self.read(Query::Message { queue: self.queue(), target: target.into() })
    }

    /// A message's status.
    #[track_caller]
    pub fn status(&self, target: impl Into<Target>) -> Status {
        self.show(target).status
    }

    /// Every message that a selector, written as JSON, matches.
    #[track_caller]
    pub fn list(&self, selector: Value) -> Vec<Message> {
        let selector = body(&selector).expect("a well-formed selector");
        self.pages(&selector, BATCH_MAX as u32).expect("the queue is listed").into_iter().flatten().collect()
    }

    /// Every page of a listing.
    pub fn pages(&self, selector: &Selector, limit: u32) -> Result<Vec<Vec<Message>>> {
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.page(selector, Paging { limit, cursor: cursor.clone() })?;
            assert!(page.messages.len() <= limit as usize, "a page of {} is over its limit", page.messages.len());
            pages.push(page.messages);
            if page.next.is_none() {
                return Ok(pages);
            }
            assert_ne!(page.next, cursor, "the cursor should move");
            cursor = page.next;
        }
    }

    /// One page of a listing.
    pub fn page(&self, selector: &Selector, paging: Paging) -> Result<MessagePage> {
        self.read(Query::Messages { queue: self.queue(), selector: selector.clone(), paging })
    }

    /// Gives a message a new time.
    pub fn reschedule(&self, target: impl Into<Target>, visibility: Visibility) -> Result<Message> {
        self.execute(Command::Reschedule { queue: self.queue(), target: target.into(), request: visibility.into() })
    }

    /// Cancels a message, unless it is leased.
    pub fn cancel(&self, target: impl Into<Target>) -> Result<Message> {
        self.execute(Command::Cancel { queue: self.queue(), target: target.into(), force: false })
    }

    /// Cancels a message, even if it is leased.
    pub fn force_cancel(&self, target: impl Into<Target>) -> Result<Message> {
        self.execute(Command::Cancel { queue: self.queue(), target: target.into(), force: true })
    }

    /// Sends a message and takes it to `status`. No other message may be ready.
    #[track_caller]
    pub fn put(&self, status: Status, message: NewMessage) -> MessageId {
        let id = self.send(if status == Status::Scheduled { message.after(hours(1)) } else { message });
        match status {
            Status::Scheduled | Status::Ready => {}
            Status::Leased => drop(self.lease_one()),
            Status::Completed => self.complete(&self.lease_one()).expect("the token holds"),
            Status::Dead => self.dead_letter(&self.lease_one(), "given up").expect("the token holds"),
            Status::Cancelled => drop(self.cancel(id).expect("the message is pending")),
        }
        assert_eq!(self.status(id), status);
        id
    }

    /// Puts a message in each status, keyed by that status's name. The result is indexed by status.
    #[track_caller]
    pub fn put_one_of_each(&self) -> [MessageId; 6] {
        let mut ids = [None; 6];
        // The ready one goes last, or the leases would take it.
        for status in Status::ALL.into_iter().filter(|status| *status != Status::Ready).chain([Status::Ready]) {
            let name = status.to_string();
            let keyed = message(&name).key(key(&name));
            ids[status] = Some(self.put(status, keyed));
        }
        ids.map(|id| id.expect("every status has a message"))
    }
}
