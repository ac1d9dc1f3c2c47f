//! One spell of leading. The writer runs as it does on one node, and each round goes through the log before its commit.
//!
//! A round is applied in memory first, so the leader knows what it changed and logs only that. Until a quorum has it,
//! nothing of it is stored or shown. If that never happens, the machine is dropped and loaded anew.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::errors::ClientWriteError;
use openraft::impls::ProgressResponder;
use openraft::raft::ClientWriteResult;
use openraft::{EntryPayload, ReadPolicy};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Order;
use super::following::Follower;
use crate::cluster::node::Node;
use crate::cluster::types::{LogId, Raft, Round, Types};
use crate::local::disk::{Disk, DiskError};
use crate::local::format::transcript::Transcript;
use crate::local::machine::Machine;
use crate::local::quorum::{Quorum, Standing, Verdict};
use crate::local::writer::{Exit, Writer};
use crate::{Term, host};

/// How often a round that waits for its entry looks whether Raft has refused it.
const REFUSAL_POLL: Duration = Duration::from_millis(20);

/// The right to lead. Dropping it ends the spell.
pub(in crate::cluster) struct Mandate {
    pub node: Arc<Node>,
    pub raft: Raft,
    /// A blank entry of this leader's, which follows all that it proposed in earlier spells.
    pub since: LogId,
    pub term: Term,
    pub _ended: oneshot::Sender<()>,
}

impl Mandate {
    /// Whether this leader wrote the entry.
    pub(super) fn covers(&self, entry: &LogId) -> bool {
        entry.leader_id == self.since.leader_id
    }
}

impl Drop for Mandate {
    fn drop(&mut self) {
        self.node.spell.send_replace(None);
    }
}

struct Spell<'a> {
    follower: &'a mut Follower,
    mandate: Mandate,
    standing: Standing,
    /// Told once readers see the round or know to wait for it. Read barriers wait for this.
    applied: Option<oneshot::Sender<()>>,
}

pub(super) fn lead(
    follower: &mut Follower,
    mandate: Mandate,
    disk: &mut Disk,
    mut machine: Machine,
    writer: &mut Writer,
) -> Result<Exit, DiskError> {
    let mut spell = Spell { follower, mandate, standing: Standing::Leading, applied: None };
    machine.transcript = Some(Transcript::default());
    let exit = spell
        .begin(disk, &mut machine)
        .and_then(|has_begun| if has_begun { writer.run(disk, machine, &mut spell) } else { Ok(Exit::Deposed) });
    // If the commit failed, the entry is applied again from memory. No read may pass its barrier as the leader's.
    let Spell { follower, mandate, applied, .. } = spell;
    drop(mandate);
    follower.deferred = follower.deferred.take().or_else(|| applied.map(|done| Order::Apply(Vec::new(), done)));
    exit
}

impl Spell<'_> {
    /// Sets up a new store, and then lets callers in.
    fn begin(&mut self, disk: &mut Disk, machine: &mut Machine) -> Result<bool, DiskError> {
        machine.initialize()?;
        if matches!(self.agree(machine, false), Verdict::Rejected | Verdict::Unknown) {
            return Ok(false);
        }
        self.follower.save(disk, machine)?;
        let has_begun = self.after_round(true) == Standing::Leading;
        self.mandate.node.spell.send_replace(has_begun.then_some(self.mandate.term));
        Ok(has_begun)
    }

    fn log(&mut self, machine: &Machine, round: Bytes) -> Verdict {
        let Mandate { node, raft, since, .. } = &self.mandate;
        let deadline = Instant::now() + node.options.round_max();
        let (responder, mut outcome) = ProgressResponder::<Types, ClientWriteResult<Types>>::complete_only();
        let proposal = raft.write(Round(round)).with_leader(since.leader_id).responder(responder);
        if host::block_on(&node.runtime, proposal.into_future()).is_err() {
            return Verdict::Unknown;
        }
        while self.applied.is_none() {
            match host::receive_within(&self.follower.orders, REFUSAL_POLL) {
                Some(order) => self.obey(order, machine),
                None => match outcome.try_recv() {
                    Ok(Err(ClientWriteError::ForwardToLeader(_))) => return Verdict::Rejected,
                    Err(oneshot::error::TryRecvError::Empty) if Instant::now() < deadline => {}
                    _ => return Verdict::Unknown,
                },
            }
            if self.standing == Standing::Deposed {
                return Verdict::Unknown;
            }
        }
        Verdict::Logged
    }

    /// Asks a quorum whether this node still leads, which writes nothing.
    fn confirm(&self) -> Verdict {
        let Mandate { node, raft, .. } = &self.mandate;
        let asked = async {
            tokio::time::timeout(node.options.silence_max(), raft.get_read_linearizer(ReadPolicy::ReadIndex)).await
        };
        match host::block_on(&node.runtime, asked) {
            Ok(Ok(barrier)) if barrier.read_log_id().committed_leader_id() == &self.mandate.since.leader_id => {
                Verdict::Commit
            }
            _ => Verdict::Rejected,
        }
    }

    fn obey(&mut self, order: Order, machine: &Machine) {
        match order {
            // Rounds are proposed one at a time, so one that is ours is the one that the machine holds.
            Order::Apply(entries, done) if entries.iter().all(|entry| self.mandate.covers(&entry.log_id)) => {
                let has_round = entries.iter().any(|entry| matches!(entry.payload, EntryPayload::Normal(_)));
                entries.into_iter().for_each(|entry| self.follower.note_applied(entry));
                if has_round {
                    self.applied = Some(done);
                } else {
                    _ = done.send(());
                }
            }
            Order::Save(reply) => _ = reply.send(machine.last_commit()),
            Order::Resign => {
                self.standing = Standing::Resigning;
                self.mandate.node.spell.send_replace(None);
            }
            other => (self.standing, self.follower.deferred) = (Standing::Deposed, Some(other)),
        }
    }
}

impl Quorum for Spell<'_> {
    fn agree(&mut self, machine: &mut Machine, has_served: bool) -> Verdict {
        while let Ok(order) = self.follower.orders.try_recv() {
            self.obey(order, machine);
            if self.standing == Standing::Deposed {
                return Verdict::Rejected;
            }
        }
        let verdict = match machine.transcript.as_mut().and_then(Transcript::take) {
            Some(round) => self.log(machine, round),
            None if has_served => self.confirm(),
            None => Verdict::Commit,
        };
        self.follower.mark(machine);
        verdict
    }

    fn after_round(&mut self, is_committed: bool) -> Standing {
        if is_committed {
            self.follower.note_saved();
        }
        self.applied.take().map(|done| done.send(()));
        self.standing
    }
}
