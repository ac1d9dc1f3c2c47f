//! What running a job does. It keeps no state, and has no rights of its own.

use std::collections::BTreeMap;

use erelong_core::{Actor, Caller, DueSaga, Expired, Expiry, Request};
use futures_util::future::join_all;

use super::entry::{Job, Task};
use crate::{Command, Result, Store};

/// What one run of a job came to.
#[derive(Clone)]
pub(super) enum Ran {
    /// What it was about has left the due index.
    Settled,
    /// What it was about has moved on, finished or is not yet due.
    Needless,
    Failed(crate::Error),
}

/// Runs jobs with one command for each creator, all at once so that they can share a sync. Outcomes are in order.
pub(super) async fn run(store: &dyn Store, jobs: &[Job]) -> Vec<Ran> {
    let mut by_creator = BTreeMap::<Actor, Vec<(usize, &DueSaga)>>::new();
    for (index, Job { task: Task::ExpireSaga(saga), .. }) in jobs.iter().enumerate() {
        by_creator.entry(saga.creator).or_default().push((index, saga));
    }
    let mut outcomes = vec![Ran::Needless; jobs.len()];
    let runs = by_creator.into_iter().map(|(creator, sagas)| expire_all(store, creator, sagas));
    for (index, outcome) in join_all(runs).await.into_iter().flatten() {
        outcomes[index] = outcome;
    }
    outcomes
}

/// Takes as many commits as the size of the messages needs.
async fn expire_all(store: &dyn Store, creator: Actor, mut sagas: Vec<(usize, &DueSaga)>) -> Vec<(usize, Ran)> {
    let mut outcomes = Vec::with_capacity(sagas.len());
    while !sagas.is_empty() {
        match expire(store, creator, sagas.iter().map(|&(_, saga)| saga.clone()).collect()).await {
            Ok(expired) => {
                for ((index, saga), expiry) in std::mem::take(&mut sagas).into_iter().zip(expired.outcomes) {
                    match expiry {
                        Expiry::Postponed => sagas.push((index, saga)),
                        Expiry::Unchanged => outcomes.push((index, Ran::Needless)),
                        Expiry::TimedOut | Expiry::Stepped | Expiry::Blocked(_) => outcomes.push((index, Ran::Settled)),
                        Expiry::Unreadable => {
                            tracing::error!(saga = ?saga.id, "a due saga cannot be decoded, so it cannot time out");
                            outcomes.push((index, Ran::Settled));
                        }
                    }
                }
            }
            Err(error) => outcomes.extend(sagas.drain(..).map(|(index, _)| (index, Ran::Failed(error.clone())))),
        }
    }
    outcomes
}

/// The commit loads each saga and its creator anew, so a repeat changes nothing and needs no receipt.
async fn expire(store: &dyn Store, creator: Actor, sagas: Vec<DueSaga>) -> Result<Expired> {
    store.execute(Request::new(Caller::Creator(creator), Command::ExpireSagas(sagas), None)?).await?.try_into()
}
