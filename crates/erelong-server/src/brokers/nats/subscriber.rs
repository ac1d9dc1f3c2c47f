//! Pulling from a stream through a durable consumer.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use erelong::transport::{Incoming, Outage, Source};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Inbox};
use super::protocol::{self, Message};
use super::{MESSAGE_ID, Server, is_application, jetstream};
use crate::brokers::escaped;

/// How long a pull waits for messages. The server then says so, which shows that it is there.
const PULL: Duration = Duration::from_secs(5);
/// A server can also drop a pull in silence, if it finds it expired just as it has a message for it.
const PULL_GRACE: Duration = Duration::from_secs(1);
/// A server that owes an answer is given up on after this.
const SILENCE: Duration = Duration::from_secs(15);
/// For a consumer that is created here. It leaves room for several nodes, and for what a killed one had pulled.
const ACK_PENDING_MAX: u32 = 50_000;
/// JetStream's code for a consumer that does not exist.
const NO_CONSUMER: u16 = 10014;
/// Has a message offered again in an hour.
const SET_ASIDE: &[u8] = br#"-NAK {"delay":3600000000000}"#;
/// Holds the lines among a message's headers that are no headers.
const UNREADABLE: &str = "nats-unreadable-headers";

/// Pulls from a stream that exists already. It creates its consumer if that is missing.
pub struct Subscriber {
    server: Server,
    stream: String,
    consumer: String,
    prefetch: usize,
    subscription: Option<Subscription>,
}

/// The settings of a consumer that matter here. A limit of zero or less is none.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Consumer {
    ack_policy: String,
    headers_only: bool,
    max_deliver: i64,
    max_batch: usize,
    max_expires: u64,
}

struct Subscription {
    inbox: Inbox,
    connection: Connection,
    /// Where to ask for messages.
    subject: String,
    /// Whether the stream keeps a message that its consumer has given up on.
    keeps_rejected: bool,
    /// The most that one pull asks for, and how long it waits.
    batch_max: usize,
    wait: Duration,
    /// When the wait of the latest pull is over.
    pulls_end: Instant,
    /// The most messages that are awaited or held.
    window: usize,
    /// Asked for, and not yet received.
    awaited: usize,
    /// Received, and not yet answered.
    held: usize,
}

impl Subscriber {
    pub fn new(server: Server, stream: &str, consumer: &str, prefetch: usize) -> Result<Self> {
        for (setting, name) in [("stream", stream), ("consumer", consumer)] {
            let is_name = !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || ".*>/\\".contains(it));
            ensure!(is_name, "nats.{setting}: give a name without spaces, dots, slashes, * or >");
        }
        Ok(Self { server, stream: stream.into(), consumer: consumer.into(), prefetch, subscription: None })
    }

    fn subscription(&mut self) -> &mut Subscription {
        self.subscription.as_mut().expect("an ingress connects first")
    }

    async fn find_or_create_consumer(&self, connection: &Connection) -> Result<Consumer, Outage> {
        let Self { stream, consumer: name, .. } = self;
        let mut found = jetstream::settings(connection, &format!("CONSUMER.INFO.{stream}.{name}"), "").await?;
        if found.as_ref().is_err_and(|refusal| refusal.err_code == NO_CONSUMER) {
            let config = json!({"durable_name": name, "ack_policy": "explicit", "max_ack_pending": ACK_PENDING_MAX});
            let request = json!({"stream_name": stream, "config": config}).to_string();
            found = jetstream::settings(connection, &format!("CONSUMER.CREATE.{stream}.{name}"), &request).await?;
        }
        let consumer: Consumer = found.map_err(Outage::new)?;
        // With any other policy a message could count as acknowledged before it is stored.
        if consumer.ack_policy != "explicit" || consumer.headers_only {
            let fix = "use one with explicit acks and whole bodies";
            return Err(format!("the consumer {name:?} would lose messages; {fix}").into());
        }
        if consumer.max_deliver > 0 {
            let risk = "a message can be left in its stream while the store is full";
            tracing::warn!(consumer = name, "with max_deliver, {risk}");
        }
        Ok(consumer)
    }
}

impl Subscription {
    /// Asks for more once half of the window is free, so that few pulls wait at a time.
    fn pull(&mut self) {
        let batch = self.window.saturating_sub(self.awaited + self.held).min(self.batch_max);
        if batch >= (self.window / 2).max(1) {
            (self.awaited, self.pulls_end) = (self.awaited + batch, Instant::now() + self.wait);
            let request = json!({"batch": batch, "expires": self.wait.as_nanos()}).to_string();
            let (subject, address) = (self.subject.as_bytes(), self.inbox.address(0));
            self.connection.send(|out| protocol::publish(out, subject, address, b"", request.as_bytes()));
        }
    }

