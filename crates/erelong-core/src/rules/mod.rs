//! The rules, written once for every store.
//!
//! A command awaits only its tables, and takes its time and randomness from a [`Stamp`]. So the same commands with
//! the same stamps leave the same rows on any machine.

mod alarms;
pub(crate) mod audit;
mod clock;
mod commit;
mod dispatch;
mod forecast;
pub(crate) mod journals;
mod listing;
mod messages;
mod overview;
mod principals;
mod queues;
mod receipt;
mod sagas;
mod schedules;
mod stamp;

pub use audit::audit;
pub use clock::manual_time;
pub use dispatch::{Applied, apply, read};
pub use messages::{GroupCensus, Leases, Limit, Progress, admit, audit_groups, held_by};
pub(crate) use receipt::Ticket;
pub(crate) use schedules::{Line, Zones};
pub use stamp::Stamp;
