//! Reading the store for a collection.
//!
//! Collections are not async, and may come from any thread, even that of the program's only runtime. So the reading
//! is done on a thread of its own.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use erelong_core::Caller;
use erelong_core::journal::{Catalog, JournalQuery};
use erelong_store::telemetry::Vitals;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::QUEUES_MAX;
use super::ledger::{Account, Ledger};
use crate::{
    Blocked, ClockReading, Code, Count, Error, Paging, Query, QueueInfo, QueuePage, Reply, Result, Store, Time,
};

/// How long one read may take. A store that hangs must not also silence the metrics that would show it.
const READ_TIME_MAX: Duration = Duration::from_secs(5);
/// Few enough for one read to stay well within that, even if each queue costs a trip to a distant database.
const PAGE_QUEUES: u32 = 250;
/// The instruments of one collection are observed well within this.
const SHARED_FOR: Duration = Duration::from_secs(5);

/// All that one collection reports.
#[derive(Default)]
pub(super) struct Survey {
    /// Whether the store could be read.
    pub is_ready: bool,
    /// Only the leader has these, so that a sum over all processes counts them once.
    pub contents: Option<Contents>,
    pub vitals: Option<Vitals>,
    pub accounts: Vec<Account>,
    pub sagas_expired: u64,
}

/// What the store holds.
pub(super) struct Contents {
    pub now: Time,
    pub queues: Vec<QueueInfo>,
    /// For each reason, how many sagas and how many schedules.
    pub blocked: Vec<(Blocked, [u64; 2])>,
    pub journals: Catalog,
}

/// Its thread ends when it is dropped.
pub(super) struct Surveyor {
    requests: mpsc::UnboundedSender<std::sync::mpsc::Sender<Survey>>,
    latest: Mutex<Option<(Instant, Arc<Survey>)>>,
}

impl Surveyor {
    /// It does not keep the store open.
    pub fn start(store: &Arc<dyn Store>, ledger: Arc<Ledger>) -> Result<Self> {
        let failed = |cause| Code::Unavailable.because(format!("cannot start the thread for metrics: {cause}"));
        let (store, (requests, mut asked)) = (Arc::downgrade(store), mpsc::unbounded_channel());
        let surveyor = Self { requests, latest: Mutex::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let serve = async move {
            while let Some(reply) = asked.recv().await {
                _ = reply.send(survey(&store, &ledger).await);
            }
        };
        thread::Builder::new().name("erelong-metrics".into()).spawn(move || runtime.block_on(serve)).map_err(failed)?;
        Ok(surveyor)
    }

    /// The survey for the collection under way. The instrument that `is_first` in a collection takes a new one.
    pub fn survey(&self, is_first: bool) -> Arc<Survey> {
        let mut latest = self.latest.lock();
        // A view may have dropped the first instrument, so age counts too.
        if let Some((_, survey)) = latest.as_ref().filter(|(taken, _)| !is_first && taken.elapsed() < SHARED_FOR) {
            return Arc::clone(survey);
        }
        let (reply, answer) = std::sync::mpsc::channel();
        _ = self.requests.send(reply);
        let survey = Arc::new(answer.recv().unwrap_or_default());
        *latest = Some((Instant::now(), Arc::clone(&survey)));
        survey
    }
}

async fn survey(store: &Weak<dyn Store>, ledger: &Ledger) -> Survey {
    let mut survey = Survey::default();
    if let Some(store) = store.upgrade() {
        let read = async { if store.is_ready() { Some(contents(&*store, ledger).await) } else { None } };
        let (contents, vitals) = tokio::join!(read, timeout(READ_TIME_MAX, store.vitals()));
        survey.vitals = vitals.ok();
        match contents {
            Some(Ok(contents)) => (survey.is_ready, survey.contents) = (true, contents),
            Some(Err(cause)) => {
                tracing::warn!(%cause, "cannot read the store, so its gauges are left out of the metrics")
            }
            None => {}
        }
    }
    Survey { accounts: ledger.accounts(), sagas_expired: ledger.sagas_expired(), ..survey }
}

/// Brings the ledger's list of queues up to date, and returns the rest only if this process leads.
async fn contents(store: &dyn Store, ledger: &Ledger) -> Result<Option<Contents>> {
    ledger.start_census();
    let queues = queues(store).await?;
    ledger.finish_census(&queues);
    if in_time(store.leadership()).await?.is_none() {
        return Ok(None);
    }
    let ClockReading { now } = read(store, Caller::Owner, Query::Clock).await?;
    let mut blocked = Vec::new();
    for reason in [Blocked::CreatorForbidden, Blocked::QueueFull] {
        let sagas: Count = read(store, Caller::Owner, Query::BlockedSagas(reason)).await?;
        let schedules: Count = read(store, Caller::Owner, Query::BlockedSchedules(reason)).await?;
        blocked.push((reason, [sagas.count, schedules.count]));
    }
    let journals = read(store, Caller::Journal, Query::Journal(JournalQuery::Catalog)).await?;
    Ok(Some(Contents { now, queues, blocked, journals }))
}

async fn queues(store: &dyn Store) -> Result<Vec<QueueInfo>> {
    let (mut queues, mut cursor) = (Vec::new(), None);
    loop {
        let paging = Paging { limit: PAGE_QUEUES, cursor };
        let page: QueuePage = read(store, Caller::Owner, Query::Queues(paging)).await?;
        queues.extend(page.queues);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(queues);
        }
        if queues.len() >= QUEUES_MAX {
            tracing::warn!("there are over {QUEUES_MAX} queues; metrics cover only the first by name");
            return Ok(queues);
        }
    }
}

async fn read<T: TryFrom<Reply, Error = Error>>(store: &dyn Store, caller: Caller, query: Query) -> Result<T> {
    in_time(store.read(caller, query)).await?.try_into()
}

async fn in_time<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Code::Unavailable.because(format!("it did not answer within {READ_TIME_MAX:?}"));
    timeout(READ_TIME_MAX, read).await.map_err(late)?
}
