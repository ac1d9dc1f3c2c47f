//! The one thread that writes. Each round applies whatever is waiting, syncs once, and only then answers.

use std::collections::VecDeque;
use std::fmt::Display;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use erelong_core::rules::{Applied, Leases};
use erelong_core::{Code, Command, Leased, Name, QueueId, Reply, Result};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Shared;
use super::disk::{Disk, DiskError, Tended};
use super::head_start::HeadStart;
use super::job::{Answer, Handover, Job};
use super::machine::Machine;
use super::quorum::{Quorum, Standing, Verdict};
use super::view::View;
use crate::intake::waiters::{Waiters, Waiting};
use crate::intake::{InLine, Lineup, Passing, ROUND_BYTES_MAX};
use crate::telemetry::Commit;

/// A round takes no more jobs once it has run this long, so that replies stay prompt.
const ROUND_TIME_MAX: Duration = Duration::from_millis(4);
/// How often the writer looks whether the disk takes heavy jobs again.
const FLUSH_POLL: Duration = Duration::from_micros(500);
/// Chores get this much of a round, or as much as the jobs before them took, so that they keep up under any load.
const CHORE_TIME_MIN: Duration = Duration::from_micros(500);
/// Rounds that a log has made durable share one commit, within these bounds and unless somebody needs the rows.
const PUT_OFF_TIME_MAX: Duration = Duration::from_millis(25);
const PUT_OFF_BYTES_MAX: usize = 1 << 20;
pub(crate) const TEND_EVERY: Duration = Duration::from_secs(1);

/// Why the writer left its rounds.
pub(crate) enum Exit {
    Closed,
    /// It no longer leads. Its machine may hold a round that was never agreed, and is dropped.
    Deposed,
    Reopen,
}

/// The jobs in hand, which outlast a reopening of the disk.
pub(crate) struct Writer {
    shared: Arc<Shared>,
    /// Not yet applied, or with more steps to take.
    backlog: VecDeque<Job>,
    passing: Passing,
    waiters: Waiters<Job, Instant>,
    /// Applied, and waiting for the sync.
    applied: Vec<(Job, Result<Outcome>)>,
    /// Moves of the manual clock, which are answered once all that fell due has taken effect.
    clock_moves: Vec<(Job, Reply)>,
    refreshes: Vec<oneshot::Sender<()>>,
    head_start: HeadStart,
    /// Set while rounds are logged but not committed.
    commit_by: Option<Instant>,
    /// Whether this round has applied a job, whose answer rests on the writer still leading.
    has_served: bool,
    closing: bool,
}

enum Outcome {
    Reply(Reply),
    Leases(Leases),
}

