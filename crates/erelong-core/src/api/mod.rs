//! What callers send and receive. One set of types serves the library, HTTP and the stores.

mod bulk;
mod clock;
mod commit;
mod forecast;
mod ingest;
mod lease;
mod message;
mod overview;
mod packed;
mod paging;
mod principal;
mod queue;
mod reply;
mod request;
mod saga;
mod schedule;
mod selector;
mod send;
mod settings;
mod sweep;
#[cfg(test)]
mod tests;
mod timeout;
mod timing;

pub use bulk::{Purge, Redrive};
pub use clock::{ClockKind, ClockMove, ClockReading};
pub use commit::{CommitRequest, Committed, Operation, OperationResult};
pub use forecast::{Forecast, Horizon};
pub use ingest::Unfit;
pub use lease::{DeadLetter, Extend, Fail, LeaseRequest, Leased, Release, Settled, Settlement};
pub use message::{Message, MessagePage, Reschedule, Status, Target};
pub use overview::{Overview, QueueHealth, Totals, Trouble};
pub use paging::Paging;
pub use principal::{Grants, KeyInfo, NewKey, PrincipalChange, PrincipalInfo, PrincipalPage, Whoami};
pub use queue::{Counts, QueueInfo, QueuePage};
pub use reply::{Count, Done, Reply};
pub use request::{Chore, Command, Query, Request};
pub use saga::{Blocked, BlockedFilter, Saga, SagaFilter, SagaPage, SagaPhase, SagaWrite};
pub use schedule::{Missed, NewSchedule, Overlap, Pause, Schedule, SchedulePage};
pub use selector::{Selector, StatusFilter};
pub use send::{Body, NewMessage, OnConflict, Outcome, SendReply, SendRequest, Sent};
pub use settings::{Backoff, BackoffChange, QueueKind, Rate, Settings, SettingsChange};
pub use sweep::{Due, DueKey, DuePage, Fired, Firing, Subject, SweepCursor};
pub use timeout::Timeout;
pub use timing::Timing;
