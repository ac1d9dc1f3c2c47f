//! What the rules need from storage.
//!
//! Calls take batches, so that an implementation can keep neighbouring messages together. Lists of [`Seq`] and [`Row`]
//! are always in rising order without repeats. A command sees its own writes; if it fails, the store takes all of
//! them back.
//!
//! Groups and rates are kept in records whose keys start with the queue's id, and only commands on that queue touch
//! them. A store runs such commands one at a time for each queue, except those for which
//! [`keeps_groups`](Tables::keeps_groups) is false.

#![expect(async_fn_in_trait, reason = "the rules are generic, so their futures are `Send` when the tables' are")]

mod group;
mod queue;
mod record;
mod state;

use std::ops::Range;

use bytes::Bytes;
pub use group::{GroupId, Membership, Turn};
pub use queue::{Queue, Timer, Timetable};
pub use record::{Family, RecordKey};
pub(crate) use record::{decode, encode, load, save};
pub use state::{KeyRole, LastError, Phase, Row, State, Weight};

use crate::{Body, Counts, Key, Name, QueueId, Result, Seq, Settings, Status, Time};

/// The parts of a message that are too large to keep in its [`State`].
#[derive(Clone, Debug)]
pub struct Content {
    /// Its payload, headers, key and group.
    pub body: Body,
    /// Its failure's text, if its state says [`LastError::Text`].
    pub error: Option<String>,
}

/// How soon the bytes of removed messages must be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erase {
    /// In this command, because someone asked.
    Now,
    /// When it is cheap, such as together with their neighbours'.
    Eventually,
}

/// A consistent view of a store.
pub trait ReadTables {
    /// The record under `key`.
    async fn record(&mut self, key: &RecordKey) -> Result<Option<Bytes>>;

    /// The record under each of `keys`. Tables that pay for each call should read them at once.
    async fn records_at(&mut self, keys: &[RecordKey]) -> Result<Vec<Option<Bytes>>> {
        let mut records = Vec::with_capacity(keys.len());
        for key in keys {
            records.push(self.record(key).await?);
        }
        Ok(records)
    }

    /// The first `limit` records in `keys`, which lie within one family.
    async fn records(&mut self, keys: Range<&RecordKey>, limit: usize) -> Result<Vec<(RecordKey, Bytes)>>;

    /// The queue with this name, unless it is deleted.
    async fn queue_named(&mut self, name: &Name) -> Result<Option<Queue>>;

    /// The first `limit` queues by name, from `from` on, without deleted ones.
    async fn queues(&mut self, from: Option<&Name>, limit: usize) -> Result<Vec<Queue>>;

    /// How many of a queue's messages are stored with each [`State::status`]. The rules fill in [`Counts::held`].
    async fn counts(&mut self, queue: QueueId) -> Result<Counts>;

    /// Those of `seqs` that exist.
    async fn rows(&mut self, queue: QueueId, seqs: &[Seq]) -> Result<Vec<Row>>;

    /// The first `limit` messages in `seqs` that are stored with one of `statuses`. Others must not slow it.
    /// [`Status::Ready`] covers [`Phase::Held`].
    async fn scan(&mut self, queue: QueueId, statuses: &[Status], seqs: Range<Seq>, limit: usize) -> Result<Vec<Row>>;

    /// The first `limit` messages that are stored as [`Phase::Ready`]. Those in [`Phase::Held`] must not slow it.
    async fn first_ready(&mut self, queue: QueueId, limit: usize) -> Result<Vec<Row>>;

    /// The content of each of `rows`.
    async fn contents(&mut self, queue: QueueId, rows: &[Row]) -> Result<Vec<Content>>;

    /// The message that holds each of `keys`.
    async fn key_holders(&mut self, queue: QueueId, keys: &[&Key]) -> Result<Vec<Option<Seq>>>;
}

/// A store's tables, as one command changes them.
pub trait Tables: ReadTables {
    /// Whether this command may touch the records of groups, which needs the queue to itself.
    ///
    /// If not, a send, completion or cancel stores only its own messages, in states whose [`State::timer`] is due at
    /// once. Upkeep or the next lease then files them or frees their groups. No other command may run that way.
    fn keeps_groups(&self) -> bool {
        true
    }

    /// Writes a record, or with `None` deletes it.
    async fn set_record(&mut self, key: &RecordKey, value: Option<&[u8]>) -> Result<()>;

    /// Writes or deletes each record, in order. Tables that pay for each call should do them at once.
    async fn set_records(&mut self, records: &[(RecordKey, Option<Vec<u8>>)]) -> Result<()> {
        for (key, value) in records {
            self.set_record(key, value.as_deref()).await?;
        }
        Ok(())
    }

    /// The first `limit` keys of a [timeline](Family::is_timeline) whose time is at or before `until`.
    async fn timeline(&mut self, family: Family, until: Time, limit: usize) -> Result<Vec<RecordKey>>;

    /// The queue with this id, even if it is deleted.
    async fn queue(&mut self, id: QueueId) -> Result<Option<Queue>>;

    /// Adds a queue under an id that was never used.
    async fn create_queue(&mut self, name: &Name, secret: u64, settings: Settings) -> Result<Queue>;

    /// Stores a queue's settings, or that it is deleted.
    async fn save_queue(&mut self, queue: &Queue) -> Result<()>;

    /// Forgets a deleted queue that has no messages left.
    async fn drop_queue(&mut self, queue: QueueId) -> Result<()>;

    /// A number above that of every message so far.
    async fn end_seq(&mut self, queue: QueueId) -> Result<Seq>;

    /// Adds messages under consecutive numbers, and returns the first.
    async fn append(&mut self, queue: QueueId, messages: &[(State, &Body)]) -> Result<Seq>;

    /// Stores new states for existing messages. An error's text goes when its state no longer refers to it.
    async fn update(&mut self, queue: QueueId, rows: &[Row]) -> Result<()>;

    /// Stores a new body for an existing message.
    async fn replace_body(&mut self, queue: QueueId, seq: Seq, body: &Body) -> Result<()>;

    /// Stores the text of messages' failures. These come in any order.
    async fn set_errors(&mut self, queue: QueueId, errors: &[(Seq, &str)]) -> Result<()>;

    /// Gives each key to a message, or with `None` frees it.
    async fn set_keys(&mut self, queue: QueueId, keys: &[(&Key, Option<Seq>)]) -> Result<()>;

    /// Removes existing messages with their contents.
    async fn remove(&mut self, queue: QueueId, seqs: &[Seq], erase: Erase) -> Result<()>;

    /// When a queue's messages next need upkeep.
    async fn timetable(&mut self, queue: QueueId) -> Result<Timetable>;

    /// Up to about `limit` messages whose [`State::timer`] is `timer` at or before `until`, the earliest among them.
    async fn due(&mut self, queue: QueueId, timer: Timer, until: Time, limit: usize) -> Result<Vec<Row>>;

    /// The first `limit` messages that are stored as [`Phase::Ready`], or whose [`State::timer`] is
    /// [`Timer::Visible`] or [`Timer::Lapse`] at or before `until`. Those in [`Phase::Held`] must not slow it.
    /// `None` if so many have run out that upkeep must first store that.
    async fn visible(&mut self, queue: QueueId, until: Time, limit: usize) -> Result<Option<Vec<Row>>>;

    /// Sets [`Timetable::assumed`] and [`Timetable::rewind_from`].
    async fn mark_rewound(&mut self, queue: QueueId, assumed: Time, rewind_from: Option<Seq>) -> Result<()>;
}
