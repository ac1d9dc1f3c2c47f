//! Publishing to a subject that a stream stores.

use std::error::Error;
use std::slice;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{self, PublishAckFuture, PublishErrorKind};
use async_nats::{HeaderMap, HeaderName, HeaderValue, Subject, jetstream};
use erelong::Failure;
use erelong::transport::{Destination, Outage, Outgoing, PublishError};
use erelong_core::quote;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Server, Session, is_application};
use crate::brokers::{CONFIRM_TIMEOUT, amqp};

/// JetStream's code for a stream that is full or has no leader.
const UNAVAILABLE: usize = 503;

/// Publishes to a subject, and waits for its stream to have stored each message.
pub struct Publisher {
    server: Server,
    name: String,
    subject: Subject,
    session: Mutex<Option<Arc<Session>>>,
}

impl Publisher {
    pub fn new(server: Server, subject: &str) -> Result<Self> {
        let is_token = |token: &str| !matches!(token, "" | "*" | ">") && !token.contains(char::is_whitespace);
        ensure!(subject.split('.').all(is_token), "nats.subject: give one such as orders.due, with no wildcard");
        Ok(Self {
            server,
            name: format!("the subject {subject:?}"),
            subject: subject.into(),
            session: Mutex::default(),
        })
    }

    /// Sends them all before it waits for any.
    async fn publish_batch(&self, session: &Session, messages: &[Outgoing]) -> Vec<Result<(), PublishError>> {
        let mut sent = Vec::with_capacity(messages.len());
        for message in messages {
            sent.push(self.send(session, message, message.id()).await);
        }
        let mut results = Vec::with_capacity(messages.len());
        for (message, sent) in messages.iter().zip(sent) {
            results.push(async { self.confirm(session, message, sent?).await }.await);
        }
        results
    }

    async fn send(&self, session: &Session, message: &Outgoing, id: &str) -> Result<PublishAckFuture, PublishError> {
        let (headers, payload) = (headers(message, id)?, message.payload.clone().into_bytes());
        session.jetstream.publish_with_headers(self.subject.clone(), headers, payload).await.map_err(judge)
    }

    async fn confirm(&self, session: &Session, message: &Outgoing, sent: PublishAckFuture) -> Result<(), PublishError> {
        // A stream drops a message whose id it has seen lately. A stored id may be another message's too, such as the
        // one that this came in as, so only the GUID proves that it is there.
        if sent.await.map_err(judge)?.duplicate && message.id() != message.guid {
            self.send(session, message, &message.guid).await?.await.map_err(judge)?;
        }
        Ok(())
    }
}

fn headers(message: &Outgoing, id: &str) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    for (name, value) in message.headers.iter().filter(|(name, _)| is_application(name) && *name != amqp::TYPED_HEADERS)
    {
        let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) else {
            let fix = "use a name of visible ASCII with no colon, and a value with no line break";
            return Err(Failure::give_up(format_args!("NATS cannot carry the header {}; {fix}", quote(name))));
        };
        headers.insert(name, value);
    }
    headers.insert(NATS_MESSAGE_ID, id);
    Ok(headers)
}

fn judge(error: context::PublishError) -> PublishError {
    let refusal = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
    if error.kind() == PublishErrorKind::MaxPayloadExceeded || refusal.is_some_and(|it| it.code() != UNAVAILABLE) {
        Failure::retry(error).into()
    } else {
        Outage::new(error).into()
    }
}

impl Destination for Publisher {
    fn name(&self) -> &str {
        &self.name
    }

    async fn connect(&self) -> Result<(), Outage> {
        let session = Arc::new(self.server.connect().await?);
        *self.session.lock() = Some(session);
        Ok(())
    }

    async fn publish(&self, message: &Outgoing) -> Result<(), PublishError> {
        self.publish_all(slice::from_ref(message)).await.remove(0)
    }

    async fn publish_all(&self, messages: &[Outgoing]) -> Vec<Result<(), PublishError>> {
        let session = self.session.lock().clone().expect("a dispatcher connects first");
        let publishing = async {
            let in_time = timeout(CONFIRM_TIMEOUT, self.publish_batch(&session, messages)).await;
            in_time.map_err(|_| Outage::new("the stream does not confirm messages"))
        };
        session.guard(publishing).await.unwrap_or_else(|outage| vec![Err(outage.into()); messages.len()])
    }

    async fn close(&self) {
        self.session.lock().take();
    }
}
