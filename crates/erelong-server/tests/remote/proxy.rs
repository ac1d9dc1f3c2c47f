//! A proxy on loopback that records requests and misbehaves to plan.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

/// What to do with a request.
pub enum Action {
    Forward,
    /// Forwards it once this is cancelled, even if the client has gone.
    Hold(CancellationToken),
    /// Forwards it, waits for the reply, and hangs up.
    DropReply,
    /// Answers in the server's place: the status with any further header lines, and the body.
    Answer(&'static str, &'static str),
}

/// An HTTP request or response.
#[derive(Clone)]
pub struct Frame {
    head: String,
    body: Vec<u8>,
}

impl Frame {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().filter_map(|line| line.split_once(": ")).find(|(given, _)| *given == name).map(|pair| pair.1)
    }

    pub fn first_line(&self) -> &str {
        self.head.lines().next().unwrap()
    }

    async fn read(stream: &mut BufReader<TcpStream>) -> io::Result<Self> {
        let mut frame = Self { head: String::new(), body: Vec::new() };
        while !frame.head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut frame.head).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        frame.body.resize(frame.header("content-length").map_or(0, |length| length.parse().unwrap()), 0);
        stream.read_exact(&mut frame.body).await?;
        Ok(frame)
    }

    async fn write(&self, stream: &mut BufReader<TcpStream>) -> io::Result<()> {
        stream.write_all(&[self.head.as_bytes(), &self.body].concat()).await
    }
}

#[derive(Clone)]
pub struct Proxy {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Frame>>>,
    opened: Arc<AtomicUsize>,
    closed: Arc<AtomicUsize>,
}

impl Proxy {
    pub async fn start(server: SocketAddr, plan: impl Fn(usize) -> Action + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let proxy = Self { address, requests: Arc::default(), opened: Arc::default(), closed: Arc::default() };
        let (shared, plan) = (proxy.clone(), Arc::new(plan));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (proxy, plan) = (shared.clone(), plan.clone());
                proxy.opened.fetch_add(1, SeqCst);
                tokio::spawn(async move {
                    _ = proxy.relay(BufReader::new(client), server, &*plan).await;
                    proxy.closed.fetch_add(1, SeqCst);
                });
            }
        });
        proxy
    }

    async fn relay(
        &self,
        mut client: BufReader<TcpStream>,
        server: SocketAddr,
        plan: impl Fn(usize) -> Action,
    ) -> io::Result<()> {
        let mut server = BufReader::new(TcpStream::connect(server).await?);
        loop {
            let request = Frame::read(&mut client).await?;
            let action = {
                let mut requests = self.requests.lock();
                requests.push(request.clone());
                plan(requests.len() - 1)
            };
            if let Action::Answer(status, body) = action {
                let head = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n", body.len());
                Frame { head, body: body.into() }.write(&mut client).await?;
                continue;
            }
            if let Action::Hold(gate) = &action {
                gate.cancelled().await;
            }
            request.write(&mut server).await?;
            let reply = tokio::select! {
                reply = Frame::read(&mut server) => reply?,
                _ = client.read_u8(), if matches!(action, Action::Forward) => return Ok(()),
            };
            if matches!(action, Action::DropReply) {
                return Ok(());
            }
            reply.write(&mut client).await?;
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Frame> {
        self.requests.lock().clone()
    }

    /// How many connections clients have opened, and how many of those have ended.
    pub fn connections(&self) -> (usize, usize) {
        (self.opened.load(SeqCst), self.closed.load(SeqCst))
    }
}
