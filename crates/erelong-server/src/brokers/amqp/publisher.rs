//! Publishing to an exchange: persistent, mandatory and confirmed.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, slice};

use anyhow::Result;
use erelong::Failure;
use erelong::transport::{Destination, Outage, Outgoing, PublishError};
use futures_util::future::join_all;
use lapin::options::BasicPublishOptions;
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::ShortString;
use lapin::{Channel, Confirmation, Connection, ErrorKind};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Broker, close, outage, properties, setting};
use crate::brokers::{CONFIRM_TIMEOUT, Endpoint};

/// What a frame of headers takes beside their text: its properties, and a type and two lengths for each.
const HEADER_FRAME_OVERHEAD: usize = 1536;
/// How often a batch that is not confirmed looks whether the broker has blocked its publishers.
const BLOCK_RECHECK: Duration = Duration::from_millis(500);

/// Publishes to an exchange that exists already.
pub struct Publisher {
    broker: Broker,
    name: String,
    exchange: ShortString,
    /// `None` for each message's own.
    routing_key: Option<ShortString>,
    session: Mutex<Option<Arc<Session>>>,
}

/// A batch has a channel to itself, so that whatever the broker says on that channel is about that batch.
struct Session {
    connection: Connection,
    idle: Mutex<Vec<Channel>>,
}

/// What became of one message of a batch.
enum Fate {
    Decided(Result<(), PublishError>),
    /// The broker closed the channel over one message, which may or may not be this one.
    Suspect(lapin::Error),
}

/// A returned message is known by its routing key and message id.
type Mark = (ShortString, Option<ShortString>);

impl Publisher {
    pub fn new(endpoint: Endpoint, exchange: &str, routing_key: Option<&str>) -> Result<Self> {
        Ok(Self {
            broker: Broker::new(endpoint)?,
            name: format!("the exchange {exchange:?}"),
            exchange: setting("amqp.exchange", exchange)?,
            routing_key: routing_key.map(|key| setting("amqp.routing_key", key)).transpose()?,
            session: Mutex::default(),
        })
    }

    async fn publish_batch(&self, session: &Session, messages: &[Outgoing]) -> Vec<Fate> {
        let mut publishing = pin!(self.publish_on_a_channel(session, messages));
        let (mut deadline, mut is_logged) = (Instant::now() + CONFIRM_TIMEOUT, false);
        let failure = loop {
            match timeout(BLOCK_RECHECK, &mut publishing).await {
                Ok(Ok(fates)) => return fates,
                Ok(Err(error)) => break outage(error),
                // It will take what is on its way once it has room, so a new connection would only publish that twice.
                Err(_) if session.connection.status().blocked() => {
                    deadline = Instant::now() + CONFIRM_TIMEOUT;
                    if !mem::replace(&mut is_logged, true) {
                        tracing::warn!("dispatch to {} waits, since the broker is short of memory or disk", self.name);
                    }
                }
                Err(_) if Instant::now() < deadline => {}
                Err(_) => break Outage::new("the broker does not confirm messages"),
            }
        };
        messages.iter().map(|_| Fate::Decided(Err(failure.clone().into()))).collect()
    }

    async fn publish_on_a_channel(&self, session: &Session, messages: &[Outgoing]) -> lapin::Result<Vec<Fate>> {
        let channel = session.channel().await?;
        let confirms = join_all(messages.iter().map(|message| self.confirm(session, &channel, message))).await;
        if channel.status().connected() {
            session.idle.lock().push(channel);
        }

        // lapin hands a returned message to the next confirm, which may be that of an earlier message.
        let mut returned = foldhash::HashMap::default();
        for (_, confirmation) in confirms.iter().flatten() {
            if let Confirmation::Ack(Some(it)) | Confirmation::Nack(Some(it)) = confirmation {
                returned.insert((it.routing_key.clone(), it.properties.message_id().clone()), it.reply_text.clone());
            }
        }
        let judge = |(mark, confirmation): (Mark, Confirmation)| match returned.get(&mark) {
            Some(reason) => Err(Failure::retry(format_args!(
                "the broker returned the message ({reason}); bind a queue to {} for the routing key {:?}",
                self.name,
                mark.0.as_str()
            ))),
            None if confirmation.is_ack() => Ok(()),
            None => Err(Failure::retry("the broker refused the message; a queue that it goes to may be full")),
        };
        let fate =
            |confirm: Result<_, _>| confirm.map_or_else(|fate| fate, |it| Fate::Decided(judge(it).map_err(Into::into)));
        Ok(confirms.into_iter().map(fate).collect())
    }

