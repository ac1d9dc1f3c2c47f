//! What follows a commit: answers, waits, and the chores that it left due.

use std::mem;
use std::time::Instant;

use erelong_core::rules::Applied;
use erelong_core::{Caller, Chore, Code, Command, Interval, Name, Reply, Time};
use foldhash::HashMap;

use super::Writer;
use super::round::Round;
use super::watch::Sight;
use crate::intake::InLine;
use crate::postgres::duties::TIMELINES;
use crate::postgres::job::{Handover, Job};
use crate::postgres::scope::{Locks, Scope};
use crate::postgres::tables::{Cell, Mode};

const TIMEOUT_QUEUES_MAX: usize = 8;
/// How soon a lease tries again that found nothing though a timer was due, as one for an expiry may be.
const OVERDUE_PAUSE: Interval = Interval::from_millis(100);

impl Writer<'_> {
    pub(super) async fn answer(&mut self, mut round: Round<'_>, locks: &Locks, started: Instant) {
        let (now, is_manual) = (round.moment.now, round.moment.is_manual);
        let (mut reopenings, mut done_chores) = (HashMap::<Name, Option<Option<Time>>>::default(), Vec::new());
        // Every body is at hand, and the transaction is over.
        round.tables.mode = Mode { gathers: true, ..Mode::default() };
        for (mut job, applied) in mem::take(&mut round.hand.applied) {
            job.troubled_since = None;
            if let Some(chore) = job.chore() {
                self.chores.remove(&chore);
                match applied {
                    Ok(_) => done_chores.push(chore),
                    Err(cause) => tracing::error!(%cause, ?chore, "upkeep failed"),
                }
                continue;
            }
            match (applied, job.leased_queue().cloned()) {
                (Ok(Applied::Again(progress)), queue) => {
                    // The early steps of a lease are only upkeep.
                    (job.progress, job.has_begun, job.share) = (Some(progress), queue.is_none(), None);
                    self.backlog.push_back(job);
                }
                (Ok(Applied::Leased(leases)), Some(queue)) if leases.rows().is_empty() => {
                    (job.share, job.progress) = (None, None);
                    self.watch.waiters.park(&queue, job.wait_until.unwrap_or(started), job);
                    reopenings.insert(queue, leases.limit().map(|limit| limit.reopens_at));
                }
                (Ok(Applied::Leased(leases)), _) => {
                    let leased = leases.deliver(&mut round.tables).await.map(Reply::from);
                    let gone = |_| Code::UnknownOutcome.because("a message was purged as it was leased; ask again");
                    job.answer(leased.map_err(gone), Handover(Some((leases, self.site.shared.mail.clone()))));
                }
                (Ok(Applied::Done(reply)), _) => {
                    self.learn_from(&job);
                    self.held.push((job, reply));
                }
                (Err(refusal), _) => job.answer(Err(refusal), Handover::default()),
            }
        }

        let draft = round.tables.draft;
        for name in &locks.queues {
            let tally = draft.stock_named(name).map(|stock| &stock.tally);
            let leasable_at = tally.and_then(|tally| tally.leasable_at());
            let wake_at = match reopenings.get(name) {
                Some(Some(reopens_at)) => *reopens_at,
                Some(None) => leasable_at.map(|time| if time <= now { now + OVERDUE_PAUSE } else { time }),
                None => leasable_at,
            };
            self.watch.note(name, Sight { stamp: tally.map(|tally| tally.stamp), wake_at });
        }
        self.backlog.extend(self.watch.observe(round.moment, started));
        if draft.has_new_due() || round.has_moved_clock {
            self.site.shared.pulse.send_replace(());
        }

        // On the real clock the leader starts chores, once a second, and whoever starts one sees it through.
        for (&id, stock) in &draft.stocks {
            if stock.needs_upkeep(now) && (is_manual || done_chores.contains(&Chore::Queue(id))) {
                self.add_chore(Chore::Queue(id), Some(stock.queue.name.clone()));
            }
        }
        for (family, chore) in TIMELINES {
            let is_in_family = |cell: &Cell| matches!(cell, Cell::Record(key) if key[0] == family as u8);
            let may_have_more = done_chores.contains(&chore) && draft.written.keys().any(is_in_family);
            if may_have_more || draft.first_written(family).is_some_and(|due| due <= now) {
                self.add_chore(chore, None);
            }
        }
        self.needs_survey |= round.has_moved_clock;
        self.cache = draft.into_cache();
        self.release_held();
    }

    fn learn_from(&mut self, job: &Job) {
        if let Caller::Creator(_) = job.request.caller() {
            for scope in job.scopes.iter().filter(|scope| matches!(scope, Scope::Queue(_))) {
                if !self.timeout_queues.contains(scope) {
                    self.timeout_queues.truncate(TIMEOUT_QUEUES_MAX - 1);
                    self.timeout_queues.push_front(scope.clone());
                }
            }
        }
    }

    /// Answers those who wait for nothing more.
    pub(super) fn release_held(&mut self) {
        let is_chore = |job: &Job| matches!(job.request.command(), Command::Upkeep(_));
        let is_settling = self.watch.moment.is_manual
            && self.failures == 0
            && (self.needs_survey || self.backlog.iter().any(|job| is_chore(job)));
        if is_settling {
            return;
        }
        self.held.drain(..).for_each(|(job, reply)| job.answer(Ok(reply), Handover::default()));
        let is_served = |(names, _): &mut (Vec<Name>, _)| !names.iter().any(|name| self.errands.contains(name));
        self.readers.extract_if(.., is_served).for_each(|(_, reader)| _ = reader.send(()));
    }
}
