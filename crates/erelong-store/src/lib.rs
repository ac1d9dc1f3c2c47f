//! Stores for Erelong, the durable engine for messages that are due later.
//!
//! Applications use the `erelong` crate. This one holds the [`Store`] trait and its implementations.

mod api_key;
mod clock;
#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(feature = "contract")]
pub mod contract;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod health;
#[doc(hidden)]
pub mod host;
mod intake;
mod local;
#[cfg(feature = "postgres")]
pub mod postgres;
mod rows;
mod store;
pub mod telemetry;

pub use api_key::{create_key, random_key};
pub use clock::{Clock, TimeSource};
pub use health::{ClusterStatus, NodeStatus};
pub use local::backup::{BackupFile, BackupSize, check_backup, restore};
pub use local::disk::directory::holds_node;
pub use local::{Findings, LocalOptions, LocalStore, OpenError, check};
pub use store::{Backup, Store, Term};
