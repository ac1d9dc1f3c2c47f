//! What this process has committed.
//!
//! Counts are kept here and observed at collection, since the SDK's own counters could never forget a deleted queue.

use std::sync::Arc;

use erelong_store::telemetry::{Commit, Event, Observer, Run};
use foldhash::HashMap;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Histogram, Meter};
use parking_lot::Mutex;

use super::{KINDS, Prefix, QUEUES_MAX, names};
use crate::{Interval, Name, QueueInfo, QueueKind};

/// A histogram takes one value at a time. So that a large batch pays no more than a small one, a commit records at
/// most this many for each queue.
const SAMPLES_MAX: u64 = 16;
/// Few, since each queue has a series for each.
const LATENESS_BOUNDS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0, 1800.0];
const COMMIT_BOUNDS: [f64; 14] =
    [1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];

pub(super) struct Ledger {
    books: Mutex<Books>,
    /// By kind.
    lateness: [Histogram<f64>; 2],
    commit_time: Histogram<f64>,
    sync_time: Histogram<f64>,
}

#[derive(Default)]
struct Books {
    accounts: HashMap<Name, Account>,
    sagas_expired: u64,
    /// Rises each time the store is asked for its queues.
    census: u64,
    /// One queue's first leases in one commit, kept for its memory.
    first_leases: Vec<(Interval, u64)>,
}

/// One queue's counts.
#[derive(Clone)]
pub(super) struct Account {
    pub kind: QueueKind,
    pub label: KeyValue,
    pub totals: Totals,
    /// The last census at or after whose start the queue existed.
    seen: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub leased: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub dead_lettered: u64,
    pub lease_lost: u64,
}

pub(super) fn label(queue: &Name) -> KeyValue {
    KeyValue::new(names::QUEUE, Arc::<str>::from(queue.as_str()))
}

impl Account {
    fn new(queue: &Name, kind: QueueKind) -> Self {
        Self { kind, label: label(queue), totals: Totals::default(), seen: 0 }
    }

    /// A queue that changes its kind starts again, under other instruments.
    fn see(&mut self, kind: QueueKind, census: u64) {
        if self.kind != kind {
            (self.kind, self.totals) = (kind, Totals::default());
        }
        self.seen = census;
    }
}

impl Ledger {
    pub fn new(meter: &Meter, prefix: &Prefix) -> Self {
        let seconds = |name, description: &'static str, bounds: &[f64]| {
            let histogram = meter.f64_histogram(prefix.apply(name)).with_description(description);
            histogram.with_unit("s").with_boundaries(bounds.to_vec()).build()
        };
        let lateness = "Time from when a message fell due to its first lease";
        let commit = "Time from a commit's first command until it was durable";
        let sync = "Time that a commit waited for the disk, the quorum or the database";
        Self {
            books: Mutex::default(),
            lateness: KINDS.map(|kind| seconds(names::of(kind).lateness, lateness, &LATENESS_BOUNDS)),
            commit_time: seconds(names::STORE_COMMIT_DURATION, commit, &COMMIT_BOUNDS),
            sync_time: seconds(names::STORE_SYNC_DURATION, sync, &COMMIT_BOUNDS),
        }
    }

    pub fn start_census(&self) {
        self.books.lock().census += 1;
    }

    /// Starts the counts of new queues at zero, so that their first event shows as a rise, and forgets deleted ones.
    /// A queue that was used since the census began is kept as it is.
    pub fn finish_census(&self, queues: &[QueueInfo]) {
        // Commits wait for the lock, so it is given up now and then.
        for queues in queues.chunks(256) {
            let Books { accounts, census, .. } = &mut *self.books.lock();
            for QueueInfo { name, settings, .. } in queues {
                let account = accounts.entry(name.clone()).or_insert_with(|| Account::new(name, settings.kind));
                if account.seen < *census {
                    account.see(settings.kind, *census);
                }
            }
        }
        let Books { accounts, census, .. } = &mut *self.books.lock();
        accounts.retain(|_, account| account.seen == *census);
    }

    pub fn accounts(&self) -> Vec<Account> {
        self.books.lock().accounts.values().take(QUEUES_MAX).cloned().collect()
    }

    pub fn sagas_expired(&self) -> u64 {
        self.books.lock().sagas_expired
    }

    pub fn has_queue(&self, kind: QueueKind, queue: &Name) -> bool {
        self.books.lock().accounts.get(queue).is_some_and(|account| account.kind == kind)
    }

    /// `runs` are all of one queue.
    fn enter(&self, Books { accounts, census, first_leases, .. }: &mut Books, runs: &[Run]) {
        let Run { queue, kind, .. } = &runs[0];
        // Only a collection clears deleted queues away, and there may never be one.
        if accounts.len() >= QUEUES_MAX && !accounts.contains_key(queue) {
            return;
        }
        let account = accounts.entry(queue.clone()).or_insert_with(|| Account::new(queue, *kind));
        account.see(*kind, *census);
        first_leases.clear();
        for &Run { event, count, .. } in runs {
            let totals = &mut account.totals;
            *match event {
                Event::Leased { lateness } => {
                    first_leases.extend(lateness.map(|lateness| (lateness, count)));
                    &mut totals.leased
                }
                Event::Succeeded => &mut totals.succeeded,
                Event::Failed => &mut totals.failed,
                Event::DeadLettered => &mut totals.dead_lettered,
                Event::LeaseLost => &mut totals.lease_lost,
            } += count;
        }
        for lateness in samples(first_leases) {
            self.lateness[*kind as usize].record(seconds(lateness), std::slice::from_ref(&account.label));
        }
    }
}

impl Observer for Ledger {
    fn committed(&self, commit: Commit<'_>) {
        self.commit_time.record(commit.took.as_secs_f64(), &[]);
        self.sync_time.record(commit.sync_took.as_secs_f64(), &[]);
        let mut books = self.books.lock();
        books.sagas_expired += commit.activity.sagas_expired();
        for runs in commit.activity.runs().chunk_by(|one, next| (one.id, one.kind) == (next.id, next.kind)) {
            self.enter(&mut books, runs);
        }
    }
}

pub(super) fn seconds(interval: Interval) -> f64 {
    interval.as_micros() as f64 / 1e6
}

/// Every value, given how often each occurs. Of too many, some at even steps of rank, the last being the greatest.
fn samples(values: &mut [(Interval, u64)]) -> impl Iterator<Item = Interval> {
    values.sort_unstable();
    let total: u64 = values.iter().map(|&(_, count)| count).sum();
    let (wanted, mut passed) = (total.min(SAMPLES_MAX), 0);
    values.iter().flat_map(move |&(value, count)| {
        let taken_before = passed * wanted / total;
        passed += count;
        std::iter::repeat_n(value, (passed * wanted / total - taken_before) as usize)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(values: &[(u64, u64)]) -> Vec<u64> {
        let mut values: Vec<_> = values.iter().map(|&(value, count)| (Interval::from_micros(value), count)).collect();
        samples(&mut values).map(Interval::as_micros).collect()
    }

    #[test]
    fn a_small_batch_is_recorded_whole() {
        assert_eq!(sampled(&[]), [0; 0]);
        assert_eq!(sampled(&[(9, 1), (2, 3)]), [2, 2, 2, 9]);
    }

    #[test]
    fn a_large_batch_keeps_its_proportions_and_its_worst() {
        assert_eq!(sampled(&[(7, 250), (1, 750)]), [[1; 12].as_slice(), &[7; 4]].concat());
        assert_eq!(sampled(&[(900, 1), (1, 999)]), [[1; 15].as_slice(), &[900]].concat());
    }
}
