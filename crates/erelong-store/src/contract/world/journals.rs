//! Journals, as the protected identity sees them.

use erelong_core::journal::{Catalog, Content, ETag, Fence, Found, Header, JournalCommand, JournalQuery};
use erelong_core::{Caller, Code, Command, Done, Error, Query, Reply, Request, Result};

use super::World;
use crate::Store;

/// One journal of a world, which need not exist.
pub(in crate::contract) struct Journal {
    world: World,
    name: String,
}

impl World {
    /// Bootstraps the protected identity, and runs `scenario` on the journal `jobs`.
    ///
    /// What a network client must show instead is that it cannot reach journals at all.
    #[track_caller]
    pub(in crate::contract) fn with_journal(&self, scenario: impl FnOnce(Journal)) {
        let bootstrapped = self.execute::<Done>(Command::Journal(JournalCommand::BootstrapIdentity));
        if self.is_over_a_network() {
            return assert_eq!(bootstrapped.map_err(|error| error.code), Err(Code::Forbidden));
        }
        bootstrapped.expect("an admin bootstraps the identity");
        scenario(Journal { world: self.clone(), name: "jobs".into() });
    }

    /// Whether the endpoint is a client, which the engine's own commands cannot go through.
    pub(in crate::contract) fn is_over_a_network(&self) -> bool {
        self.endpoint().store().is_none()
    }

    /// Applies a command as any kind of caller. The endpoint must be a store.
    pub(in crate::contract) fn execute_as(&self, caller: Caller, command: Command) -> Result<Reply> {
        let request = Request::new(caller, command, self.idempotency_key.as_ref())?;
        self.on_store(async |store| store.execute(request).await)
    }

    /// Asks a query as any kind of caller. The endpoint must be a store.
    pub(in crate::contract) fn read_as(&self, caller: Caller, query: Query) -> Result<Reply> {
        self.on_store(async |store| store.read(caller, query).await)
    }

    pub(in crate::contract) fn on_store<T>(&self, call: impl AsyncFnOnce(&dyn Store) -> T) -> T {
        self.block_on(call(self.endpoint().store().expect("the endpoint is a store")))
    }
}

impl Journal {
    pub fn named(&self, name: impl ToString) -> Self {
        Self { world: self.world.clone(), name: name.to_string() }
    }

    /// The same journal, with every command sent under this id.
    pub fn under(&self, id: &str) -> Self {
        Self { world: self.world.under(id), name: self.name.clone() }
    }

    #[track_caller]
    pub fn create(&self) -> Header {
        self.try_create(&[]).expect("the journal is created")
    }

    pub fn try_create(&self, properties: &[(&str, &str)]) -> Result<Header> {
        let properties = properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        self.execute(JournalCommand::Create { name: self.name.clone(), properties })
    }

    pub fn update(&self, etag: Option<ETag>, changes: &[(&str, Option<&str>)]) -> Result<Option<Header>> {
        let changes = changes.iter().map(|&(key, value)| (key.into(), value.map(String::from))).collect();
        self.execute(JournalCommand::UpdateMetadata { name: self.name.clone(), etag, changes }).map(|Found(it)| it)
    }

    pub fn append(&self, fence: Fence, bytes: &[u8]) -> Result<Fence> {
        self.execute(JournalCommand::Append { name: self.name.clone(), fence, content: Content(bytes.to_vec().into()) })
    }

    pub fn replace(&self, fence: Fence, bytes: &[u8]) -> Result<Fence> {
        let content = Content(bytes.to_vec().into());
        self.execute(JournalCommand::Replace { name: self.name.clone(), fence, content })
    }

    pub fn delete(&self, fence: Fence) -> Result<Done> {
        self.execute(JournalCommand::Delete { name: self.name.clone(), fence })
    }

    #[track_caller]
    pub fn header(&self) -> Option<Header> {
        self.read::<Found>(JournalQuery::Header { name: self.name.clone() }).expect("the header is read").0
    }

    pub fn page(&self, header: &Header, offset: usize, bytes: usize) -> Result<Vec<u8>> {
        self.read(JournalQuery::page(header, offset, bytes)).map(|Content(page)| page.into())
    }

    /// The whole content, in pages of `bytes`.
    #[track_caller]
    pub fn pages(&self, bytes: usize) -> Vec<Vec<u8>> {
        let header = self.header().expect("the journal exists");
        (0..header.length).step_by(bytes).map(|offset| self.page(&header, offset, bytes).expect("a page")).collect()
    }

    #[track_caller]
    pub fn content(&self) -> Vec<u8> {
        self.pages(65_536).concat()
    }

    /// Every journal of the store.
    #[track_caller]
    pub fn catalog(&self) -> Vec<Header> {
        self.read::<Catalog>(JournalQuery::Catalog).expect("the catalog is read").0
    }

    fn execute<T: TryFrom<Reply, Error = Error>>(&self, command: JournalCommand) -> Result<T> {
        self.world.execute_as(Caller::Journal, Command::Journal(command))?.try_into()
    }

    fn read<T: TryFrom<Reply, Error = Error>>(&self, query: JournalQuery) -> Result<T> {
        self.world.read_as(Caller::Journal, Query::Journal(query))?.try_into()
    }
}
