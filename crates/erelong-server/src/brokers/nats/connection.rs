//! One connection, with a task that writes what is sent and sorts what arrives into inboxes.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::Write;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::BytesMut;
use erelong::transport::Outage;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::protocol::{self, Message, Said};
use crate::brokers::CLOSE_TIMEOUT;

pub const CLOSED: &str = "the server closed the connection";
const READ_BYTES: usize = 256 << 10;

/// It is not mended when it breaks, so no answer outlives the connection that it belongs to.
pub struct Connection {
    /// The most bytes of headers and payload that the server takes. It closes the connection over more.
    pub message_bytes_max: usize,
    shared: Arc<Shared>,
    task: AbortHandle,
    /// How the subjects of its inboxes start.
    prefix: String,
    inboxes_made: AtomicU64,
}

#[derive(Default)]
struct Shared {
    unsent: Mutex<Vec<u8>>,
    has_unsent: Notify,
    /// A channel needs no bound, since only what was asked for arrives.
    inboxes: Mutex<foldhash::HashMap<u64, UnboundedSender<Message>>>,
    /// Rung by a `PONG`, and at the end.
    answered: Notify,
    end: OnceLock<Outage>,
}

/// A subscription for answers.
pub struct Inbox {
    shared: Arc<Shared>,
    number: u64,
    subject: String,
    messages: UnboundedReceiver<Message>,
}

impl Connection {
    /// Takes over a stream that is logged in, and what has been read from it.
    pub fn over<S>(stream: S, read: BytesMut, message_bytes_max: usize) -> Result<Self, Outage>
    where
        S: AsyncRead + AsyncWrite + Send + 'static,
    {
        let prefix = format!("_INBOX.{:x}", getrandom::u64().map_err(Outage::new)?);
        let shared = Arc::<Shared>::default();
        let task = tokio::spawn(shared.clone().run(stream, read)).abort_handle();
        Ok(Self { message_bytes_max, shared, task, prefix, inboxes_made: AtomicU64::new(0) })
    }

    /// Sends what `write` adds to its buffer.
    pub fn send<T>(&self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.shared.send(write)
    }

    pub fn inbox(&self) -> Inbox {
        let (number, (sender, messages)) = (self.inboxes_made.fetch_add(1, Ordering::Relaxed), unbounded_channel());
        let subject = format!("{}.{number}", self.prefix);
        self.shared.inboxes.lock().insert(number, sender);
        _ = self.send(|out| write!(out, "SUB {subject}.* {number}\r\n"));
        Inbox { shared: self.shared.clone(), number, subject, messages }
    }

    /// Waits for the server to take what was sent, such as the last acknowledgements.
    pub async fn close(self) {
        self.send(|out| out.extend(b"PING\r\n"));
        _ = timeout(CLOSE_TIMEOUT, self.shared.answered.notified()).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shared {
    fn send<T>(&self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let written = write(&mut self.unsent.lock());
        self.has_unsent.notify_one();
        written
    }

    async fn run(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite, read: BytesMut) {
        let (input, output) = tokio::io::split(stream);
        let Err(cause) = tokio::try_join!(self.read(input, read), self.write(output));
        _ = self.end.set(Outage::new(format_args!("the connection to NATS has ended: {cause}")));
        self.inboxes.lock().clear();
        self.answered.notify_one();
    }

    async fn read(&self, mut input: impl AsyncRead + Unpin, mut buffer: BytesMut) -> Result<Infallible, Outage> {
        loop {
            self.sort(&mut buffer)?;
            if buffer.capacity() - buffer.len() < READ_BYTES / 4 {
                buffer.reserve(READ_BYTES);
            }
            if input.read_buf(&mut buffer).await? == 0 {
                return Err(CLOSED.into());
            }
        }
    }

    fn sort(&self, buffer: &mut BytesMut) -> Result<(), Outage> {
        let inboxes = self.inboxes.lock();
        while let Some(said) = protocol::take(buffer)? {
            match said {
                Said::Message(number, message) => _ = inboxes.get(&number).map(|inbox| inbox.send(message).is_ok()),
                Said::Ping => self.send(|out| out.extend(b"PONG\r\n")),
                Said::Pong => self.answered.notify_one(),
                Said::Info(_) => {}
            }
        }
        Ok(())
    }

    async fn write(&self, mut output: impl AsyncWrite + Unpin) -> Result<Infallible, Outage> {
        let mut bytes = Vec::new();
        loop {
            self.has_unsent.notified().await;
            mem::swap(&mut bytes, &mut self.unsent.lock());
            output.write_all(&bytes).await?;
            output.flush().await?;
            bytes.clear();
        }
    }
}

impl Inbox {
    /// The subject for the answer to question number `question`.
    pub fn address(&self, question: usize) -> impl Display {
        std::fmt::from_fn(move |formatter| write!(formatter, "{}.{question}", self.subject))
    }

    /// The question that `answer` is for.
    pub fn question(answer: &Message) -> Option<usize> {
        protocol::number(answer.subject.rsplit(|&byte| byte == b'.').next()?)
    }

    /// Waits for a message, and returns it with any others that have arrived. It may be dropped while it waits.
    pub async fn receive(&mut self) -> Result<Vec<Message>, Outage> {
        let mut messages = Vec::with_capacity(self.messages.len());
        if self.shared.end.get().is_none() {
            self.messages.recv_many(&mut messages, usize::MAX).await;
        }
        self.shared.end.get().cloned().map_or(Ok(messages), Err)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.shared.inboxes.lock().remove(&self.number);
        _ = self.shared.send(|out| write!(out, "UNSUB {}\r\n", self.number));
    }
}
