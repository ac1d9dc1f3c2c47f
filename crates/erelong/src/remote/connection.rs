//! One HTTP/1.1 connection.
//!
//! Whoever makes a request also drives the connection. That saves a hop to another task each way, and dropping a
//! request closes its connection, which is how a server learns that a waiting lease is gone.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_util::either::Either;

use crate::limits::REQUEST_BYTES_MAX;

/// Well above what a server sends, so that only something else can reach it.
const REPLY_BYTES_MAX: usize = 4 * REQUEST_BYTES_MAX;

type Driver = http1::Connection<TokioIo<Either<TcpStream, Box<TlsStream<TcpStream>>>>, Full<Bytes>>;
pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// Gone once the connection has ended.
    driver: Option<Driver>,
}

impl Connection {
    pub async fn open(host: &str, port: u16, tls: Option<&(TlsConnector, ServerName<'static>)>) -> io::Result<Self> {
        let tcp = TcpStream::connect((host, port)).await?;
        tcp.set_nodelay(true)?;
        let stream = match tls {
            Some((connector, name)) => Either::Right(Box::new(connector.connect(name.clone(), tcp).await?)),
            None => Either::Left(tcp),
        };
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        Ok(Self { sender, driver: Some(driver) })
    }

    /// Whether it can take a request. This is where an idle connection notices that the server hung up.
    pub async fn is_usable(&mut self) -> bool {
        drive(&mut self.driver, std::future::ready(())).await;
        self.driver.is_some() && self.sender.is_ready()
    }

    pub async fn exchange(&mut self, request: Request<Full<Bytes>>) -> Result<Response<Bytes>, Cause> {
        let response = self.begin(request).await?;
        self.collect(response).await
    }

    /// Sends a request, and waits for the reply up to its body.
    pub async fn begin(&mut self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, Cause> {
        Ok(drive(&mut self.driver, self.sender.send_request(request)).await?)
    }

    /// The next bytes of a reply's body, or `None` at its end.
    pub async fn next_piece(&mut self, body: &mut Incoming) -> Result<Option<Bytes>, Cause> {
        Ok(drive(&mut self.driver, body.frame()).await.transpose()?.and_then(|frame| frame.into_data().ok()))
    }

    pub async fn collect(&mut self, response: Response<Incoming>) -> Result<Response<Bytes>, Cause> {
        let (head, body) = response.into_parts();
        let body = drive(&mut self.driver, Limited::new(body, REPLY_BYTES_MAX).collect()).await?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

/// Moves the connection's bytes until `work` is done. If the connection ends, dropping it fails `work`.
async fn drive<T>(driver: &mut Option<Driver>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        if driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(context).is_ready()) {
            *driver = None;
        }
        work.as_mut().poll(context)
    })
    .await
}
