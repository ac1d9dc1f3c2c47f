//! The addresses of one store, and which of them to ask.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_ok;
use http::HeaderValue;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::RemoteOptions;
use super::endpoint::Endpoint;
use super::problem::Problem;
use super::route::Route;
use crate::{Backup, ClusterStatus, Code, Error, Reply, Result};

/// A client that makes no calls does not look either.
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Nodes {
    all: Box<[Node]>,
    /// Every call goes to this one until it fails or another leads, so that connections are reused.
    current: AtomicUsize,
    hang_check: Duration,
    /// When to see again whether the current node leads, if that is wanted.
    next_look: Option<parking_lot::Mutex<Instant>>,
}

/// How a node sees itself.
#[derive(Deserialize)]
struct Standing {
    node: u64,
    leader: Option<u64>,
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
        let all = urls.split(',').map(node).collect::<Result<Box<_>, Error>>()?;
        let next_look = (options.prefer_leader && all.len() > 1).then(|| Instant::now().into());
        Ok(Self { all, current: 0.into(), hang_check: options.hang_check, next_look })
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
    pub async fn ask(
        self: &Arc<Self>,
        node: usize,
        route: &Route,
        key: Option<&HeaderValue>,
    ) -> Result<Reply, Problem> {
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
        } else if self.is_time_to_look() {
            // No call waits for this, since any node serves it.
            let nodes = Arc::clone(self);
            tokio::spawn(async move { timeout(nodes.hang_check, nodes.find_the_leader(node)).await });
        }
        outcome
    }

    fn is_time_to_look(&self) -> bool {
        let Some(mut next_look) = self.next_look.as_ref().map(|at| at.lock()) else { return false };
        let now = Instant::now();
        let is_time = now >= *next_look;
        if is_time {
            *next_look = now + LOOK_EVERY;
        }
        is_time
    }

    /// Moves to the leader, which spares each call a hop. Nodes do not know each other's URLs, so each is asked.
    async fn find_the_leader(&self, from: usize) {
        let route = Route::standing();
        let if_it_leads = async |node: usize| {
            let asked = self.all[node].endpoint.ask_for(&route, None, |text| serde_json::from_str::<Standing>(text));
            asked.await.ok().filter(|it| it.leader == Some(it.node)).map(|_| node).ok_or(())
        };
        if if_it_leads(from).await.is_err() {
            let others = (0..self.count()).filter(|&node| node != from).map(|node| Box::pin(if_it_leads(node)));
            if let Ok((leader, _)) = select_ok(others).await {
                self.move_on(from, leader);
            }
        }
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
