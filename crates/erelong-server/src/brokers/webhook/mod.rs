//! Webhooks: one signed POST for each message.

mod request;
mod signature;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use erelong::Failure;
use erelong::transport::{Destination, Outage, Outgoing, PublishError};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};
use tokio::net::TcpStream;
use tokio::time::timeout;

use self::signature::Signer;
use super::CONNECT_TIMEOUT;
use super::endpoint::{Endpoint, shown, variable};
use crate::serve::tls;

pub const SCHEMES: [&str; 2] = ["http", "https"];

const TIMEOUT: Duration = Duration::from_secs(15);
/// A reply is read only to be thrown away.
const REPLY_BYTES_MAX: usize = 16 << 20;
/// Shorter than the five seconds after which Node.js and Apache close a connection, perhaps under a new request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a proxy with nothing behind it takes to hang up.
const HANG_UP: Duration = Duration::from_millis(250);

/// One receiver.
pub struct Webhook {
    client: Client,
    url: Url,
    name: String,
    signer: Signer,
    timeout: Duration,
    /// Whether the receiver has hung up on a request, and has not been found listening since.
    is_in_doubt: AtomicBool,
}

impl Webhook {
    pub fn new(endpoint: Endpoint, secret_env: Option<&str>, timeout: Option<Duration>) -> Result<Self> {
        let [url] = endpoint.urls() else { bail!("url: give one, with any space in it written as %20") };
        let (url, timeout) = (url.clone(), timeout.unwrap_or(TIMEOUT));
        let signer = secret_env.map(|name| Signer::new(&variable("secret_env", name)?)).transpose()?;
        let client = Client::builder()
            .tls_backend_preconfigured(endpoint.tls.map_or_else(tls::client_that_trusts_nobody, Ok)?)
            .user_agent(concat!("erelong/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .no_proxy()
            .pool_idle_timeout(IDLE_TIMEOUT)
            // First to run out, since a receiver that takes no connection is away and not slow.
            .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2))
            .timeout(timeout)
            .build()?;
        Ok(Self {
            client,
            name: shown(&url),
            url,
            signer: signer.unwrap_or_default(),
            timeout,
            is_in_doubt: false.into(),
        })
    }

    /// A TCP proxy takes connections for a receiver that is down, and then closes them. So does a port that Docker
    /// has mapped. Without this check, each message would use its attempts on that.
    async fn check_listening(&self) -> Result<(), Outage> {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let connecting = TcpStream::connect((host, self.url.port_or_known_default().unwrap_or_default()));
        let stream = timeout(CONNECT_TIMEOUT, connecting).await??;
        if timeout(HANG_UP, stream.peek(&mut [0])).await.is_ok() {
            return Err("the receiver closes each connection at once".into());
        }
        self.is_in_doubt.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn judge(&self, error: reqwest::Error) -> PublishError {
        // A URL's path often holds a token.
        let error = error.without_url();
        if error.is_connect() {
            Outage::from(error).into()
        } else if error.is_timeout() {
            Failure::retry(format_args!("the webhook did not finish its reply within {:?}", self.timeout)).into()
        } else {
            self.is_in_doubt.fetch_or(error.is_request(), Ordering::Relaxed);
            Failure::from(error).into()
        }
    }

    /// Reads a reply to its end, which also frees its connection for the next request.
    async fn finish(&self, mut reply: Response) -> Result<(), PublishError> {
        let mut bytes = 0;
        while let Some(chunk) = reply.chunk().await.map_err(|error| self.judge(error))? {
            bytes += chunk.len();
            if bytes > REPLY_BYTES_MAX {
                return Err(Failure::retry("the webhook's reply is over 16 MiB; answer with a short one").into());
            }
        }
        Ok(())
    }
}

impl Destination for Webhook {
    fn name(&self) -> &str {
        &self.name
    }

    async fn connect(&self) -> Result<(), Outage> {
        if self.is_in_doubt.load(Ordering::Relaxed) { self.check_listening().await } else { Ok(()) }
    }

    async fn publish(&self, message: &Outgoing) -> Result<(), PublishError> {
        self.connect().await?;
        let request = self.client.post(self.url.clone()).headers(request::headers(message, &self.signer)?);
        let reply = request.body(message.payload.clone().into_bytes()).send().await.map_err(|it| self.judge(it))?;
        let status = reply.status();
        if status.is_success() {
            return self.finish(reply).await;
        }
        let hint = if status.is_redirection() { "; redirects are not followed, so give the final URL" } else { "" };
        let error = format!("the webhook answered {status}{hint}");
        Err(match request::retry_after(reply.headers()) {
            Some(wait) => Failure::retry_after(wait, error).into(),
            None => Failure::retry(error).into(),
        })
    }
}
