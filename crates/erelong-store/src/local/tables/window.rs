//! The front of an index that is ordered by time, in memory.
//!
//! Such an index is mostly tombstones: of timers that fired, leases that ended and messages that were cancelled.
//! A scan steps over each, so the window reads on from where it stopped and never from the start.

use std::collections::BTreeSet;

use super::batch::Batch;
use super::source::Rows;
use crate::local::disk::{DiskError, Slice};
use crate::local::format::keys::{Address, Span};

const KEYS_MAX: usize = 256;
const REFILL_KEYS: usize = 64;

pub struct Window {
    /// Every key of the index that is before `unread`.
    keys: BTreeSet<Slice>,
    /// The part of the index that has not been read. It starts at its own end once all has been.
    unread: Span,
}

impl Window {
    /// Over an index that has no key before `unread`.
    pub fn new(unread: Span) -> Self {
        Self { keys: BTreeSet::new(), unread }
    }

    /// Over an index that is known to be empty.
    pub fn empty(index: Span) -> Self {
        Self::new(Span { from: index.before.clone(), ..index })
    }

    /// Writes a row of the index, or with `None` deletes it.
    pub fn set(&mut self, batch: &mut Batch, address: Address, value: Option<Slice>) {
        self.note(&address.key, value.is_some());
        batch.set(address, value);
    }

    /// Follows a row whose write was taken back.
    pub fn reread(&mut self, batch: &Batch, address: Address) -> Result<(), DiskError> {
        batch.get(&address).map(|row| self.note(&address.key, row.is_some()))
    }

    fn note(&mut self, key: &Slice, exists: bool) {
        if !exists {
            self.keys.remove(key);
        } else if *key < self.unread.from {
            self.keys.insert(key.clone());
            if self.keys.len() > KEYS_MAX {
                self.unread.from = self.keys.pop_last().expect("the window is not empty");
            }
        }
    }

    /// The first `limit` keys for which `is_due`, which must hold for a key whenever it does for a later one.
    pub fn due(
        &mut self,
        batch: &Batch,
        limit: usize,
        is_due: impl Fn(&[u8]) -> bool,
    ) -> Result<impl Iterator<Item = &Slice>, DiskError> {
        while self.keys.len() < limit && !self.is_all_read() && self.keys.last().is_none_or(|key| is_due(key)) {
            self.refill(batch, limit.min(2 * self.keys.len()))?;
        }
        Ok(self.keys.iter().take(limit).take_while(move |key| is_due(key)))
    }

    pub fn first(&mut self, batch: &Batch) -> Result<Option<&Slice>, DiskError> {
        if self.keys.is_empty() {
            self.refill(batch, REFILL_KEYS)?;
        }
        Ok(self.keys.first())
    }

    fn is_all_read(&self) -> bool {
        self.unread.from == self.unread.before
    }

    fn refill(&mut self, batch: &Batch, wanted: usize) -> Result<(), DiskError> {
        if self.is_all_read() {
            return Ok(());
        }
        let mut rest = self.unread.before.clone();
        for row in batch.range(&self.unread) {
            let (key, _) = row?;
            if self.keys.len() >= wanted.max(REFILL_KEYS) {
                rest = key;
                break;
            }
            self.keys.insert(key);
        }
        self.unread.from = rest;
        Ok(())
    }
}
