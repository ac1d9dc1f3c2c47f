//! What running a job does. It keeps no state, and has no rights of its own.

use std::collections::BTreeMap;

use erelong_core::{Actor, Caller, Due, Fired, Firing, Request, Subject};
use futures_util::future::join_all;

use super::entry::{Job, Task};
use crate::{Command, Result, Store};

/// What one run of a job came to.
#[derive(Clone)]
pub(super) enum Ran {
    /// What it was about has left its place in the due index.
    Settled,
    /// What it was about has moved on, finished or is not yet due.
    Needless,
    Failed(crate::Error),
}

/// Runs jobs with one command for each creator and kind, all at once so that they can share a sync. Outcomes are in
/// order.
pub(super) async fn run(store: &dyn Store, jobs: &[Job]) -> Vec<Ran> {
    let mut batches = BTreeMap::<(bool, Actor), Vec<(usize, &Due)>>::new();
    for (index, Job { task: Task::Fire(due), .. }) in jobs.iter().enumerate() {
        batches.entry((matches!(due.subject, Subject::Schedule(_)), due.creator)).or_default().push((index, due));
    }
    let mut outcomes = vec![Ran::Needless; jobs.len()];
    let runs = batches.into_values().map(|batch| fire_all(store, batch));
    for (index, outcome) in join_all(runs).await.into_iter().flatten() {
        outcomes[index] = outcome;
    }
    outcomes
}

/// Takes as many commits as the size of the messages needs.
async fn fire_all(store: &dyn Store, mut batch: Vec<(usize, &Due)>) -> Vec<(usize, Ran)> {
    let mut outcomes = Vec::with_capacity(batch.len());
    while !batch.is_empty() {
        match fire(store, batch.iter().map(|&(_, due)| due.clone()).collect()).await {
            Ok(fired) => {
                for ((index, due), firing) in std::mem::take(&mut batch).into_iter().zip(fired.outcomes) {
                    match firing {
                        Firing::Postponed => batch.push((index, due)),
                        Firing::Unchanged => outcomes.push((index, Ran::Needless)),
                        _ => outcomes.push((index, Ran::Settled)),
                    }
                    report(due, firing);
                }
            }
            Err(error) => outcomes.extend(batch.drain(..).map(|(index, _)| (index, Ran::Failed(error.clone())))),
        }
    }
    outcomes
}

fn report(Due { subject, time_zone, .. }: &Due, firing: Firing) {
    match firing {
        Firing::Unreadable => tracing::error!(?subject, "it is due but cannot be decoded, so it sends nothing"),
        Firing::UnknownZone => tracing::error!(?subject, time_zone, "this version lacks its time zone; upgrade"),
        _ => {}
    }
}

/// The commit loads each subject and its creator anew, so a repeat sends nothing twice and needs no receipt.
async fn fire(store: &dyn Store, batch: Vec<Due>) -> Result<Fired> {
    let creator = Caller::Creator(batch[0].creator);
    let command = match batch[0].subject {
        Subject::Saga(_) => Command::ExpireSagas(batch),
        Subject::Schedule(_) => Command::SendOccurrences(batch),
    };
    store.execute(Request::new(creator, command, None)?).await?.try_into()
}
