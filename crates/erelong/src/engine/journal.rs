//! Handles on journals. Each call is a fresh request to the store, as the protected identity.

use std::hash::BuildHasher;
use std::sync::Arc;

use erelong_core::journal::{
    Catalog, Content, ETag, Fence, Found, Header, JOURNALS_MAX, JournalCommand, JournalQuery, Properties,
};
use erelong_core::{Caller, Request};
use erelong_store::telemetry::JobCounts;
use foldhash::fast::FixedState;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::sleep;

use super::gate::Gate;
use crate::backoff::Pauses;
use crate::fresh_keys::FreshKeys;
use crate::{Code, Command, Done, Error, Query, Reply, Result, Store};

/// How often a call is made before its failure is passed on. The pauses between add up to about half a second.
const TRIES_MAX: usize = 7;

/// Properties to set, or with `None` to remove.
pub(super) type Changes<'a> = &'a [(&'a str, Option<&'a str>)];

/// A store's journals. Clones share their gates.
#[derive(Clone)]
pub(super) struct Journals(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    readiness: Gate,
    /// Calls on one journal take turns. These are picked by name, so nothing grows with the number of handles.
    gates: [Mutex<()>; JOURNALS_MAX],
    keys: FreshKeys,
    counts: Arc<parking_lot::Mutex<JobCounts>>,
}

/// One journal, as of the moment it was opened. Only its own writes move its fence.
pub(super) struct Journal {
    journals: Journals,
    name: String,
    fence: Fence,
}

impl Journals {
    pub fn new(store: Arc<dyn Store>, readiness: Gate, counts: Arc<parking_lot::Mutex<JobCounts>>) -> Result<Self> {
        Ok(Self(Arc::new(Shared { store, readiness, gates: Default::default(), keys: FreshKeys::new()?, counts })))
    }

    /// Tells this runtime from any other on the store.
    pub fn id(&self) -> u64 {
        self.0.keys.id()
    }

    /// What has become of the jobs in these journals, for metrics.
    pub fn counts(&self) -> parking_lot::MutexGuard<'_, JobCounts> {
        self.0.counts.lock()
    }

    pub async fn catalog(&self) -> Result<Vec<Header>> {
        self.read(JournalQuery::Catalog).await.map(|Catalog(headers)| headers)
    }

    /// Opens the journal, creating it if need be.
    pub async fn create(&self, name: String, properties: Properties) -> Result<Journal> {
        let _turn = self.turn(&name).await;
        Ok(self.open(&self.execute(JournalCommand::Create { name, properties }).await?))
    }

    pub fn open(&self, header: &Header) -> Journal {
        Journal { journals: self.clone(), name: header.name.clone(), fence: header.fence }
    }

    async fn turn(&self, name: &str) -> MutexGuard<'_, ()> {
        self.0.gates[FixedState::default().hash_one(name) as usize % JOURNALS_MAX].lock().await
    }

    /// Every try has the same id, so one whose reply was lost is answered from its receipt.
    async fn execute<T: TryFrom<Reply, Error = Error>>(&self, command: JournalCommand) -> Result<T> {
        let request = Request::new(Caller::Journal, Command::Journal(command), Some(&self.0.keys.key()))?;
        self.call(|| self.0.store.execute(request.clone())).await?.try_into()
    }

    async fn read<T: TryFrom<Reply, Error = Error>>(&self, query: JournalQuery) -> Result<T> {
        self.call(|| self.0.store.read(Caller::Journal, Query::Journal(query.clone()))).await?.try_into()
    }

    async fn call<F: Future<Output = Result<Reply>>>(&self, call: impl Fn() -> F) -> Result<Reply> {
        self.0.readiness.pass().await?;
        let mut pauses = Pauses::new();
        for _ in 1..TRIES_MAX {
            match call().await {
                Err(error) if error.code.is_transient() => sleep(pauses.next()).await,
                outcome => return outcome,
            }
        }
        call().await
    }
}

impl Journal {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn append(&mut self, bytes: Vec<u8>) -> Result<()> {
        let command =
            JournalCommand::Append { name: self.name.clone(), fence: self.fence, content: Content(bytes.into()) };
        self.fence = self.write(command).await?;
        Ok(())
    }

    pub async fn replace(&mut self, bytes: Vec<u8>) -> Result<()> {
        let command =
            JournalCommand::Replace { name: self.name.clone(), fence: self.fence, content: Content(bytes.into()) };
        self.fence = self.write(command).await?;
        Ok(())
    }

    pub async fn delete(&self) -> Result<Done> {
        self.write(JournalCommand::Delete { name: self.name.clone(), fence: self.fence }).await
    }

    /// Returns the new header, or nothing if `etag` did not match. The handle keeps its fence either way.
    pub async fn update_metadata(&self, etag: Option<ETag>, changes: Changes<'_>) -> Result<Option<Header>> {
        let changes = changes.iter().map(|&(key, value)| (key.into(), value.map(String::from))).collect();
        let command = JournalCommand::UpdateMetadata { name: self.name.clone(), etag, changes };
        self.write(command).await.map(|Found(header)| header)
    }

    /// The whole content, read in pages of `page_bytes`. It fails unless that is the content behind the handle's fence.
    pub async fn read(&self, page_bytes: usize) -> Result<Vec<u8>> {
        let _turn = self.journals.turn(&self.name).await;
        let Found(header) = self.journals.read(JournalQuery::Header { name: self.name.clone() }).await?;
        let Some(header) = header.filter(|header| header.fence == self.fence) else {
            return Err(Code::Fenced.because(format!("journal {} changed before it was read", self.name)));
        };
        let mut content = Vec::with_capacity(header.length);
        for offset in (0..header.length).step_by(page_bytes) {
            let Content(page) = self.journals.read(JournalQuery::page(&header, offset, page_bytes)).await?;
            content.extend_from_slice(&page);
        }
        Ok(content)
    }

    async fn write<T: TryFrom<Reply, Error = Error>>(&self, command: JournalCommand) -> Result<T> {
        let _turn = self.journals.turn(&self.name).await;
        self.journals.execute(command).await
    }
}
