//! Stores for Erelong, the durable engine for messages that are due later.
//!
//! Applications use the `erelong` crate. This one holds the [`Store`] trait and its implementations.

mod api_key;
mod clock;
#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(feature = "contract")]
pub mod contract;
mod local;
mod store;

pub use api_key::{create_key, random_key};
pub use clock::{Clock, TimeSource};
pub use local::{LocalOptions, LocalStore, OpenError};
pub use store::{Store, Term};
