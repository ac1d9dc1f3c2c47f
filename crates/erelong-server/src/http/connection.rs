//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use erelong_core::Error;
use futures_util::future::{Either, ready};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use super::Api;
use super::operating::is_health_check;
use super::pace::PacedWrites;
use super::problem::Problem;

/// The most that a connection buffers as it reads, and so the largest request line and headers.
const BUFFER_BYTES_MAX: usize = 64 << 10;
/// How long a connection may take to hear that it is refused.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);

/// What it takes to serve a connection.
#[derive(Clone)]
pub struct Connection {
    pub api: &'static Api,
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
}

impl Connection {
    /// Serves `stream` to its end. Given a `refusal`, that is the answer to its one request, unless it is about health.
    pub async fn run(self, stream: TcpStream, refusal: Option<&Error>) {
        let served = self.greet(stream, refusal);
        let ended = match refusal {
            None => served.await,
            Some(_) => timeout(REFUSAL_TIMEOUT, served).await.unwrap_or_else(|elapsed| Err(elapsed.into())),
        };
        if let Err(cause) = ended {
            tracing::debug!(cause = format!("{cause:#}"), "a connection failed");
        }
    }

    async fn greet(&self, stream: TcpStream, refusal: Option<&Error>) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        // A token of its own, since polling the shared one would take a lock that every connection wants.
        let stopping = if refusal.is_none() { self.api.stopping.child_token() } else { CancellationToken::new() };
        let Some(tls) = &self.tls else { return self.converse(stream, refusal, &stopping).await };
        // Boxed, so that plain connections do not carry room for TLS.
        Box::pin(async {
            let handshake = timeout(self.api.limits.client_timeout, tls.accept(stream));
            match stopping.run_until_cancelled(handshake).await {
                Some(stream) => self.converse(stream??, refusal, &stopping).await,
                None => Ok(()),
            }
        })
        .await
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        refusal: Option<&Error>,
        stopping: &CancellationToken,
    ) -> anyhow::Result<()> {
        let limits = &self.api.limits;
        let mut stream = PacedWrites::new(stream, limits.client_timeout);

        let ended = {
            let mut http = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(limits.idle_timeout)
                    .max_buf_size(BUFFER_BYTES_MAX)
                    .keep_alive(refusal.is_none())
                    .serve_connection(TokioIo::new(&mut stream), service_fn(|request| self.answer(request, refusal)))
            );
            tokio::select! {
                biased;
                ended = http.as_mut() => ended,
                () = stopping.cancelled() => {
                    http.as_mut().graceful_shutdown();
                    http.await
                }
            }
        };

        // Closing with bytes unread resets the connection, and a client that is still sending a refused body
        // would see the reset in place of the refusal.
        if ended.as_ref().err().is_none_or(hyper::Error::is_parse) {
            let mut sink = tokio::io::sink();
            let discard = timeout(limits.client_timeout, tokio::io::copy(&mut stream, &mut sink));
            stopping.run_until_cancelled(discard).await;
        }
        Ok(ended?)
    }

    fn answer(
        &self,
        request: http::Request<Incoming>,
        refusal: Option<&Error>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        match refusal {
            Some(error) if !is_health_check(request.uri().path()) => {
                Either::Left(ready(Ok(Problem::from(error.clone()).into_response())))
            }
            // A router is always ready.
            _ => Either::Right(self.router.clone().call(request)),
        }
    }
}
