//! The `[[ingress]]` and `[[outbox]]` tables of the config file.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use erelong::Name;
use serde::Deserialize;

use super::endpoint::{Endpoint, Tls};
use super::{Link, amqp, nats, webhook};
use crate::serve::{Timeout, Within};

const PREFETCH: usize = 1000;
const IN_FLIGHT_TO_BROKER: usize = 1000;
const IN_FLIGHT_TO_WEBHOOK: usize = 16;

/// Declares a transport's table, with the settings that all of them have for where to connect.
/// Serde's `flatten` would let unknown settings through.
macro_rules! transport {
    ($name:ident, $expecting:literal, { $($field:ident: $type:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = $expecting)]
        struct $name {
            url: Option<String>,
            url_env: Option<String>,
            tls: Option<Tls>,
            $($field: $type,)*
        }

        impl $name {
            fn endpoint(&self, schemes: [&str; 2]) -> Result<Endpoint> {
                Endpoint::new(self.url.as_deref(), self.url_env.as_deref(), self.tls.as_ref(), schemes)
            }
        }
    };
}

transport!(FromAmqp, "a table with `url` and `queue`", {
    queue: String,
});

transport!(FromNats, "a table with `url`, `stream` and `consumer`", {
    stream: String,
    consumer: String,
    credentials: Option<PathBuf>,
});

transport!(ToAmqp, "a table with `url`, `exchange` and `routing_key`", {
    exchange: String,
    routing_key: Option<String>,
});

transport!(ToNats, "a table with `url` and `subject`", {
    subject: String,
    credentials: Option<PathBuf>,
});

transport!(ToWebhook, "a table with `url` and `secret_env`", {
    secret_env: Option<String>,
    timeout: Option<Timeout>,
});

/// One `[[ingress]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[ingress]] table")]
pub struct Ingress {
    pub(super) queue: Name,
    amqp: Option<FromAmqp>,
    nats: Option<FromNats>,
    #[serde(default)]
    pub(super) trust_headers: bool,
    #[serde(default = "yes")]
    pub(super) deduplicate: bool,
    prefetch: Option<Within<1, 10_000>>,
}

/// One `[[outbox]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[outbox]] table")]
pub struct Outbox {
    queue: Name,
    amqp: Option<ToAmqp>,
    nats: Option<ToNats>,
    webhook: Option<ToWebhook>,
    concurrency: Option<Within<1, 4000>>,
}

fn yes() -> bool {
    true
}

impl Ingress {
    pub fn prepare(&self) -> Result<Link> {
        let prefetch = self.prefetch.map_or(PREFETCH, |within| within.0);
        Ok(match (&self.amqp, &self.nats) {
            (Some(from), None) => {
                let subscriber = amqp::Subscriber::new(from.endpoint(amqp::SCHEMES)?, &from.queue, prefetch)?;
                Link::ingress(self, subscriber, prefetch)
            }
            (None, Some(from)) => {
                let server = nats::Server::new(from.endpoint(nats::SCHEMES)?, from.credentials.as_deref())?;
                Link::ingress(self, nats::Subscriber::new(server, &from.stream, &from.consumer, prefetch)?, prefetch)
            }
            _ => bail!("it needs exactly one source; give `amqp` or `nats`"),
        })
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let amqp = self.amqp.iter_mut().flat_map(|it| Tls::paths(&mut it.tls));
        amqp.chain(self.nats.iter_mut().flat_map(|it| Tls::paths(&mut it.tls).chain(&mut it.credentials)))
    }
}

impl Outbox {
    pub fn prepare(&self) -> Result<Link> {
        let in_flight = |default| self.concurrency.map_or(default, |within| within.0);
        Ok(match (&self.amqp, &self.nats, &self.webhook) {
            (Some(to), None, None) => {
                let publisher =
                    amqp::Publisher::new(to.endpoint(amqp::SCHEMES)?, &to.exchange, to.routing_key.as_deref())?;
                Link::outbox_to_broker(&self.queue, publisher, in_flight(IN_FLIGHT_TO_BROKER))
            }
            (None, Some(to), None) => {
                let server = nats::Server::new(to.endpoint(nats::SCHEMES)?, to.credentials.as_deref())?;
                let publisher = nats::Publisher::new(server, &to.subject)?;
                Link::outbox_to_broker(&self.queue, publisher, in_flight(IN_FLIGHT_TO_BROKER))
            }
            (None, None, Some(to)) => {
                let (endpoint, timeout) = (to.endpoint(webhook::SCHEMES)?, to.timeout.map(Into::into));
                let webhook = webhook::Webhook::new(endpoint, to.secret_env.as_deref(), timeout)?;
                // One message to a batch, so that a slow reply holds up no other.
                Link::outbox(&self.queue, webhook, in_flight(IN_FLIGHT_TO_WEBHOOK), 1)
            }
            _ => bail!("it needs exactly one destination; give `amqp`, `nats` or `webhook`"),
        })
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let amqp = self.amqp.iter_mut().flat_map(|it| Tls::paths(&mut it.tls));
        let nats = self.nats.iter_mut().flat_map(|it| Tls::paths(&mut it.tls).chain(&mut it.credentials));
        amqp.chain(nats).chain(self.webhook.iter_mut().flat_map(|it| Tls::paths(&mut it.tls)))
    }
}

/// A URL may hold a password.
impl fmt::Debug for Ingress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Ingress").field(&self.queue).finish_non_exhaustive()
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Outbox").field(&self.queue).finish_non_exhaustive()
    }
}
