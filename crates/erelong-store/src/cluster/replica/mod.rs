//! A node's copy of the rows, as openraft sees it. One thread owns them, and follows or leads.

mod following;
mod leading;
mod place;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use erelong_core::Code;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use tokio::sync::oneshot;

use self::following::Follower;
pub(super) use self::leading::Mandate;
pub(super) use self::place::Place;
use super::files::{Files, Incoming, advise};
use super::types::{Entry, LogId, Membership, Types, bytes_of, encode};
use crate::host::{Thread, spawn_blocking};
use crate::local::disk::dump::Loader;
use crate::local::disk::{Disk, DiskError, DiskOptions, Snapshot};
use crate::local::format::keys;
use crate::local::lifetime;
use crate::local::machine::Machine;
use crate::local::shared::Shared;
use crate::{LocalOptions, OpenError};

/// A follower applies and commits about this much of the log at once.
const SAVE_BYTES_MAX: usize = 4 << 20;
/// Waking a follower's thread for each small round would cost more than applying it, so this much may queue up.
const UNHURRIED_BYTES_MAX: usize = 256 << 10;

/// Clones speak to the same thread.
#[derive(Clone)]
pub(super) struct Replica {
    pub shared: Arc<Shared>,
    files: Arc<Files>,
    orders: mpsc::Sender<Order>,
    /// The entries that were handed over since the thread was last waited for.
    unhurried_bytes: usize,
}

pub(super) enum Order {
    /// Committed entries. A follower answers before it has stored them, since the log has.
    Apply(Vec<Entry>, oneshot::Sender<()>),
    /// Asks for the rows, with every round that was applied. They are on the disk.
    Save(oneshot::Sender<Snapshot>),
    /// The closed store in this folder replaces the rows.
    Install(PathBuf, oneshot::Sender<()>),
    Lead(Mandate),
    /// Stop leading once the jobs in hand are finished.
    Resign,
    /// Stop leading now.
    Depose,
    Stop,
}

/// The rows of a Raft snapshot.
pub(super) enum Rows {
    /// This node's own. No copy is made until another node needs one.
    Own(Snapshot),
    Received(Incoming),
}

/// How the replica's thread ended. By then it has closed its files. Only a lack of room is [`Code::StorageFull`].
pub(super) type Ending = oneshot::Receiver<erelong_core::Result<()>>;

impl Replica {
    /// Opens the state and starts its thread. It blocks.
    pub fn open(files: Arc<Files>, options: &LocalOptions) -> Result<(Self, Ending), OpenError> {
        if let Some(seed) = files.seed() {
            open_checked(&seed, options)?;
        }
        let disk = open_checked(&files.state(), options)?;
        let shared = Shared::new(options.clock.clone());
        let ((orders, received), (end, ending)) = (mpsc::channel(), oneshot::channel());
        let follower = Follower::new(Arc::clone(&shared), Arc::clone(&files), disk_options(options), received);
        let spawned = Thread::spawn("erelong-writer", {
            let (shared, node) = (Arc::clone(&shared), files.node);
            move || _ = end.send(live(follower, disk, &shared, node))
        });
        spawned.map_err(|cause| OpenError::Refused(format!("cannot start the writer's thread: {cause}")))?;
        Ok((Self { shared, files, orders, unhurried_bytes: 0 }, ending))
    }

    pub fn order(&self, order: Order) {
        // If the thread has ended, dropping the order tells whoever waits for it.
        _ = self.orders.send(order);
        self.shared.inbox.nudge();
    }

    async fn ask<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> io::Result<T> {
        let (reply, answer) = oneshot::channel();
        self.order(order(reply));
        answer.await.map_err(|_| io::Error::other("the writer has stopped"))
    }

    /// The rows as they are now, and how far in the log that is.
    pub async fn saved(&self) -> io::Result<(Snapshot, Place)> {
        let snapshot = self.ask(Order::Save).await?;
        Place::of(&snapshot).map(|place| (snapshot, place)).map_err(io::Error::other)
    }

