//! One transaction: lock, read the clock, apply many commands in memory, then write and commit.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::mem;

use erelong_core::rules::{self, Applied, Leases, Stamp};
use erelong_core::{Caller, Code, Command, Name, Result};

use super::plan::from_anywhere;
use crate::intake::waiters::{Waiters, Waiting};
use crate::intake::{InLine, LIGHT_BYTES_MAX, ROUND_BYTES_MAX};
use crate::postgres::call::Call;
use crate::postgres::connection::Connection;
use crate::postgres::fault::Fault;
use crate::postgres::job::Job;
use crate::postgres::schema::Moment;
use crate::postgres::scope::{Locks, Scope};
use crate::postgres::site::Site;
use crate::postgres::tables::{Cache, Draft, Halt, Mode, SqlTables, chunks_for, read_queues};

/// Commands that still miss rows after this many shared round trips fetch their own, so none is run over and over.
const GATHERINGS_MAX: usize = 4;
/// A command that needs more locks this often gets them all.
const SURPRISES_MAX: u32 = 4;

/// The jobs of a round. They stay here whatever becomes of it.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a job is large, and moves from list to list")]
pub(super) struct Hand {
    /// Whether the round is for light calls alone.
    pub is_light: bool,
    pub waiting: VecDeque<Box<Job>>,
    pub applied: Vec<(Box<Job>, Result<Applied>)>,
    /// For the next round.
    pub deferred: Vec<Box<Job>>,
    /// For a round of their own, after a pause.
    pub blocked: Vec<Box<Job>>,
}

pub(super) struct Round<'a> {
    pub tables: SqlTables<'a>,
    pub moment: Moment,
    pub hand: &'a mut Hand,
    locks: &'a Locks,
    /// The queues with a replacement that is yet to be absorbed. It may postpone a message, so their leases wait.
    pub replacing: Vec<Name>,
    /// Whether this process leads. It is read only for the engine's own commands.
    leads: bool,
    pub has_moved_clock: bool,
    /// Whether the database was full a moment ago.
    pub is_full: bool,
    /// A keyed hash with a secret random key, which turns a counter into seeds that cannot be guessed.
    seeds: RandomState,
    commands: u64,
}

fn needs_lead(job: &Job) -> bool {
    matches!(job.request.caller(), Caller::Journal | Caller::Sweep | Caller::Creator(_))
}

/// Roughly how much the round must read to hand them over.
fn bytes_of(leases: &Leases) -> usize {
    leases.rows().iter().map(|row| row.state.weight.guessed_bytes()).sum()
}

impl<'a> Round<'a> {
    pub async fn open(
        site: &Site,
        connection: &'a Connection,
        locks: &'a Locks,
        cache: Cache,
        hand: &'a mut Hand,
    ) -> Result<Self, Fault> {
        // Each statement after the locks has a snapshot of its own, and so sees what their last holder wrote.
        let mut calls = vec![Call::statement("begin isolation level read committed"), locks.call(), Moment::call()];
        calls.extend((!locks.queues.is_empty()).then(|| read_queues(&locks.queues)));
        let asks_lead = hand.waiting.iter().any(|job| needs_lead(job));
        calls.extend(asks_lead.then(|| Call::statement("select holder from erelong.leader")));
        let results = connection.all(&calls).await?;

        let moment = Moment::read(&results[2], &site.store_id)?;
        let mut draft = Draft::new(cache, moment.access);
        draft.take_in_queues(&locks.queues, results.get(3).map_or(&[], Vec::as_slice))?;
        let holder = results.last().filter(|_| asks_lead).and_then(|rows| rows.first()?.get::<_, Option<i64>>(0));
        let (tables, leads) = (SqlTables::new(connection, draft, Some(locks)), holder == Some(site.candidate));
        let (replacing, seeds) = (Vec::new(), RandomState::new());
        Ok(Self {
            tables,
            moment,
            hand,
            locks,
            replacing,
            leads,
            has_moved_clock: false,
            is_full: false,
            seeds,
            commands: 0,
        })
    }

