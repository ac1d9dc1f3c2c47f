//! Private servers on loopback, for Erelong's tests.
//!
//! A [`Server`] runs a [`Program`] in a temporary folder, on free ports, and never outlives the test process. Every
//! call blocks, and panics with the server's log if it fails.

mod broker_tls;
mod nats;
mod pgbouncer;
mod postgres;
mod rabbitmq;
mod server;
mod site;
mod undertaker;

pub use broker_tls::BrokerTls;
pub use nats::Nats;
pub use pgbouncer::PgBouncer;
pub use postgres::{Database, Postgres};
pub use rabbitmq::RabbitMq;
pub use rustix::process::Signal;
pub use server::{Program, Server};
pub use site::{Site, run};
