//! Cancelling, redriving, purging and configuring.

use super::{Call, Operation, Unwrap};
use crate::{
    Backoff, BackoffChange, Command, Count, Interval, Message, Name, Purge, QueueInfo, QueueKind, Rate, Redrive, Reply,
    Result, SettingsChange, Target,
};

/// A cancellation.
#[derive(Debug)]
pub struct Cancel {
    pub(crate) queue: Name,
    pub(crate) target: Target,
    pub(crate) force: bool,
}

impl Operation for Cancel {
    type Output = Message;

    fn prepare(self) -> (Command, Unwrap<Message>) {
        (Command::Cancel { queue: self.queue, target: self.target, force: self.force }, Message::try_from)
    }
}

impl Call<Cancel> {
    /// Cancels a leased message too. Its worker's token goes stale.
    pub fn force(self) -> Self {
        self.with(|cancel| cancel.force = true)
    }
}

/// A redrive.
#[derive(Debug)]
pub struct RedriveMany {
    pub(crate) queue: Name,
    pub(crate) request: Redrive,
}

impl Operation for RedriveMany {
    type Output = u64;

    fn prepare(self) -> (Command, Unwrap<u64>) {
        (Command::Redrive { queue: self.queue, request: self.request }, count_in)
    }
}

impl Call<RedriveMany> {
    /// Allows an empty selector, which matches every dead message.
    pub fn all(self) -> Self {
        self.with(|redrive| redrive.request.all = true)
    }

    /// Only counts the messages.
    pub fn dry_run(self) -> Self {
        self.with(|redrive| redrive.request.dry_run = true)
    }

    /// Makes the messages due evenly over this long, instead of at once.
    pub fn spread(self, spread: impl Into<Interval>) -> Self {
        self.with(|redrive| redrive.request.spread = Some(spread.into()))
    }
}

/// A purge.
#[derive(Debug)]
pub struct PurgeMany {
    pub(crate) queue: Name,
    pub(crate) request: Purge,
}

impl Operation for PurgeMany {
    type Output = u64;

    fn prepare(self) -> (Command, Unwrap<u64>) {
        (Command::Purge { queue: self.queue, request: self.request }, count_in)
    }
}

impl Call<PurgeMany> {
    /// Allows an empty selector, which matches every message.
    pub fn all(self) -> Self {
        self.with(|purge| purge.request.all = true)
    }

    /// Only counts the messages.
    pub fn dry_run(self) -> Self {
        self.with(|purge| purge.request.dry_run = true)
    }
}

fn count_in(reply: Reply) -> Result<u64> {
    Ok(Count::try_from(reply)?.count)
}

/// A change of settings.
#[derive(Debug)]
pub struct Configure {
    pub(crate) queue: Name,
    pub(crate) request: SettingsChange,
}

impl Operation for Configure {
    type Output = QueueInfo;

    fn prepare(self) -> (Command, Unwrap<QueueInfo>) {
        (Command::Configure { queue: self.queue, request: self.request }, QueueInfo::try_from)
    }
}

impl Call<Configure> {
    /// Sets whether the queue is an inbox or an outbox.
    pub fn kind(self, kind: QueueKind) -> Self {
        self.with(|configure| configure.request.kind = Some(Some(kind)))
    }

    /// Sets how long a lease lasts unless the worker says otherwise.
    pub fn lease(self, length: impl Into<Interval>) -> Self {
        self.with(|configure| configure.request.lease = Some(Some(length.into())))
    }

    /// Sets how many leases a message gets before it is dead.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.with(|configure| configure.request.max_attempts = Some(Some(attempts)))
    }

    /// Sets how long a failed message waits.
    pub fn backoff(self, Backoff { initial, max, factor, jitter }: Backoff) -> Self {
        let change = BackoffChange {
            initial: Some(Some(initial)),
            max: Some(Some(max)),
            factor: Some(Some(factor)),
            jitter: Some(Some(jitter)),
        };
        self.with(|configure| configure.request.backoff = Some(Some(change)))
    }

    /// Sets how long completed and cancelled messages are kept.
    pub fn keep_finished(self, interval: impl Into<Interval>) -> Self {
        self.with(|configure| configure.request.keep_finished = Some(Some(interval.into())))
    }

    /// Sets how many pending messages make the queue refuse sends. `None` lifts the limit.
    pub fn max_pending(self, limit: impl Into<Option<u64>>) -> Self {
        self.with(|configure| configure.request.max_pending = Some(limit.into()))
    }

    /// Sets how many messages may be leased at once, over all workers. 0 pauses the queue, and `None` lifts the limit.
    pub fn max_leased(self, limit: impl Into<Option<u64>>) -> Self {
        self.with(|configure| configure.request.max_leased = Some(limit.into()))
    }

    /// Lets at most `limit` messages be leased in any stretch of time as long as `per`, over all workers.
    pub fn rate(self, limit: u64, per: impl Into<Interval>) -> Self {
        self.with(|configure| configure.request.rate = Some(Some(Rate { limit, per: per.into() })))
    }

    /// Lifts the limit that [`rate`](Self::rate) set.
    pub fn no_rate(self) -> Self {
        self.with(|configure| configure.request.rate = Some(None))
    }

    /// Makes exactly this change, in place of any given so far. It can also restore defaults.
    pub fn change(self, change: SettingsChange) -> Self {
        self.with(|configure| configure.request = change)
    }
}
