//! Calls on a whole queue. Their bodies are written as JSON.

use erelong_core::{Command, Count, Counts, Paging, Query, QueueInfo, QueuePage, Result};
use serde_json::Value;

use super::{World, body};

impl World {
    /// Changes the queue's settings.
    #[track_caller]
    pub fn configure(&self, change: Value) -> QueueInfo {
        self.try_configure(change).expect("the settings are accepted")
    }

    /// Asks to change the queue's settings.
    pub fn try_configure(&self, change: Value) -> Result<QueueInfo> {
        self.execute(Command::Configure { queue: self.queue(), request: body(&change)? })
    }

    /// The queue's settings and counts.
    pub fn info(&self) -> Result<QueueInfo> {
        self.read(Query::Queue { queue: self.queue() })
    }

    /// The queue's counts.
    #[track_caller]
    pub fn counts(&self) -> Counts {
        self.info().expect("the queue is there").counts
    }

    /// Every queue, read in pages of `limit`.
    #[track_caller]
    pub fn queues(&self, limit: u32) -> Vec<QueueInfo> {
        let (mut queues, mut cursor) = (Vec::new(), None);
        loop {
            let page: QueuePage = self.read(Query::Queues(Paging { limit, cursor })).expect("queues are listed");
            assert!(page.queues.len() <= limit as usize, "a page of {} is over its limit", page.queues.len());
            queues.extend(page.queues);
            cursor = page.next;
            if cursor.is_none() {
                return queues;
            }
        }
    }

    /// Deletes the queue.
    pub fn delete_queue(&self) -> Result<QueueInfo> {
        self.execute(Command::DeleteQueue { queue: self.queue() })
    }

    /// Starts dead messages again, and counts them.
    pub fn redrive(&self, request: Value) -> Result<u64> {
        self.execute(Command::Redrive { queue: self.queue(), request: body(&request)? }).map(|Count { count }| count)
    }

    /// Removes messages, and counts them.
    pub fn purge(&self, request: Value) -> Result<u64> {
        self.execute(Command::Purge { queue: self.queue(), request: body(&request)? }).map(|Count { count }| count)
    }
}
