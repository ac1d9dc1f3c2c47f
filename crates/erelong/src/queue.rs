//! Every call on one queue.

use std::fmt;

use futures_util::{Stream, TryStreamExt, stream};

use crate::call::{Call, Cancel, Configure, Lease, Plain, PurgeMany, RedriveMany, SendMany, SendOne, SettleOne};
use crate::{
    Command, DeadLetter, Erelong, Error, Extend, Fail, Interval, Key, LeaseRequest, Message, MessageId, MessagePage,
    Name, NewMessage, Paging, Payload, Purge, Query, QueueInfo, Redrive, Release, Result, Selector, Settled,
    Settlement, Target, Token, Visibility,
};

/// A queue whose payloads are `T`. Clones are cheap.
///
/// Each write returns a [`Call`], which takes options and does nothing until it is awaited.
pub struct Queue<T = Payload> {
    pub(crate) erelong: Erelong,
    name: Name,
    encode: fn(&T) -> Result<Payload>,
    decode: fn(Payload) -> Result<T>,
}

impl<T> Queue<T> {
    pub(crate) fn new(
        erelong: &Erelong,
        name: &str,
        encode: fn(&T) -> Result<Payload>,
        decode: fn(Payload) -> Result<T>,
    ) -> Result<Self> {
        let name = name.parse().map_err(|error: Error| error.in_field("queue"))?;
        Ok(Self { erelong: erelong.clone(), name, encode, decode })
    }

    /// The queue's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Stores one message, and returns once it is on disk.
    pub fn send(&self, payload: &T) -> Call<SendOne> {
        self.call(self.message(payload).map(|message| SendOne { queue: self.name.clone(), message }))
    }