    pub fn stamp(&mut self) -> Stamp {
        self.commands += 1;
        Stamp { now: self.moment.now, seed: self.seeds.hash_one(self.commands), has_room: true }
    }

    /// Leases come last, so that they find what the other commands sent, and those that have waited come first.
    pub async fn apply(&mut self, waiters: &mut Waiters<Box<Job>>) -> Result<(), Fault> {
        self.apply_waiting(|job| job.leased_queue().is_none()).await?;
        // Leases have bytes of their own, or sends that fill every round would keep them out.
        self.tables.draft.bytes = 0;
        for name in from_anywhere(&self.locks.queues) {
            self.serve(waiters, name).await?;
        }
        self.apply_waiting(|_| true).await
    }

    async fn apply_waiting(&mut self, is_chosen: impl Fn(&Job) -> bool) -> Result<(), Fault> {
        for pass in 0.. {
            let chosen = self.hand.waiting.iter().filter(|job| is_chosen(job)).count();
            if chosen == 0 {
                break;
            }
            self.tables.fetch().await?;
            for _ in 0..self.hand.waiting.len() {
                match self.hand.waiting.pop_front() {
                    Some(job) if is_chosen(&job) => self.step(job, chosen > 1 && pass < GATHERINGS_MAX).await?,
                    other => self.hand.waiting.extend(other),
                }
            }
        }
        Ok(())
    }

    async fn serve(&mut self, waiters: &mut Waiters<Box<Job>>, name: &Name) -> Result<(), Fault> {
        while self
            .tables
            .draft
            .stock_named(name)
            .and_then(|it| it.tally.leasable_at())
            .is_some_and(|at| at <= self.moment.now)
            && self.tables.draft.bytes <= ROUND_BYTES_MAX
            && let Some(job) = waiters.take_first(name)
        {
            let (is_abandoned, applied, deferred) =
                (job.is_abandoned(), self.hand.applied.len(), self.hand.deferred.len());
            self.step(job, false).await?;
            // One that is too heavy for a light round keeps its turn.
            if self.hand.is_light
                && self.hand.deferred.len() > deferred
                && let Some(job) = self.hand.deferred.pop_if(|job| job.surprises == 0)
            {
                waiters.park(name, job.wait_until.expect("a lease has a deadline"), job);
            }
            match self.hand.applied.get(applied) {
                Some((_, Ok(Applied::Leased(leases)))) if !leases.rows().is_empty() => {}
                Some((_, Err(_))) => {}
                // The next would fare no better.
                _ if !is_abandoned => break,
                _ => {}
            }
        }
        Ok(())
    }

