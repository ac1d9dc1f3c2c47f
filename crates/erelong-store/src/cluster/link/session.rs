//! Keeps a proved connection going, the same way at both ends: writes frames, reads frames, and notices silence.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{MissedTickBehavior, interval};

use super::clocks::{CLOCK_TOLERANCE, PeerClock, steady_now};
use super::error::Broken;
use super::frame::{Call, Frame, Kind, Seal};
use super::handshake::Proved;
use super::local::Local;
use super::transport::Stream;
use super::{Peer, Refusal};

const BEAT: Duration = Duration::from_millis(200);
const BUFFER_BYTES: usize = 64 << 10;

/// The part of a connection that other tasks use.
pub(super) struct Session {
    pub peer: u64,
    pub clock: Mutex<PeerClock>,
    /// It needs no bound of its own: each frame belongs to a call, and a connection that stalls is dropped.
    pub outbox: UnboundedSender<Frame>,
    silent_beats: AtomicU32,
}

/// The part that one task drives.
pub(super) struct Driver {
    session: Arc<Session>,
    stream: Stream,
    outgoing: Seal,
    incoming: Seal,
    outbox: UnboundedReceiver<Frame>,
}

impl Session {
    pub fn new(Proved { stream, peer, clock, outgoing, incoming }: Proved) -> (Arc<Self>, Driver) {
        let (sender, outbox) = mpsc::unbounded_channel();
        let session = Arc::new(Self { peer, clock: clock.into(), outbox: sender, silent_beats: 0.into() });
        (session.clone(), Driver { session, stream, outgoing, incoming, outbox })
    }

    async fn read(
        &self,
        local: &Local,
        source: impl AsyncRead + Unpin,
        mut seal: Seal,
        mut receive: impl FnMut(Peer, Frame) -> Result<(), Refusal>,
    ) -> Result<Infallible, Broken> {
        let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
        loop {
            let (frame, cluster) = seal.read(&mut source, || self.silent_beats.store(0, Ordering::Relaxed)).await?;
            local.check_cluster(cluster)?;
            match frame.kind {
                Kind::Beat => self.hear(local, &frame.body)?,
                _ => receive(Peer { node: self.peer, cluster }, frame)?,
            }
        }
    }

    fn hear(&self, local: &Local, beat: &[u8]) -> Result<(), Refusal> {
        let beat = postcard::from_bytes(beat).map_err(|_| Refusal::Protocol)?;
        let offset = self.clock.lock().hear(&beat, steady_now(), wall_now(local));
        local.clock_offsets.lock().insert(self.peer, offset);
        let apart = Duration::from_micros(offset.unsigned_abs());
        if apart > CLOCK_TOLERANCE && local.may_warn(&format!("clock of {}", self.peer)) {
            tracing::warn!(
                "the clock of node {} is {apart:.1?} {} this node's, so due times shift when the leader changes; \
                 synchronize the clocks",
                self.peer,
                if offset > 0 { "ahead of" } else { "behind" },
            );
        }
        Ok(())
    }

    /// Counts beats rather than time, so that a pause of this process is not blamed on the peer.
    async fn beat(&self, local: &Local) -> Result<Infallible, Broken> {
        let mut ticks = interval(BEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if BEAT * self.silent_beats.fetch_add(1, Ordering::Relaxed) >= local.options.patience {
                return Err(Broken::Silent);
            }
            let beat = self.clock.lock().beat(steady_now(), wall_now(local));
            let body = postcard::to_vec(&beat).expect("numbers can be encoded");
            _ = self.outbox.send(Call::default().frame(Kind::Beat, body.into()));
        }
    }
}

impl Driver {
    /// Gives each frame but the beats to `receive`, until the connection breaks.
    pub async fn run(self, local: &Local, receive: impl FnMut(Peer, Frame) -> Result<(), Refusal>) -> Broken {
        let (source, sink) = tokio::io::split(self.stream);
        let Err(cause) = tokio::select! {
            ended = self.session.read(local, source, self.incoming, receive) => ended,
            ended = write(local, sink, self.outgoing, self.outbox) => ended,
            ended = self.session.beat(local) => ended,
        };
        cause
    }
}

async fn write(
    local: &Local,
    sink: impl AsyncWrite + Unpin,
    mut seal: Seal,
    mut outbox: UnboundedReceiver<Frame>,
) -> Result<Infallible, Broken> {
    let mut sink = BufWriter::with_capacity(BUFFER_BYTES, sink);
    loop {
        let frame = outbox.recv().await.expect("the session holds a sender");
        seal.write(&mut sink, &frame, local.cluster.get().copied()).await?;
        if outbox.is_empty() {
            sink.flush().await?;
        }
    }
}

fn wall_now(local: &Local) -> i64 {
    local.options.clock.outside_time().as_micros()
}
