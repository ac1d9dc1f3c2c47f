//! The caller's end: opens connections when they are needed, and matches replies with calls.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::clocks::steady;
use super::error::Broken;
use super::frame::{Call, Frame, Kind};
use super::local::Local;
use super::purpose::Lane;
use super::session::Session;
use super::{LinkError, Purpose, Refusal, handshake, transport};

/// For this long after a connection failed to open, calls get the same answer without another try.
const REST: Duration = Duration::from_millis(25);

type Opened = Result<Arc<Line>, (LinkError, Instant)>;

/// The latest try at each connection.
#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<(u64, Lane), Attempt>>);

struct Attempt {
    address: String,
    outcome: Shared<BoxFuture<'static, Opened>>,
}

impl Lines {
    pub async fn open(&self, local: &Arc<Local>, to: u64, address: &str, lane: Lane) -> Result<Arc<Line>, LinkError> {
        let outcome = {
            let mut attempts = self.0.lock();
            match attempts.get(&(to, lane)) {
                Some(attempt) if attempt.address == address && attempt.stands() => attempt.outcome.clone(),
                _ => {
                    let attempt = Attempt::start(local, to, address);
                    attempts.entry((to, lane)).insert_entry(attempt).get().outcome.clone()
                }
            }
        };
        outcome.await.map_err(|(error, _)| error)
    }
}

impl Attempt {
    /// Connects in a task of its own, since a handshake may take longer than any one call waits.
    fn start(local: &Arc<Local>, to: u64, address: &str) -> Self {
        let (opened, outcome) = oneshot::channel();
        local.spawn(keep(local.clone(), to, address.to_owned(), opened));
        let closed = |_| Err((LinkError::NotSent("this node is stopping".into()), Instant::now()));
        let outcome = outcome.map(move |outcome| outcome.unwrap_or_else(closed)).boxed().shared();
        Self { address: address.to_owned(), outcome }
    }

    fn stands(&self) -> bool {
        match self.outcome.clone().now_or_never() {
            None => true,
            Some(Ok(line)) => !line.session.outbox.is_closed(),
            Some(Err((_, failed_at))) => failed_at.elapsed() < REST,
        }
    }
}

/// Opens a connection and drives it until it breaks.
async fn keep(local: Arc<Local>, to: u64, address: String, opened: oneshot::Sender<Opened>) {
    let whom = format!("node {to} at {address}");
    let opening = async {
        let stream = transport::connect(&address, local.options.tls.as_ref()).await?;
        handshake::as_caller(&local, stream, to).await
    };
    match timeout(local.options.patience, opening).await.unwrap_or(Err(Broken::Silent)) {
        Ok(proved) => {
            let (session, driver) = Session::new(proved);
            let line = Arc::new(Line { session, waiting: Mutex::default() });
            _ = opened.send(Ok(line.clone()));
            let cause = driver.run(&local, |_, frame| line.receive(frame)).await;
            local.report(&whom, &cause);
        }
        Err(cause) => {
            local.report(&whom, &cause);
            let error = match cause {
                Broken::Refused(refusal) => refusal.into(),
                cause => LinkError::NotSent(format!("cannot reach {whom}: {cause}")),
            };
            _ = opened.send(Err((error, Instant::now())));
        }
    }
}

/// An open connection to a peer.
pub(super) struct Line {
    session: Arc<Session>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    last_id: u64,
    calls: HashMap<u64, oneshot::Sender<Frame>>,
}

impl Line {
    pub async fn call(&self, purpose: Purpose, body: Bytes, deadline: Instant) -> Result<Bytes, LinkError> {
        let expiry = self.session.clock.lock().theirs(steady(deadline));
        let (sender, reply) = oneshot::channel();
        let call = {
            let mut waiting = self.waiting.lock();
            waiting.last_id += 1;
            let call = Call { id: waiting.last_id, purpose: purpose as u8, expiry };
            waiting.calls.insert(call.id, sender);
            call
        };
        let _pending = Pending { line: self, call };
        let broke = || format!("the connection to node {} broke", self.session.peer);
        self.session.outbox.send(call.frame(Kind::Request, body)).map_err(|_| LinkError::NotSent(broke()))?;
        let frame = tokio::select! {
            biased;
            Ok(frame) = reply => frame,
            () = self.session.outbox.closed() => return Err(LinkError::Unknown(broke())),
        };
        match frame.kind {
            Kind::Reply if frame.call == call => Ok(frame.body),
            Kind::Expired => Err(Refusal::Expired.into()),
            _ => Err(LinkError::Unknown(format!("node {} could not reply; see its log", self.session.peer))),
        }
    }

    fn receive(&self, frame: Frame) -> Result<(), Refusal> {
        if let Some(caller) = self.waiting.lock().calls.remove(&frame.call.id) {
            _ = caller.send(frame);
        }
        Ok(())
    }
}

/// Cancels a call that is dropped before its reply.
struct Pending<'a> {
    line: &'a Line,
    call: Call,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.line.waiting.lock().calls.remove(&self.call.id).is_some() {
            _ = self.line.session.outbox.send(self.call.frame(Kind::Cancel, Bytes::new()));
        }
    }
}
