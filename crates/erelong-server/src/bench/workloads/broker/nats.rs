//! A bare client of a stream in files.

use anyhow::{Context, Result, anyhow};
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{Config, Stream};
use async_nats::{HeaderMap, jetstream};
use bytes::Bytes;
use erelong::transport::header;
use futures_util::{StreamExt, TryStreamExt, stream};
use toml::{Table, toml};

use super::{Bare, IN_FLIGHT, new_id};

/// Erelong goes on from where the bare client stopped.
const CONSUMER: &str = "bench";

pub struct Client {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    stream: Stream,
    name: String,
}

impl Client {
    pub async fn create(url: &str, name: &str) -> Result<Self> {
        let client = async_nats::connect(url).await.context("cannot use the broker")?;
        let jetstream = jetstream::new(client.clone());
        let stream = jetstream.create_stream(Config { name: name.into(), ..Config::default() }).await?;
        let config =
            pull::Config { durable_name: Some(CONSUMER.into()), max_ack_pending: 50_000, ..Default::default() };
        stream.create_consumer(config).await?;
        Ok(Self { client, jetstream, stream, name: name.into() })
    }
}

impl Bare for Client {
    async fn publish(&self, payloads: &[Bytes]) -> Result<()> {
        let subject = async_nats::Subject::from(self.name.as_str());
        let publish = async |payload: &Bytes| {
            let (id, mut headers) = (new_id(), HeaderMap::new());
            headers.insert(header::MESSAGE_ID, id.as_str());
            headers.insert(NATS_MESSAGE_ID, id);
            self.jetstream.publish_with_headers(subject.clone(), headers, payload.clone()).await?.await?;
            Ok(())
        };
        stream::iter(payloads).map(publish).buffer_unordered(IN_FLIGHT).try_collect().await
    }

    async fn consume(&self, count: usize) -> Result<()> {
        let consumer = self.stream.get_consumer::<pull::Config>(CONSUMER).await.map_err(|cause| anyhow!(cause))?;
        let mut messages = consumer.stream().max_messages_per_batch(IN_FLIGHT * 2 / 3).messages().await?;
        for _ in 0..count {
            messages.next().await.context("the consumer ended")??.ack().await.map_err(|cause| anyhow!(cause))?;
        }
        drop(messages);
        Ok(self.client.flush().await?)
    }

    fn tables(&self, url: &str) -> [Table; 2] {
        let name = self.name.as_str();
        [
            toml! { nats = { url = url, subject = name } },
            toml! { nats = { url = url, stream = name, consumer = CONSUMER } },
        ]
    }

    async fn remove(&self) -> Result<()> {
        Ok(self.jetstream.delete_stream(&self.name).await.map(drop)?)
    }
}
