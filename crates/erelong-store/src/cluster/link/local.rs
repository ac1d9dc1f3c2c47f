//! What all of one node's connections share.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::error::Broken;
use super::{ClusterId, LinkOptions, Refusal};

/// A refused node tries again many times a second, so each warning is repeated only this often.
const QUIET: Duration = Duration::from_secs(60);
const TOPICS_MAX: usize = 64;

pub(super) struct Local {
    pub options: LinkOptions,
    pub cluster: OnceLock<ClusterId>,
    pub clock_offsets: Mutex<BTreeMap<u64, i64>>,
    pub closed: CancellationToken,
    pub tasks: TaskTracker,
    /// Connections outlive the calls that open them, so they run where the link was started.
    runtime: Handle,
    warned: Mutex<HashMap<String, Instant>>,
}

impl Local {
    pub fn new(options: LinkOptions) -> Self {
        Self {
            cluster: options.cluster.map_or_else(OnceLock::new, OnceLock::from),
            options,
            clock_offsets: Mutex::default(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
            warned: Mutex::default(),
        }
    }

    /// Runs `work` until it ends or the link closes.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<Option<T>> {
        self.tasks.spawn_on(self.closed.clone().run_until_cancelled_owned(work), &self.runtime)
    }

    pub fn check_cluster(&self, theirs: Option<ClusterId>) -> Result<(), Refusal> {
        match (self.cluster.get(), theirs) {
            (Some(ours), Some(theirs)) if *ours != theirs => Err(Refusal::Cluster),
            _ => Ok(()),
        }
    }

    /// Logs why the connection with `whom` ended. Only a refusal needs an operator.
    pub fn report(&self, whom: &str, cause: &Broken) {
        let text = format!("cannot talk with {whom}: {cause}");
        if matches!(cause, Broken::Refused(_)) && self.may_warn(&text) {
            tracing::warn!("{text}");
        } else {
            tracing::debug!("{text}");
        }
    }

    pub fn may_warn(&self, topic: &str) -> bool {
        let mut warned = self.warned.lock();
        warned.retain(|_, at| at.elapsed() < QUIET);
        let is_news = warned.len() < TOPICS_MAX && !warned.contains_key(topic);
        if is_news {
            warned.insert(topic.to_owned(), Instant::now());
        }
        is_news
    }
}
