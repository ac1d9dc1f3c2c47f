//! Waking the sweep at the instant a saga or schedule is due. The writer has the timer, since the runtime's are too coarse.

use std::sync::atomic::Ordering;
use std::time::Duration;

use erelong_core::{Result, Time};

use super::Shared;
use super::view::View;

impl Shared {
    /// Shows a commit to readers.
    pub fn publish(&self, view: View) {
        let is_due = view.first_due.is_some_and(|due| due <= view.as_of);
        *self.view.write() = Some(view);
        self.is_behind.store(false, Ordering::SeqCst);
        if is_due {
            self.fell_due.notify_waiters();
        }
    }

    /// See [`Store::first_due`](crate::Store::first_due). The wait does not end when the writer does.
    pub async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        if wait.is_zero() {
            return self.first_due_now().await;
        }
        tokio::time::timeout(wait, self.wait_for_first_due()).await.unwrap_or(Ok(None))
    }

    async fn first_due_now(&self) -> Result<Option<Time>> {
        self.look(true, |view, now| view.first_due.filter(|&due| due <= now)).await
    }

    async fn wait_for_first_due(&self) -> Result<Option<Time>> {
        loop {
            // Made before looking, so that it hears of any later commit.
            let woken = self.fell_due.notified();
            if let Some(first) = self.first_due_now().await? {
                return Ok(Some(first));
            }
            woken.await;
        }
    }
}
