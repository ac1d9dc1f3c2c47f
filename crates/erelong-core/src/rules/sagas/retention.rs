//! Removing sagas 30 days after they finished.

use super::head::Head;
use super::keys::Shelf;
use super::ledger::store;
use crate::limits::SAGA_LIFE;
use crate::rules::Stamp;
use crate::rules::alarms::Ledger;
use crate::rules::stamp::Draw;
use crate::tables::{self, Family, RecordKey, Tables};
use crate::{Done, Result, SagaId};

const STEP: usize = 1024;
const ENTRIES_MAX: usize = 64;

/// Notes when to remove them. One entry serves all sagas that finished together, which spares each a row of its own.
pub(super) fn retain(ledger: &mut Ledger, stamp: Stamp, finished: &[(Shelf, SagaId)]) {
    let Some((_, first)) = finished.first() else { return };
    // The number tells commands apart, and the id the batches of one command.
    let unique = [stamp.random(Draw::SagaRemoval, 0).to_be_bytes().as_slice(), first.as_str().as_bytes()].concat();
    ledger.set(RecordKey::timed(Family::SagaRemoval, stamp.now + SAGA_LIFE, &unique), Some(tables::encode(&finished)));
}

pub(in crate::rules) async fn remove_old(tables: &mut impl Tables, stamp: Stamp) -> Result<Done> {
    let entries = tables.timeline(Family::SagaRemoval, stamp.now, ENTRIES_MAX).await?;
    let lists = tables.records_at(&entries).await?;
    let (mut ledger, mut sagas) = (Ledger::default(), Vec::<(Shelf, SagaId)>::new());
    for (entry, list) in entries.into_iter().zip(lists) {
        sagas.extend(tables::decode::<Vec<_>>(Family::SagaRemoval, &list.unwrap_or_default())?);
        ledger.set(entry, None);
        if sagas.len() >= STEP {
            break;
        }
    }
    let keys: Vec<_> = sagas.iter().map(|(shelf, id)| shelf.key(id)).collect();
    for ((_, id), bytes) in sagas.iter().zip(tables.records_at(&keys).await?) {
        // It may have been deleted, and another have finished under its id since.
        let head = bytes.and_then(|bytes| Head::decode(&bytes));
        if head.as_ref().and_then(Head::finished_at).is_some_and(|at| at + SAGA_LIFE <= stamp.now) {
            store(&mut ledger, id, head.as_ref(), None);
        }
    }
    ledger.write(tables).await?;
    Ok(Done {})
}
