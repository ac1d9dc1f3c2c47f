//! Runs the handler, one call at a time. A worker has as many runners as its concurrency.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::coop::consume_budget;
use tokio::time::Instant;

use super::desk::{Job, Outcome};
use super::shift::Shift;
use super::{Delivery, Failure, LeaseSignal};
use crate::{Message, Queue};

/// A result for each message, or `None` if all are complete.
type Handled = Result<Option<Vec<Result<(), Failure>>>, Failure>;
/// Takes the deliveries out of the list, which is never empty.
pub(super) type Handler<T> = Arc<dyn Fn(&mut Vec<Delivery<T>>) -> BoxFuture<'static, Handled> + Send + Sync>;

pub(super) async fn run<T>(shift: Arc<Shift>, queue: Queue<T>, handler: Handler<T>) {
    let (mut jobs, mut deliveries) = (Vec::new(), Vec::new());
    let (mut started, mut unstarted) = (Vec::new(), Vec::new());
    while shift
        .when(&shift.bells.runners, |desk| (desk.stopping || desk.start(&mut jobs)).then_some(!desk.stopping))
        .await
    {
        let began = Instant::now();
        for job in jobs.drain(..) {
            let (id, token) = (job.message.id, job.token.clone());
            match open(&queue, job) {
                Ok(delivery) => {
                    deliveries.push(delivery);
                    started.push(Outcome { id, token, result: Ok(()) });
                }
                Err(failure) => unstarted.push(Outcome { id, token, result: Err(failure) }),
            }
        }
        if !started.is_empty() {
            let handled = AssertUnwindSafe(async { handler(&mut deliveries).await }).catch_unwind().await;
            record(handled.unwrap_or_else(|panic| Err(panicked("the handler", &*panic))), &mut started);
        }
        started.append(&mut unstarted);
        hand_in(&shift, &mut started, began);
        // A handler that never waits would otherwise keep this thread from the rest of the worker.
        consume_budget().await;
    }
}

fn open<T>(queue: &Queue<T>, Job { message, token, lost, .. }: Job) -> Result<Delivery<T>, Failure> {
    if lost.is_cancelled() {
        return Err(Failure::UNSTARTED);
    }
    let Message {
        id,
        payload,
        attempts,
        key,
        group,
        headers,
        expires_at,
        created_at,
        visible_after,
        asked_for,
        last_error,
        ..
    } = message;
    let decoded = catch_unwind(AssertUnwindSafe(|| queue.decode(payload)));
    let payload = decoded.map_err(|panic| panicked("decoding the payload", &*panic))??;
    Ok(Delivery {
        payload,
        id,
        attempts,
        key,
        group,
        headers,
        created_at,
        visible_after,
        asked_for,
        expires_at,
        last_error,
        lease: LeaseSignal(lost),
        token,
    })
}

fn panicked(what: &str, panic: &(dyn Any + Send)) -> Failure {
    let reason = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Failure::retry(format_args!("{what} panicked: {}", reason.unwrap_or("no reason was given")))
}

fn record(handled: Handled, outcomes: &mut [Outcome]) {
    let failure = match handled {
        Ok(None) => return,
        Ok(Some(results)) if results.len() == outcomes.len() => {
            return outcomes.iter_mut().zip(results).for_each(|(outcome, result)| outcome.result = result);
        }
        Ok(Some(results)) => Failure::retry(format_args!(
            "the handler returned {} results for {} messages; return one for each",
            results.len(),
            outcomes.len()
        )),
        Err(failure) => failure,
    };
    outcomes.iter_mut().for_each(|outcome| outcome.result = Err(failure.clone()));
}

fn hand_in(shift: &Shift, outcomes: &mut Vec<Outcome>, began: Instant) {
    let took = began.elapsed();
    let mut desk = shift.desk.lock();
    if desk.abandoned {
        return outcomes.clear();
    }
    let first_outcome = desk.outcomes.is_empty();
    desk.busy -= 1;
    desk.pace.handled(outcomes.len(), took);
    let mut committed = 0;
    for outcome in outcomes.drain(..) {
        if outcome.result == Err(Failure::COMMITTED) {
            desk.end_hold(&outcome);
            committed += 1;
        } else {
            desk.finish(outcome);
        }
    }
    if committed > 0 {
        // Counted before the desk is seen to be clear, which may end the worker.
        shift.summary.lock().completed += committed;
        shift.bells.clear.notify_one();
    }
    let has_room = desk.wanted().is_some();
    drop(desk);
    if first_outcome {
        shift.bells.settler.notify_one();
    }
    if has_room {
        shift.bells.leaser.notify_one();
    }
}