impl Writer {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            backlog: VecDeque::new(),
            passing: Passing::default(),
            waiters: Waiters::default(),
            applied: Vec::new(),
            clock_moves: Vec::new(),
            refreshes: Vec::new(),
            head_start: HeadStart::default(),
            commit_by: None,
            has_served: false,
            closing: false,
        }
    }

    pub fn run(&mut self, disk: &mut Disk, mut machine: Machine, quorum: &mut impl Quorum) -> Result<Exit, DiskError> {
        let mut next_tend = Instant::now() + TEND_EVERY;
        let mut chore_time = CHORE_TIME_MIN;
        let mut wake_at = Instant::now();
        loop {
            let mail = self.shared.inbox.collect(wake_at);
            self.backlog.extend(mail.jobs);
            self.refreshes.extend(mail.refreshes);
            self.closing = mail.closed;
            mail.failure.map_or(Ok(()), Err)?;

            let round_started = Instant::now();
            let awaited = machine.next_due().filter(|_| !self.waiters.is_empty());
            machine.tick(self.head_start.round_time(&self.shared.clock, machine.read_clock(), awaited))?;
            if !self.refreshes.is_empty() {
                machine.hurry();
            }
            machine.do_chores(chore_time)?;
            let started = Instant::now();
            self.serve_waiters(disk, &mut machine)?;
            let lineup = self.work_off_backlog(disk, &mut machine, started)?;
            self.serve_waiters(disk, &mut machine)?;
            let (applied_at, has_written) = (Instant::now(), machine.round_bytes() > 0 && self.commit_by.is_none());
            chore_time = (applied_at - started).max(CHORE_TIME_MIN);
            let verdict = self.agree(&mut machine, quorum);
            if matches!(verdict, Verdict::Rejected | Verdict::Unknown) {
                return Ok(Exit::Deposed);
            }
            let view = if self.can_put_off_commit(&mut machine)? { Ok(None) } else { machine.commit(disk).map(Some) };
            if verdict == Verdict::Logged || (has_written && view.is_ok()) {
                self.report(&mut machine, round_started, applied_at);
            }
            self.passing.note_round(lineup.is_light, round_started.elapsed());
            self.head_start.sit_out(&self.shared.clock, round_started.elapsed());
            if let Some(view) = view? {
                self.answer(view, !machine.has_chores());
            }
            self.end_expired_waits();

            let is_idle = self.backlog.is_empty() && self.clock_moves.is_empty();
            match quorum.after_round(self.commit_by.is_none()) {
                Standing::Deposed => return Ok(Exit::Deposed),
                Standing::Resigning if is_idle => return Ok(Exit::Deposed),
                _ if self.closing && is_idle => return Ok(Exit::Closed),
                _ => {}
            }
            let now = Instant::now();
            if now >= next_tend {
                next_tend = now + TEND_EVERY;
                self.waiters.drop_abandoned();
                if disk.tend()? == Tended::WantsReopen {
                    return Ok(Exit::Reopen);
                }
            }
            let ahead =
                if self.waiters.is_empty() { Duration::ZERO } else { self.head_start.length(&self.shared.clock) };
            let next_chore = machine.time_to_next_chore().map(|wait| now + wait.saturating_sub(ahead).min(TEND_EVERY));
            let is_held_up = lineup.is_light && lineup.passers == 0 && disk.is_behind();
            let more_work = (!self.backlog.is_empty()).then_some(if is_held_up { now + FLUSH_POLL } else { now });
            wake_at = [next_chore, more_work, self.commit_by, self.waiters.next_deadline()]
                .into_iter()
                .flatten()
                .fold(next_tend, Instant::min);
        }
    }

    /// Gives each job that was waiting at the start at most one step.
    fn work_off_backlog(
        &mut self,
        disk: &mut Disk,
        machine: &mut Machine,
        started: Instant,
    ) -> Result<Lineup, DiskError> {
        let served = self.applied.iter().filter_map(|(job, _)| job.leased_queue());
        let lineup = self.passing.line_up(&mut self.backlog, served, disk.is_behind());
        let count = if lineup.is_light { lineup.passers } else { self.backlog.len() };
        for place in 0..count {
            let Some(job) = self.backlog.pop_front() else { break };
            self.step(disk, machine, job)?;
            if place >= lineup.passers
                && (machine.round_bytes() > ROUND_BYTES_MAX || started.elapsed() > ROUND_TIME_MAX)
            {
                break;
            }
        }
        Ok(lineup)
    }

    /// Leases what fell due or became ready in this round to those who wait for it, so that both share one sync.
    fn serve_waiters(&mut self, disk: &mut Disk, machine: &mut Machine) -> Result<(), DiskError> {
        for id in machine.take_stirred_queues() {
            let Some(queue) = machine.draft().queue(id).map(|(queue, _)| &queue.name) else { continue };
            if self.waiters.has(queue) {
                self.serve_queue(disk, machine, id, &queue.clone())?;
            }
        }
        Ok(())
    }

    fn serve_queue(
        &mut self,
        disk: &mut Disk,
        machine: &mut Machine,
        id: QueueId,
        queue: &Name,
    ) -> Result<(), DiskError> {
        while machine.is_leasable(id)
            && let Some(job) = self.waiters.take_first(queue)
        {
            let (unfinished, waiting) = (self.backlog.len(), self.waiters.len());
            self.step(disk, machine, job)?;
            // If the lease must wait for a limit or for upkeep, the next would have to as well.
            if self.waiters.len() > waiting {
                return Ok(());
            } else if self.backlog.len() > unfinished {
                break;
            }
        }
        if self.waiters.has(queue) {
            machine.await_message(queue, None);
        }
        Ok(())
    }

    fn step(&mut self, disk: &mut Disk, machine: &mut Machine, mut job: Job) -> Result<(), DiskError> {
        job.share = None;
        if job.is_abandoned() {
            return Ok(());
        }
        self.has_served = true;
        let new_bytes = job.request.command().new_bytes() as u64;
        let has_room = new_bytes == 0 || self.shared.take_room(disk, new_bytes);
        let applied = machine.apply(&job.request, job.progress.take(), has_room)?;
        if applied.is_ok() && job.request.command().may_revoke() {
            self.retry_waiters();
        }
        match (applied, job.request.command()) {
            (Ok(Applied::Again(progress)), _) => {
                job.progress = Some(progress);
                // The early steps of a lease are only upkeep.
                job.has_begun = job.wait_until.is_none();
                self.backlog.push_back(job);
            }
            (Ok(Applied::Leased(leases)), Command::Lease { queue, .. }) if leases.rows().is_empty() => {
                machine.await_message(queue, leases.limit());
                let deadline = job.wait_until.unwrap_or_else(Instant::now);
                self.waiters.park(&queue.clone(), deadline, job);
            }
            (Ok(Applied::Leased(leases)), _) => self.applied.push((job, Ok(Outcome::Leases(leases)))),
            (Ok(Applied::Done(reply)), Command::MoveClock(_)) => self.clock_moves.push((job, reply)),
            (Ok(Applied::Done(reply)), _) => self.applied.push((job, Ok(Outcome::Reply(reply)))),
            (Err(error), _) => self.applied.push((job, Err(error))),
        }
        Ok(())
    }

    /// Puts the round to the quorum, and answers the jobs that need nothing more.
    fn agree(&mut self, machine: &mut Machine, quorum: &mut impl Quorum) -> Verdict {
        let verdict = quorum.agree(machine, mem::take(&mut self.has_served));
        match verdict {
            Verdict::Commit => return verdict,
            Verdict::Logged if self.head_start.is_ahead() => return verdict,
            Verdict::Logged => {
                self.commit_by.get_or_insert_with(|| Instant::now() + PUT_OFF_TIME_MAX);
                self.shared.is_behind.store(true, Ordering::SeqCst);
                // A lease needs the commit's snapshot for its bodies. No other answer has to wait for it.
                for (job, outcome) in mem::take(&mut self.applied) {
                    match outcome {
                        Ok(Outcome::Reply(reply)) => job.answer(Ok(Answer::Reply(reply))),
                        Err(refusal) => job.answer(Err(refusal)),
                        leases => self.applied.push((job, leases)),
                    }
                }
                return verdict;
            }
            Verdict::Rejected => self.backlog.extend(self.applied.drain(..).map(|(job, _)| job)),
            Verdict::Unknown => {}
        }
        self.give_up_round(&"the leader lost its quorum");
        verdict
    }

    fn can_put_off_commit(&self, machine: &mut Machine) -> Result<bool, DiskError> {
        Ok(self.commit_by.is_some_and(|deadline| Instant::now() < deadline)
            && self.applied.is_empty()
            && self.clock_moves.is_empty()
            && self.refreshes.is_empty()
            && !self.head_start.is_ahead()
            && machine.round_bytes() < PUT_OFF_BYTES_MAX
            && !machine.plan_ahead()?)
    }

    /// Tells observers of a round that is durable. Readers cannot see it yet, so no count lags behind them.
    fn report(&self, machine: &mut Machine, started: Instant, applied_at: Instant) {
        let (now, activity) = (Instant::now(), machine.activity());
        self.shared.observers.tell(Commit { activity, took: now - started, sync_took: now - applied_at });
        activity.clear();
    }

    /// Refusals and empty leases wait for the sync too, since they may rest on writes of the same round.
    /// The store `is_settled` if no chore is due.
    fn answer(&mut self, view: View, is_settled: bool) {
        let loan = self.shared.loans.lend(view.snapshot.clone());
        self.shared.publish(view);
        self.commit_by = None;

        if is_settled {
            self.applied.extend(self.clock_moves.drain(..).map(|(job, reply)| (job, Ok(Outcome::Reply(reply)))));
        }
        for (job, outcome) in self.applied.drain(..) {
            job.answer(outcome.map(|outcome| match outcome {
                Outcome::Reply(reply) => Answer::Reply(reply),
                Outcome::Leases(leases) => {
                    Answer::Leases(Handover { leases, return_to: Some(Arc::clone(&self.shared.inbox)) }, loan.clone())
                }
            }));
        }
        // On the system clock a reader need not sit out a long chore: it was just as late a moment ago.
        if is_settled || !self.shared.clock.jumps() {
            self.refreshes.drain(..).for_each(|reader| _ = reader.send(()));
        }
    }

    fn end_expired_waits(&mut self) {
        let now = Instant::now();
        while let Some(job) = self.waiters.take_ended(now, self.closing) {
            job.answer(Ok(Answer::Reply(Leased::default().into())));
        }
    }

    /// Answers the jobs of a round that may or may not have reached the disk.
    pub fn give_up_round(&mut self, cause: &dyn Display) {
        let unknown = Code::UnknownOutcome
            .because(format!("the write may or may not be stored ({cause}); repeat it with the same idempotency key"));
        self.commit_by = None;
        let (started, untouched) = mem::take(&mut self.backlog).into_iter().partition(|job| job.has_begun);
        self.backlog = untouched;
        let applied = self.applied.drain(..).map(|(job, _)| job);
        for job in applied.chain(self.clock_moves.drain(..).map(|(job, _)| job)).chain::<VecDeque<_>>(started) {
            job.answer(Err(unknown.clone()));
        }
    }

    /// Has the waiting leases try again, after the tables were loaded anew or a right was taken away.
    pub fn retry_waiters(&mut self) {
        self.backlog.extend(self.waiters.take_all());
    }

    /// Gives back every job in hand, and those that have come by `deadline` or the first mail before it.
    pub fn stand_by(&mut self, deadline: Instant) -> Result<(), DiskError> {
        self.give_up_round(&"the leader changed");
        self.retry_waiters();
        self.backlog.drain(..).for_each(|job| job.answer(Ok(Answer::Returned)));
        self.refreshes.clear();
        let mail = self.shared.inbox.collect(deadline);
        mail.jobs.into_iter().for_each(|job| job.answer(Ok(Answer::Returned)));
        mail.failure.map_or(Ok(()), Err)
    }
}
