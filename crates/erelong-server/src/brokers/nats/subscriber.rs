//! Pulling from a stream through a durable consumer.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_nats::Subject;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::stream::RetentionPolicy;
use async_nats::jetstream::{AckKind, Message};
use erelong::transport::{Incoming, Outage, Source};
use futures_util::StreamExt;
use futures_util::stream::ReadyChunks;
use tokio::task::coop::unconstrained;

use super::{Server, Session, is_application};

/// A silent server is given up on after twice this.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// For a consumer that is created here. It leaves room for several nodes, and for what a killed one had pulled.
const ACK_PENDING_MAX: i64 = 50_000;
/// How long a work queue keeps back a message that is too large to store.
const SET_ASIDE: Duration = Duration::from_hours(1);

/// Pulls from a stream that exists already. It creates its consumer if that is missing.
pub struct Subscriber {
    server: Server,
    stream: String,
    consumer: String,
    prefetch: usize,
    subscription: Option<(Session, ReadyChunks<pull::Stream>)>,
}

impl Subscriber {
    pub fn new(server: Server, stream: &str, consumer: &str, prefetch: usize) -> Result<Self> {
        for (setting, name) in [("stream", stream), ("consumer", consumer)] {
            let is_name = !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || ".*>/\\".contains(it));
            ensure!(is_name, "nats.{setting}: give a name without spaces, dots, slashes, * or >");
        }
        Ok(Self { server, stream: stream.into(), consumer: consumer.into(), prefetch, subscription: None })
    }

    async fn answer(&mut self, kind: AckKind, subjects: impl IntoIterator<Item = Subject>) -> Result<(), Outage> {
        let (session, _) = self.subscription.as_ref().expect("an ingress connects first");
        let answering = async {
            for subject in subjects {
                session.client.publish(subject, kind.into()).await?;
            }
            Ok(())
        };
        session.guard(answering).await
    }
}

async fn subscribe(session: &Session, stream: &str, name: &str, prefetch: usize) -> Result<pull::Stream, Outage> {
    let config =
        pull::Config { durable_name: Some(name.into()), max_ack_pending: ACK_PENDING_MAX, ..Default::default() };
    let stream = session.jetstream.get_stream_no_info(stream).await.map_err(Outage::new)?;
    let consumer = stream.get_or_create_consumer(name, config).await.map_err(Outage::new)?;
    let config = &consumer.cached_info().config;
    // With any other policy a message could count as acknowledged before it is stored.
    if config.ack_policy != AckPolicy::Explicit || config.headers_only {
        return Err(
            format!("the consumer {name:?} would lose messages; use one with explicit acks and whole bodies").into()
        );
    }
    if config.max_deliver > 0 {
        tracing::warn!(
            consumer = name,
            "with max_deliver, a message can be left in its stream while the store is full"
        );
    }
    // The client asks for a whole batch more when half of one is left.
    let batch_max = usize::try_from(config.max_batch).ok().filter(|&max| max > 0).unwrap_or(usize::MAX);
    let pulling = consumer.stream().max_messages_per_batch((prefetch * 2).div_ceil(3).min(batch_max));
    pulling.heartbeat(HEARTBEAT).messages().await.map_err(Outage::new)
}

fn incoming(message: Message) -> Result<(Incoming, Subject), Outage> {
    let own_id = message.headers.as_ref().and_then(|headers| headers.get(NATS_MESSAGE_ID)).map(|id| id.as_str());
    let id = match own_id.filter(|id| !id.is_empty()) {
        Some(id) => id.into(),
        // A stream that is created again counts from 1 again, but its times differ.
        None => message.info().map(|it| format!("{}-{}", it.stream_sequence, it.published.unix_timestamp_nanos()))?,
    };
    let async_nats::Message { payload, headers, reply, .. } = message.message;
    let mut incoming = Incoming::new(payload).id(id);
    for (name, values) in headers.iter().flat_map(|headers| headers.iter()) {
        let name: &str = name.as_ref();
        let values = values.iter().filter(|_| is_application(name));
        incoming.headers.extend(values.map(|value| (name.into(), value.as_str().into())));
    }
    Ok((incoming, reply.ok_or("a message came with no way to acknowledge it")?))
}

impl Source for Subscriber {
    type Receipt = Subject;

    fn name(&self) -> &str {
        &self.stream
    }

    async fn connect(&mut self) -> Result<(), Outage> {
        let session = self.server.connect().await?;
        let messages = session.guard(subscribe(&session, &self.stream, &self.consumer, self.prefetch)).await?;
        self.subscription = Some((session, messages.ready_chunks(self.prefetch)));
        Ok(())
    }

    async fn receive(&mut self) -> Result<Vec<(Incoming, Subject)>, Outage> {
        let (session, messages) = self.subscription.as_mut().expect("an ingress connects first");
        // Tokio's budget would end each batch at 128 messages, too few to be worth a commit.
        let batch = async { Ok(unconstrained(messages.next()).await.ok_or("the consumer has ended")?) };
        let messages = session.guard(batch).await?;
        messages.into_iter().map(|message| incoming(message.map_err(Outage::new)?)).collect()
    }

    async fn acknowledge(&mut self, subjects: Vec<Subject>) -> Result<(), Outage> {
        self.answer(AckKind::Ack, subjects).await
    }

    async fn reject(&mut self, subject: Subject) -> Result<(), Outage> {
        let (session, _) = self.subscription.as_ref().expect("an ingress connects first");
        let stream = session.guard(async { session.jetstream.get_stream(&self.stream).await.map_err(Outage::new) });
        // Any other kind of stream deletes a message that its consumer has given up on.
        let is_kept = stream.await?.cached_info().config.retention == RetentionPolicy::Limits;
        self.answer(if is_kept { AckKind::Term } else { AckKind::Nak(Some(SET_ASIDE)) }, [subject]).await
    }

    async fn close(&mut self) {
        if let Some((session, _)) = self.subscription.take() {
            session.close().await;
        }
    }
}
