//! NATS JetStream.

mod publisher;
mod subscriber;

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow};
use async_nats::jetstream::{Context, ContextBuilder};
use async_nats::{Client, ConnectOptions, Event};
use erelong::CancellationToken;
use erelong::transport::Outage;
use percent_encoding::percent_decode_str;
use tokio::time::timeout;

pub use self::publisher::Publisher;
pub use self::subscriber::Subscriber;
use super::endpoint::{Endpoint, shown};
use super::{CLOSE_TIMEOUT, CONFIRM_TIMEOUT, CONNECT_TIMEOUT};

pub const SCHEMES: [&str; 2] = ["nats", "tls"];

/// The client also drops its connection over headers that it cannot parse, and does not say so.
const LOST: &str = "the connection to the NATS server was lost; if an ingress repeats this while the server is up, \
    look in its stream for a message with a header that is malformed or not UTF-8";

/// Headers that start with this speak to the server, and can even make it purge a stream.
fn is_application(name: &str) -> bool {
    !name.as_bytes().get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"nats-"))
}

/// Where to connect, and as whom.
pub struct Server {
    endpoint: Endpoint,
    credentials: Option<String>,
}

/// One connection. It is not mended when it breaks, since what was in flight would wait out its timeouts.
pub struct Session {
    pub client: Client,
    pub jetstream: Context,
    lost: CancellationToken,
}

impl Server {
    pub fn new(endpoint: Endpoint, credentials: Option<&Path>) -> Result<Self> {
        let read = |file| {
            let text = fs::read_to_string(file).with_context(|| format!("nats.credentials: cannot read {file:?}"))?;
            // The parser's error could quote the seed.
            let refuse =
                |_| anyhow!("nats.credentials: give a .creds file with a user's JWT and seed; {file:?} is none");
            ConnectOptions::with_credentials(&text).map_err(refuse).map(|_| text)
        };
        Ok(Self { endpoint, credentials: credentials.map(read).transpose()? })
    }

    /// Connects to the next node.
    pub async fn connect(&self) -> Result<Session, Outage> {
        let (url, lost) = (self.endpoint.next(), CancellationToken::new());
        let on_event = lost.clone();
        let mut options = ConnectOptions::new().name("erelong").max_reconnects(1).connection_timeout(CONNECT_TIMEOUT);
        options = options.event_callback(move |event| {
            match event {
                Event::Disconnected | Event::Closed => on_event.cancel(),
                // A publish that this user may not make gets no other answer.
                Event::ServerError(error) => tracing::warn!(%error, "a NATS server reported an error"),
                _ => {}
            }
            std::future::ready(())
        });
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match (url.username(), url.password()) {
            ("", None) => options,
            (token, None) => options.token(decoded(token)),
            (user, Some(password)) => options.user_and_password(decoded(user), decoded(password)),
        };
        if let Some(credentials) = &self.credentials {
            options = options.credentials(credentials)?;
        }
        if let Some(tls) = &self.endpoint.tls {
            options = options.require_tls(true).tls_client_config(tls.clone());
        }

        // The client logs the address that it is given.
        let address = shown(url);
        let client = options.connect(&address).await;
        let client = client.map_err(|cause| Outage::new(format_args!("cannot use {address}: {cause}")))?;
        let jetstream = ContextBuilder::new().timeout(CONFIRM_TIMEOUT).build(client.clone());
        Ok(Session { client, jetstream, lost })
    }
}

impl Session {
    /// Gives up on `work` as soon as the connection breaks.
    async fn guard<T>(&self, work: impl Future<Output = Result<T, Outage>>) -> Result<T, Outage> {
        self.lost.run_until_cancelled(work).await.ok_or(LOST)?
    }

    /// Writes out what was sent, such as the last acknowledgements.
    async fn close(&self) {
        _ = self.lost.run_until_cancelled(timeout(CLOSE_TIMEOUT, self.client.flush())).await;
    }
}
