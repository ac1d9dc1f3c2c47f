//! One server: its address, its idle connections, and a single try of a request.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, iter};

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderName, HeaderValue, Request, StatusCode, Uri};
use http_body_util::Full;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{self, pki_types::ServerName};

use super::connection::Connection;
use super::options::PATIENCE_MAX;
use super::problem::Problem;
use super::route::{Pace, Route};
use super::{RemoteOptions, download, tls};
use crate::{Backup, Code, Error, Interval, Reply, Result};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// Shorter than servers and proxies keep an idle connection, so that a request does not cross their closing it.
const IDLE_MAX: Duration = Duration::from_secs(5);

pub(super) struct Endpoint {
    url: String,
    host: String,
    port: u16,
    /// What a proxy wants before each path; usually nothing.
    path_prefix: String,
    host_header: HeaderValue,
    authorization: HeaderValue,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    connect_timeout: Duration,
    request_timeout: Duration,
    turns: Semaphore,
    /// With when each was last used, oldest first.
    idle: Mutex<VecDeque<(Instant, Box<Connection>)>>,
}

impl Endpoint {
    pub fn new(url: &str, key: &str, options: &RemoteOptions) -> Result<Self> {
        // The URL is not quoted: it may hold a password, or be the key given in the wrong place.
        let malformed =
            || Error::invalid("url: write it as http://HOST:PORT or https://HOST:PORT, with no user or query");
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let (Some(authority), None) = (uri.authority(), uri.query()) else { return Err(malformed()) };
        if authority.host().is_empty() || (authority.port().is_none() && authority.as_str() != authority.host()) {
            return Err(malformed());
        }
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let (default_port, tls) = match uri.scheme_str() {
            _ if authority.as_str().contains('@') => return Err(malformed()),
            Some("http") => (80, None),
            Some("https") => {
                let name = ServerName::try_from(host.clone()).map_err(|_| malformed())?;
                (443, Some((tls::connector(options.ca_file.as_deref())?, name)))
            }
            _ => return Err(malformed()),
        };
        Ok(Self {
            url: url.trim_end_matches('/').into(),
            host,
            port: authority.port_u16().unwrap_or(default_port),
            path_prefix: uri.path().trim_end_matches('/').into(),
            host_header: authority.as_str().parse().map_err(|_| malformed())?,
            authorization: bearer(key)?,
            tls,
            connect_timeout: options.connect_timeout,
            request_timeout: options.request_timeout,
            turns: Semaphore::new(options.requests_max.into()),
            idle: Mutex::default(),
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn close(&self) {
        self.turns.close();
        self.idle.lock().clear();
    }

    /// Tries a request once. Until a byte of it may have left, a failure is [`Code::Unavailable`].
    pub async fn ask(&self, route: &Route, idempotency_key: Option<&HeaderValue>) -> Result<Reply, Problem> {
        self.ask_for(route, idempotency_key, route.parse).await
    }

    /// The same, for what is no [`Reply`].
    pub async fn ask_for<T>(
        &self,
        route: &Route,
        idempotency_key: Option<&HeaderValue>,
        parse: fn(&str) -> serde_json::Result<T>,
    ) -> Result<T, Problem> {
        let request = self.request(route, idempotency_key)?;
        let (limit, _turn) = match route.pace {
            Pace::Prompt => (self.request_timeout, Some(self.turn().await?)),
            Pace::Long => (PATIENCE_MAX, Some(self.turn().await?)),
            Pace::Waits(wait) => (self.request_timeout + wait, None),
        };
        let mut connection = self.connection().await?;
        let lost =
            |cause: String| Code::UnknownOutcome.because(format!("no usable reply came from {}: {cause}", self.url));
        let response = timeout(limit, connection.exchange(request))
            .await
            .map_err(|_| lost(format!("it took over {}", Interval::from(limit))))?
            .map_err(|cause| lost(root_cause(&*cause)))?;
        if !self.turns.is_closed() {
            self.idle.lock().push_back((Instant::now(), connection));
        }
        if response.status() != StatusCode::OK {
            return Err(Problem::of_response(&self.url, &response));
        }
        let text = str::from_utf8(response.body()).map_err(|cause| lost(cause.to_string()))?;
        Ok(parse(text).map_err(|cause| lost(format!("it is not what Erelong sends ({cause})")))?)
    }

    /// Starts a backup, on a connection that it keeps to itself.
    pub async fn backup(&self) -> Result<Backup> {
        let request = self.request(&Route::backup(), None)?;
        download::start(*self.connection().await?, request, self.url.clone(), self.request_timeout).await
    }

    fn request(&self, route: &Route, idempotency_key: Option<&HeaderValue>) -> Result<Request<Full<Bytes>>> {
        let path = match self.path_prefix.as_bytes() {
            [] => route.path.clone(),
            prefix => [prefix, &route.path].concat().into(),
        };
        let mut request = Request::new(Full::new(route.body.clone()));
        *request.method_mut() = route.method.clone();
        *request.uri_mut() = Uri::from_maybe_shared(path)
            .map_err(|cause| Error::invalid(format!("the request does not fit in a URL ({cause}); ask for less")))?;
        let headers = request.headers_mut();
        headers.insert(HOST, self.host_header.clone());
        headers.insert(AUTHORIZATION, self.authorization.clone());
        if let Some(key) = idempotency_key {
            headers.insert(IDEMPOTENCY_KEY, key.clone());
        }
        Ok(request)
    }

    async fn turn(&self) -> Result<tokio::sync::SemaphorePermit<'_>> {
        if let Ok(turn) = self.turns.try_acquire() {
            return Ok(turn);
        }
        let turn = timeout(self.request_timeout, self.turns.acquire()).await.ok().and_then(Result::ok);
        turn.ok_or_else(|| Code::Unavailable.because(format!("no connection to {} came free; call again", self.url)))
    }

    async fn connection(&self) -> Result<Box<Connection>> {
        while let Some(mut connection) = self.last_used() {
            if connection.is_usable().await {
                return Ok(connection);
            }
        }
        // Boxed, since a TLS handshake is large and every request would carry room for it.
        let opening =
            Box::pin(timeout(self.connect_timeout, Connection::open(&self.host, self.port, self.tls.as_ref())));
        let opened = opening.await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        opened.map(Box::new).map_err(|cause| match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            // Asking again would not help, so this is not `Unavailable`.
            Some::<&rustls::Error>(refusal) => Error::invalid(format!(
                "TLS with {} failed: {refusal}; check that it serves https, and that its CA is trusted",
                self.url
            )),
            None => Code::Unavailable
                .because(format!("cannot reach {}: {cause}; check that the server runs at that address", self.url)),
        })
    }

    fn last_used(&self) -> Option<Box<Connection>> {
        let now = Instant::now();
        let mut idle = self.idle.lock();
        while idle.pop_front_if(|(used, _)| now - *used > IDLE_MAX).is_some() {}
        idle.pop_back().map(|(_, connection)| connection)
    }
}

fn bearer(key: &str) -> Result<HeaderValue> {
    // A key read from a file often ends with a line break.
    let key = key.trim_ascii();
    let mut header = HeaderValue::try_from(format!("Bearer {key}"))
        .ok()
        .filter(|_| !key.is_empty())
        .ok_or_else(|| Error::invalid("key: it is empty or has a control character; give the key as it was issued"))?;
    header.set_sensitive(true);
    Ok(header)
}

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
