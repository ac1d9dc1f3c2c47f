//! What callers send and receive. One set of types serves the library, HTTP and the stores.

mod bulk;
mod clock;
mod commit;
mod ingest;
mod lease;
mod message;
mod packed;
mod paging;
mod principal;
mod queue;
mod reply;
mod request;
mod saga;
mod selector;
mod send;
mod settings;
mod sweep;
mod timeout;

pub use bulk::{Purge, Redrive};
pub use clock::{ClockKind, ClockMove, ClockReading};
pub use commit::{CommitRequest, Committed, Operation, OperationResult};
pub use ingest::Unfit;
pub use lease::{DeadLetter, Extend, Fail, LeaseRequest, Leased, Release, Settled, Settlement};
pub use message::{Message, MessagePage, Reschedule, Status, Target};
pub use paging::Paging;
pub use principal::{Grants, KeyInfo, NewKey, PrincipalChange, PrincipalInfo, PrincipalPage};
pub use queue::{Counts, QueueInfo, QueuePage};
pub use reply::{Count, Done, Reply};
pub use request::{Chore, Command, Query, Request};
pub use saga::{Blocked, BlockedFilter, Saga, SagaFilter, SagaPage, SagaPhase, SagaWrite};
pub use selector::{Selector, StatusFilter};
pub use send::{Body, NewMessage, OnConflict, Outcome, SendReply, SendRequest, Sent};
pub use settings::{Backoff, BackoffChange, QueueKind, Rate, Settings, SettingsChange};
pub use sweep::{DueKey, DuePage, DueSaga, Expired, Expiry, SweepCursor};
pub use timeout::Timeout;
