//! The rows written since the last commit, laid over a snapshot. fjall's own batches cannot be read.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::mem;

use erelong_core::{QueueId, Seq};

use super::source::Rows;
use crate::local::disk::{DiskError, Slice, Snapshot, Space};
use crate::local::format::keys::{self, Address, Span};
use crate::rows::bodies::StoreChunks;

pub struct Batch {
    pub base: Snapshot,
    /// By keyspace. `None` is a deletion.
    writes: [BTreeMap<Slice, Option<Slice>>; Space::ALL.len()],
    /// What each write of the running command replaced in `writes`.
    undo: Vec<(Address, Option<Option<Slice>>)>,
    /// Roughly how much the commit will write.
    pub bytes: usize,
}

impl Batch {
    pub fn new(base: Snapshot) -> Self {
        Self { base, writes: Default::default(), undo: Vec::new(), bytes: 0 }
    }

    pub fn put(&mut self, address: Address, value: impl Into<Slice>) {
        self.set(address, Some(value.into()));
    }

    pub fn set(&mut self, address: Address, value: Option<Slice>) {
        self.bytes += address.key.len() + value.as_ref().map_or(0, |value| value.len());
        let replaced = self.writes[address.space as usize].insert(address.key.clone(), value);
        self.undo.push((address, replaced));
    }

    pub fn is_changed_by_command(&self) -> bool {
        !self.undo.is_empty()
    }

    /// Keeps what the running command wrote.
    pub fn keep(&mut self) {
        self.undo.clear();
    }

    /// Takes back what the running command wrote.
    pub fn take_back(&mut self) {
        while let Some((Address { space, key }, replaced)) = self.undo.pop() {
            match replaced {
                Some(value) => self.writes[space as usize].insert(key, value),
                None => self.writes[space as usize].remove(&key),
            };
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Space, Slice, Option<Slice>)> + use<> {
        self.keep();
        self.bytes = 0;
        let spaces = Space::ALL.into_iter().zip(mem::take(&mut self.writes));
        spaces.flat_map(|(space, writes)| writes.into_iter().map(move |(key, value)| (space, key, value)))
    }
}

impl Rows for Batch {
    fn get(&self, address: &Address) -> Result<Option<Slice>, DiskError> {
        match self.writes[address.space as usize].get(&address.key) {
            Some(value) => Ok(value.clone()),
            None => Rows::get(&self.base, address),
        }
    }

    fn range(&self, span: &Span) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>> {
        let mut written = self.writes[span.space as usize].range::<Slice, _>(&span.from..&span.before).peekable();
        let mut stored = Rows::range(&self.base, span).peekable();
        std::iter::from_fn(move || {
            loop {
                let order = match (stored.peek(), written.peek()) {
                    (Some(Ok((stored_key, _))), Some((written_key, _))) => stored_key.cmp(written_key),
                    (Some(_), _) => Ordering::Less,
                    (None, _) => Ordering::Greater,
                };
                match order {
                    Ordering::Less => return stored.next(),
                    Ordering::Equal => drop(stored.next()),
                    Ordering::Greater => {}
                }
                if let (key, Some(value)) = written.next()? {
                    return Some(Ok((key.clone(), value.clone())));
                }
            }
        })
    }
}

impl StoreChunks for Batch {
    const BYTES_MAX: usize = 32 << 10;

    fn store_chunk(&mut self, queue: QueueId, first: Seq, entries: Option<&[u8]>) {
        self.set(keys::chunk(queue, first), entries.map(Slice::new));
    }
}
