//! What a store tells of its work and its health. The `erelong` crate makes metrics of it.

mod activity;
mod vitals;

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;

pub use self::activity::{Activity, Event, Run};
pub use self::vitals::{DiskUse, JobCounts, Vitals};

/// A write that has become durable.
#[derive(Clone, Copy, Debug)]
pub struct Commit<'a> {
    /// What its commands did.
    pub activity: &'a Activity,
    /// From applying its first command until it was durable.
    pub took: Duration,
    /// The part of that spent waiting for the disk, the quorum or the database.
    pub sync_took: Duration,
}

/// Hears of each commit that this process decides, and of none that it only repeats as a replica.
pub trait Observer: Send + Sync + 'static {
    /// Callers wait for their replies meanwhile, so it must be quick.
    fn committed(&self, commit: Commit<'_>);
}

/// The observers of one store. Each is called for as long as someone else keeps it.
#[derive(Default)]
pub struct Observers(RwLock<Vec<Weak<dyn Observer>>>);

impl Observers {
    /// Adds one.
    pub fn add(&self, observer: &Arc<dyn Observer>) {
        let mut observers = self.0.write();
        observers.retain(|observer| observer.strong_count() > 0);
        observers.push(Arc::downgrade(observer));
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn take_from(&self, other: &Self) {
        self.0.write().append(&mut other.0.write());
    }

    /// Tells them all.
    pub fn tell(&self, commit: Commit<'_>) {
        self.0.read().iter().filter_map(Weak::upgrade).for_each(|observer| observer.committed(commit));
    }
}
