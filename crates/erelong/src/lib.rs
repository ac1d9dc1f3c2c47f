//! A durable engine for messages that are due later.

mod backoff;
pub mod call;
mod handle;
mod queue;
mod remote;
mod worker;

pub use call::Call;
pub use erelong_core::{
    Backoff, BackoffChange, Body, ClockKind, ClockMove, ClockReading, Code, Command, Count, Counts, DeadLetter, Done,
    Error, Extend, Fail, Headers, IdempotencyKey, Interval, Key, LeaseRequest, Leased, Message, MessageId, MessagePage,
    Name, NewMessage, OnConflict, Outcome, Paging, Payload, Purge, Query, QueueInfo, QueueKind, QueuePage, Redrive,
    Release, Reply, Reschedule, Result, Selector, SendReply, SendRequest, Sent, Settings, SettingsChange, Settled,
    Settlement, Status, StatusFilter, Target, Time, Token, Visibility, limits,
};
pub use erelong_store::{Clock, LocalOptions, OpenError, Store, TimeSource};
pub use handle::Erelong;
pub use queue::{ByKey, IntoTarget, Queue};
pub use remote::RemoteOptions;
pub use tokio_util::sync::CancellationToken;
pub use worker::{BatchOutcome, Delivery, Failure, LeaseSignal, Summary, Worker};
