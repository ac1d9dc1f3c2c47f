//! What follows a round that failed. Whatever is safe to repeat is, for a while.

use std::mem;
use std::time::{Duration, Instant};

use super::Writer;
use super::round::Hand;
use crate::intake::InLine;
use crate::postgres::fault::Fault;
use crate::postgres::job::{Handover, Job};

/// How long a call waits for a database that fails, and for an application's transaction that is in its way.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(3);
const CONTENTION_PATIENCE: Duration = Duration::from_secs(10);
/// A contended round holds its queues for 10 ms, so this leaves most of the time to others.
const APART_PAUSE: Duration = Duration::from_millis(50);
/// How long a database that was full is taken to stay so.
const FULL_PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MAX: Duration = Duration::from_millis(250);

impl Writer<'_> {
    pub(super) fn succeed(&mut self, hand: Hand) {
        if mem::take(&mut self.failures) > 1 {
            tracing::info!("PostgreSQL takes writes again");
        }
        hand.deferred.into_iter().rev().for_each(|job| self.backlog.push_front(job));
        for job in hand.blocked {
            self.apart_at = Instant::now() + if job.troubled_since.is_some() { APART_PAUSE } else { Duration::ZERO };
            let fault = Fault::Contended("a message has arrived with that key".into());
            self.try_again(job, &fault, true);
        }
    }

    pub(super) fn recover(&mut self, hand: Hand, fault: Fault, was_apart: bool) -> Result<(), Fault> {
        let (is_contended, is_unknown) = (matches!(fault, Fault::Contended(_)), matches!(fault, Fault::Unknown(_)));
        let has_suspect = hand.applied.iter().any(|(job, _)| job.may_be_contended);
        let untouched = hand.waiting.into_iter().chain(hand.deferred).chain(hand.blocked).map(|job| (job, false));
        let applied = hand.applied.into_iter().map(|(job, applied)| (job, applied.is_ok()));
        for (mut job, was_applied) in applied.chain(untouched).rev() {
            // Leases whose reply was lost simply run out, and a chore is whatever is still due.
            if is_unknown && was_applied && job.leased_queue().is_none() && job.chore().is_none() {
                job.has_begun = true;
                if !job.request.is_idempotent() {
                    self.refuse(*job, &fault);
                    continue;
                }
            }
            match is_contended && has_suspect {
                true if was_applied && job.may_be_contended => self.try_again(job, &fault, true),
                true => self.backlog.push_front(job),
                false => self.try_again(job, &fault, false),
            }
        }
        self.errands.extend(self.readers.iter().flat_map(|(names, _)| names).cloned());

        if matches!(fault, Fault::Full(_)) {
            self.full_until = Instant::now() + FULL_PAUSE;
        }
        match fault {
            Fault::Fatal(_) => return Err(fault),
            Fault::Contended(_) if was_apart => self.apart_at = Instant::now() + APART_PAUSE,
            Fault::Contended(_) if has_suspect => {}
            Fault::Contended(_) => self.retry_at = Instant::now() + Duration::from_millis(1),
            Fault::Failed(_) | Fault::Full(_) | Fault::Unknown(_) => {
                self.site.drop_writer_connection();
                // The first retry is at once, since a connection may have died while it was idle.
                self.retry_at = Instant::now() + (Duration::from_millis(10) * self.failures).min(RETRY_PAUSE_MAX);
                self.failures = self.failures.saturating_add(1);
                if self.failures == 2 {
                    tracing::warn!(cause = %fault, "PostgreSQL takes no writes; trying again");
                }
                if self.failures > 1 {
                    self.readers.clear();
                    self.errands.clear();
                    self.expire_unplanned(&fault);
                }
            }
        }
        Ok(())
    }

    /// In an outage, the jobs that no round has got to must not wait for ever either.
    fn expire_unplanned(&mut self, fault: &Fault) {
        mem::take(&mut self.backlog).into_iter().rev().for_each(|job| self.try_again(job, fault, false));
        mem::take(&mut self.apart).into_iter().for_each(|job| self.try_again(job, fault, true));
    }

    fn try_again(&mut self, mut job: Box<Job>, fault: &Fault, is_apart: bool) {
        let patience = if matches!(fault, Fault::Contended(_)) { CONTENTION_PATIENCE } else { OUTAGE_PATIENCE };
        let has_waited = job.troubled_since.is_some_and(|since| self.is_closing || since.elapsed() > patience);
        job.troubled_since.get_or_insert_with(Instant::now);
        if has_waited || matches!(fault, Fault::Fatal(_)) {
            self.refuse(*job, fault);
        } else if is_apart {
            self.apart.push_back(job);
        } else {
            self.backlog.push_front(job);
        }
    }

    fn refuse(&mut self, job: Job, fault: &Fault) {
        job.chore().inspect(|chore| _ = self.chores.remove(chore));
        let fault = match fault {
            _ if job.has_begun => Fault::Unknown(fault.to_string()),
            Fault::Unknown(cause) if job.leased_queue().is_none() => Fault::Failed(cause.clone()),
            other => other.clone(),
        };
        job.answer(Err(fault.into()), Handover::default());
    }

    /// For a store that must stop.
    pub(super) fn refuse_all(&mut self, fault: &Fault) {
        self.held.drain(..).for_each(|(job, reply)| job.answer(Ok(reply), Handover::default()));
        let jobs = mem::take(&mut self.backlog).into_iter().chain(mem::take(&mut self.apart));
        jobs.chain(self.watch.waiters.take_all()).for_each(|job| self.refuse(*job, fault));
    }
}