    async fn confirm(
        &self,
        session: &Session,
        channel: &Channel,
        message: &Outgoing,
    ) -> Result<(Mark, Confirmation), Fate> {
        let failed = |failure: Failure| Fate::Decided(Err(failure.into()));
        // lapin would end the whole connection over it.
        if message.headers.bytes() + HEADER_FRAME_OVERHEAD > session.connection.configuration().frame_max() as usize {
            return Err(failed(Failure::retry("the headers do not fit in a frame; raise the broker's frame_max")));
        }
        let properties = properties::outgoing(message).map_err(failed)?;
        let key = self.routing_key.clone().map_or_else(|| properties::routing_key(message), Ok).map_err(failed)?;
        let mark = (key.clone(), properties.message_id().clone());
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let confirming = async {
            channel
                .basic_publish(self.exchange.clone(), key, options, message.payload.as_bytes(), properties)
                .await?
                .await
        };
        confirming.await.map(|confirmation| (mark, confirmation)).map_err(|error| match error.kind() {
            ErrorKind::SerialisationError(_) => failed(Failure::give_up(error)),
            _ if is_about_one_message(&error) => Fate::Suspect(error),
            _ => Fate::Decided(Err(outage(error).into())),
        })
    }
}

/// Such as a message over the broker's size limit, or a routing key that this user may not use.
fn is_about_one_message(error: &lapin::Error) -> bool {
    let ErrorKind::ProtocolError(error) = error.kind() else { return false };
    match error.kind() {
        AMQPErrorKind::Soft(AMQPSoftError::PRECONDITIONFAILED) => true,
        AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED) => error.get_message().as_str().contains("access to topic"),
        _ => false,
    }
}

impl Session {
    async fn channel(&self) -> lapin::Result<Channel> {
        if let Some(channel) = self.idle.lock().pop() {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(channel)
    }
}

impl Destination for Publisher {
    fn name(&self) -> &str {
        &self.name
    }

    async fn connect(&self) -> Result<(), Outage> {
        let session = self.broker.connect(|connection| async { Ok(Session { connection, idle: Mutex::default() }) });
        let session = Arc::new(session.await?);
        *self.session.lock() = Some(session);
        Ok(())
    }

    async fn publish(&self, message: &Outgoing) -> Result<(), PublishError> {
        self.publish_all(slice::from_ref(message)).await.remove(0)
    }

    async fn publish_all(&self, messages: &[Outgoing]) -> Vec<Result<(), PublishError>> {
        let session = self.session.lock().clone().expect("a dispatcher connects first");
        let mut results = Vec::with_capacity(messages.len());
        for (message, mut fate) in messages.iter().zip(self.publish_batch(&session, messages).await) {
            if matches!(fate, Fate::Suspect(_)) && messages.len() > 1 {
                fate = self.publish_batch(&session, slice::from_ref(message)).await.remove(0);
            }
            results.push(match fate {
                Fate::Decided(result) => result,
                Fate::Suspect(error) => Err(Failure::retry(error).into()),
            });
        }
        results
    }

    async fn close(&self) {
        let session = self.session.lock().take();
        if let Some(session) = session {
            close(&session.connection).await;
        }
    }
}
