//! A node's thread. A node whose disk has no byte left stops, waits for room, and starts again as a new process would.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use erelong_core::{Code, Error, Result};
use parking_lot::RwLock;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::ClusterOptions;
use super::files::{self, Files};
use super::log::Log;
use super::node::{Node, stopped_by};
use super::replica::{Order, Replica};
use crate::host::{self, Runtime, Thread};
use crate::intake::closed;
use crate::local::disk::Disk;
use crate::telemetry::Observer;
use crate::{OpenError, Term};

const ROOM_POLL: Duration = Duration::from_secs(1);

/// What outlasts each [`Node`].
#[derive(Default)]
pub(super) struct Lives {
    /// The one that runs, or that ran last.
    node: OnceLock<RwLock<Arc<Node>>>,
    lacks_room: AtomicBool,
    pub spell: watch::Sender<Option<Term>>,
    pub closing: CancellationToken,
    pub halt: CancellationToken,
}

impl Lives {
    /// Not part of `open`, since an async function is compiled, with all of Raft, in each crate that awaits it.
    pub fn spawn(
        self: Arc<Self>,
        directory: PathBuf,
        options: ClusterOptions,
        started: oneshot::Sender<Result<(), OpenError>>,
        report: watch::Sender<Option<Result<()>>>,
    ) -> std::io::Result<Thread> {
        Thread::spawn("erelong-raft", move || {
            let mut started = Some(started);
            let outcome = loop {
                // The first life ends at once if nobody takes the store.
                let life = self.live(&directory, &options, || started.take().is_none_or(|it| it.send(Ok(())).is_ok()));
                match life.map_err(|refusal| files::advise(refusal, options.node)) {
                    Err(refusal) if let Some(started) = started.take() => return drop(started.send(Err(refusal))),
                    Err(refusal) if refusal.is_for_lack_of_room() => self.wait_for_room(&directory),
                    Err(refusal) => break Err(stopped_by(refusal)),
                    Ok(outcome) if !lacks_room(&outcome) => break outcome,
                    Ok(_) => {}
                }
                if self.is_over() {
                    break Ok(());
                }
                tracing::info!("the disk has room again, so this node is returning to its cluster");
            };
            _ = report.send(Some(outcome));
        })
    }

    pub fn node(&self) -> Arc<Node> {
        Arc::clone(&self.slot().read())
    }

    pub fn observe(&self, observer: &Arc<dyn Observer>) {
        self.slot().read().replica.shared.observers.add(observer);
    }

    /// For a call that finds the node stopped.
    pub fn absence(&self) -> Error {
        if self.lacks_room.load(Ordering::Relaxed) {
            Code::Unavailable.because("this node's disk is full, so it is out of the cluster; try another node")
        } else {
            closed()
        }
    }

    /// One life. It calls `started` once the node listens, and stops unless that says to go on. If it ends for lack of
    /// room, it keeps the directory locked until there is some.
    fn live(
        &self,
        directory: &Path,
        options: &ClusterOptions,
        started: impl FnOnce() -> bool,
    ) -> Result<Result<()>, OpenError> {
        let runtime =
            Runtime::new().map_err(|cause| OpenError::Refused(format!("cannot start the node's runtime: {cause}")))?;
        let (files, charter) = Files::claim(directory, options.node)?;
        let files = Arc::new(files);
        let log = Log::open(&files.log(), options.log_bytes)?;
        let (replica, ending) = Replica::open(Arc::clone(&files), &options.local)?;
        let outcome = runtime.block_on(async {
            let node = match Node::start(options, self, Arc::clone(&files), charter, &log, replica.clone()).await {
                Ok(node) => node,
                Err(refusal) => {
                    replica.order(Order::Stop);
                    _ = ending.await;
                    return Err(refusal);
                }
            };
            self.seat(&node);
            if !started() {
                self.halt.cancel();
            }
            Ok(node.live(log, ending).await)
        });
        // Raft's tasks hold the log.
        drop(runtime);
        if outcome.as_ref().is_ok_and(lacks_room) {
            self.wait_for_room(directory);
        }
        files.release();
        outcome
    }

    fn seat(&self, node: &Arc<Node>) {
        match self.node.get() {
            Some(slot) => {
                let mut last = slot.write();
                node.replica.shared.observers.take_from(&last.replica.shared.observers);
                *last = Arc::clone(node);
            }
            None => _ = self.node.set(RwLock::new(Arc::clone(node))),
        }
        self.lacks_room.store(false, Ordering::Relaxed);
    }

    fn slot(&self) -> &RwLock<Arc<Node>> {
        self.node.get().expect("an open store has had a node")
    }

    fn wait_for_room(&self, directory: &Path) {
        self.lacks_room.store(true, Ordering::Relaxed);
        tracing::warn!("the disk is full, so this node stays out of its cluster until there is room");
        while !self.is_over() {
            host::sleep(ROOM_POLL);
            if !Disk::is_exhausted(directory) {
                return;
            }
        }
    }

    fn is_over(&self) -> bool {
        self.closing.is_cancelled() || self.halt.is_cancelled()
    }
}

fn lacks_room(outcome: &Result<()>) -> bool {
    outcome.as_ref().is_err_and(|cause| cause.code == Code::StorageFull)
}
