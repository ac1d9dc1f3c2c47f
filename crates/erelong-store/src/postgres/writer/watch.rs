//! Knowing when a waiting lease should try again. Other processes change its queue too.

use std::time::{Duration, Instant};

use erelong_core::{Name, Time};
use foldhash::HashMap;

use crate::intake::waiters::Waiters;
use crate::postgres::fault::Fault;
use crate::postgres::job::Job;
use crate::postgres::schema::Moment;
use crate::postgres::site::Site;
use crate::postgres::tables::{Tally, read_queues};

/// Glancing at thousands of queues takes at most this share of the writer's time.
const GLANCE_SHARE: u32 = 10;

pub(super) struct Watch {
    pub waiters: Waiters<Box<Job>>,
    queues: HashMap<Name, Sight>,
    /// The last reading of the store's row and clock.
    pub moment: Moment,
    read_at: Instant,
    /// Whether the bell has rung or the poll is due since the last glance.
    pub is_stirred: bool,
    glance_at: Instant,
}

/// A queue as it was last seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Sight {
    /// That of its tally, if it exists.
    pub stamp: Option<u64>,
    pub wake_at: Option<Time>,
}

impl Watch {
    pub fn new(moment: Moment) -> Self {
        let (waiters, queues, now) = (Waiters::default(), HashMap::default(), Instant::now());
        Self { waiters, queues, moment, read_at: now, is_stirred: false, glance_at: now }
    }

    /// Notes a reading that was answered at `read_at`, and returns the leases that must try again because of it: a
    /// right may have gone, or the clock have jumped.
    #[expect(clippy::vec_box, reason = "a job is large, and moves from list to list")]
    pub fn observe(&mut self, moment: Moment, read_at: Instant) -> Vec<Box<Job>> {
        let has_changed = moment.access != self.moment.access || moment.now < self.moment.now;
        (self.moment, self.read_at) = (moment, read_at);
        if has_changed { self.waiters.take_all().collect() } else { Vec::new() }
    }

    pub fn note(&mut self, name: &Name, sight: Sight) {
        if self.waiters.has(name) {
            self.queues.insert(name.clone(), sight);
        }
    }

    /// When the database's clock reaches `time`, or a little later.
    fn instant_of(&self, time: Time) -> Option<Instant> {
        let wait = Duration::from(time.since(self.moment.now));
        if self.moment.is_manual && !wait.is_zero() { None } else { self.read_at.checked_add(wait) }
    }

    /// The queues whose time has come.
    pub fn due(&mut self) -> Vec<Name> {
        self.queues.retain(|name, _| self.waiters.has(name));
        let now = Instant::now();
        let is_due = |sight: &Sight| sight.wake_at.and_then(|time| self.instant_of(time)).is_some_and(|at| at <= now);
        self.queues.iter().filter(|(_, sight)| is_due(sight)).map(|(name, _)| name.clone()).collect()
    }

    pub fn next_wake(&self) -> Option<Instant> {
        let first = self.queues.values().filter_map(|sight| sight.wake_at).min();
        let glance = (self.is_stirred && !self.waiters.is_empty()).then_some(self.glance_at);
        first.and_then(|time| self.instant_of(time)).into_iter().chain(glance).min()
    }

    /// Looks at the awaited queues without locking them, if it is time to.
    pub async fn glance(&mut self, site: &Site) -> Result<Vec<Box<Job>>, Fault> {
        let started = Instant::now();
        if !self.is_stirred || self.waiters.is_empty() || started < self.glance_at {
            return Ok(Vec::new());
        }
        self.is_stirred = false;
        let names: Vec<_> = self.waiters.names().cloned().collect();
        let results = site.writer_connection().await?.all(&[read_queues(&names), Moment::call()]).await?;
        for (name, row) in names.into_iter().zip(&results[0]) {
            let tally = row.get::<_, Option<&[u8]>>(2).map(Tally::decode).transpose()?;
            let (sight, stamp) = (self.queues.entry(name).or_default(), tally.as_ref().map(|tally| tally.stamp));
            if row.get(3) {
                sight.wake_at = Some(Time::MIN);
            } else if sight.stamp != stamp {
                *sight = Sight { stamp, wake_at: tally.and_then(|tally| tally.leasable_at()) };
            }
        }
        self.glance_at = started + started.elapsed() * GLANCE_SHARE;
        Ok(self.observe(Moment::read(&results[1], &site.store_id)?, Instant::now()))
    }
}
