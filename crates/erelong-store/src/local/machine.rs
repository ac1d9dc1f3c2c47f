//! The rules running on the writer's tables, with their clock, seeds and chores.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use erelong_core::rules::{self, Applied, Limit, Progress, Stamp};
use erelong_core::tables::Family;
use erelong_core::{Caller, Chore, Command, Interval, Name, QueueId, Request, Result, Time};
use tokio::time::Instant;

use super::agenda::Agenda;
use super::disk::{Disk, DiskError};
use super::format::transcript::Transcript;
use super::tables::{Draft, LocalTables, run};
use super::view::View;
use crate::Clock;
use crate::telemetry::Activity;

/// On the system clock, chores that nobody waits for are put off to the next multiple of this, so that one change
/// to a page serves many messages.
const PATIENT_TICK: Interval = Interval::from_secs(1);

pub(crate) struct Machine {
    tables: LocalTables<Draft>,
    agenda: Agenda,
    /// When the chores that are put off are really due.
    put_off: Agenda,
    /// When the leases that wait on each queue should try again.
    wakeups: Agenda,
    clock: Clock,
    manual_time: Option<Time>,
    /// The time of the running round.
    now: Time,
    /// A keyed hash with a secret random key, which turns a counter into seeds that cannot be guessed.
    seeds: RandomState,
    commands: u64,
    /// When the first saga is due, as of the last commit.
    first_due: Option<Time>,
    /// The steps that changed something in this round, if replicas must repeat them.
    pub transcript: Option<Transcript>,
}

impl Machine {
    pub fn load(disk: &Disk, clock: Clock) -> Result<Self, DiskError> {
        let now = clock.outside_time();
        let mut machine = Self {
            tables: LocalTables::new(Draft::load(disk)?),
            agenda: Agenda::default(),
            put_off: Agenda::default(),
            wakeups: Agenda::default(),
            clock,
            manual_time: None,
            now,
            seeds: RandomState::new(),
            commands: 0,
            first_due: None,
            transcript: None,
        };
        machine.read_manual_time()?;
        machine.plan_queues(machine.draft().queue_ids().collect())?;
        Ok(machine)
    }

    /// Sets up a new store, or checks that an old one suits the clock and is sound.
    pub fn initialize(&mut self) -> Result<(), DiskError> {
        let fatal = |cause: erelong_core::Error| DiskError::Fatal(cause.detail);
        let request = Request::new(Caller::Owner, Command::Initialize(self.clock.kind()), None).map_err(fatal)?;
        self.apply(&request, None, true)?.map(drop).map_err(fatal)
    }

    /// Roughly how much the round will write, to the disk or to the log.
    pub fn round_bytes(&self) -> usize {
        self.draft().size().max(self.transcript.as_ref().map_or(0, Transcript::size))
    }

    pub(super) fn draft(&self) -> &Draft {
        &self.tables.source
    }

    /// What the round's commands have done.
    pub fn activity(&mut self) -> &mut Activity {
        &mut self.tables.source.activity
    }

    pub fn read_clock(&self) -> Time {
        self.manual_time.unwrap_or_else(|| self.clock.outside_time())
    }

    /// Sets the time of a new round.
    pub fn tick(&mut self, now: Time) -> Result<(), DiskError> {
        if now < std::mem::replace(&mut self.now, now) {
            self.plan_queues(self.draft().queue_ids().collect())?;
            let awaited: Vec<_> = self.wakeups.due(Time::MAX).collect();
            awaited.into_iter().for_each(|queue| self.wakeups.set(queue, Some(now)));
        }
        Ok(())
    }

    /// Notes when a lease that now waits on `queue`, perhaps because of a `limit`, should try again.
    pub fn await_message(&mut self, queue: &Name, limit: Option<Limit>) {
        if let Some(id) = self.draft().queue_id(queue) {
            let time = limit.map_or_else(|| self.draft().leasable_at(id), |limit| limit.reopens_at);
            self.wakeups.set(Chore::Queue(id), time);
        }
    }

    /// Whether a lease on `queue` would find a message or have work to do, limits aside.
    pub fn is_leasable(&self, queue: QueueId) -> bool {
        self.draft().leasable_at(queue).is_some_and(|time| time <= self.now)
    }

    /// The queues on which a waiting lease may fare better than when it last tried.
    pub fn take_stirred_queues(&mut self) -> Vec<QueueId> {
        let mut queues: Vec<_> = self.draft().changed_queues().collect();
        for chore in self.wakeups.due(self.now).collect::<Vec<_>>() {
            self.wakeups.set(chore, None);
            if let Chore::Queue(id) = chore {
                queues.push(id);
            }
        }
        queues
    }

    fn read_manual_time(&mut self) -> Result<(), DiskError> {
        self.manual_time = run(rules::manual_time(&mut self.tables)).map_err(|error| DiskError::Fatal(error.detail))?;
        self.tick(self.manual_time.unwrap_or(self.now))
    }

    /// Applies one step of a request. The outer error stops the store, and the inner one is the caller's.
    pub fn apply(
        &mut self,
        request: &Request,
        progress: Option<Progress>,
        has_room: bool,
    ) -> Result<Result<Applied>, DiskError> {
        self.commands += 1;
        let stamp = Stamp { now: self.now, seed: self.seeds.hash_one(self.commands), has_room };
        self.apply_stamped(request, progress, stamp)
    }

    /// Repeats the steps that a leader took in one round.
    #[cfg(feature = "cluster")]
    pub fn replay(&mut self, round: &bytes::Bytes) -> Result<(), DiskError> {
        for step in Transcript::read(round)? {
            let (request, progress, stamp) = step?;
            // A leader records only what succeeded, so a refusal means that this replica's rows are not the leader's.
            self.apply_stamped(&request, progress, stamp)?.map_err(|refusal| {
                DiskError::Fatal(format!("this node has diverged from the leader, and must be replaced: {refusal}"))
            })?;
        }
        // The leader has counted it.
        self.activity().clear();
        Ok(())
    }

