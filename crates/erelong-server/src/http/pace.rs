//! Giving up on clients that are too slow.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

/// A trickle of bytes must not keep a transfer alive, so only this many earn more time.
const STEP_BYTES: usize = 1 << 20;

/// The least speed of a transfer. It sets no timer unless the transfer has to wait.
pub struct Pace {
    timeout: Duration,
    moved_bytes: usize,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Pace {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, moved_bytes: 0, timer: None }
    }

    /// Counts progress.
    pub fn advance(&mut self, bytes: usize) {
        self.moved_bytes += bytes;
        if self.moved_bytes >= STEP_BYTES {
            self.restart();
        }
    }

    fn restart(&mut self) {
        *self = Self::new(self.timeout);
    }

    /// Passes on one poll of the transfer, or fails if it has been pending for too long.
    pub fn watch<T>(&mut self, context: &mut Context, poll: Poll<T>) -> Poll<io::Result<T>> {
        if let Poll::Ready(value) = poll {
            return Poll::Ready(Ok(value));
        }
        ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(self.timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

/// A stream whose writes fail when the client does not keep up with them.
pub struct PacedWrites<S> {
    stream: S,
    pace: Pace,
}

impl<S> PacedWrites<S> {
    pub fn new(stream: S, timeout: Duration) -> Self {
        Self { stream, pace: Pace::new(timeout) }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for PacedWrites<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for PacedWrites<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(context, slices)?;
        let written = ready!(self.pace.watch(context, poll))?;
        self.pace.advance(written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context)?;
        ready!(self.pace.watch(context, poll))?;
        // hyper flushes only once it has written all that it holds, so the next reply starts afresh.
        self.pace.restart();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_shutdown(context)?;
        self.pace.watch(context, poll)
    }
}
