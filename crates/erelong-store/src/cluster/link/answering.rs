//! The listener's end: admits other nodes, and runs the handler for each of their requests.

use std::net::{IpAddr, Ipv4Addr};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::clocks::steady_now;
use super::error::Broken;
use super::frame::{Frame, Kind};
use super::local::Local;
use super::session::Session;
use super::transport::Stream;
use super::{BODY_BYTES_MAX, Handler, Peer, Purpose, Refusal, handshake, transport};

/// How many connections may be unproved at once.
const STRANGERS_MAX: usize = 256;

pub(super) async fn listen(local: Arc<Local>, listener: TcpListener, handler: Arc<dyn Handler>) {
    let strangers = Arc::new(Semaphore::new(STRANGERS_MAX));
    while let Ok(place) = strangers.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, from)) => {
                let tls = local.options.tls.clone();
                let stream = async move { transport::accept(socket, tls.as_ref()).await };
                local.spawn(answer(local.clone(), stream, from.ip(), Some(place), handler.clone()));
            }
            Err(cause) => {
                if local.may_warn("accept") {
                    tracing::warn!("cannot accept a connection from another node: {cause}");
                }
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

pub(super) async fn listen_simulated(
    local: Arc<Local>,
    mut streams: UnboundedReceiver<Stream>,
    handler: Arc<dyn Handler>,
) {
    while let Some(stream) = streams.recv().await {
        local.spawn(answer(local.clone(), async { Ok(stream) }, Ipv4Addr::UNSPECIFIED.into(), None, handler.clone()));
    }
}

async fn answer(
    local: Arc<Local>,
    stream: impl Future<Output = Result<Stream, Broken>>,
    from: IpAddr,
    place: Option<OwnedSemaphorePermit>,
    handler: Arc<dyn Handler>,
) {
    let opening = async { handshake::as_listener(&local, stream.await?).await };
    match timeout(local.options.patience, opening).await.unwrap_or(Err(Broken::Silent)) {
        Ok(proved) => {
            drop(place);
            let whom = format!("node {}, calling from {from}", proved.peer);
            let (session, driver) = Session::new(proved);
            let mut desk = Desk { session, handler, tasks: JoinSet::new(), running: HashMap::default() };
            let cause = driver.run(&local, |peer, frame| desk.receive(peer, frame)).await;
            local.report(&whom, &cause);
        }
        Err(cause) => local.report(&format!("a node calling from {from}"), &cause),
    }
}

/// The requests of one connection. Dropping it cancels them.
struct Desk {
    session: Arc<Session>,
    handler: Arc<dyn Handler>,
    tasks: JoinSet<u64>,
    running: HashMap<u64, AbortHandle>,
}

impl Desk {
    fn receive(&mut self, from: Peer, Frame { kind, call, body }: Frame) -> Result<(), Refusal> {
        while let Some(ended) = self.tasks.try_join_next() {
            if let Ok(id) = ended {
                self.running.remove(&id);
            }
        }
        match kind {
            Kind::Request if call.expiry < steady_now() => {
                _ = self.session.outbox.send(call.frame(Kind::Expired, Bytes::new()));
            }
            Kind::Request => {
                let purpose = Purpose::from_number(call.purpose).ok_or(Refusal::Protocol)?;
                let (handler, outbox) = (self.handler.clone(), self.session.outbox.clone());
                let mut work = Box::pin(async move {
                    _ = outbox.send(match AssertUnwindSafe(handler.handle(from, purpose, body)).catch_unwind().await {
                        Ok(reply) if reply.len() <= BODY_BYTES_MAX => call.frame(Kind::Reply, reply),
                        Ok(reply) => {
                            tracing::error!(
                                "cannot reply to {purpose:?}: {}",
                                Refusal::TooLarge { bytes: reply.len() }
                            );
                            call.frame(Kind::Failed, Bytes::new())
                        }
                        Err(_) => call.frame(Kind::Failed, Bytes::new()),
                    });
                    call.id
                });
                // Starting here keeps requests in order, and a quick one needs no task.
                if work.as_mut().now_or_never().is_none() {
                    self.running.insert(call.id, self.tasks.spawn(work));
                }
            }
            Kind::Cancel => self.running.remove(&call.id).iter().for_each(AbortHandle::abort),
            _ => return Err(Refusal::Protocol),
        }
        Ok(())
    }
}