    async fn receive(&mut self) -> Result<Vec<(Incoming, Bytes)>, Outage> {
        let (mut received, mut heard_at) = (Vec::new(), Instant::now());
        while received.is_empty() {
            self.pull();
            let deadline = self.pulls_end.max(Instant::now()) + PULL_GRACE;
            let Ok(messages) = timeout_at(deadline, self.inbox.receive()).await else {
                if std::mem::take(&mut self.awaited) > 0 && heard_at.elapsed() > SILENCE {
                    return Err("the consumer does not answer".into());
                }
                continue;
            };
            let messages = messages?;
            heard_at = Instant::now();
            received.reserve(messages.len());
            for message in messages {
                let answered = match message.status() {
                    None => 1,
                    Some(status) if status.starts_with("408") && self.pulls_end <= heard_at => self.awaited,
                    Some(status) if status.starts_with("408") => unfilled(&message).unwrap_or(self.awaited),
                    Some("503") => return Err("the consumer is gone".into()),
                    Some(status) => return Err(format!("the consumer has ended a pull with {status}").into()),
                };
                self.awaited = self.awaited.saturating_sub(answered);
                if !message.reply.is_empty() {
                    received.push((incoming(&message), message.reply));
                }
            }
        }
        self.held += received.len();
        Ok(received)
    }

    fn answer(&mut self, subjects: &[Bytes], answer: &[u8]) {
        // The server can start on the next messages while it works through these answers.
        self.held -= subjects.len();
        self.pull();
        self.connection
            .send(|out| subjects.iter().for_each(|subject| protocol::publish(out, subject, "", b"", answer)));
    }
}

/// How many messages a pull still lacked when its wait was over.
fn unfilled(status: &Message) -> Option<usize> {
    protocol::number(status.headers().flatten().find(|(name, _)| *name == b"Nats-Pending-Messages")?.1)
}

fn incoming(message: &Message) -> Incoming {
    let mut incoming = Incoming::new(message.payload.clone());
    for header in message.headers() {
        match header.map(|(name, value)| (escaped(name), escaped(value))) {
            Ok((name, id)) if name == MESSAGE_ID && !id.is_empty() => _ = incoming.id.get_or_insert_with(|| id.into()),
            Ok((name, value)) if is_application(&name) => {
                // Only a value that goes on in another line has a line break.
                let value = if value.contains('\n') { value.lines().collect() } else { value.into_owned() };
                incoming.headers.push((name.into(), value));
            }
            Ok(_) => {}
            // It may have been meant to give a time.
            Err(line) => {
                let reason = format!("a line has no colon, and is kept in {UNREADABLE}; mend its publisher");
                incoming = incoming.header(UNREADABLE, escaped(line)).unreadable(reason);
            }
        }
    }
    incoming.id = incoming.id.or_else(|| place_in_stream(&message.reply));
    incoming
}

/// A message's number and time, from `$JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.DELIVERIES.NUMBER.OWN.TIME.PENDING`.
/// A stream that is created again counts from 1 again, but its times differ.
fn place_in_stream(reply: &[u8]) -> Option<String> {
    let mut tokens = str::from_utf8(reply).ok()?.split('.');
    let number = tokens.nth(if tokens.clone().count() == 9 { 5 } else { 7 })?;
    Some([number, "-", tokens.nth(1)?].concat())
}

impl Source for Subscriber {
    /// The subject on which the server hears about the message.
    type Receipt = Bytes;

    fn name(&self) -> &str {
        &self.stream
    }

    async fn connect(&mut self) -> Result<(), Outage> {
        let connection = self.server.connect().await?;
        let keeps_rejected = jetstream::stream(&connection, &self.stream).await?.retention == "limits";
        let Consumer { max_batch, max_expires, .. } = self.find_or_create_consumer(&connection).await?;
        let batch_max = if max_batch > 0 { max_batch } else { self.prefetch };
        self.subscription = Some(Subscription {
            inbox: connection.inbox(),
            connection,
            subject: format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", self.stream, self.consumer),
            keeps_rejected,
            batch_max,
            wait: if max_expires > 0 { PULL.min(Duration::from_nanos(max_expires)) } else { PULL },
            pulls_end: Instant::now(),
            window: self.prefetch.min(batch_max.saturating_mul(2)),
            awaited: 0,
            held: 0,
        });
        Ok(())
    }

    async fn receive(&mut self) -> Result<Vec<(Incoming, Bytes)>, Outage> {
        self.subscription().receive().await
    }

    async fn acknowledge(&mut self, subjects: Vec<Bytes>) -> Result<(), Outage> {
        self.subscription().answer(&subjects, b"+ACK");
        Ok(())
    }

    async fn reject(&mut self, subject: Bytes) -> Result<(), Outage> {
        let subscription = self.subscription();
        subscription.answer(&[subject], if subscription.keeps_rejected { b"+TERM" } else { SET_ASIDE });
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(subscription) = self.subscription.take() {
            drop(subscription.inbox);
            subscription.connection.close().await;
        }
    }
}
