//! Calls to JetStream's API, and its answers.

use std::fmt;

use erelong::transport::Outage;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::connection::Connection;
use super::protocol::{self, Message};
use crate::brokers::CONNECT_TIMEOUT;

/// Why JetStream will not do something.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    /// As in HTTP.
    pub code: u16,
    pub err_code: u16,
    pub description: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "JetStream says: {} (error {})", self.description, self.err_code)
    }
}

/// An answer about a stream or a consumer, whose settings are a `T`.
#[derive(Deserialize)]
struct Answer<T> {
    config: Option<T>,
    error: Option<Refusal>,
}

/// The settings of a stream that matter here.
#[derive(Deserialize)]
pub struct Stream {
    pub retention: String,
    /// Negative for no limit.
    pub max_bytes: i64,
}

pub async fn stream(connection: &Connection, name: &str) -> Result<Stream, Outage> {
    settings(connection, &format!("STREAM.INFO.{name}"), "").await?.map_err(Outage::new)
}

/// Makes a call that is answered with the settings of a stream or a consumer.
pub async fn settings<T: DeserializeOwned>(
    connection: &Connection,
    call: &str,
    request: &str,
) -> Result<Result<T, Refusal>, Outage> {
    let (mut inbox, subject) = (connection.inbox(), format!("$JS.API.{call}"));
    connection.send(|out| protocol::publish(out, subject.as_bytes(), inbox.address(0), b"", request.as_bytes()));
    let answers =
        timeout(CONNECT_TIMEOUT, inbox.receive()).await.map_err(|_| format!("{subject} is not answered"))??;
    let Answer { config, error } = read(&answers[0], "JetStream is not running, or is not enabled for this account")?;
    Ok(config.ok_or(error.unwrap_or_default()))
}

/// Reads an answer. `unheard` is what it means if the server had nobody to pass the question to.
pub fn read<'a, T: Deserialize<'a>>(answer: &'a Message, unheard: &str) -> Result<T, Outage> {
    match answer.status() {
        Some("503") => Err(Outage::new(unheard)),
        _ => serde_json::from_slice(&answer.payload)
            .map_err(|_| "an answer came from something other than JetStream".into()),
    }
}
