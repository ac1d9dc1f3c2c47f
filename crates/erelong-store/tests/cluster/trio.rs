//! Three nodes, each with a directory and an address of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use erelong_store::cluster::link::Secret;
use erelong_store::cluster::{ClusterOptions, ClusterStore};
use erelong_store::{Clock, OpenError, Store};
use tempfile::TempDir;

/// No leader is lost to a busy machine.
pub const PATIENT: Duration = Duration::from_secs(20);
/// For tests that wait for an election, and so must put up with a few more.
pub const BRISK: Duration = Duration::from_secs(1);

pub struct Trio {
    pub nodes: BTreeMap<u64, Arc<ClusterStore>>,
    /// What every node is opened with, but for its id.
    pub options: ClusterOptions,
    /// Tests run side by side, each on a part of 127.0.0.0/8, so no port needs reserving.
    network: (u8, u8, u16),
    directory: TempDir,
}

impl Trio {
    /// No node runs yet.
    pub fn new(election_timeout: Duration) -> Self {
        let mut options = ClusterOptions::new(1, BTreeMap::new(), Secret::new("the secret of the tests"));
        (options.local.clock, options.election_timeout) = (Clock::Manual, election_timeout);
        let network = (fastrand::u8(1..255), fastrand::u8(..), fastrand::u16(20_000..30_000));
        let mut trio = Self { nodes: BTreeMap::new(), options, network, directory: TempDir::new().unwrap() };
        trio.list([1, 2, 3]);
        trio
    }

    pub async fn running(election_timeout: Duration) -> Self {
        let mut trio = Self::new(election_timeout);
        trio.open([1, 2, 3]).await;
        trio.leader().await;
        trio
    }

    pub fn list(&mut self, voters: [u64; 3]) {
        self.options.voters = voters.map(|id| (id, self.address(id))).into();
    }

    pub fn address(&self, id: u64) -> String {
        let (second, third, port) = self.network;
        format!("127.{second}.{third}.{id}:{port}")
    }

    pub fn directory(&self, id: u64) -> PathBuf {
        self.directory.path().join(id.to_string())
    }

    pub async fn try_open(&mut self, id: u64) -> Result<(), OpenError> {
        let node = ClusterStore::open(&self.directory(id), ClusterOptions { node: id, ..self.options.clone() }).await?;
        self.nodes.insert(id, Arc::new(node));
        Ok(())
    }

    pub async fn open(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            self.try_open(id).await.unwrap();
        }
    }

    pub async fn close(&mut self, id: u64) {
        self.nodes.remove(&id).unwrap().close().await.unwrap();
    }

    /// Waits until one of the running nodes leads, and all the others follow.
    pub async fn leader(&self) -> u64 {
        eventually("a leader", async || {
            for (&id, node) in &self.nodes {
                if matches!(node.leadership().await, Ok(Some(_))) && self.nodes.values().all(|node| node.is_ready()) {
                    return Some(id);
                }
            }
            None
        })
        .await
    }

    pub async fn follower(&self) -> u64 {
        let leader = self.leader().await;
        *self.nodes.keys().find(|&&id| id != leader).unwrap()
    }
}

/// Waits until the nodes have applied the same entries, and checks that their rows are the same.
pub async fn assert_equal_rows<'a>(nodes: impl Iterator<Item = &'a Arc<ClusterStore>> + Clone) {
    let hashes = eventually("equal progress", async || {
        let mut hashes = Vec::new();
        for node in nodes.clone() {
            hashes.push(node.state_hash().await.unwrap());
        }
        hashes.iter().all(|hash| hash.applied == hashes[0].applied).then_some(hashes)
    })
    .await;
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "the replicas differ: {hashes:?}");
}

pub async fn eventually<T>(what: &str, look: impl AsyncFn() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Every file under `folder`, with its length and a hash of its bytes.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, (usize, u64)> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            let bytes = fs::read(&path).unwrap();
            files.insert(path, (bytes.len(), xxhash_rust::xxh3::xxh3_64(&bytes)));
        }
    }
    files
}