    async fn step(&mut self, mut job: Box<Job>, gathers: bool) -> Result<(), Fault> {
        if job.is_abandoned() {
            return Ok(());
        } else if self.tables.draft.bytes > ROUND_BYTES_MAX && !job.is_assured {
            self.hand.deferred.push(job);
            return Ok(());
        } else if needs_lead(&job) && !self.leads {
            let refusal = Code::Unavailable.because("this process no longer leads, and another runs the jobs");
            self.hand.applied.push((job, Err(refusal)));
            return Ok(());
        }
        let command = job.request.command();
        let stamp = Stamp { has_room: !self.is_full || command.new_bytes() == 0, ..self.stamp() };
        let ignores_arrivals = match command {
            Command::Lease { queue, .. } => !self.replacing.contains(queue),
            _ => matches!(command, Command::Settle { .. } | Command::Upkeep(_)),
        };
        self.tables.mode = Mode { gathers, ignores_arrivals, absorbs: None };
        self.tables.draft.activity.begin(stamp.now, command);
        let mut applied = rules::apply(&mut self.tables, stamp, &job.request, job.progress).await;
        let handed = if let Ok(Applied::Leased(leases)) = &applied { bytes_of(leases) } else { 0 };
        // Only now is it known what a lease weighs.
        let halt = self.tables.halt.take().or((self.hand.is_light && handed > LIGHT_BYTES_MAX).then_some(Halt::Later));
        if halt.is_some() {
            applied = Err(Code::Unavailable.because(""));
        }
        let moves_clock = applied.is_ok() && matches!(command, Command::MoveClock(_) | Command::Initialize(_));
        job.may_be_contended = self.end_command(&applied);

        match halt {
            None => {
                self.tables.draft.bytes += handed;
                self.hand.applied.push((job, applied));
            }
            Some(Halt::Missing) => self.hand.waiting.push_back(job),
            Some(Halt::Later) => self.hand.deferred.push(job),
            Some(Halt::Blocked) => self.hand.blocked.push(job),
            Some(Halt::Needs(scope)) => {
                job.surprises += 1;
                job.scopes.push(scope);
                job.scopes.extend((job.surprises == SURPRISES_MAX).then_some(Scope::Whole));
                self.hand.deferred.push(job);
            }
            Some(Halt::Failed(fault)) => {
                self.hand.waiting.push_back(job);
                return Err(fault);
            }
        }
        if moves_clock { self.read_manual_time().await } else { Ok(()) }
    }

    /// Keeps or takes back what a command did, and says whether an application's transaction may be in its way.
    pub fn end_command(&mut self, applied: &Result<Applied>) -> bool {
        let draft = &mut self.tables.draft;
        draft.activity.end(applied);
        if applied.is_err() {
            draft.take_back();
        }
        let may_be_contended = draft.may_be_contended();
        draft.keep();
        may_be_contended
    }

    async fn read_manual_time(&mut self) -> Result<(), Fault> {
        self.tables.mode = Mode::default();
        let time = rules::manual_time(&mut self.tables).await.map_err(|error| self.tables.fault(&error))?;
        if let Some(now) = time {
            self.has_moved_clock |= now != self.moment.now || !self.moment.is_manual;
            (self.moment.now, self.moment.is_manual) = (now, true);
        }
        Ok(())
    }

    /// Returns whether anything was written. The bodies of leased messages are read in the same round trip.
    pub async fn commit(&mut self) -> Result<bool, Fault> {
        let (draft, mut wants) = (&mut self.tables.draft, mem::take(&mut self.tables.wants));
        for (job, applied) in &self.hand.applied {
            if let Ok(Applied::Leased(leases)) = applied
                && let Some(stock) = job.leased_queue().and_then(|name| draft.stock_named(name))
            {
                // If a later command has removed one of them, delivering says so.
                wants.add(draft, &chunks_for(draft, stock.queue.id, leases.rows()).unwrap_or_default());
            }
        }
        let mut calls = wants.calls();
        let reads = calls.len();

        let changes_access = draft.changes_access || self.has_moved_clock;
        if changes_access {
            self.moment.access = fastrand::i64(..);
            let manual_time = self.moment.is_manual.then(|| self.moment.now.as_micros());
            calls.push(Call::function("write_access").with(self.moment.access).with(manual_time));
        }
        calls.extend(draft.flush(self.moment.now));
        let has_written = calls.len() > reads;
        let is_acknowledged =
            |(job, applied): &(Box<Job>, _)| job.chore().is_none() && matches!(applied, Ok(Applied::Done(_)));
        if !has_written && self.hand.applied.iter().any(is_acknowledged) {
            calls.push(Call::function("await_standbys"));
        }
        if changes_access || draft.has_new_due() || draft.stocks.values().any(|stock| stock.may_wake_others()) {
            calls.push(Call::function("ring"));
        }
        let results = self.tables.connection.commit(calls).await?;
        wants.deliver(&results[..reads], &mut self.tables.draft)?;
        Ok(has_written)
    }
}