    /// Adds to the round a row that says how far in the log these rows are.
    #[cfg(feature = "cluster")]
    pub fn set_log_place(&mut self, place: Vec<u8>) {
        self.tables.source.set_log_place(place);
    }

    #[cfg(feature = "cluster")]
    pub fn last_commit(&self) -> super::disk::Snapshot {
        self.draft().snapshot().clone()
    }

    fn apply_stamped(
        &mut self,
        request: &Request,
        progress: Option<Progress>,
        stamp: Stamp,
    ) -> Result<Result<Applied>, DiskError> {
        self.activity().begin(stamp.now, request.command());
        let applied = run(rules::apply(&mut self.tables, stamp, request, progress));
        self.activity().end(&applied);
        if let Some(failure) = self.tables.failure.take() {
            return Err(failure);
        }
        if applied.is_ok() {
            if let Some(transcript) = &mut self.transcript
                && self.tables.source.is_changed_by_command()
            {
                transcript.record(request, progress, stamp);
            }
            self.tables.source.keep();
        } else {
            self.tables.source.take_back();
        }
        if matches!(request.command(), Command::MoveClock(_) | Command::Initialize(_)) {
            self.read_manual_time()?;
        }
        Ok(applied)
    }

    /// Takes steps of the chores that are due, in turn, until none is or `budget` is spent.
    pub fn do_chores(&mut self, budget: Duration) -> Result<(), DiskError> {
        const TURN: usize = 64;
        let started = Instant::now();
        while self.has_chores() {
            for chore in self.agenda.due(self.now).take(TURN).collect::<Vec<_>>() {
                let request = Request::new(Caller::Upkeep, Command::Upkeep(chore), None);
                if let Err(error) =
                    request.map_or_else(|error| Ok(Err(error)), |request| self.apply(&request, None, true))?
                {
                    return Err(DiskError::Fatal(format!("upkeep failed: {error}")));
                }
                self.plan(chore)?;
                if started.elapsed() > budget {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn has_chores(&self) -> bool {
        self.agenda.next().is_some_and(|due| due <= self.now)
    }

    /// When the next chore, or the next wake-up of the sweep or of a waiting lease, is due.
    pub fn next_due(&self) -> Option<Time> {
        earlier(earlier(self.agenda.next(), self.wakeups.next()), self.first_due.filter(|&due| due > self.now))
    }

    /// How long until then, if the clock moves by itself.
    pub fn time_to_next_chore(&self) -> Option<Duration> {
        let due = self.next_due()?;
        match self.manual_time {
            Some(now) => (due <= now).then_some(Duration::ZERO),
            None => Some(due.since(self.clock.outside_time()).into()),
        }
    }

    fn plan_queues(&mut self, queues: Vec<QueueId>) -> Result<(), DiskError> {
        queues.into_iter().try_for_each(|queue| self.plan(Chore::Queue(queue)))
    }

    fn plan(&mut self, chore: Chore) -> Result<(), DiskError> {
        let (urgent, patient) = match chore {
            Chore::Receipts => (None, self.tables.source.timeline_start(Family::ReceiptExpiry)?),
            Chore::Blocked => (self.tables.source.timeline_start(Family::Recheck)?, None),
            Chore::FinishedSagas => (None, self.tables.source.timeline_start(Family::SagaRemoval)?),
            Chore::Queue(id) => self.draft().queue(id).map_or((None, None), |(queue, timetable)| {
                match timetable.rewind(self.now) {
                    Some(_) => (Some(self.now), None),
                    // A lease finds due messages itself.
                    None => (None, earlier(timetable.next_change(), timetable.next_removal(queue))),
                }
            }),
        };
        let tick = if self.clock.jumps() { 1 } else { PATIENT_TICK.as_micros() as i64 };
        let put_off = patient.map(|due| Time::from_micros(due.as_micros() + (-due.as_micros()).rem_euclid(tick)));
        // What is overdue counts as due now, so that one long chore takes turns with the others.
        self.agenda.set(chore, earlier(urgent, put_off).map(|due| due.max(self.now)));
        self.put_off.set(chore, patient);
        Ok(())
    }

    /// Stops putting off the chores that are due, since a reader wants exact counts and lists.
    pub fn hurry(&mut self) {
        self.put_off.due(self.now).for_each(|chore| self.agenda.set(chore, Some(self.now)));
    }

    /// Works out what the round has made due, and says whether the sweep has work.
    pub fn plan_ahead(&mut self) -> Result<bool, DiskError> {
        self.plan_queues(self.draft().changed_queues().collect())?;
        [Chore::Receipts, Chore::Blocked, Chore::FinishedSagas].into_iter().try_for_each(|chore| self.plan(chore))?;
        self.first_due = self.tables.source.timeline_start(Family::Due)?;
        Ok(self.first_due.is_some_and(|due| due <= self.now))
    }

    /// Makes the round durable, and returns what readers may now see.
    pub fn commit(&mut self, disk: &mut Disk) -> Result<View, DiskError> {
        self.plan_ahead()?;
        self.tables.source.commit(disk)?;
        let snapshot = self.draft().snapshot().clone();
        Ok(View {
            snapshot,
            manual_time: self.manual_time,
            as_of: self.now,
            next_chore: earlier(self.agenda.next(), self.put_off.next()),
            first_due: self.first_due,
            headroom: disk.headroom(),
        })
    }
}

fn earlier(one: Option<Time>, other: Option<Time>) -> Option<Time> {
    one.into_iter().chain(other).min()
}
