//! Each node asks the others how they are, several times a second.
//!
//! So all know how far each other's logs have reached, which shows up a node that is started on an older copy of its
//! directory, and whether every voter has room on its disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use erelong_core::{Error, Result};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::files::how_to_replace;
use super::log::Marks;
use super::node::{Node, pauses, stopped_by};
use super::status::Report;
use crate::host::spawn_blocking;

pub(super) type Reports = BTreeMap<u64, Result<Report, String>>;

impl Node {
    /// Until Raft runs, the stored members may be out of date, so the voters that it was started with are asked too.
    pub(super) async fn ask_others(&self) -> Reports {
        let mut ids = self.members().into_keys().collect::<BTreeSet<_>>();
        if self.raft.get().is_none() {
            ids.extend(self.options.voters.keys());
        }
        ids.remove(&self.id());
        let asked = ids.into_iter().map(async |id| (id, self.ask_report(id, &self.address_of(id)).await));
        join_all(asked).await.into_iter().collect()
    }

    /// A node must not vote before this. It costs no availability: without these others there is no majority anyway.
    pub(super) async fn hear_witnesses(&self) -> Result<()> {
        let mut pause = pauses(self.options.heartbeat());
        loop {
            let reports = self.ask_others().await;
            if self.compare_notes(&reports)? >= self.options.voters.len() / 2 {
                return Ok(());
            }
            let causes = reports.iter().filter_map(|(id, it)| Some(format!("; node {id}: {}", it.as_ref().err()?)));
            self.wait_because(format!("too few of its cluster answer{}", String::from_iter(causes)));
            pause().await;
        }
    }

    /// Runs until another node shows that this one has lost part of its log.
    pub(super) async fn keep_in_touch(self: &Arc<Self>) -> Error {
        let mut saved = Marks::new();
        loop {
            sleep(self.options.heartbeat() * 2).await;
            let reports = self.ask_others().await;
            if let Err(loss) = self.compare_notes(&reports) {
                return loss;
            }
            let lacks_room = |id| reports.get(id).is_some_and(|it| it.as_ref().is_ok_and(|report| !report.has_room));
            let have_room = !self.voter_ids().iter().any(lacks_room);
            self.replica.shared.others_have_room.store(have_room, Ordering::Relaxed);

            let (node, marks) = (Arc::clone(self), self.witness.marks());
            if marks != saved {
                saved = marks.clone();
                // On a busy disk even this write can stall, and heartbeats must not.
                _ = spawn_blocking(move || node.witness.save(&marks)).await;
            }
        }
    }

    /// Returns how many of this cluster answered.
    fn compare_notes(&self, reports: &Reports) -> Result<usize> {
        let mut answers = 0;
        for (id, report) in reports {
            let Some(report) = report.as_ref().ok().filter(|report| report.cluster == self.link.cluster()) else {
                continue;
            };
            if let Some(&seen) = report.witnessed.get(&self.files.log_identity)
                && !self.reach.covers(seen)
            {
                // From now on it is refused at once, whoever is up.
                self.reach.insist_on(seen);
                return Err(stopped_by(format!(
                    "node {id} has seen more of this node's log than its directory holds, so that is an older copy. \
                     Unless you still have the newest, the node has lost writes that it acknowledged, and {}",
                    how_to_replace(self.id())
                )));
            }
            self.witness.note(report.log, report.reach);
            answers += 1;
        }
        Ok(answers)
    }
}
