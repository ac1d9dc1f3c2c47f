//! Choosing the jobs of the next round.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use erelong_core::Name;

use super::round::Hand;
use crate::intake::{InLine, Lineup, Passing, ROUND_BYTES_MAX};
use crate::postgres::job::Job;
use crate::postgres::scope::{Locks, QUEUES_MAX, Scope};

const ROUND_JOBS_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct Planner {
    passing: Passing,
    /// Chores get rounds of their own for as long as the last full one took, so that they keep up under any load.
    chore_time: Duration,
}

pub(super) struct Plan {
    pub kind: Kind,
    pub locks: Locks,
    pub hand: Hand,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// For light calls alone.
    Light,
    /// For chores alone.
    Chores,
    Full,
}

/// All of `names`, from a random place on, so that none waits for ever behind those that keep coming back.
pub(super) fn from_anywhere(names: &BTreeSet<Name>) -> impl Iterator<Item = &Name> {
    names.iter().cycle().skip(fastrand::usize(..names.len().max(1))).take(names.len())
}

impl Planner {
    /// Takes the round's jobs from `backlog`. It also locks some of the queues that `errands` name.
    pub fn plan(&mut self, backlog: &mut VecDeque<Box<Job>>, errands: &BTreeSet<Name>) -> Plan {
        let mut locks = Locks::default();
        for name in from_anywhere(errands).take(QUEUES_MAX / 2) {
            locks.add(&Scope::Queue(name.clone()));
        }

        let Lineup { passers, is_light } = self.passing.line_up(backlog, errands.iter(), false);
        let chores = backlog.iter().filter(|job| job.chore().is_some()).count();
        let (kind, jobs_max) = if is_light {
            (Kind::Light, passers)
        } else if chores > 0 && !self.chore_time.is_zero() {
            backlog.make_contiguous().sort_by_key(|job| job.chore().is_none());
            (Kind::Chores, chores)
        } else {
            (Kind::Full, ROUND_JOBS_MAX)
        };

        let (mut hand, mut bytes, mut has_lease) = (Hand { is_light, ..Hand::default() }, 0, false);
        while locks.queues.len() < QUEUES_MAX
            && (bytes < ROUND_BYTES_MAX || hand.waiting.len() <= passers)
            && hand.waiting.len() < jobs_max
            && let Some(mut job) = backlog.pop_front()
        {
            // Or passers could keep a heavy call out of every round, and parked leases one that is in line.
            let is_first_lease = job.leased_queue().is_some() && !mem::replace(&mut has_lease, true);
            job.is_assured = hand.waiting.len() == passers || is_first_lease;
            job.scopes.iter().for_each(|scope| locks.add(scope));
            bytes += job.request.command().new_bytes();
            hand.waiting.push_back(job);
        }
        Plan { kind, locks, hand }
    }

    pub fn note_round(&mut self, kind: Kind, took: Duration) {
        self.passing.note_round(kind == Kind::Light, took);
        match kind {
            Kind::Light => {}
            Kind::Chores => self.chore_time = self.chore_time.saturating_sub(took),
            Kind::Full => self.chore_time = took,
        }
    }
}

#[cfg(test)]
mod tests {
    use erelong_core::{Caller, Chore, Command, NewMessage, Payload, Request, SendRequest};

    use super::*;

    #[test]
    fn chores_get_as_much_time_as_a_flood_however_long_its_line() {
        let messages = vec![NewMessage::new(Payload::from_stored(vec![0; ROUND_BYTES_MAX].into(), false))];
        let send = Command::Send { queue: "bulk".parse().unwrap(), request: SendRequest { messages } };
        let sends = (0..50).map(|_| Job::new(Request::new(Caller::Owner, send.clone(), None).unwrap()));
        let mut backlog: VecDeque<_> = sends.chain([Job::for_chore(Chore::Receipts, None)]).collect();
        let mut planner = Planner::default();

        let had_chore = std::array::from_fn(|_| {
            let Plan { kind, hand, .. } = planner.plan(&mut backlog, &BTreeSet::new());
            let unfinished = hand.waiting.into_iter().find(|job| job.chore().is_some());
            let had_chore = unfinished.is_some();
            backlog.extend(unfinished);
            planner.note_round(kind, Duration::from_millis(if had_chore { 10 } else { 20 }));
            had_chore
        });

        assert_eq!(had_chore, [false, true, true, false, true, true]);
    }
}
