//! The records of the groups that are busy. Each is read for every send, lease and completion in its group.

use bytes::Bytes;
use erelong_core::tables::RecordKey;
use foldhash::HashMap;

use super::batch::Batch;
use super::source::Rows;
use crate::local::disk::{DiskError, Slice};
use crate::local::format::keys;

/// A record takes up to about 300 bytes.
const RECORDS_MAX: usize = 1 << 14;

/// Copies of the records that were last read or written.
#[derive(Default)]
pub struct RecentRecords(HashMap<Slice, Slice>);

impl RecentRecords {
    pub fn get(&mut self, batch: &Batch, key: &RecordKey) -> Result<Option<Bytes>, DiskError> {
        let address = keys::record(key);
        if let Some(record) = self.0.get(&address.key) {
            return Ok(Some(Bytes::copy_from_slice(record)));
        }
        let Some(record) = batch.get(&address)? else { return Ok(None) };
        // A copy, since a stored row shares its memory with a whole block.
        self.keep(address.key, Slice::new(&record));
        Ok(Some(Bytes::copy_from_slice(&record)))
    }

    pub fn set(&mut self, batch: &mut Batch, key: &RecordKey, value: Option<Slice>) {
        let address = keys::record(key);
        match &value {
            Some(record) => self.keep(address.key.clone(), record.clone()),
            None => drop(self.0.remove(&address.key)),
        }
        batch.set(address, value);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn keep(&mut self, key: Slice, record: Slice) {
        if self.0.len() >= RECORDS_MAX {
            self.clear();
        }
        self.0.insert(key, record);
    }
}
