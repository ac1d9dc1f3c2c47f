//! Carries outcomes and extensions to the store, one call at a time, so that neither overtakes the other.

use foldhash::HashSet;
use tokio::time::Instant;

use super::desk::{Desk, Outcome};
use super::failure::Fate;
use super::shift::Shift;
use super::{Failure, Summary};
use crate::limits::{BATCH_MAX, REQUEST_BYTES_MAX};
use crate::{DeadLetter, Extend, Fail, MessageId, Release, Settlement, Token};

/// One byte of an error can take six in JSON.
const ERROR_BYTES_PER_CALL: usize = REQUEST_BYTES_MAX / 8;

/// One call's worth.
#[derive(Default)]
struct Load {
    settlement: Settlement,
    /// The message of each extension.
    extended: Vec<MessageId>,
}

pub(super) async fn run(shift: &Shift) {
    loop {
        let load = shift.when(&shift.bells.settler, gather).await;
        shift.bells.leaser.notify_one();
        let sent_at = Instant::now();
        // A token takes effect once, so a settlement is safe to repeat.
        match shift.persist(|| shift.queue.settle(load.settlement.clone())).await {
            Ok(settled) => {
                let stale = HashSet::from_iter(settled.stale);
                count(&mut shift.summary.lock(), &load.settlement, &stale);
                note_extensions(&mut shift.desk.lock(), &load, &stale, sent_at);
            }
            Err(error) => shift.fail(error),
        }
        shift.desk.lock().settling = false;
        shift.bells.clear.notify_one();
    }
}

fn gather(desk: &mut Desk) -> Option<Load> {
    let Load { mut settlement, mut extended } = Load::default();
    // Extensions come first, but a stream of them must leave room for outcomes.
    let renewals = desk.renewals.len().min(BATCH_MAX - desk.outcomes.len().min(BATCH_MAX / 2));
    for id in desk.renewals.drain(..renewals) {
        if let Some(hold) = desk.holds.get(&id) {
            settlement.extend.push(Extend { token: hold.token.clone(), lease: desk.lease });
            extended.push(id);
        }
    }
    let mut error_bytes = 0;
    while settlement.len() < BATCH_MAX
        && error_bytes < ERROR_BYTES_PER_CALL
        && let Some(Outcome { token, result, .. }) = desk.outcomes.pop_front()
    {
        match result {
            Ok(()) => settlement.complete.push(token),
            Err(Failure(Fate::Committed)) => {}
            Err(Failure(Fate::Release { after })) => settlement.release.push(Release { token, after }),
            Err(Failure(Fate::Retry { error, after })) => {
                error_bytes += error.len();
                settlement.fail.push(Fail { token, error: Some(error), after });
            }
            Err(Failure(Fate::GiveUp { error })) => {
                error_bytes += error.len();
                settlement.dead_letter.push(DeadLetter { token, error: Some(error) });
            }
        }
    }
    desk.settling = !settlement.is_empty();
    desk.settling.then_some(Load { settlement, extended })
}

fn note_extensions(desk: &mut Desk, load: &Load, stale: &HashSet<Token>, sent_at: Instant) {
    for (&id, Extend { token, lease }) in load.extended.iter().zip(&load.settlement.extend) {
        match desk.hold(id, token) {
            // It stays marked as renewing, so it is not tried again.
            Some(hold) if stale.contains(token) => hold.lost.cancel(),
            Some(hold) => (hold.granted, hold.renewing) = ((sent_at, (*lease).into()), false),
            None => {}
        }
    }
}

fn count(summary: &mut Summary, settlement: &Settlement, stale: &HashSet<Token>) {
    let Summary { completed, failed, given_up, snoozed, lost } = summary;
    let mut add = |total: &mut u64, token| *(if stale.contains(token) { &mut *lost } else { total }) += 1;
    settlement.complete.iter().for_each(|token| add(completed, token));
    settlement.fail.iter().for_each(|fail| add(failed, &fail.token));
    settlement.dead_letter.iter().for_each(|dead| add(given_up, &dead.token));
    settlement.release.iter().filter(|release| release.after.is_some()).for_each(|snooze| add(snoozed, &snooze.token));
}
