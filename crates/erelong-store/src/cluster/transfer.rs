//! Snapshots between nodes: a frame at a time, from the leader's rows into a fresh folder.

use std::io;

use bytes::Bytes;
use openraft::errors::Unreachable;
use openraft::raft::SnapshotResponse;
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use serde::{Deserialize, Serialize};

use super::files::Incoming;
use super::link::Purpose;
use super::network::Line;
use super::node::Node;
use super::replica::Rows;
use super::types::{Raft, Types, Vote};
use crate::host::spawn_blocking;
use crate::local::disk::dump::Loader;

/// A frame holds at least one row, which may be more than one call carries.
const PIECE_BYTES_MAX: usize = 4 << 20;

/// Each comes with the sender's random number for the transfer.
#[derive(Serialize, Deserialize)]
pub(super) enum Part {
    Begin,
    Piece(Bytes),
    End(Vote, SnapshotMetaOf<Types>),
}

/// The reply to a part. The last has Raft's answer.
type Taken = Result<Option<SnapshotResponse<Types>>, String>;

pub(super) struct Arrival {
    transfer: u64,
    loader: Loader,
    folder: Incoming,
}

impl Line {
    pub(super) async fn send_snapshot(
        &self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Rows>,
    ) -> Result<SnapshotResponse<Types>, Unreachable<Types>> {
        let Rows::Own(rows) = snapshot.snapshot else { unreachable!("a node offers only its own rows") };
        let transfer = fastrand::u64(..);
        let send = async |part: Part| {
            self.call::<Taken>(Purpose::Snapshot, &(transfer, part)).await?.map_err(Unreachable::from_string)
        };
        send(Part::Begin).await?;
        let mut dump = rows.dump();
        drop(rows);
        loop {
            let frame;
            (frame, dump) = spawn_blocking(|| (dump.next(), dump)).await.map_err(|cause| Unreachable::new(&cause))?;
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|failure| {
                let node = self.node.upgrade().filter(|_| !dump.was_interrupted());
                node.inspect(|node| node.replica.shared.inbox.report(failure.clone()));
                Unreachable::new(&failure)
            })?;
            for piece in frame.chunks(PIECE_BYTES_MAX) {
                send(Part::Piece(frame.slice_ref(piece))).await?;
            }
        }
        send(Part::End(vote, snapshot.meta)).await?.ok_or_else(|| Unreachable::from_string("it installed nothing"))
    }
}

impl Node {
    pub(super) async fn receive(&self, raft: &Raft, (transfer, part): (u64, Part)) -> Taken {
        let taken = self.take_part(raft, transfer, part).await;
        taken.map_err(|cause| cause.to_string()).inspect_err(|cause| tracing::warn!(cause, "a snapshot was refused"))
    }

    async fn take_part(&self, raft: &Raft, transfer: u64, part: Part) -> io::Result<Option<SnapshotResponse<Types>>> {
        let current = || {
            let arrival = self.arrival.lock().take_if(|arrival| arrival.transfer == transfer);
            arrival.ok_or_else(|| io::Error::other("another transfer has taken its place"))
        };
        let refused = |cause| io::Error::other(format!("it {cause}"));
        let arrival = match part {
            Part::Begin => {
                tracing::info!("this node is too far behind for the log, and is receiving a snapshot");
                let (abandoned, folder) = (self.arrival.lock().take(), self.files.incoming());
                spawn_blocking(move || {
                    drop(abandoned);
                    Loader::begin(&folder.0)
                        .map(|loader| Arrival { transfer, loader, folder })
                        .map_err(io::Error::other)
                })
            }
            Part::Piece(bytes) => {
                let mut arrival = current()?;
                spawn_blocking(move || arrival.loader.push(&bytes).map(|()| arrival).map_err(refused))
            }
            Part::End(vote, meta) => {
                let Arrival { loader, folder, .. } = current()?;
                let folder = spawn_blocking(move || loader.finish().map(|()| folder).map_err(refused)).await??;
                let snapshot = openraft::Snapshot { meta, snapshot: Rows::Received(folder) };
                return raft.install_full_snapshot(vote, snapshot).await.map(Some).map_err(io::Error::other);
            }
        };
        let arrival = arrival.await??;
        *self.arrival.lock() = Some(arrival);
        Ok(None)
    }
}