    /// Stores up to 1,000 messages, all or none.
    pub fn send_batch<'a>(&self, payloads: impl IntoIterator<Item = &'a T>) -> Call<SendMany>
    where
        T: 'a,
    {
        let messages: Result<_> = payloads.into_iter().map(|payload| self.message(payload)).collect();
        self.call(messages.map(|messages| SendMany { queue: self.name.clone(), messages }))
    }

    /// Stores up to 1,000 prepared messages, all or none. Each has its own time, key and headers.
    pub fn send_messages(&self, messages: impl IntoIterator<Item = NewMessage>) -> Call<SendMany> {
        self.call(Ok(SendMany { queue: self.name.clone(), messages: messages.into_iter().collect() }))
    }

    /// Prepares a message for [`send_messages`](Self::send_messages).
    pub fn message(&self, payload: &T) -> Result<NewMessage> {
        (self.encode)(payload).map(NewMessage::new)
    }

    /// The payload of a message that was leased, listed or fetched.
    pub fn payload(&self, message: &Message) -> Result<T> {
        self.decode(message.payload.clone())
    }

    pub(crate) fn decode(&self, payload: Option<Payload>) -> Result<T> {
        let hidden = || crate::Code::Forbidden.because("the payload is hidden; use a key that may read this queue");
        (self.decode)(payload.ok_or_else(hidden)?)
    }

    /// Takes up to `max` ready messages, earliest created first.
    pub fn lease(&self, max: u32) -> Call<Lease> {
        self.call(Ok(Lease { queue: self.name.clone(), request: LeaseRequest { max, ..LeaseRequest::default() } }))
    }

    /// Ends or extends up to 1,000 leases. Stale tokens are returned, and the others are applied.
    pub fn settle(&self, settlement: Settlement) -> Call<Plain<Settled>> {
        let command = Command::Settle { queue: self.name.clone(), request: settlement };
        Call::plain(&self.erelong, Ok(command), Settled::try_from)
    }

    /// Marks a leased message as done.
    pub fn complete(&self, message: &Message) -> Call<SettleOne<Token>> {
        self.settle_one(message, |token| token)
    }

    /// Marks a handler's message as done, for a handler that does so [`within`](Call::within) its own transaction.
    #[cfg(feature = "postgres")]
    pub fn complete_delivery(&self, delivery: &crate::Delivery<T>) -> Call<SettleOne<Token>> {
        self.call(Ok(SettleOne { queue: self.name.clone(), entry: delivery.token.clone() }))
    }

    /// Retries a leased message after the queue's backoff, or makes it dead if that was its last attempt.
    pub fn fail(&self, message: &Message, error: impl fmt::Display) -> Call<SettleOne<Fail>> {
        self.settle_one(message, |token| Fail { token, error: Some(error.to_string()), after: None })
    }

    /// Holds a leased message for `lease` from now.
    pub fn extend(&self, message: &Message, lease: impl Into<Interval>) -> Call<SettleOne<Extend>> {
        self.settle_one(message, |token| Extend { token, lease: lease.into() })
    }

    /// Gives a leased message back, with its attempt.
    pub fn release(&self, message: &Message) -> Call<SettleOne<Release>> {
        self.settle_one(message, |token| Release { token, after: None })
    }

    /// Makes a leased message dead, whatever attempts it has left.
    pub fn dead_letter(&self, message: &Message, error: impl fmt::Display) -> Call<SettleOne<DeadLetter>> {
        self.settle_one(message, |token| DeadLetter { token, error: Some(error.to_string()) })
    }

    fn settle_one<E>(&self, message: &Message, entry: impl FnOnce(Token) -> E) -> Call<SettleOne<E>> {
        let not_leased =
            || Error::invalid(format!("message {} has no token; settle what a lease returned", message.id));
        let token = message.token.clone().ok_or_else(not_leased);
        self.call(token.map(|token| SettleOne { queue: self.name.clone(), entry: entry(token) }))
    }

    /// One message, by id or [`ByKey`].
    pub async fn get(&self, target: impl IntoTarget) -> Result<Message> {
        self.erelong.read(Query::Message { queue: self.name.clone(), target: target.into_target()? }).await?.try_into()
    }

    /// One page of the messages that `selector` matches, earliest created first.
    pub async fn list(&self, selector: Selector, paging: Paging) -> Result<MessagePage> {
        self.erelong.read(Query::Messages { queue: self.name.clone(), selector, paging }).await?.try_into()
    }

    /// Every message that `selector` matches, fetched a page at a time.
    pub fn messages(&self, selector: Selector) -> impl Stream<Item = Result<Message>> + Send + Unpin + '_ {
        let pages = stream::try_unfold(Some(Paging::default()), move |paging| {
            let selector = selector.clone();
            async move {
                let Some(paging) = paging else { return Ok::<_, Error>(None) };
                let page = self.list(selector, paging).await?;
                let next = page.next.map(|cursor| Paging { cursor: Some(cursor), ..Paging::default() });
                Ok(Some((stream::iter(page.messages.into_iter().map(Ok)), next)))
            }
        });
        Box::pin(pages.try_flatten())
    }

    /// Gives a pending message a new time.
    pub fn reschedule(&self, target: impl IntoTarget, visibility: Visibility) -> Call<Plain<Message>> {
        let (queue, request) = (self.name.clone(), visibility.into());
        let command = target.into_target().map(|target| Command::Reschedule { queue, target, request });
        Call::plain(&self.erelong, command, Message::try_from)
    }

    /// Cancels a pending message, and frees its key.
    pub fn cancel(&self, target: impl IntoTarget) -> Call<Cancel> {
        self.call(target.into_target().map(|target| Cancel { queue: self.name.clone(), target, force: false }))
    }

    /// Starts the dead messages that `selector` matches again, with no attempts used. Returns how many.
    pub fn redrive(&self, selector: Selector) -> Call<RedriveMany> {
        self.call(Ok(RedriveMany { queue: self.name.clone(), request: Redrive { selector, ..Redrive::default() } }))
    }

    /// Removes the messages that `selector` matches, except leased ones. Returns how many.
    pub fn purge(&self, selector: Selector) -> Call<PurgeMany> {
        self.call(Ok(PurgeMany { queue: self.name.clone(), request: Purge { selector, ..Purge::default() } }))
    }

    /// Changes the settings that the call is given, creating the queue if need be.
    pub fn configure(&self) -> Call<Configure> {
        self.call(Ok(Configure { queue: self.name.clone(), request: Default::default() }))
    }

    /// The queue's settings and counts.
    pub async fn info(&self) -> Result<QueueInfo> {
        self.erelong.read(Query::Queue { queue: self.name.clone() }).await?.try_into()
    }

    /// Deletes the queue, which must have no pending, leased or dead messages.
    pub fn delete(&self) -> Call<Plain<QueueInfo>> {
        Call::plain(&self.erelong, Ok(Command::DeleteQueue { queue: self.name.clone() }), QueueInfo::try_from)
    }

    fn call<O>(&self, operation: Result<O>) -> Call<O> {
        Call::new(&self.erelong, operation)
    }
}

impl<T> Clone for Queue<T> {
    fn clone(&self) -> Self {
        Self { erelong: self.erelong.clone(), name: self.name.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Queue<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Queue").field(&self.name.as_str()).field(&self.erelong).finish()
    }
}

/// What names one message: its [`MessageId`], or its key as a [`Key`] or [`ByKey`].
pub trait IntoTarget {
    /// The message that is named, unless the key is malformed.
    fn into_target(self) -> Result<Target>;
}

/// The message that holds this key, as in `queue.cancel(ByKey("user-42"))`.
#[derive(Clone, Copy, Debug)]
pub struct ByKey<S>(pub S);

impl<S: AsRef<str>> IntoTarget for ByKey<S> {
    fn into_target(self) -> Result<Target> {
        self.0.as_ref().parse().map(Target::Key).map_err(|error| error.in_field("key"))
    }
}

impl IntoTarget for Target {
    fn into_target(self) -> Result<Target> {
        Ok(self)
    }
}

impl IntoTarget for MessageId {
    fn into_target(self) -> Result<Target> {
        Ok(self.into())
    }
}

impl IntoTarget for Key {
    fn into_target(self) -> Result<Target> {
        Ok(self.into())
    }
}
