//! The contract suite: the scenarios that every store must pass.
//!
//! Implement [`Fixture`] for your store and hand it to [`contract_tests!`](crate::contract_tests), which expands to
//! one test for each scenario.

mod fixture;
mod in_turn;
mod model;
mod prelude;
#[doc(hidden)]
pub mod scenarios;
mod world;

pub use async_trait::async_trait;
pub use fixture::{Endpoint, Fixture, set_admin_key};
pub use in_turn::InTurn;
pub use world::{Waiter, World};
