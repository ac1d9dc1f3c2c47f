//! Watches the age of leases. It never waits for the store, so it also notices when the store does not answer.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::desk::Desk;
use super::shift::Shift;

const ROUND_MAX: Duration = Duration::from_millis(50);
/// Even a long lease is extended this often, since that is how a handler learns that its message was cancelled.
const RENEWAL_MAX: Duration = Duration::from_secs(5);
/// A message that no handler has started after this long goes back for other workers.
const UNSTARTED_MAX: Duration = Duration::from_millis(500);

pub(super) async fn run(shift: &Shift) {
    loop {
        let length = shift.when(&shift.bells.keeper, |desk| (!desk.holds.is_empty()).then_some(desk.lease)).await;
        sleep(ROUND_MAX.min(Duration::from(length) / 6)).await;
        let mut desk = shift.desk.lock();
        look_over(&mut desk, Instant::now());
        if !desk.renewals.is_empty() || !desk.outcomes.is_empty() {
            shift.bells.settler.notify_one();
        }
    }
}

fn look_over(desk: &mut Desk, now: Instant) {
    let startable = desk.free_places();
    if desk.waiting.get(startable).is_some_and(|job| now - job.leased_at > UNSTARTED_MAX) {
        desk.release_waiting(startable);
        desk.pace.shrink_to(0);
    }
    for (&id, hold) in &mut desk.holds {
        let (granted_at, length) = hold.granted;
        let age = now - granted_at;
        if age >= length {
            hold.lost.cancel();
        }
        if !hold.renewing && age >= RENEWAL_MAX.min(length / 3) {
            hold.renewing = true;
            desk.renewals.push(id);
        }
    }
}
