//! Sends and their options.

use super::{Call, Operation, Unwrap};
use crate::{
    Code, Command, Group, Interval, Name, NewMessage, OnConflict, SendReply, SendRequest, Sent, Time, Visibility,
};

/// A send of one message.
#[derive(Debug)]
pub struct SendOne {
    pub(crate) queue: Name,
    pub(crate) message: NewMessage,
}

/// A send of several messages, all or none.
#[derive(Debug)]
pub struct SendMany {
    pub(crate) queue: Name,
    pub(crate) messages: Vec<NewMessage>,
}

impl Operation for SendOne {
    type Output = Sent;

    fn prepare(self) -> (Command, Unwrap<Sent>) {
        (Command::Send { queue: self.queue, request: SendRequest { messages: vec![self.message] } }, |reply| {
            let sent = SendReply::try_from(reply)?.messages.pop();
            sent.ok_or_else(|| Code::UnknownOutcome.because("the store's reply to a send names no message"))
        })
    }
}

impl Operation for SendMany {
    type Output = Vec<Sent>;

    fn prepare(self) -> (Command, Unwrap<Vec<Sent>>) {
        let command = Command::Send { queue: self.queue, request: SendRequest { messages: self.messages } };
        (command, |reply| Ok(SendReply::try_from(reply)?.messages))
    }
}

impl Call<SendOne> {
    /// Hides the message until `time`, by the store's clock.
    pub fn at(self, time: impl Into<Time>) -> Self {
        self.visibility(Visibility::At(time.into()))
    }

    /// Hides the message for `delay`, counted by the store.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        self.visibility(Visibility::After(delay.into()))
    }

    /// Sets when the message may first be leased.
    pub fn visibility(self, visibility: Visibility) -> Self {
        self.with(|send| send.message.visibility = visibility)
    }

    /// Makes the message unique in its queue, and lets later calls name it.
    pub fn key(self, key: impl AsRef<str>) -> Self {
        match key.as_ref().parse() {
            Ok(key) => self.with(|send| send.message.body.key = Some(key)),
            Err(error) => Self { operation: self.operation.and(Err(error.in_field("key"))), ..self },
        }
    }

    /// Puts the message in a group, whose messages run one at a time, in order.
    pub fn group(self, group: impl AsRef<str>) -> Self {
        self.with_group(group.as_ref(), |send, group| send.message.body.group = Some(group))
    }

    /// Makes the message dead at `time`, by the store's clock, unless a worker has it then or has finished it.
    pub fn expires_at(self, time: impl Into<Time>) -> Self {
        self.with(|send| send.message.expires_at = Some(time.into()))
    }

    /// Sets what happens if the key is taken.
    pub fn on_conflict(self, on_conflict: OnConflict) -> Self {
        self.with(|send| send.message.on_conflict = on_conflict)
    }

    /// Adds a header.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|send| drop(send.message.body.headers.insert(name.into(), value.into())))
    }
}

impl Call<SendMany> {
    /// Hides every message until `time`, by the store's clock.
    pub fn at(self, time: impl Into<Time>) -> Self {
        self.visibility(Visibility::At(time.into()))
    }

    /// Hides every message for `delay`, counted by the store.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        self.visibility(Visibility::After(delay.into()))
    }

    /// Sets when every message may first be leased.
    pub fn visibility(self, visibility: Visibility) -> Self {
        self.with(|send| send.messages.iter_mut().for_each(|message| message.visibility = visibility))
    }

    /// Puts every message in one group, so that they run one at a time, in order.
    pub fn group(self, group: impl AsRef<str>) -> Self {
        self.with_group(group.as_ref(), |send, group| {
            send.messages.iter_mut().for_each(|message| message.body.group = Some(group.clone()));
        })
    }

    /// Makes every message dead at `time`, by the store's clock, unless a worker has it then or has finished it.
    pub fn expires_at(self, time: impl Into<Time>) -> Self {
        let time = time.into();
        self.with(|send| send.messages.iter_mut().for_each(|message| message.expires_at = Some(time)))
    }
}

impl<O: Operation> Call<O> {
    fn with_group(self, group: &str, set: impl FnOnce(&mut O, Group)) -> Self {
        match group.parse() {
            Ok(group) => self.with(|send| set(send, group)),
            Err(error) => Self { operation: self.operation.and(Err(error.in_field("group"))), ..self },
        }
    }
}
