//! The store's own thread, which has its connections.
//!
//! Callers come from any runtime, and one that blocks or is cancelled must not leave a transaction open.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use erelong_core::Result;
use tokio::sync::{Notify, RwLock, mpsc, oneshot, watch};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::address::Address;
use super::connection::Connection;
use super::duties;
use super::fault::Fault;
use super::job::Mail;
use super::pool::Pool;
use super::schema::{self, Moment};
use super::writer::Writer;
use crate::Term;
use crate::intake::{Room, closed};
use crate::telemetry::Observers;

/// If this fails, the lease simply runs out.
const RESIGN_TIME_MAX: Duration = Duration::from_secs(2);

type Task = Box<dyn FnOnce(Rc<Site>) + Send>;

/// What callers share with the thread.
pub(super) struct Shared {
    pub mail: mpsc::UnboundedSender<Mail>,
    tasks: mpsc::UnboundedSender<Task>,
    pub room: Room,
    /// Changes whenever something that a caller waits for may have.
    pub pulse: watch::Sender<()>,
    pub term: watch::Sender<Option<Term>>,
    pub is_connected: AtomicBool,
    pub observers: Observers,
}

pub(super) struct Receivers(mpsc::UnboundedReceiver<Mail>, mpsc::UnboundedReceiver<Task>);

impl Shared {
    pub fn new() -> (Arc<Self>, Receivers) {
        let ((mail, letters), (tasks, work)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (room, pulse, term, observers) = Default::default();
        let shared = Self { mail, tasks, room, pulse, term, is_connected: true.into(), observers };
        (Arc::new(shared), Receivers(letters, work))
    }

    /// Runs `work` on the thread, to its end even if the caller goes.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Site) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let task = |site: Rc<Site>| {
            spawn_local(async move {
                if !sender.is_closed() {
                    _ = sender.send(work(&site).await.inspect_err(|fault| site.notice(fault)));
                }
            });
        };
        self.tasks.send(Box::new(task)).map_err(|_| closed())?;
        Ok(receiver.await.map_err(|_| closed())??)
    }
}

/// What the thread's tasks share.
pub(super) struct Site {
    pub shared: Arc<Shared>,
    pub pool: Pool,
    pub store_id: String,
    /// Tells this process from others that stand for leader.
    pub candidate: i64,
    /// Held during a campaign, so that none can follow the resignation.
    pub has_resigned: RwLock<bool>,
    pub bell: Arc<Notify>,
    writer_connection: RefCell<Option<Rc<Connection>>>,
}

impl Site {
    /// Connects, creates or checks the schema, and stands for leader.
    pub async fn open(
        shared: Arc<Shared>,
        address: Address,
        readers: usize,
        may_lead: bool,
    ) -> Result<(Self, Moment), Fault> {
        let connection = Rc::new(Connection::open(&address, None).await?);
        let store_id = schema::establish(&connection).await?;
        let moment = Moment::read(&connection.one(Moment::call()).await?, &store_id)?;
        let site = Self {
            shared,
            pool: Pool::new(address, readers),
            store_id,
            candidate: getrandom::u64().map_err(|cause| Fault::Failed(cause.to_string()))? as i64,
            has_resigned: (!may_lead).into(),
            bell: Arc::default(),
            writer_connection: Some(Rc::clone(&connection)).into(),
        };
        match duties::campaign(&connection, &site).await {
            Ok(_) | Err(Fault::Contended(_)) => Ok((site, moment)),
            Err(fault) => Err(fault),
        }
    }

    /// Serves until the store is closed or must stop.
    pub async fn live(self, moment: Moment, Receivers(mut mail, mut tasks): Receivers) -> Result<(), Fault> {
        let site = Rc::new(self);
        let take_tasks = async {
            while let Some(task) = tasks.recv().await {
                task(Rc::clone(&site));
            }
        };
        let duties =
            async { tokio::join!(take_tasks, duties::pulse(&site), duties::attend(&site), duties::lead(&site)) };
        let write = async {
            Writer::new(&site, moment).run(&mut mail).await?;
            _ = timeout(RESIGN_TIME_MAX, duties::resign(&site)).await;
            Ok(())
        };
        let outcome = tokio::select! {
            biased;
            outcome = write => outcome,
            _ = duties => unreachable!("duties never end"),
        };
        site.set_term(None);
        outcome
    }

    pub async fn writer_connection(&self) -> Result<Rc<Connection>, Fault> {
        if let Some(connection) = self.writer_connection.borrow().as_ref().filter(|it| !it.is_closed()) {
            return Ok(Rc::clone(connection));
        }
        let connection = Rc::new(Connection::open(&self.pool.address, None).await?);
        self.writer_connection.replace(Some(Rc::clone(&connection)));
        Ok(connection)
    }

    pub fn drop_writer_connection(&self) {
        self.writer_connection.take();
    }

    pub fn set_term(&self, term: Option<Term>) {
        self.shared.term.send_if_modified(|known| std::mem::replace(known, term) != term);
    }

    /// Stops the store if `fault` calls for that.
    pub fn notice(&self, fault: &Fault) {
        if let Fault::Fatal(_) = fault {
            _ = self.shared.mail.send(Mail::Stop(Some(fault.clone())));
        }
    }
}
