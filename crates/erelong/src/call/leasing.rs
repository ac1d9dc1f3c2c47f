//! Leasing and settling by hand.

use super::{Call, Operation, Unwrap};
use crate::{
    Code, Command, DeadLetter, Extend, Fail, Interval, LeaseRequest, Leased, Message, Name, Release, Reply, Result,
    Settled, Settlement, Token,
};

/// A lease.
#[derive(Debug)]
pub struct Lease {
    pub(crate) queue: Name,
    pub(crate) request: LeaseRequest,
}

impl Operation for Lease {
    type Output = Vec<Message>;

    fn prepare(self) -> (Command, Unwrap<Vec<Message>>) {
        (Command::Lease { queue: self.queue, request: self.request }, |reply| Ok(Leased::try_from(reply)?.messages))
    }
}

impl Call<Lease> {
    /// Waits up to this long, a minute at most, if no message is ready. Dropping the call ends the wait.
    pub fn wait(self, wait: impl Into<Interval>) -> Self {
        self.with(|lease| lease.request.wait = wait.into())
    }

    /// Holds the messages for this long, instead of the queue's `lease`.
    pub fn hold_for(self, length: impl Into<Interval>) -> Self {
        self.with(|lease| lease.request.lease = Some(length.into()))
    }
}

/// A settlement of one message. It fails with [`Code::StaleLease`] if the token no longer holds the message.
#[derive(Debug)]
pub struct SettleOne<E> {
    pub(crate) queue: Name,
    pub(crate) entry: E,
}

macro_rules! settles {
    ($($list:ident: $entry:ty),*) => {$(
        impl Operation for SettleOne<$entry> {
            type Output = ();

            fn prepare(self) -> (Command, Unwrap<()>) {
                let request = Settlement { $list: vec![self.entry], ..Settlement::default() };
                (Command::Settle { queue: self.queue, request }, refuse_stale)
            }
        }
    )*};
}

settles!(complete: Token, fail: Fail, extend: Extend, release: Release, dead_letter: DeadLetter);

fn refuse_stale(reply: Reply) -> Result<()> {
    if Settled::try_from(reply)?.stale.is_empty() {
        return Ok(());
    }
    Err(Code::StaleLease.because("the lease no longer holds its message; stop working on it, and extend sooner"))
}

impl Call<SettleOne<Fail>> {
    /// Retries after `delay`, instead of after the queue's backoff.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        self.with(|settle| settle.entry.after = Some(delay.into()))
    }
}

impl Call<SettleOne<Release>> {
    /// Hides the message for `delay` first.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        self.with(|settle| settle.entry.after = Some(delay.into()))
    }
}
