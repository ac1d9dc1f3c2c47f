//! AMQP 0-9-1, as RabbitMQ speaks it.

mod mending;
mod properties;
mod publisher;
mod socket;
mod subscriber;

use anyhow::{Result, anyhow, ensure};
use erelong::transport::Outage;
use lapin::Connection;
use lapin::types::{ShortString, is_sendable_short_string};
use lapin::uri::AMQPUri;
use tokio::time::timeout;

pub use self::properties::TYPED_HEADERS;
pub use self::publisher::Publisher;
pub use self::subscriber::Subscriber;
use super::endpoint::{Endpoint, shown};
use super::{CLOSE_TIMEOUT, CONNECT_TIMEOUT};

pub const SCHEMES: [&str; 2] = ["amqp", "amqps"];

/// A silent broker is given up on after about twice this, unless the URL has a `heartbeat` of its own.
const HEARTBEAT_SECONDS: u16 = 15;
const REPLY_SUCCESS: u16 = 200;

/// A broker whose URLs are known to be good.
pub struct Broker(Endpoint);

impl Broker {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        for url in endpoint.urls() {
            url.as_str().parse::<AMQPUri>().map_err(|cause| anyhow!("url: {cause}"))?;
        }
        Ok(Self(endpoint))
    }

    /// Connects to the next node, and lets `prepare` set the connection up.
    pub async fn connect<T, F>(&self, prepare: impl FnOnce(Connection) -> F) -> Result<T, Outage>
    where
        F: Future<Output = lapin::Result<T>>,
    {
        let url = self.0.next();
        let mut uri: AMQPUri = url.as_str().parse()?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        // The URI's own grammar takes a lone slash for a virtual host with no name, which nobody means.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let connecting = async { prepare(socket::open(uri, self.0.tls.clone().map(Into::into)).await?).await };
        let connected =
            timeout(CONNECT_TIMEOUT, connecting).await.map_err(Outage::new).and_then(|it| it.map_err(outage));
        connected.map_err(|cause| Outage::new(format_args!("cannot use {}: {cause}", shown(url))))
    }
}

/// Waits for the broker to take what was sent, such as the last acknowledgements.
pub async fn close(connection: &Connection) {
    _ = timeout(CLOSE_TIMEOUT, connection.close(REPLY_SUCCESS, "stopping".into())).await;
}

/// lapin's errors already spell out their causes.
fn outage(error: lapin::Error) -> Outage {
    Outage::new(error)
}

fn short(text: &str) -> Option<ShortString> {
    is_sendable_short_string(text).then(|| text.into())
}

fn setting(name: &str, text: &str) -> Result<ShortString> {
    ensure!(is_sendable_short_string(text), "{name}: AMQP cannot carry it; give up to 255 bytes");
    Ok(text.into())
}
