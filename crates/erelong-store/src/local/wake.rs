//! Waking the sweep at the instant a saga is due. The writer has the timer, since the runtime's are too coarse.

use erelong_core::{Result, Time};

use super::{LocalStore, Shared, View, inbox};
use crate::Store;

impl Shared {
    /// Shows a commit to readers.
    pub(super) fn publish(&self, view: View) {
        let is_saga_due = view.first_saga.is_some_and(|due| due <= view.as_of);
        *self.view.write() = Some(view);
        if is_saga_due {
            self.saga_due.notify_waiters();
        }
    }
}

impl LocalStore {
    pub(super) async fn first_due_now(&self) -> Result<Option<Time>> {
        loop {
            if let Some(view) = &*self.shared.view.read() {
                let now = view.manual_time.unwrap_or_else(|| self.shared.clock.outside_time());
                return Ok(view.first_saga.filter(|&due| due <= now));
            }
            self.shared.inbox.refresh()?.await.map_err(|_| inbox::closed())?;
        }
    }

    pub(super) async fn wait_for_first_due(&self) -> Result<Option<Time>> {
        loop {
            // Made before looking, so that it hears of any later commit.
            let woken = self.shared.saga_due.notified();
            if let Some(first) = self.first_due_now().await? {
                return Ok(Some(first));
            }
            tokio::select! {
                () = woken => {}
                _ = self.stopped() => return Err(inbox::closed()),
            }
        }
    }
}
