//! Keeps the handlers supplied, one lease call at a time.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use tokio::select;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::desk::Job;
use super::shift::Shift;
use crate::{Code, Interval, Message, Result};

/// The shortest lease taken over from a queue's settings. A shorter one could run out between two extensions.
const LEASE_FLOOR: Interval = Interval::from_secs(1);
/// How long a lease waits for a message. A wait keeps the length it was asked with, so this is also how often the
/// queue's settings are read.
const WAIT: Duration = Duration::from_secs(5);
/// The same on a server, and for a worker that stops once the queue is empty. A stop sits these out: a reply that was
/// dropped on its way would take its messages with it until their leases ran out.
const REMOTE_WAIT: Duration = Duration::from_secs(1);
const REMOTE_WAIT_UNTIL_EMPTY: Duration = Duration::from_millis(100);
/// At a stop, how overdue a lease call may get before it is dropped all the same.
const GRACE: Duration = Duration::from_secs(3);
/// An embedded store takes back what a dropped lease has found, so there a stop need not sit out a wait.
const GRACE_IF_EMBEDDED: Duration = Duration::from_millis(250);

/// Returns once the worker is stopping and no lease call is under way.
pub(super) async fn run(shift: &Shift) {
    let leasing = async {
        shift.stop.run_until_cancelled(read_lease_setting(shift)).await.transpose()?;
        select! {
            done = lease_until_stopped(shift) => done,
            Err(error) = follow_lease_setting(shift) => Err(error),
        }
    };
    if let Err(error) = leasing.await {
        shift.fail(error);
    }
    // Not sooner, or this worker's own waiting lease would take them again.
    shift.desk.lock().release_waiting(0);
    shift.bells.settler.notify_one();
}

async fn lease_until_stopped(shift: &Shift) -> Result<()> {
    loop {
        let room = shift.when(&shift.bells.leaser, |desk| Some((desk.wanted()?, desk.lease, desk.ran_dry)));
        let Some((max, length, ran_dry)) = shift.stop.run_until_cancelled(room).await else { return Ok(()) };
        let (wait, grace) = match shift.queue.erelong.store() {
            _ if !ran_dry => (Duration::ZERO, GRACE),
            Some(_) => (WAIT, GRACE_IF_EMBEDDED),
            None if shift.options.until_empty => (REMOTE_WAIT_UNTIL_EMPTY, REMOTE_WAIT_UNTIL_EMPTY + GRACE),
            None => (REMOTE_WAIT, REMOTE_WAIT + GRACE),
        };
        let asked_at = Instant::now();
        let mut call = pin!(shift.persist(|| shift.queue.lease(max as u32).hold_for(length).wait(wait)));
        let messages = match shift.stop.run_until_cancelled(&mut call).await {
            Some(messages) => messages?,
            None => timeout_at(asked_at + grace, call).await.unwrap_or(Ok(Vec::new()))?,
        };
        admit(shift, messages, max, length)?;
    }
}

fn admit(shift: &Shift, messages: Vec<Message>, asked: usize, length: Interval) -> Result<()> {
    let leased_at = Instant::now();
    let count = messages.len();
    let jobs = messages.into_iter().map(|mut message| {
        Some(Job { token: message.token.take()?, message, lost: CancellationToken::new(), leased_at })
    });
    let jobs: Option<Vec<_>> = jobs.collect();
    let jobs = jobs.ok_or_else(|| Code::UnknownOutcome.because("the store leased a message without a token"))?;

    let mut desk = shift.desk.lock();
    jobs.into_iter().for_each(|job| desk.admit(job, length.into()));
    desk.ran_dry = count < asked;
    if desk.ran_dry {
        desk.pace.shrink_to(count);
        shift.bells.clear.notify_one();
    }
    let needed = count.min(desk.free_places()).div_ceil(shift.options.batch_size);
    drop(desk);
    (0..needed).for_each(|_| shift.bells.runners.notify_one());
    shift.bells.keeper.notify_one();
    Ok(())
}

/// The worker names the length in each call, since a reply gives only its end, by a clock that may not be ours.
async fn read_lease_setting(shift: &Shift) -> Result<()> {
    if shift.options.lease.is_none() {
        match shift.persist(|| shift.queue.info()).await {
            Ok(info) => shift.desk.lock().lease = info.settings.lease.max(LEASE_FLOOR),
            Err(error) if error.code == Code::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn follow_lease_setting(shift: &Shift) -> Result<Infallible> {
    loop {
        sleep(WAIT).await;
        read_lease_setting(shift).await?;
    }
}
