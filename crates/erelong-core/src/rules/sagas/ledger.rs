//! The one way to change sagas. It works out what each change means for the indexes, and writes all in one batch.

use super::head::Head;
use super::keys::Shelf;
use super::parts::{Kind, Part};
use super::waitlist::Movements;
use super::{blocked, retention};
use crate::rules::Stamp;
use crate::tables::{self, RecordKey, Tables};
use crate::{Result, SagaId};

#[derive(Default)]
pub(super) struct Ledger {
    writes: Vec<(RecordKey, Option<Vec<u8>>)>,
    finished: Vec<(Shelf, SagaId)>,
    movements: Movements,
    blocked: blocked::Change,
}

impl Ledger {
    pub fn set(&mut self, key: RecordKey, value: Option<Vec<u8>>) {
        self.writes.push((key, value));
    }

    /// Keeps `json` for a head that is about to be stored.
    pub fn part(&mut self, kind: Kind, id: &SagaId, json: &[u8]) -> Part {
        let part = Part::of(json);
        if part.is_apart() {
            self.set(kind.key(id), Some(json.to_vec()));
        }
        part
    }

    /// Creates, changes or erases a saga.
    pub fn replace(&mut self, id: &SagaId, old: Option<&Head>, new: Option<&Head>) {
        self.blocked.follow(old, new);
        let new_index = new.and_then(|new| new.index_key(id));
        if let Some(old) = old {
            if new.is_none_or(|new| new.shelf() != old.shelf()) {
                self.set(old.shelf().key(id), None);
            }
            if let Some(key) = old.index_key(id).filter(|key| new_index.as_ref() != Some(key)) {
                self.set(key, None);
            }
            for kind in [Kind::State, Kind::Message] {
                if has_apart(old, kind) && !new.is_some_and(|new| has_apart(new, kind)) {
                    self.set(kind.key(id), None);
                }
            }
            self.movements.leave(old);
        }
        let Some(new) = new else { return };
        self.set(new.shelf().key(id), Some(tables::encode(new)));
        if let Some(key) = new_index {
            self.movements.enter(new, &key);
            self.set(key, Some(new.index_value()));
        }
        if new.finished_at().is_some() {
            self.finished.push((new.shelf(), id.clone()));
        }
    }

    pub async fn write(mut self, tables: &mut impl Tables, stamp: Stamp) -> Result<()> {
        self.writes.extend(retention::entry(stamp, &self.finished).map(|(key, value)| (key, Some(value))));
        tables.set_records(&self.writes).await?;
        self.blocked.write(tables).await?;
        self.movements.write(tables).await
    }
}

fn has_apart(head: &Head, kind: Kind) -> bool {
    match kind {
        Kind::State => head.state.is_apart(),
        Kind::Message => head.alarm().is_some_and(|alarm| alarm.message.is_apart()),
    }
}
