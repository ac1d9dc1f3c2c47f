//! A store that records what it is asked, and misbehaves as a test tells it to.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use erelong_core::journal::{Fence, JournalCommand, JournalQuery};
use erelong_core::{Caller, DueKey, Request};
use erelong_store::{LocalStore, Term};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::super::entry::Entry;
use crate::{Code, Command, Query, Reply, Result, Store, Time};

#[derive(Clone, Copy)]
pub enum Fault {
    Refuse(Code),
    /// It is applied, and answered with `unknown_outcome`.
    LoseReply,
    /// It is neither applied nor answered.
    Stall,
    /// It is applied, and never answered.
    StallAfter,
}

pub type Matcher = fn(&Command) -> bool;

pub struct Faulty {
    store: Arc<LocalStore>,
    /// Which commands meet which fault, and how many more times.
    plan: Mutex<Option<(Matcher, Fault, usize)>>,
    pub commands: Mutex<Vec<Command>>,
    pub struck: AtomicUsize,
    pub reads: AtomicUsize,
    pub term: watch::Sender<Option<Term>>,
    /// Sagas that a sweep takes to be unreadable until they are mended.
    pub garbled: Mutex<Vec<Vec<u8>>>,
    /// What the next reads of a journal's pages fail with.
    pub page_failures: Mutex<Vec<Code>>,
}

impl Faulty {
    pub async fn over(store: &Arc<LocalStore>) -> Arc<Self> {
        let (plan, commands, struck, reads, garbled, page_failures) = Default::default();
        let term = watch::Sender::new(store.leadership().await.unwrap());
        Arc::new(Self { store: Arc::clone(store), plan, commands, struck, reads, term, garbled, page_failures })
    }

    pub fn inject(&self, matcher: Matcher, fault: Fault, times: usize) {
        *self.plan.lock() = Some((matcher, fault, times));
    }

    pub fn heal(&self) {
        *self.plan.lock() = None;
    }

    pub async fn until_struck(&self, times: usize) {
        super::eventually(async || self.struck.load(Ordering::SeqCst) >= times).await;
    }

    pub fn count(&self, matcher: Matcher) -> usize {
        self.commands.lock().iter().filter(|command| matcher(command)).count()
    }

    /// The entries that were appended, each with the fence it was sent under.
    pub fn appended(&self) -> Vec<(Fence, Entry<'static>)> {
        self.commands.lock().iter().filter_map(appended).collect()
    }

    fn fault_for(&self, command: &Command) -> Option<Fault> {
        let mut plan = self.plan.lock();
        let (_, fault, times) = plan.as_mut().filter(|(matcher, _, times)| *times > 0 && matcher(command))?;
        *times -= 1;
        Some(*fault)
    }
}

fn appended(command: &Command) -> Option<(Fence, Entry<'static>)> {
    let Command::Journal(JournalCommand::Append { fence, content, .. }) = command else { return None };
    Some((*fence, postcard::from_bytes(&content.0[1..]).ok()?))
}

pub fn schedules(command: &Command) -> bool {
    matches!(appended(command), Some((_, Entry::Schedule(_))))
}

pub fn expires(command: &Command) -> bool {
    matches!(command, Command::ExpireSagas(_))
}

pub fn anything(_: &Command) -> bool {
    true
}

#[async_trait]
impl Store for Faulty {
    async fn execute(&self, request: Request) -> Result<Reply> {
        self.commands.lock().push(request.command().clone());
        if let Command::MendDue(keys) = request.command() {
            self.garbled.lock().retain(|id| keys.iter().all(|key| key.id != *id));
        }
        let Some(fault) = self.fault_for(request.command()) else { return self.store.execute(request).await };
        if matches!(fault, Fault::LoseReply | Fault::StallAfter) {
            _ = self.store.execute(request).await;
        }
        self.struck.fetch_add(1, Ordering::SeqCst);
        match fault {
            Fault::Refuse(code) => Err(code.because("refused by the test")),
            Fault::LoseReply => Err(Code::UnknownOutcome.because("the test lost the reply")),
            Fault::Stall | Fault::StallAfter => pending().await,
        }
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        self.reads.fetch_add(1, Ordering::SeqCst);
        if matches!(query, Query::Journal(JournalQuery::Page { .. }))
            && let Some(code) = self.page_failures.lock().pop()
        {
            return Err(code.because("refused by the test"));
        }
        let reply = self.store.read(caller, query).await?;
        let Ok(mut page) = erelong_core::DuePage::try_from(reply.clone()) else { return Ok(reply) };
        let garbled = self.garbled.lock();
        let found = page.due.extract_if(.., |saga| garbled.iter().any(|id| id == saga.subject.as_str().as_bytes()));
        page.unreadable.extend(found.map(|saga| DueKey { time: saga.deadline, id: saga.subject.as_str().into() }));
        Ok(page.into())
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        Ok(*self.term.borrow())
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        _ = self.term.subscribe().wait_for(|term| *term != from).await;
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        self.reads.fetch_add(1, Ordering::SeqCst);
        self.store.first_due(wait).await
    }

    fn is_ready(&self) -> bool {
        self.store.is_ready()
    }

    async fn stopped(&self) -> Result<()> {
        self.store.stopped().await
    }

    async fn close(&self) -> Result<()> {
        self.store.close().await
    }
}
