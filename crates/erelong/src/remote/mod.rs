//! The client of a server: routes say what to ask, an endpoint asks once, and retries ask until there is an answer.

mod connection;
mod download;
mod endpoint;
mod failover;
mod joiner;
mod options;
mod path;
mod problem;
mod retry;
mod route;
mod tls;

use std::sync::Arc;

use http::HeaderValue;
use tokio_util::sync::CancellationToken;

use self::failover::Nodes;
use self::joiner::Joiner;
pub use self::options::RemoteOptions;
use self::route::Route;
use crate::fresh_keys::FreshKeys;
use crate::{Backup, ClusterStatus, Code, Command, Error, IdempotencyKey, Leased, Name, NewKey, Query, Reply, Result};

pub(crate) struct Remote {
    nodes: Arc<Nodes>,
    options: RemoteOptions,
    joiner: Joiner,
    keys: FreshKeys,
    closed: CancellationToken,
}

impl Remote {
    pub fn new(url: &str, key: &str, options: RemoteOptions) -> Result<Self> {
        options.check()?;
        Ok(Self {
            nodes: Arc::new(Nodes::new(url, key, &options)?),
            options,
            joiner: Joiner::default(),
            keys: FreshKeys::new()?,
            closed: CancellationToken::new(),
        })
    }

    pub fn url(&self) -> &str {
        self.nodes.url(self.nodes.current())
    }

    pub async fn execute(self: &Arc<Self>, command: Command, idempotency_key: Option<IdempotencyKey>) -> Result<Reply> {
        command.check()?;
        if let Command::Send { queue, request } = &command
            && idempotency_key.is_none()
            && self.options.join_sends
            && joiner::is_small(request)
        {
            return self.send_joined(queue, request).await.map(Reply::from);
        }
        let route = Route::of_command(&command)?;
        if matches!(command, Command::Lease { .. }) {
            self.refuse_if_closed()?;
            let leased = self.closed.run_until_cancelled(self.call(&route, None)).await;
            return leased.unwrap_or_else(|| Ok(Leased::default().into()));
        }
        drop(command);
        let key = idempotency_key.map_or_else(|| Ok(self.new_idempotency_key()), |key| header_of(&key))?;
        self.call(&route, Some(&key)).await
    }

    pub async fn create_key(&self, principal: &Name) -> Result<NewKey> {
        self.call(&Route::create_key(principal), None).await.map_err(NewKey::explain)?.try_into()
    }

    pub async fn read(&self, query: &Query) -> Result<Reply> {
        self.call(&Route::of_query(query)?, None).await
    }

    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        self.refuse_if_closed()?;
        self.nodes.cluster_status().await
    }

    pub async fn replace_node(&self, old: u64, new: u64, address: &str) -> Result<()> {
        self.call(&Route::replace_node(old, new, address)?, None).await.map(drop)
    }

    pub async fn backup(&self) -> Result<Backup> {
        // This waits out a restart, as any other call does.
        self.read(&Query::AuthorizeAdmin).await?;
        self.nodes.backup().await
    }

    pub async fn is_ready(&self) -> bool {
        !self.closed.is_cancelled() && self.nodes.is_ready().await
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.nodes.close();
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    fn refuse_if_closed(&self) -> Result<()> {
        if self.closed.is_cancelled() {
            return Err(Code::Unavailable.because("this client is closed; connect again"));
        }
        Ok(())
    }

    fn new_idempotency_key(&self) -> HeaderValue {
        HeaderValue::try_from(self.keys.text()).expect("digits are a header value")
    }
}

fn header_of(key: &IdempotencyKey) -> Result<HeaderValue> {
    let text = key.as_str();
    // HTTP drops such spaces, which would make two keys one.
    if text.trim_ascii() != text {
        return Err(Error::invalid("idempotency_key: it starts or ends with a space, which HTTP drops; remove it"));
    }
    Ok(HeaderValue::from_bytes(text.as_bytes()).expect("a key has no control characters"))
}
