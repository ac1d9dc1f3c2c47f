//! The handle and the worker, on a real store in this process.

mod calls;
mod handle;
#[cfg(feature = "postgres")]
mod postgres;
mod sagas;
mod support;
mod worker_leases;
mod worker_outcomes;
mod worker_pace;
mod worker_stopping;
