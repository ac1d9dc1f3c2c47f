//! Connections between nodes, which behave as TCP does: bytes come in order or not at all.
//!
//! So a lost packet is a delay, and a cut link holds its bytes back until it is mended or an end gives up.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use erelong_store::host::Duplex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::Sleep;

use super::{NodeId, World, time};
use crate::history::{MS, Micros};

/// How long TCP takes to send a lost packet again, the first time.
const RESEND: Micros = 200 * MS;

#[derive(Default)]
pub struct Network {
    listeners: BTreeMap<NodeId, UnboundedSender<Box<dyn Duplex>>>,
    /// The two directions of a connection are neighbours, the first at an even place.
    pipes: Vec<Pipe>,
    /// Each link that a fault cuts, from and to, once for each such fault.
    cuts: Vec<(NodeId, NodeId)>,
    pub delay_max: Micros,
    /// The share of packets that are lost.
    pub loss: f64,
}

#[derive(Default)]
struct Pipe {
    link: (NodeId, NodeId),
    /// With their times of arrival. An empty one ends the stream.
    packets: VecDeque<(Micros, Bytes)>,
    reader: Option<Waker>,
    is_reset: bool,
}

impl Network {
    pub(super) fn listen(&mut self, node: NodeId) -> UnboundedReceiver<Box<dyn Duplex>> {
        let (listener, streams) = mpsc::unbounded_channel();
        self.listeners.insert(node, listener);
        streams
    }

    pub(super) fn stop_listening(&mut self, node: NodeId) {
        self.listeners.remove(&node);
    }

    pub fn cut(&mut self, link: (NodeId, NodeId)) {
        self.cuts.push(link);
    }

    pub fn mend(&mut self, link: (NodeId, NodeId)) {
        self.cuts.remove(self.cuts.iter().position(|&cut| cut == link).unwrap());
        self.pipes.iter_mut().filter(|pipe| pipe.link == link).for_each(Pipe::wake);
    }

    /// Breaks every connection of `node`. What is on its way is lost.
    pub fn reset(&mut self, node: NodeId) {
        for pipe in self.pipes.iter_mut().filter(|pipe| pipe.link.0 == node || pipe.link.1 == node) {
            pipe.is_reset = true;
            pipe.wake();
        }
    }

    fn travel_time(&self) -> Micros {
        let losses = (0..3).take_while(|_| fastrand::f64() < self.loss).count();
        fastrand::i64(0..=self.delay_max) + RESEND * ((1 << losses) - 1)
    }

    fn send(&mut self, pipe: usize, bytes: Bytes) {
        let arrives_at = time::now() + self.travel_time();
        self.pipes[pipe].packets.push_back((arrives_at, bytes));
        self.pipes[pipe].wake();
    }
}

impl Pipe {
    fn wake(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }
}

pub(super) async fn connect(world: &'static World, from: NodeId, to: NodeId) -> io::Result<Box<dyn Duplex>> {
    let there_and_back = 2 * world.network.lock().travel_time();
    time::sleep(there_and_back).await;
    while world.network.lock().cuts.iter().any(|&cut| cut == (from, to) || cut == (to, from)) {
        time::sleep(5 * RESEND).await;
    }
    let (listener, outgoing) = {
        let mut network = world.network.lock();
        let listener = network.listeners.get(&to).ok_or(ErrorKind::ConnectionRefused)?.clone();
        network.pipes.extend([(from, to), (to, from)].map(|link| Pipe { link, ..Pipe::default() }));
        (listener, network.pipes.len() - 2)
    };
    let socket = |outgoing| Box::new(Socket { world, outgoing, wait: None });
    listener.send(socket(outgoing + 1)).map_err(|_| ErrorKind::ConnectionRefused)?;
    Ok(socket(outgoing))
}

struct Socket {
    world: &'static World,
    outgoing: usize,
    /// Until the first packet arrives.
    wait: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Network { pipes, cuts, .. } = &mut *self.world.network.lock();
        let pipe = &mut pipes[self.outgoing ^ 1];
        pipe.reader = Some(context.waker().clone());
        if cuts.contains(&pipe.link) {
            return Poll::Pending;
        }
        if pipe.is_reset {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        let Some((arrives_at, bytes)) = pipe.packets.front_mut() else { return Poll::Pending };
        if *arrives_at > time::now() {
            ready!(self.wait.get_or_insert_with(|| Box::pin(time::sleep_until(*arrives_at))).as_mut().poll(context));
        }
        self.wait = None;
        let length = bytes.len().min(buffer.remaining());
        buffer.put_slice(&bytes[..length]);
        bytes.advance(length);
        if length > 0 && bytes.is_empty() {
            pipe.packets.pop_front();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if !bytes.is_empty() {
            self.world.network.lock().send(self.outgoing, Bytes::copy_from_slice(bytes));
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.world.network.lock().send(self.outgoing, Bytes::new());
    }
}
