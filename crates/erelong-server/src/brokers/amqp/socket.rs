//! The socket that lapin reads from, which [mends](super::mending) frames above TLS.

use std::io::{self, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use futures_io::{AsyncRead, AsyncWrite};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, TryFutureExt};
use lapin::tcp::RustlsConnector;
use lapin::uri::AMQPUri;
use lapin::{AsyncTcpStream, Connection, ConnectionProperties};

use super::mending::{METHOD, PROPERTIES, mend, with_length};

const READ_BYTES: usize = 128 << 10;
/// A frame's kind, channel and length.
const HEAD_BYTES: usize = 7;
/// lapin refuses a longer frame, so none is gathered.
const FRAME_BYTES_MAX: usize = 16 << 20;

/// Connects over a [`Socket`]. lapin's own way would also trust the system's certificates beside those of `tls.ca`.
pub fn open(uri: AMQPUri, tls: Option<RustlsConnector>) -> BoxFuture<'static, lapin::Result<Connection>> {
    let runtime = Runtime::new(RuntimeParts::new(Tokio::current(), Sockets(Tokio::current())));
    let connect = async move |uri: AMQPUri, runtime: Runtime<_>| {
        let (host, port) = (uri.authority.host, uri.authority.port);
        let Socket { stream, .. } = runtime.tcp_connect(runtime.to_socket_addrs((host.clone(), port))).await?;
        Ok(AsyncTcpStream::Plain(Socket::new(match &tls {
            Some(tls) => stream.into_rustls(tls, &host).await?,
            None => stream,
        })))
    };
    let properties = ConnectionProperties::default().with_connection_name("erelong".into());
    Connection::connector(uri, runtime, connect, properties).boxed()
}

struct Socket {
    stream: AsyncTcpStream<<Tokio as Reactor>::TcpStream>,
    /// Its first `filled` bytes have been read from the stream, and begin a frame that is not yet whole.
    input: Vec<u8>,
    filled: usize,
    /// How many more bytes belong to a frame that needs no mending.
    passing: usize,
    /// lapin has had its first `taken` bytes.
    output: Vec<u8>,
    taken: usize,
}

impl Socket {
    fn new(stream: AsyncTcpStream<<Tokio as Reactor>::TcpStream>) -> Self {
        Self { stream, input: Vec::new(), filled: 0, passing: 0, output: Vec::new(), taken: 0 }
    }

    /// Moves all that it can from the input to the output.
    fn pass_on(&mut self) {
        let mut rest = &self.input[..self.filled];
        loop {
            let passed = rest.split_off(..self.passing.min(rest.len())).unwrap_or_default();
            self.output.extend(passed);
            self.passing -= passed.len();
            let Some(&[kind, high, low, length @ ..]) = rest.first_chunk::<HEAD_BYTES>() else { break };
            let end = HEAD_BYTES + u32::from_be_bytes(length) as usize;
            if !matches!(kind, METHOD | PROPERTIES) || end > FRAME_BYTES_MAX {
                self.passing = end + 1;
                continue;
            }
            let Some(frame) = rest.split_off(..=end) else { break };
            self.output.extend([kind, high, low]);
            with_length(&mut self.output, |out| mend(kind, &frame[HEAD_BYTES..end], out));
            self.output.push(frame[end]);
        }
        let left = self.filled - rest.len()..self.filled;
        self.filled = left.len();
        self.input.copy_within(left, 0);
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        while this.taken == this.output.len() {
            this.output.clear();
            this.taken = 0;
            this.input.resize(this.input.len().max(this.filled + READ_BYTES), 0);
            match ready!(Pin::new(&mut this.stream).poll_read(context, &mut this.input[this.filled..]))? {
                0 => return Poll::Ready(Ok(0)),
                read => this.filled += read,
            }
            this.pass_on();
        }
        let given = (&this.output[this.taken..]).read(buffer)?;
        this.taken += given;
        Poll::Ready(Ok(given))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(context)
    }
}

/// Tokio with another type of stream, since lapin takes only that of its reactor.
#[derive(Clone, Debug)]
struct Sockets(Tokio);

impl Reactor for Sockets {
    type TcpStream = Socket;
    type Sleep = tokio::time::Sleep;

    fn register<H: Read + Write + AsFd + AsRawFd + Send + 'static>(
        &self,
        socket: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        self.0.register(socket)
    }

    fn sleep(&self, length: Duration) -> Self::Sleep {
        self.0.sleep(length)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn tcp_connect_addr(&self, address: SocketAddr) -> impl Future<Output = io::Result<Socket>> + Send + 'static {
        self.0.tcp_connect_addr(address).map_ok(|stream| Socket::new(AsyncTcpStream::Plain(stream)))
    }
}
