//! Where to connect, and as whom.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::BytesMut;
use erelong::transport::Outage;
use nkeys::KeyPair;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::connection::{CLOSED, Connection};
use super::protocol::{self, Said};
use crate::brokers::CONNECT_TIMEOUT;
use crate::brokers::endpoint::{Endpoint, shown};

const PORT: u16 = 4222;

/// The nodes of one NATS system.
pub struct Server {
    endpoint: Endpoint,
    /// A user's JWT, and the key that proves it.
    credentials: Option<(String, KeyPair)>,
}

/// What a server says first.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Greeting {
    max_payload: usize,
    nonce: String,
    tls_available: bool,
    tls_required: bool,
}

impl Server {
    pub fn new(endpoint: Endpoint, credentials: Option<&Path>) -> Result<Self> {
        let read = |file| {
            let text = fs::read_to_string(file).with_context(|| format!("nats.credentials: cannot read {file:?}"))?;
            jwt_and_key(&text).with_context(|| {
                format!("nats.credentials: give a .creds file with a user's JWT and seed; {file:?} is none")
            })
        };
        Ok(Self { endpoint, credentials: credentials.map(read).transpose()? })
    }

    /// Connects to the next node.
    pub(super) async fn connect(&self) -> Result<Connection, Outage> {
        let url = self.endpoint.next();
        let connected = timeout(CONNECT_TIMEOUT, self.open(url)).await.map_err(Outage::new).flatten();
        connected.map_err(|cause| Outage::new(format_args!("cannot use {}: {cause}", shown(url))))
    }

    async fn open(&self, url: &Url) -> Result<Connection, Outage> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut stream = TcpStream::connect((host, url.port().unwrap_or(PORT))).await?;
        stream.set_nodelay(true)?;
        // What comes before TLS is kept apart from all that comes after it.
        let Said::Info(greeting) = hear(&mut stream, &mut BytesMut::new()).await? else {
            return Err("the server did not greet".into());
        };
        let greeting: Greeting = serde_json::from_slice(&greeting)?;
        match &self.endpoint.tls {
            None if greeting.tls_required => Err("the server insists on TLS; use tls://".into()),
            None => self.log_in(stream, url, &greeting).await,
            Some(_) if !greeting.tls_required && !greeting.tls_available => Err("the server offers no TLS".into()),
            Some(tls) => {
                let stream = TlsConnector::from(Arc::new(tls.clone())).connect(host.to_owned().try_into()?, stream);
                self.log_in(stream.await?, url, &greeting).await
            }
        }
    }

    async fn log_in<S>(&self, mut stream: S, url: &Url, greeting: &Greeting) -> Result<Connection, Outage>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        // An account or user may have a lower limit, which the server tells only after its first `PONG`.
        stream.write_all(format!("CONNECT {}\r\nPING\r\nPING\r\n", self.options(url, greeting)?).as_bytes()).await?;
        stream.flush().await?;
        let (mut buffer, mut max_payload, mut pongs) = (BytesMut::new(), greeting.max_payload, 0);
        while pongs < 2 {
            match hear(&mut stream, &mut buffer).await? {
                Said::Info(update) => max_payload = serde_json::from_slice::<Greeting>(&update)?.max_payload,
                Said::Pong => pongs += 1,
                Said::Ping | Said::Message(..) => {}
            }
        }
        Connection::over(stream, buffer, max_payload)
    }

    fn options(&self, url: &Url, greeting: &Greeting) -> Result<Value, Outage> {
        let mut options = json!({
            "name": "erelong", "lang": "rust", "version": env!("CARGO_PKG_VERSION"), "protocol": 1, "verbose": false,
            "pedantic": false, "tls_required": self.endpoint.tls.is_some(), "headers": true, "no_responders": true,
        });
        let decoded = |text| Value::from(percent_decode_str(text).decode_utf8_lossy());
        match (url.username(), url.password()) {
            ("", None) => {}
            (token, None) => options["auth_token"] = decoded(token),
            (user, Some(password)) => (options["user"], options["pass"]) = (decoded(user), decoded(password)),
        }
        if let Some((jwt, key)) = &self.credentials {
            // The key also signs JSON claims, and a server must not get a signature for those.
            if greeting.nonce.starts_with('{') {
                return Err("the server asks for a signature on something that is no nonce".into());
            }
            options["jwt"] = jwt.as_str().into();
            options["sig"] = BASE64_URL_SAFE_NO_PAD.encode(key.sign(greeting.nonce.as_bytes())?).into();
        }
        Ok(options)
    }
}

async fn hear(stream: &mut (impl AsyncRead + Unpin), buffer: &mut BytesMut) -> Result<Said, Outage> {
    loop {
        match protocol::take(buffer)? {
            Some(said) => return Ok(said),
            None if stream.read_buf(buffer).await? == 0 => return Err(CLOSED.into()),
            None => {}
        }
    }
}

/// Each is on the line after one such as `-----BEGIN NATS USER JWT-----`.
fn jwt_and_key(credentials: &str) -> Option<(String, KeyPair)> {
    let mut lines = credentials.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut next = || lines.find(|line| line.starts_with("---") && line.contains("BEGIN")).and_then(|_| lines.next());
    Some((next()?.into(), KeyPair::from_seed(next()?).ok()?))
}
