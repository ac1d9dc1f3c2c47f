//! The HTTP API and the `serve` command, through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod auth;
mod backups;
mod bad_values;
mod bulk;
mod config;
mod docs;
mod idempotency;
mod limits;
mod messages;
mod metrics;
mod overload;
mod postgres;
mod principals;
mod protected_identity;
mod protocol;
mod queues;
mod sagas;
mod slow_clients;
mod starting;
mod steps;
mod stopping;
mod tls;
