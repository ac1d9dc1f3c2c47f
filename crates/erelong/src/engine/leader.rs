//! The cycles that run while this process leads.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Shared;
use super::jobs::Jobs;
use super::journal::Journals;
use super::sweep::sweep;
use crate::backoff::Pauses;
use crate::{Result, Store};

/// How long the end of a term waits for shards to be released. The next leader adopts any that are not.
const RELEASE_TIME_MAX: Duration = Duration::from_secs(10);

/// Runs a job runtime for each term in which this process leads, until the engine stops.
pub(super) async fn follow_terms(engine: &Shared) -> Result<()> {
    let Shared { store, stop, gate, .. } = engine;
    let journals = Journals::new(Arc::clone(store), gate.clone(), Arc::clone(&engine.counts))?;
    stop.run_until_cancelled(gate.pass()).await.transpose()?;
    let mut pauses = Pauses::new();
    while let Some(leadership) = stop.run_until_cancelled(store.leadership()).await {
        match leadership {
            Ok(Some(term)) => {
                let mut jobs = Jobs::new(engine, &journals, term);
                tokio::select! {
                    biased;
                    () = stop.cancelled() => {}
                    () = store.leadership_changed(Some(term)) => {}
                    () = cycle(&**store, &mut jobs) => {}
                }
                let released = timeout(RELEASE_TIME_MAX, jobs.release()).await;
                if !matches!(released, Ok(Ok(()))) {
                    tracing::debug!(?released, "shards were not released, so the next leader will adopt them");
                }
            }
            Ok(None) => _ = stop.run_until_cancelled(store.leadership_changed(None)).await,
            Err(_) => _ = stop.run_until_cancelled(sleep(pauses.next())).await,
        }
    }
    Ok(())
}

/// Runs what others left, then sweeps whenever something is due. It never ends.
async fn cycle(store: &dyn Store, jobs: &mut Jobs<'_>) {
    let (mut pauses, mut fruitless_from, mut reported) = (Pauses::new(), None, None);
    loop {
        let claimed = jobs.claim_leftovers().await;
        let first = store.first_due(if jobs.has_leftovers() { Duration::ZERO } else { Duration::MAX }).await;
        let swept = match &first {
            Ok(Some(first)) => sweep(store, jobs, *first).await.inspect_err(|_| jobs.set_aside()),
            none_or_error => none_or_error.clone().map(|_| false),
        };
        match (claimed, swept) {
            (_, Err(cause)) | (Err(cause), _) => {
                if reported.replace(cause.code) != Some(cause.code) {
                    tracing::warn!(%cause, "a cycle of jobs failed; due sagas and schedules wait until one succeeds");
                }
                sleep(pauses.next()).await;
            }
            // Once is a saga that was completed just as it fell due. Twice from one time could be a hot loop.
            (Ok(false), Ok(false)) if fruitless_from.as_ref() == Some(&first) => sleep(pauses.next()).await,
            (Ok(_), Ok(has_settled)) => {
                if reported.take().is_some() {
                    tracing::info!("cycles of jobs succeed again");
                }
                (pauses, fruitless_from) = (Pauses::new(), (!has_settled).then_some(first));
            }
        }
    }
}
