//! Calls for the leader that do no harm when repeated.

use std::sync::Arc;
use std::time::Duration;

use erelong_core::{Caller, Code, Query, Reply, Result, Time};
use openraft::ReadPolicy;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::{Forwarded, Search, Seat, answer};
use crate::Term;
use crate::cluster::link::Purpose;
use crate::cluster::node::Node;
use crate::cluster::replacing::Replacement;

#[derive(Clone, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one, and boxing it would cost every read")]
pub(in crate::cluster) enum Errand {
    Read(Caller, Query),
    FirstDue(Duration),
    /// Finds the index of an entry that follows every acknowledged write, and has the leader commit them.
    Barrier,
    Replace(Replacement),
    /// The caller of the forwarded lease with this number has gone.
    AbandonLease(u64),
}

/// What an errand found.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one, and boxing it would cost every reply")]
pub(in crate::cluster) enum Found {
    Reply(Reply),
    Due(Time),
    Index(u64),
    Nothing,
}

impl Errand {
    fn purpose(&self) -> Purpose {
        if matches!(self, Self::Replace(_)) { Purpose::Membership } else { Purpose::ForwardedRead }
    }
}

impl Found {
    pub fn reply(self) -> Reply {
        if let Self::Reply(reply) = self { reply } else { erelong_core::Done {}.into() }
    }

    pub fn index(self) -> Option<u64> {
        if let Self::Index(index) = self { Some(index) } else { None }
    }

    pub fn due(self) -> Option<Time> {
        if let Self::Due(time) = self { Some(time) } else { None }
    }
}

impl Node {
    pub async fn run_errand(self: &Arc<Self>, mut errand: Errand) -> Result<Found> {
        let mut search = Search::new(self);
        loop {
            let (seat, tried_at) = (search.next().await?, Instant::now());
            let outcome = match seat {
                Seat::Here => self.run_as_leader(self.id(), errand.clone()).await,
                Seat::At(leader) => match self.forward_from_caller(leader, errand.purpose(), json(&errand)).await {
                    Forwarded::Answered(outcome) => Some(outcome),
                    Forwarded::Declined | Forwarded::Lost => None,
                },
            };
            match (outcome, &mut errand) {
                (Some(outcome), _) => return outcome,
                (None, Errand::FirstDue(wait)) if !wait.is_zero() => {
                    *wait = wait.saturating_sub(tried_at.elapsed());
                    search.excuse_wait(tried_at);
                }
                (None, Errand::Replace(_)) => {
                    search.may_have_applied = true;
                    search.excuse_wait(tried_at);
                }
                (None, _) => {}
            }
        }
    }

    pub async fn serve_errand(self: &Arc<Self>, from: u64, purpose: Purpose, body: &[u8]) -> Option<Vec<u8>> {
        let errand = serde_json::from_slice::<Errand>(body);
        let outcome = match errand.map_err(|cause| erelong_core::Error::invalid(cause.to_string())) {
            Ok(errand) if errand.purpose() != purpose => return None,
            Ok(errand) => self.run_as_leader(from, errand).await?,
            Err(error) => Err(error),
        };
        Some(answer(&outcome))
    }

    /// `None` if this node does not lead, or stopped leading meanwhile.
    async fn run_as_leader(self: &Arc<Self>, from: u64, errand: Errand) -> Option<Result<Found>> {
        let shared = &self.replica.shared;
        let (term, found) = match errand {
            Errand::AbandonLease(number) => {
                self.forwarded_leases.lock().remove(&(from, number));
                return Some(Ok(Found::Nothing));
            }
            Errand::Read(caller, query) => (self.confirm().await?, shared.read(caller, query).await.map(Found::Reply)),
            Errand::FirstDue(wait) => {
                let (term, mut spell) = (self.confirm().await?, self.spell.subscribe());
                tokio::select! {
                    first = shared.first_due(wait) => (term, first.map(|first| first.map_or(Found::Nothing, Found::Due))),
                    _ = spell.wait_for(|spell| *spell != Some(term)) => return None,
                }
            }
            Errand::Barrier => {
                let term = self.confirm().await?;
                let index = self.metrics(|now| now.local_committed)??.index;
                (term, shared.catch_up().await.map(|()| Found::Index(index)))
            }
            Errand::Replace(change) => (self.confirm().await?, self.replace(change).await.map(|()| Found::Nothing)),
        };
        let is_cut_short = found.as_ref().is_err_and(|error| error.code == Code::Unavailable);
        (!is_cut_short || self.leading() == Some(term)).then_some(found)
    }

    /// The read barrier: a quorum says that this node still leads, and its view holds all that was committed by then.
    pub async fn confirm(&self) -> Option<Term> {
        let term = self.leading()?;
        let barrier = self.raft.get()?.ensure_linearizable(ReadPolicy::ReadIndex);
        timeout(self.options.silence_max(), barrier).await.ok()?.ok()?;
        self.leading().filter(|&now| now == term)
    }
}

pub(super) fn json(errand: &Errand) -> Vec<u8> {
    serde_json::to_vec(errand).expect("an errand has a JSON form")
}
