//! Publishing to a subject that a stream stores.

use std::slice;
use std::sync::Arc;

use anyhow::{Result, ensure};
use erelong::Failure;
use erelong::transport::{Destination, Outage, Outgoing, PublishError};
use erelong_core::quote;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::timeout;

use super::connection::{Connection, Inbox};
use super::jetstream::{self, Refusal};
use super::{MESSAGE_ID, Server, is_application, protocol};
use crate::brokers::{CONFIRM_TIMEOUT, amqp};

/// JetStream's codes for a stream that could not store a message, for a full account, and for a sealed stream.
const NOT_STORED: u16 = 10077;
const ACCOUNT_FULL: u16 = 10002;
const SEALED: u16 = 10109;
/// What a stream in files counts for a message, beside its subject, headers and payload.
const RECORD_BYTES: usize = 34;

/// Publishes to a subject, and waits for its stream to have stored each message.
pub struct Publisher {
    server: Server,
    name: String,
    subject: String,
    connection: Mutex<Option<Arc<Connection>>>,
}

/// What a stream answers to a message.
#[derive(Deserialize)]
struct Confirmation {
    stream: String,
    #[serde(default)]
    duplicate: bool,
    error: Option<Refusal>,
}

/// What became of one message of a batch.
enum Fate {
    Decided(Result<(), PublishError>),
    /// It has not been answered. Its headers and payload take this many bytes.
    Sent(usize),
}

impl Publisher {
    pub fn new(server: Server, subject: &str) -> Result<Self> {
        let is_token = |token: &str| !matches!(token, "" | "*" | ">") && !token.contains(char::is_whitespace);
        ensure!(subject.split('.').all(is_token), "nats.subject: give one such as orders.due, with no wildcard");
        let name = format!("the subject {subject:?}");
        Ok(Self { server, name, subject: subject.into(), connection: Mutex::default() })
    }

    /// Sends them all before it waits for any. `fates` holds what is known when it fails or is dropped.
    async fn publish_batch(
        &self,
        connection: &Connection,
        messages: &[Outgoing],
        fates: &mut Vec<Fate>,
    ) -> Result<(), Outage> {
        let (mut inbox, mut block) = (connection.inbox(), Vec::new());
        // A message's question is its index, or that plus the length of the batch when it goes again under its GUID.
        let mut send = |out: &mut Vec<u8>, inbox: &Inbox, question: usize| {
            let message = &messages[question % messages.len()];
            let id = if question < messages.len() { message.id() } else { &message.guid };
            match write_headers(&mut block, message, id).and_then(|()| fit(connection, &block, message)) {
                Ok(bytes) => {
                    let (subject, payload) = (self.subject.as_bytes(), message.payload.as_bytes());
                    protocol::publish(out, subject, inbox.address(question), &block, payload);
                    Fate::Sent(bytes)
                }
                Err(failure) => Fate::Decided(Err(failure.into())),
            }
        };
        connection.send(|out| fates.extend((0..messages.len()).map(|question| send(out, &inbox, question))));

        while fates.iter().rev().any(|fate| matches!(fate, Fate::Sent(_))) {
            for answer in inbox.receive().await? {
                let Some(question) = Inbox::question(&answer) else { continue };
                let index = question % messages.len();
                let (message, Fate::Sent(bytes)) = (&messages[index], &fates[index]) else { continue };
                fates[index] = match jetstream::read(&answer, "no stream stores that subject")? {
                    Confirmation { error: Some(refusal), stream, .. } => {
                        Fate::Decided(Err(self.judge(connection, &stream, refusal, *bytes).await?))
                    }
                    // A stream drops a message whose id it has seen lately. A stored id may be another message's too,
                    // such as the one that this came in as, so only the GUID proves that it is there.
                    Confirmation { duplicate: true, .. } if question == index && message.id() != message.guid => {
                        connection.send(|out| send(out, &inbox, index + messages.len()))
                    }
                    Confirmation { .. } => Fate::Decided(Ok(())),
                };
            }
        }
        Ok(())
    }

    /// Whether a refusal is about one message, of this many bytes, or would meet any.
    async fn judge(
        &self,
        connection: &Connection,
        stream: &str,
        refusal: Refusal,
        bytes: usize,
    ) -> Result<PublishError, Outage> {
        let is_about_one_message = match refusal.err_code {
            // A stream that is full says the same as one that even when empty has no room for this.
            NOT_STORED if refusal.description.contains("maximum bytes") => {
                let room = usize::try_from(jetstream::stream(connection, stream).await?.max_bytes);
                room.is_ok_and(|room| RECORD_BYTES + self.subject.len() + bytes >= room)
            }
            NOT_STORED => refusal.description.contains("large"),
            ACCOUNT_FULL | SEALED => false,
            // 429 asks every publisher to slow down.
            _ => refusal.code < 500 && refusal.code != 429,
        };
        Ok(if is_about_one_message { Failure::retry(refusal).into() } else { Outage::new(refusal).into() })
    }
}

fn write_headers(block: &mut Vec<u8>, message: &Outgoing, id: &str) -> Result<(), Failure> {
    let own = message.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let own = own.filter(|&(name, _)| is_application(name) && name != amqp::TYPED_HEADERS);
    block.clear();
    block.extend(protocol::VERSION.as_bytes());
    // The id goes first, since older servers look for it only where its name first stands, even inside a value.
    for (name, value) in [(MESSAGE_ID, id)].into_iter().chain(own) {
        if !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':') || value.contains(['\r', '\n']) {
            let fix = "use a name of visible ASCII with no colon, and a value with no line break";
            return Err(Failure::give_up(format_args!("NATS cannot carry the header {}; {fix}", quote(name))));
        }
        ["\r\n", name, ": ", value].into_iter().for_each(|part| block.extend(part.as_bytes()));
    }
    block.extend(b"\r\n\r\n");
    Ok(())
}

/// The bytes of a message's headers and payload, if the server takes that many.
fn fit(connection: &Connection, headers: &[u8], message: &Outgoing) -> Result<usize, Failure> {
    let (bytes, max) = (headers.len() + message.payload.as_bytes().len(), connection.message_bytes_max);
    if bytes > max {
        let fix = "raise its max_payload";
        return Err(Failure::retry(format_args!("the message has {bytes} bytes, and the server takes {max}; {fix}")));
    }
    Ok(bytes)
}

impl Destination for Publisher {
    fn name(&self) -> &str {
        &self.name
    }

    async fn connect(&self) -> Result<(), Outage> {
        let connection = Arc::new(self.server.connect().await?);
        *self.connection.lock() = Some(connection);
        Ok(())
    }

    async fn publish(&self, message: &Outgoing) -> Result<(), PublishError> {
        self.publish_all(slice::from_ref(message)).await.remove(0)
    }

    async fn publish_all(&self, messages: &[Outgoing]) -> Vec<Result<(), PublishError>> {
        let connection = self.connection.lock().clone().expect("a dispatcher connects first");
        let mut fates = Vec::with_capacity(messages.len());
        let ended = timeout(CONFIRM_TIMEOUT, self.publish_batch(&connection, messages, &mut fates)).await;
        let cause = ended.ok().and_then(Result::err).unwrap_or_else(|| "the stream does not confirm messages".into());
        let result = |fate| match fate {
            Fate::Decided(result) => result,
            Fate::Sent(_) => Err(cause.clone().into()),
        };
        fates.into_iter().map(result).collect()
    }

    async fn close(&self) {
        self.connection.lock().take();
    }
}
