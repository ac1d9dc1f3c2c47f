//! The addresses of one store, and which of them to ask.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_ok;
use http::HeaderValue;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::RemoteOptions;
use super::endpoint::Endpoint;
use super::problem::Problem;
use super::route::Route;
use crate::{Backup, ClusterStatus, Code, Error, Reply, Result};

pub(super) struct Nodes {
    all: Box<[Node]>,
    /// Every call goes to this one until it fails, so that connections are reused.
    current: AtomicUsize,
    hang_check: Duration,
}

struct Node {
    endpoint: Endpoint,
    /// When it was last asked whether it is ready, and its answer. All slow calls share one question.
    health: Mutex<Option<(Instant, bool)>>,
}

impl Nodes {
    /// `urls` is one URL, or several with commas between them.
    pub fn new(urls: &str, key: &str, options: &RemoteOptions) -> Result<Self> {
        let node = |url: &str| Ok(Node { endpoint: Endpoint::new(url.trim(), key, options)?, health: None.into() });
        let all = urls.split(',').map(node).collect::<Result<_, Error>>()?;
        Ok(Self { all, current: 0.into(), hang_check: options.hang_check })
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn current(&self) -> usize {
        self.current.load(Ordering::Relaxed)
    }

    pub fn url(&self, node: usize) -> &str {
        self.all[node].endpoint.url()
    }

    pub fn close(&self) {
        self.all.iter().for_each(|node| node.endpoint.close());
    }

    /// Whether any node is ready.
    pub async fn is_ready(&self) -> bool {
        let route = Route::readiness();
        select_ok(self.all.iter().map(|node| Box::pin(node.endpoint.ask(&route, None)))).await.is_ok()
    }

    /// Tries a request once on `node`. If that node cannot serve it, later tries go to another.
    pub async fn ask(&self, node: usize, route: &Route, key: Option<&HeaderValue>) -> Result<Reply, Problem> {
        let outcome = tokio::select! {
            biased;
            outcome = self.all[node].endpoint.ask(route, key) => outcome,
            better = self.find_better(node), if self.count() > 1 && route.is_repeatable => {
                self.move_on(node, better);
                let detail = format!("{} gave no reply, and is not ready", self.url(node));
                Err(Code::UnknownOutcome.because(detail).into())
            }
        };
        if outcome.as_ref().is_err_and(Problem::blames_the_node) {
            self.move_on(node, (node + 1) % self.count());
        }
        outcome
    }

    /// The first answer of any node. Each can give one, ready or not.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        let route = Route::cluster_status();
        let asking = self.all.iter().map(|node| {
            Box::pin(node.endpoint.ask_for(&route, None, |text| serde_json::from_str::<ClusterStatus>(text)))
        });
        select_ok(asking).await.map(|(status, _)| status).map_err(|problem| problem.error)
    }

    /// Starts a backup on the node that calls go to now.
    pub async fn backup(&self) -> Result<Backup> {
        self.all[self.current()].endpoint.backup().await
    }

    /// Of the calls that fail together, only the first moves.
    fn move_on(&self, from: usize, to: usize) {
        _ = self.current.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Resolves once `slow` is not ready and another node is. Slowness alone proves nothing: a lease may be waiting.
    async fn find_better(&self, slow: usize) -> usize {
        loop {
            sleep(self.hang_check).await;
            // Boxed, so that the calls that never get this far carry no room for it.
            if !Box::pin(self.is_healthy(slow)).await {
                for other in (1..self.count()).map(|step| (slow + step) % self.count()) {
                    if Box::pin(self.is_healthy(other)).await {
                        return other;
                    }
                }
            }
        }
    }

    async fn is_healthy(&self, node: usize) -> bool {
        let Node { endpoint, health } = &self.all[node];
        let mut health = health.lock().await;
        if let Some((_, is_ready)) = health.filter(|(asked, _)| asked.elapsed() < self.hang_check) {
            return is_ready;
        }
        let is_ready = matches!(timeout(self.hang_check, endpoint.ask(&Route::readiness(), None)).await, Ok(Ok(_)));
        *health = Some((Instant::now(), is_ready));
        is_ready
    }
}
