//! The API keys that were found good within the last second, which spares most large requests a round trip.

use std::time::{Duration, Instant};

use erelong_core::{Caller, KeyHash};
use foldhash::HashSet;
use parking_lot::Mutex;

const LIFE: Duration = Duration::from_secs(1);

/// The keys, and since when they count.
pub(super) struct RecentKeys(Mutex<(Instant, HashSet<KeyHash>)>);

impl RecentKeys {
    pub fn new() -> Self {
        Self(Mutex::new((Instant::now(), HashSet::default())))
    }

    pub fn has(&self, caller: Caller) -> bool {
        let mut recent = self.0.lock();
        if recent.0.elapsed() > LIFE {
            *recent = (Instant::now(), HashSet::default());
        }
        matches!(caller, Caller::Key(key) if recent.1.contains(&key))
    }

    pub fn add(&self, caller: Caller) {
        if let Caller::Key(key) = caller {
            self.0.lock().1.insert(key);
        }
    }
}
