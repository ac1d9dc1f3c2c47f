//! Snapshots that travel in answers. The disk cannot close while one exists, and a caller may never poll for its
//! answer, so the writer can take them back.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::disk::Snapshot;
use crate::host;

const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Loan(Arc<Mutex<Option<Snapshot>>>);

impl Loan {
    /// The snapshot, unless it was taken back. It must not be held across an `await`.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.lock().clone()
    }
}

#[derive(Default)]
pub(super) struct Loans(Mutex<Vec<Weak<Mutex<Option<Snapshot>>>>>);

impl Loans {
    pub fn lend(&self, snapshot: Snapshot) -> Loan {
        let loan = Arc::new(Mutex::new(Some(snapshot)));
        let mut loans = self.0.lock();
        loans.retain(|loan| loan.strong_count() > 0);
        loans.push(Arc::downgrade(&loan));
        Loan(loan)
    }

    /// Takes back the snapshots that callers have not used within a moment.
    pub fn recall(&self) {
        let (loans, started) = (std::mem::take(&mut *self.0.lock()), Instant::now());
        while loans.iter().any(|loan| loan.strong_count() > 0) && started.elapsed() < GRACE {
            host::sleep(Duration::from_millis(1));
        }
        loans.iter().filter_map(Weak::upgrade).for_each(|loan| *loan.lock() = None);
    }
}
