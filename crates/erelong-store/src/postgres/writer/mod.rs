//! The one task in each process that writes. Each round joins all the calls that are waiting into one transaction.

mod answers;
mod arrivals;
mod plan;
mod round;
mod trouble;
mod watch;

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

use erelong_core::{Caller, Chore, Command, Leased, Name, Reply};
use foldhash::HashSet;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep_until;

use self::plan::{Plan, Planner};
use self::round::{Hand, Round};
use self::watch::Watch;
use super::call::Call;
use super::duties::survey;
use super::fault::Fault;
use super::job::{Errand, Handover, Job, Mail};
use super::schema::Moment;
use super::scope::{Locks, Scope};
use super::site::Site;
use super::tables::Cache;

const TEND_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Writer<'a> {
    site: &'a Site,
    cache: Cache,
    /// Not yet applied, or with more steps to take.
    backlog: VecDeque<Box<Job>>,
    planner: Planner,
    /// Jobs that an application's transaction may be in the way of. Each gets a round of its own.
    apart: VecDeque<Box<Job>>,
    apart_at: Instant,
    /// The chores that are in either line.
    chores: HashSet<Chore>,
    /// Queues that need a round though no job may name them: for their arrivals, or for their waiting leases.
    errands: BTreeSet<Name>,
    /// Readers that wait until these queues have had their round.
    readers: Vec<(Vec<Name>, oneshot::Sender<()>)>,
    /// On the manual clock, replies wait until all that fell due has taken effect.
    held: Vec<(Box<Job>, Reply)>,
    needs_survey: bool,
    /// The queues that timeouts last went to, which the next will probably need.
    timeout_queues: VecDeque<Scope>,
    watch: Watch,
    /// How many rounds in a row have failed, and when to try the next.
    failures: u32,
    retry_at: Instant,
    /// Until then new data is refused, so that it does not fail the rounds that leases and settlements share.
    full_until: Instant,
    is_closing: bool,
}

impl<'a> Writer<'a> {
    pub fn new(site: &'a Site, moment: Moment) -> Self {
        Self {
            site,
            cache: Cache::default(),
            backlog: VecDeque::new(),
            planner: Planner::default(),
            apart: VecDeque::new(),
            apart_at: Instant::now(),
            chores: HashSet::default(),
            errands: BTreeSet::new(),
            readers: Vec::new(),
            held: Vec::new(),
            needs_survey: false,
            timeout_queues: VecDeque::new(),
            watch: Watch::new(moment),
            failures: 0,
            retry_at: Instant::now(),
            full_until: Instant::now(),
            is_closing: false,
        }
    }

    /// Runs until the store is closed, or must stop.
    pub async fn run(mut self, mail: &mut mpsc::UnboundedReceiver<Mail>) -> Result<(), Fault> {
        let outcome = self.work(mail).await;
        mail.close();
        if let Err(fault) = &outcome {
            while let Ok(letter) = mail.try_recv() {
                _ = self.open_letter(letter);
            }
            self.refuse_all(fault);
        }
        outcome
    }

    async fn work(&mut self, mail: &mut mpsc::UnboundedReceiver<Mail>) -> Result<(), Fault> {
        let (mut pulse, mut tend_at) = (self.site.shared.pulse.subscribe(), Instant::now() + TEND_EVERY);
        loop {
            let wake_at = self.next_wake().map_or(tend_at, |at| at.min(tend_at));
            if wake_at > Instant::now() {
                tokio::select! {
                    biased;
                    Some(letter) = mail.recv() => self.open_letter(letter)?,
                    _ = pulse.changed(), if !self.watch.waiters.is_empty() => self.watch.is_stirred = true,
                    () = sleep_until(wake_at.into()) => {}
                }
            }
            while let Ok(letter) = mail.try_recv() {
                self.open_letter(letter)?;
            }
            if self.is_closing {
                mail.close();
            }
            self.watch.is_stirred |= pulse.borrow_and_update().has_changed();

            if Instant::now() >= self.retry_at {
                self.take_turn().await?;
            }
            self.release_held();
            let now = Instant::now();
            while let Some(job) = self.watch.waiters.take_ended(now, self.is_closing) {
                job.answer(Ok(Leased::default().into()), Handover::default());
            }
            if self.is_closing
                && mail.is_empty()
                && self.backlog.is_empty()
                && self.apart.is_empty()
                && self.held.is_empty()
            {
                return Ok(());
            }
            if now >= tend_at {
                tend_at = now + TEND_EVERY;
                self.watch.waiters.drop_abandoned();
            }
        }
    }

    fn next_wake(&self) -> Option<Instant> {
        let has_work = !self.backlog.is_empty() || !self.errands.is_empty() || self.needs_survey;
        let apart = (!self.apart.is_empty()).then_some(self.apart_at);
        let turn = if has_work { Some(self.retry_at) } else { self.watch.next_wake().into_iter().chain(apart).min() };
        turn.map(|at| at.max(self.retry_at)).into_iter().chain(self.watch.waiters.next_deadline()).min()
    }

