//! A store that tests reach directly, behind the back of any engine on it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use erelong_core::journal::{Header, PAGE_BYTES_MAX, Properties};
use erelong_core::{Blocked, Caller, KeyHash, Request, Saga, SagaPhase, json};
use erelong_store::LocalStore;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::super::Engine;
use super::super::entry::{Job, Ledger};
use super::super::gate::Gate;
use super::super::journal::{Journal, Journals};
use super::super::shard::PREFIX;
use super::eventually;
use super::faulty::{Fault, Faulty, expires};
use crate::{Clock, ClockMove, Command, Interval, Leased, LocalOptions, PrincipalChange, Query, Reply, Result, Store};

/// Starts every saga, with no more rights than it needs.
const CLERK: &str = "clerk";

pub struct Site {
    pub store: Arc<LocalStore>,
    pub journals: Journals,
    pub directory: TempDir,
}

pub fn open_store(directory: &Path, clock: Clock) -> Arc<LocalStore> {
    Arc::new(LocalStore::open(directory, LocalOptions { clock, ..LocalOptions::default() }).unwrap())
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    json::parse(value.to_string().as_bytes()).unwrap()
}

pub async fn advance(store: &dyn Store, seconds: u64) -> Result<Reply> {
    let command = Command::MoveClock(ClockMove::Advance(Interval::from_secs(seconds)));
    store.execute(Request::new(Caller::Owner, command, None)?).await
}

impl Site {
    pub async fn new() -> Self {
        Self::with_clock(Clock::Manual).await
    }

    pub async fn with_clock(clock: Clock) -> Self {
        super::capture_log();
        let site = Self::open(TempDir::new().unwrap(), clock).await;
        site.grant(&["saga:*", "send:orders"]).await;
        site.change_clerk(PrincipalChange::AddKey(KeyHash::of(CLERK))).await;
        site
    }

    pub async fn open(directory: TempDir, clock: Clock) -> Self {
        let (store, gate) = (open_store(directory.path(), clock), Gate::default());
        gate.open(&*store).await.unwrap();
        Self { journals: Journals::new(store.clone(), gate, Default::default()).unwrap(), store, directory }
    }

    /// A store with the saga `a`, which is due.
    pub async fn with_due_saga() -> Self {
        let site = Self::new().await;
        site.start_sagas(["a"], "1s").await;
        site.advance(1).await;
        site
    }

    /// A store to put between this one and an engine.
    pub async fn faulty(&self) -> Arc<Faulty> {
        Faulty::over(&self.store).await
    }

    pub fn engine(&self) -> Engine {
        Engine::start(self.store.clone())
    }

    /// An engine that has scheduled what is due, and is stuck at its first expiry.
    pub async fn stuck_engine(&self) -> (Arc<Faulty>, Engine) {
        let store = self.faulty().await;
        store.inject(expires, Fault::Stall, 1);
        let engine = Engine::start(store.clone());
        store.until_struck(1).await;
        (store, engine)
    }

    pub async fn execute(&self, caller: Caller, command: Command) -> Reply {
        self.store.execute(Request::new(caller, command, None).unwrap()).await.unwrap()
    }

    /// Moves the clock without waiting for any engine.
    pub async fn advance(&self, seconds: u64) {
        advance(&*self.store, seconds).await.unwrap();
    }

    pub async fn grant(&self, grants: &[&str]) {
        self.change_clerk(PrincipalChange::Put(parse(json!({"grants": grants})))).await;
    }

    pub async fn change_clerk(&self, change: PrincipalChange) {
        self.execute(Caller::Owner, Command::Principal { name: CLERK.parse().unwrap(), change }).await;
    }

    /// Leaves `orders` full, with one message that is no timeout.
    pub async fn fill_queue(&self) {
        let queue = || "orders".parse().unwrap();
        let request = parse(json!({"max_pending": 1}));
        self.execute(Caller::Owner, Command::Configure { queue: queue(), request }).await;
        let request = parse(json!({"messages": [{"payload": "filler"}]}));
        self.execute(Caller::Owner, Command::Send { queue: queue(), request }).await;
    }

    /// Takes up the room that is left for journals.
    pub async fn fill_journals(&self) -> Vec<Journal> {
        let mut fillers = Vec::new();
        while let Ok(journal) = self.journals.create(format!("filler {}", fillers.len()), Properties::new()).await {
            fillers.push(journal);
        }
        fillers
    }

    pub async fn write_saga(&self, id: &str, write: Value) {
        let command = Command::WriteSaga { id: id.parse().unwrap(), request: parse(write) };
        self.execute(Caller::with_key(CLERK), command).await;
    }

    pub async fn start_sagas(&self, ids: impl IntoIterator<Item: AsRef<str>>, after: &str) {
        let timeout = json!({"queue": "orders", "after": after, "payload": null});
        let start = |id: &str| json!({"saga": {"id": id, "revision": 0, "timeout": timeout}});
        for operations in ids.into_iter().map(|id| start(id.as_ref())).collect::<Vec<_>>().chunks(1000) {
            self.execute(Caller::with_key(CLERK), Command::Commit(parse(json!({"operations": operations})))).await;
        }
    }

    pub async fn saga(&self, id: &str) -> (SagaPhase, Option<Blocked>) {
        let reply = self.store.read(Caller::Owner, Query::Saga { id: id.parse().unwrap() }).await.unwrap();
        let saga = Saga::try_from(reply).unwrap();
        (saga.phase, saga.blocked)
    }

    /// Leases what is in `orders`, and returns the sagas whose timeouts were there.
    pub async fn take_timeouts(&self) -> Vec<String> {
        let mut sagas = Vec::new();
        loop {
            let request = parse(json!({"max": 1000, "lease": "12h"}));
            let reply = self.execute(Caller::Owner, Command::Lease { queue: "orders".parse().unwrap(), request }).await;
            let Leased { messages } = reply.try_into().unwrap();
            if messages.is_empty() {
                return sagas;
            }
            sagas.extend(messages.iter().filter_map(|message| message.headers.get("saga-id")).map(|id| id.to_string()));
        }
    }

    pub async fn shards(&self) -> Vec<Header> {
        self.journals.catalog().await.unwrap().into_iter().filter(|header| header.name.starts_with(PREFIX)).collect()
    }

    /// The live jobs of a shard, unless it has changed.
    pub async fn jobs_in(&self, shard: &Header) -> Option<Vec<Job>> {
        let bytes = self.journals.open(shard).read(PAGE_BYTES_MAX).await.ok()?;
        Some(Ledger::replay(&bytes).ok()?.jobs())
    }

    /// The only shard, with its live jobs.
    pub async fn held(&self) -> (Header, Vec<Job>) {
        let [shard] = self.shards().await.try_into().unwrap();
        let jobs = self.jobs_in(&shard).await.unwrap();
        (shard, jobs)
    }

    /// Waits until nothing is stranded: no saga is due, and no shard is left but an open one without jobs.
    pub async fn until_quiet(&self) {
        eventually(async || {
            self.store.first_due(Duration::ZERO).await.unwrap().is_none()
                && match &self.shards().await[..] {
                    [] => true,
                    [open] if !open.properties.contains_key("closed") => self.jobs_in(open).await == Some(vec![]),
                    _ => false,
                }
        })
        .await;
    }

    /// The timeouts that have arrived once all is quiet.
    pub async fn timeouts(&self) -> Vec<String> {
        self.until_quiet().await;
        self.take_timeouts().await
    }
}

pub const NONE: [&str; 0] = [];