    /// Makes the restored store at `seed` the rows, as of `place`.
    pub async fn plant(&self, seed: PathBuf, place: Place) -> io::Result<()> {
        let marked = spawn_blocking(move || {
            let mut disk = Disk::open_existing(&seed, &DiskOptions::default()).map_err(io::Error::other)?;
            let address = keys::log_place();
            let committed = disk.commit([(address.space, address.key, Some(encode(&place).into()))]);
            committed.and_then(|()| disk.close()).map(|()| seed).map_err(io::Error::other)
        });
        let seed = marked.await??;
        self.ask(|done| Order::Install(seed, done)).await
    }
}

fn live(follower: Follower, disk: Disk, shared: &Arc<Shared>, node: u64) -> erelong_core::Result<()> {
    let mut is_full = false;
    let outcome = lifetime::to_the_end(shared, |writer| {
        let outcome = follower.live(disk, writer);
        is_full = outcome == Err(DiskError::Full);
        outcome.map_err(|failure| match failure {
            DiskError::Damaged { file, cause } => advise(OpenError::damaged(&file, cause), node).into(),
            other => other,
        })
    });
    outcome.map_err(|error| if is_full { Code::StorageFull.because(error.detail) } else { error })
}

fn disk_options(options: &LocalOptions) -> DiskOptions {
    DiskOptions { cache_bytes: options.cache_bytes }
}

/// Opens a store and tries it against the clock. Only a leader makes that trial count.
fn open_checked(folder: &Path, options: &LocalOptions) -> Result<Disk, OpenError> {
    let disk = Disk::open(folder, &disk_options(options))?;
    let tried = Machine::load(&disk, options.clock.clone()).and_then(|mut machine| machine.initialize());
    tried.map(|()| disk).map_err(|failure| match failure {
        DiskError::Damaged { file, cause } => OpenError::damaged(&file, cause),
        other => OpenError::Refused(other.to_string()),
    })
}

fn copy(snapshot: &Snapshot, to: Incoming) -> io::Result<Incoming> {
    let mut loader = Loader::begin(&to.0).map_err(io::Error::other)?;
    for frame in snapshot.dump() {
        loader.push(&frame.map_err(io::Error::other)?).map_err(io::Error::other)?;
    }
    loader.finish().map(|()| to).map_err(io::Error::other)
}

impl RaftSnapshotBuilder<Types> for Replica {
    type SnapshotData = Rows;

    /// The stored rows are the snapshot, so building one only waits until they hold what the log is about to lose.
    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Rows>> {
        let (snapshot, place) = self.saved().await?;
        Ok(openraft::Snapshot { meta: place.into_meta(), snapshot: Rows::Own(snapshot) })
    }
}

impl RaftStateMachine<Types> for Replica {
    type SnapshotData = Rows;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        self.saved().await.map(|(_, place)| (place.applied, place.membership))
    }

    async fn apply<S>(&mut self, mut stream: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut is_drained = false;
        while !is_drained {
            let (mut entries, mut responders, mut bytes) = (Vec::new(), Vec::new(), 0);
            while bytes < SAVE_BYTES_MAX {
                let Some((entry, responder)) = stream.try_next().await? else {
                    is_drained = true;
                    break;
                };
                bytes += bytes_of(&entry.payload);
                entries.push(entry);
                responders.extend(responder);
            }
            self.unhurried_bytes += bytes;
            let is_awaited = entries.iter().any(|entry| entry.log_id.leader_id.node_id == self.files.node);
            if is_awaited || self.unhurried_bytes > UNHURRIED_BYTES_MAX {
                self.unhurried_bytes = 0;
                self.ask(|done| Order::Apply(entries, done)).await?;
            } else {
                // Orders are obeyed in turn, so whoever asks for the rows gets these too.
                _ = self.orders.send(Order::Apply(entries, oneshot::channel().0));
            }
            responders.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, rows: Rows) -> io::Result<()> {
        let incoming = match rows {
            Rows::Received(incoming) => incoming,
            Rows::Own(snapshot) => {
                let to = self.files.incoming();
                spawn_blocking(move || copy(&snapshot, to)).await??
            }
        };
        self.ask(|done| Order::Install(incoming.0.clone(), done)).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Rows>>> {
        Ok(Some(self.build_snapshot().await?).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}