    fn open_letter(&mut self, letter: Mail) -> Result<(), Fault> {
        match letter {
            Mail::Job(mut job) => {
                // What arrived before the clock moves must be stored as of then.
                self.needs_survey |=
                    self.watch.moment.is_manual && matches!(job.request.command(), Command::MoveClock(_));
                if let Caller::Creator(_) = job.request.caller() {
                    job.scopes.extend(self.timeout_queues.iter().cloned());
                }
                self.backlog.push_back(job);
            }
            Mail::Errand(errand, reader) => {
                let names = || errand.arrivals.iter().chain(errand.chores.iter().flat_map(|(_, name)| name)).cloned();
                if let Some(reader) = reader {
                    self.errands.extend(names());
                    self.readers.push((names().collect(), reader));
                }
                self.take_on(errand);
            }
            Mail::Stop(None) => self.is_closing = true,
            Mail::Stop(Some(fault)) => return Err(fault),
        }
        Ok(())
    }

    fn take_on(&mut self, errand: Errand) {
        self.errands.extend(errand.arrivals);
        errand.chores.into_iter().for_each(|(chore, queue)| self.add_chore(chore, queue));
    }

    fn add_chore(&mut self, chore: Chore, queue: Option<Name>) {
        if !self.is_closing && self.chores.insert(chore) {
            self.backlog.push_back(Job::for_chore(chore, queue));
        }
    }

    /// One round for whatever is waiting, and one for a job that was set apart.
    async fn take_turn(&mut self) -> Result<(), Fault> {
        if let Err(fault) = self.look_around().await {
            return self.recover(Hand::default(), fault, false);
        }
        if !self.backlog.is_empty() || !self.errands.is_empty() {
            let (started, Plan { kind, locks, hand }) =
                (Instant::now(), self.planner.plan(&mut self.backlog, &self.errands));
            self.attempt(&locks, hand, false).await?;
            self.planner.note_round(kind, started.elapsed());
        }
        if Instant::now() >= self.apart_at.max(self.retry_at)
            && let Some(job) = self.apart.pop_front()
        {
            let mut locks = Locks::default();
            job.scopes.iter().for_each(|scope| locks.add(scope));
            self.attempt(&locks, Hand { waiting: [job].into(), ..Hand::default() }, true).await?;
        }
        Ok(())
    }

    async fn look_around(&mut self) -> Result<(), Fault> {
        if self.needs_survey {
            let (_, errand) = survey(&*self.site.writer_connection().await?, self.site, None).await?;
            self.needs_survey = false;
            self.take_on(errand);
        }
        self.backlog.extend(self.watch.glance(self.site).await?);
        self.errands.extend(self.watch.due());
        Ok(())
    }

    async fn attempt(&mut self, locks: &Locks, mut hand: Hand, is_apart: bool) -> Result<(), Fault> {
        match self.transact(locks, &mut hand).await {
            Ok(()) => {
                self.succeed(hand);
                Ok(())
            }
            Err(fault) => self.recover(hand, fault, is_apart),
        }
    }

    /// Only a commit's refusal is [`Fault::Contended`], since any earlier one leaves the transaction open.
    async fn transact(&mut self, locks: &Locks, hand: &mut Hand) -> Result<(), Fault> {
        let early = |fault| if let Fault::Contended(cause) = fault { Fault::Failed(cause) } else { fault };
        let (connection, cache) = (self.site.writer_connection().await?, mem::take(&mut self.cache));
        let mut round = match Round::open(self.site, &connection, locks, cache, hand).await {
            Ok(round) => round,
            Err(Fault::Contended(cause)) => {
                connection
                    .all(&[Call::statement("rollback"), Call::function("evict_frozen_rounds")])
                    .await
                    .map_err(early)?;
                return Err(Fault::Failed(cause));
            }
            Err(fault) => return Err(fault),
        };
        let started = Instant::now();
        round.is_full = started < self.full_until;
        self.backlog.extend(self.watch.observe(round.moment, started));
        for name in &locks.queues {
            self.errands.remove(name);
            if round.tables.draft.awaited.contains(name) {
                self.errands.extend(round.absorb(name).await.map_err(early)?.then(|| name.clone()));
                // Grouped messages are yet to be filed.
                if let Some(stock) = round.tables.draft.stock_named(name).filter(|it| it.needs_upkeep(round.moment.now))
                    && self.chores.insert(Chore::Queue(stock.queue.id))
                {
                    round.hand.waiting.push_front(Job::for_chore(Chore::Queue(stock.queue.id), Some(name.clone())));
                }
            }
        }
        round.apply(&mut self.watch.waiters).await.map_err(early)?;
        let applied_at = Instant::now();
        if round.commit().await? {
            let (activity, now) = (&round.tables.draft.activity, Instant::now());
            let commit = crate::telemetry::Commit { activity, took: now - started, sync_took: now - applied_at };
            self.site.shared.observers.tell(commit);
        }
        self.answer(round, locks, started).await;
        Ok(())
    }
}
