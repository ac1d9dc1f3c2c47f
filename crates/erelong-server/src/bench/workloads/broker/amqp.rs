//! A bare client of a durable queue.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use erelong::transport::header;
use futures_util::{StreamExt, TryStreamExt, stream};
use lapin::options::{BasicAckOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use toml::{Table, toml};

use super::{Bare, IN_FLIGHT, new_id, unreachable};
use crate::brokers::Endpoint;
use crate::brokers::amqp::{Broker, SCHEMES};

/// After this long unused, the broker removes a queue that an interrupted run left.
const EXPIRY_MS: i32 = 3_600_000;

pub struct Client {
    _connection: Connection,
    channel: Channel,
    queue: ShortString,
}

impl Client {
    pub async fn create(url: &str, queue: &str) -> Result<Self> {
        let broker = Broker::new(Endpoint::new(Some(url), None, None, SCHEMES)?)?;
        let connection = broker.connect(|connection| async { Ok(connection) }).await.map_err(unreachable)?;
        let channel = connection.create_channel().await?;
        let mut arguments = FieldTable::default();
        arguments.insert("x-expires".into(), AMQPValue::LongInt(EXPIRY_MS));
        channel
            .queue_declare(queue.into(), QueueDeclareOptions { durable: true, ..Default::default() }, arguments)
            .await?;
        channel.confirm_select(Default::default()).await?;
        channel.basic_qos(IN_FLIGHT as u16, Default::default()).await?;
        Ok(Self { _connection: connection, channel, queue: queue.into() })
    }
}

impl Bare for Client {
    async fn publish(&self, payloads: &[Bytes]) -> Result<()> {
        let publish = async |payload: &Bytes| {
            let (id, mut headers) = (new_id(), FieldTable::default());
            headers.insert(header::MESSAGE_ID.into(), AMQPValue::LongString(id.as_str().into()));
            let properties = BasicProperties::default().with_delivery_mode(2).with_message_id(id.into());
            let options = BasicPublishOptions { mandatory: true, immediate: false };
            let sent = self.channel.basic_publish(
                "".into(),
                self.queue.clone(),
                options,
                payload,
                properties.with_headers(headers),
            );
            ensure!(sent.await?.await? == Confirmation::Ack(None), "the broker refused a message");
            Ok(())
        };
        stream::iter(payloads).map(publish).buffer_unordered(IN_FLIGHT).try_collect().await
    }

    async fn consume(&self, mut count: usize) -> Result<()> {
        let consumer =
            self.channel.basic_consume(self.queue.clone(), "".into(), Default::default(), Default::default());
        let mut chunks = consumer.await?.ready_chunks(IN_FLIGHT / 2);
        while count > 0 {
            let mut chunk = chunks.next().await.context("the subscription ended")?;
            count = count.saturating_sub(chunk.len());
            let last = chunk.pop().expect("a chunk is not empty")?;
            self.channel.basic_ack(last.delivery_tag, BasicAckOptions { multiple: true }).await?;
        }
        Ok(self.channel.basic_cancel(chunks.get_ref().tag(), Default::default()).await?)
    }

    fn tables(&self, url: &str) -> [Table; 2] {
        let queue = self.queue.as_str();
        [
            toml! { amqp = { url = url, exchange = "", routing_key = queue } },
            toml! { amqp = { url = url, queue = queue } },
        ]
    }

    async fn remove(&self) -> Result<()> {
        Ok(self.channel.queue_delete(self.queue.clone(), Default::default()).await.map(drop)?)
    }
}
