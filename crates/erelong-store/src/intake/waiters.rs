//! Leases that are waiting for a message.

use std::collections::BTreeMap;
use std::time::Duration;

use erelong_core::{Command, Name, Request};
use foldhash::HashMap;

/// Until when `request` waits if it finds nothing. Only a lease does.
pub(crate) fn wait_until<Instant: From<tokio::time::Instant>>(request: &Request) -> Option<Instant> {
    let Command::Lease { request, .. } = request.command() else { return None };
    Some((tokio::time::Instant::now() + Duration::from(request.wait)).into())
}

/// A lease that can wait.
pub(crate) trait Waiting {
    /// Its place among the waiting leases, which it keeps if it must wait again.
    fn turn(&mut self) -> &mut Option<u64>;

    /// Whether it is a lease whose caller has gone. Any other write goes ahead, as its caller must assume it may.
    fn is_abandoned(&self) -> bool;
}

/// Waiting leases by queue name, since the queue need not exist yet. They are served in the order they came.
pub(crate) struct Waiters<Job, Instant = std::time::Instant> {
    queues: HashMap<Name, BTreeMap<u64, (Instant, Job)>>,
    deadlines: BTreeMap<(Instant, u64), Name>,
    next_turn: u64,
}

impl<Job, Instant> Default for Waiters<Job, Instant> {
    fn default() -> Self {
        Self { queues: HashMap::default(), deadlines: BTreeMap::new(), next_turn: 0 }
    }
}

impl<Job: Waiting, Instant: Copy + Ord> Waiters<Job, Instant> {
    pub fn park(&mut self, queue: &Name, deadline: Instant, mut job: Job) {
        self.next_turn += 1;
        let turn = *job.turn().get_or_insert(self.next_turn);
        self.deadlines.insert((deadline, turn), queue.clone());
        self.queues.entry(queue.clone()).or_default().insert(turn, (deadline, job));
    }

    /// Takes the lease that has waited longest on `queue`.
    pub fn take_first(&mut self, queue: &Name) -> Option<Job> {
        let turn = *self.queues.get(queue)?.first_key_value()?.0;
        self.take(queue, turn)
    }

    /// Takes a lease whose wait is over, as all are once the store is closing.
    pub fn take_ended(&mut self, now: Instant, is_closing: bool) -> Option<Job> {
        let (&(deadline, turn), queue) = self.deadlines.first_key_value()?;
        if is_closing || deadline <= now { self.take(&queue.clone(), turn) } else { None }
    }

    /// Takes every lease, in the order they came.
    pub fn take_all(&mut self) -> impl Iterator<Item = Job> + use<Job, Instant> {
        self.deadlines.clear();
        let by_turn: BTreeMap<_, _> = self.queues.drain().flat_map(|(_, waiting)| waiting).collect();
        by_turn.into_values().map(|(_, job)| job)
    }

    pub fn len(&self) -> usize {
        self.deadlines.len()
    }

    pub fn has(&self, queue: &Name) -> bool {
        self.queues.get(queue).is_some_and(|waiting| !waiting.is_empty())
    }

    /// The queues on which a lease waits.
    #[cfg(feature = "postgres")]
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.queues.iter().filter(|(_, waiting)| !waiting.is_empty()).map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.deadlines.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// Forgets the leases whose callers have gone.
    pub fn drop_abandoned(&mut self) {
        self.queues.retain(|_, waiting| {
            for (turn, (deadline, _)) in waiting.extract_if(.., |_, (_, job)| job.is_abandoned()) {
                self.deadlines.remove(&(deadline, turn));
            }
            !waiting.is_empty()
        });
    }

    fn take(&mut self, queue: &Name, turn: u64) -> Option<Job> {
        let (deadline, job) = self.queues.get_mut(queue)?.remove(&turn)?;
        self.deadlines.remove(&(deadline, turn));
        Some(job)
    }
}
