//! A durable engine for messages that are due later.
//!
//! [`Erelong`] opens a store in this process or connects to a server. A [`Queue`] sends and manages messages, and a
//! [`Worker`] handles them when they are due.
//!
//! ```
//! use std::time::Duration;
//!
//! use erelong::Erelong;
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let directory = tempfile::tempdir()?;
//! let erelong = Erelong::open(&directory).await?; // or Erelong::connect(url, key)?
//! let reminders = erelong.queue::<String>("reminders")?;
//! reminders.send(&"water the plants".into()).after(Duration::from_millis(100)).await?;
//!
//! let worker = reminders.worker(|message| async move {
//!     println!("{}", message.payload);
//!     Ok(())
//! });
//! assert_eq!(worker.concurrency(32).until_empty().run().await?.completed, 1);
//! # Ok(erelong.close().await?) }
//! ```

mod backoff;
mod backup;
pub mod call;
mod cluster;
mod engine;
mod fresh_keys;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod handle;
#[cfg(feature = "postgres")]
pub mod postgres;
mod principal;
mod queue;
mod remote;
mod saga;
mod schedule;
pub mod telemetry;
pub mod transport;
mod worker;

pub use call::Call;
pub use erelong_core::{
    Backoff, BackoffChange, Body, ClockKind, ClockMove, ClockReading, Code, Command, Count, Counts, DeadLetter, Done,
    Error, Extend, Fail, Forecast, Group, Headers, Horizon, IdempotencyKey, Interval, Key, LeaseRequest, Leased,
    Message, MessageId, MessagePage, Name, NewMessage, OnConflict, Outcome, Overview, Paging, Payload, Purge, Query,
    QueueHealth, QueueInfo, QueueKind, QueuePage, Rate, Redrive, Release, Reply, Reschedule, Result, Selector,
    SendReply, SendRequest, Sent, Settings, SettingsChange, Settled, Settlement, Status, StatusFilter, Target, Time,
    Token, Totals, Trouble, Visibility, Whoami, limits,
};
pub use erelong_core::{
    Blocked, BlockedFilter, CommitRequest, Committed, Operation, OperationResult, Saga, SagaFilter, SagaId, SagaPage,
    SagaPhase, SagaWrite, Timeout,
};
pub use erelong_core::{Grant, Grants, KeyInfo, NewKey, PrincipalChange, PrincipalInfo, PrincipalPage};
pub use erelong_core::{Missed, NewSchedule, Overlap, Pause, Schedule, SchedulePage, Timing};
pub use erelong_store::{Backup, BackupSize, ClusterStatus, Findings, NodeStatus, check, check_backup, restore};
pub use erelong_store::{Clock, LocalOptions, OpenError, Store, Term, TimeSource};
pub use handle::Erelong;
pub use principal::Principal;
pub use queue::{ByKey, IntoTarget, Queue};
pub use remote::RemoteOptions;
pub use saga::{SagaOf, Sagas};
pub use schedule::Schedules;
pub use tokio_util::sync::CancellationToken;
pub use worker::{BatchOutcome, Delivery, Failure, LeaseSignal, Summary, Worker};

/// Runs the guide's code.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sagas.md")]
struct GuideToSagas;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/monitoring.md")]
struct GuideToMonitoring;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/schedules.md")]
struct GuideToSchedules;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/groups-and-limits.md")]
struct GuideToGroups;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/brokers.md")]
struct GuideToBrokers;

/// Only the engine names callers, so that a program cannot pose as one of its parts.
///
/// ```compile_fail,E0432
/// use erelong::Caller;
/// ```
#[cfg(doctest)]
struct CallersArePrivate;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
