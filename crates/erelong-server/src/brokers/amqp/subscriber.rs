//! Consuming from a queue.

use anyhow::{Result, ensure};
use erelong::transport::{Incoming, Outage, Source};
use futures_util::StreamExt;
use futures_util::stream::ReadyChunks;
use lapin::options::{BasicAckOptions, BasicRejectOptions};
use lapin::types::{DeliveryTag, ShortString};
use lapin::{Channel, Connection, Consumer};

use super::{Broker, close, outage, properties, setting};
use crate::brokers::Endpoint;

/// Consumes from a queue that exists already.
pub struct Subscriber {
    broker: Broker,
    queue: ShortString,
    prefetch: u16,
    subscription: Option<Subscription>,
}

struct Subscription {
    connection: Connection,
    channel: Channel,
    deliveries: ReadyChunks<Consumer>,
}

impl Subscriber {
    pub fn new(endpoint: Endpoint, queue: &str, prefetch: usize) -> Result<Self> {
        ensure!(!queue.is_empty(), "amqp.queue: it is empty; give the name of the broker's queue");
        let (broker, queue) = (Broker::new(endpoint)?, setting("amqp.queue", queue)?);
        Ok(Self { broker, queue, prefetch: prefetch.try_into()?, subscription: None })
    }

    fn subscription(&mut self) -> &mut Subscription {
        self.subscription.as_mut().expect("an ingress connects first")
    }
}

impl Source for Subscriber {
    type Receipt = DeliveryTag;

    fn name(&self) -> &str {
        self.queue.as_str()
    }

    async fn connect(&mut self) -> Result<(), Outage> {
        let (queue, prefetch) = (self.queue.clone(), self.prefetch);
        let subscribe = move |connection: Connection| async move {
            let channel = connection.create_channel().await?;
            channel.basic_qos(prefetch, Default::default()).await?;
            let consumer = channel.basic_consume(queue, "".into(), Default::default(), Default::default()).await?;
            Ok(Subscription { connection, channel, deliveries: consumer.ready_chunks(prefetch.into()) })
        };
        self.subscription = Some(self.broker.connect(subscribe).await?);
        Ok(())
    }

    async fn receive(&mut self) -> Result<Vec<(Incoming, DeliveryTag)>, Outage> {
        let Subscription { channel, deliveries, .. } = self.subscription();
        let deliveries = deliveries.next().await.ok_or("the broker ended the subscription; was the queue deleted?")?;
        // What a closed channel left behind cannot be acknowledged, and the broker will deliver it again.
        let is_open = channel.status().connected();
        let received = deliveries.into_iter().map(|delivery| {
            let delivery = delivery.map_err(outage)?;
            let tag = delivery.delivery_tag;
            Ok((properties::incoming(delivery), tag))
        });
        let received = received.collect::<Result<_, Outage>>()?;
        if is_open { Ok(received) } else { Err("the connection to the broker was lost".into()) }
    }

    async fn acknowledge(&mut self, tags: Vec<DeliveryTag>) -> Result<(), Outage> {
        let Some(&last) = tags.last() else { return Ok(()) };
        self.subscription().channel.basic_ack(last, BasicAckOptions { multiple: true }).await.map_err(outage)
    }

    async fn reject(&mut self, tag: DeliveryTag) -> Result<(), Outage> {
        self.subscription().channel.basic_reject(tag, BasicRejectOptions { requeue: false }).await.map_err(outage)
    }

    async fn close(&mut self) {
        if let Some(subscription) = self.subscription.take() {
            close(&subscription.connection).await;
        }
    }
}
