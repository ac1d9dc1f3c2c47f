//! One batch of writes, in which the indexes follow the alarms that change.

use super::parts::{Kind, Part};
use super::waitlist::Movements;
use super::{Entry, census};
use crate::tables::{RecordKey, Tables};
use crate::{Blocked, Result, Subject};

#[derive(Default)]
pub(in crate::rules) struct Ledger {
    writes: Vec<(RecordKey, Option<Vec<u8>>)>,
    pub(super) movements: Movements,
    census: census::Change,
}

impl Ledger {
    pub fn set(&mut self, key: RecordKey, value: Option<Vec<u8>>) {
        self.writes.push((key, value));
    }

    /// Keeps `json` for a head that is about to be stored.
    pub fn part(&mut self, kind: Kind, subject: &Subject, json: &[u8]) -> Part {
        let part = Part::of(json);
        if part.is_apart() {
            self.set(kind.key(subject), Some(json.to_vec()));
        }
        part
    }

    /// Deletes the record of `old`, unless `new` has taken it over.
    pub fn drop_part(&mut self, kind: Kind, subject: &Subject, old: &Part, new: Option<&Part>) {
        if old.is_apart() && !new.is_some_and(Part::is_apart) {
            self.set(kind.key(subject), None);
        }
    }

    /// Deletes a head that cannot be decoded, with its parts. Its entry in an index goes when that is next looked at.
    pub fn erase_unreadable(&mut self, head: RecordKey, subject: &Subject, blocked: Option<Blocked>) {
        for key in [head, Kind::State.key(subject), Kind::Message.key(subject)] {
            self.set(key, None);
        }
        self.census.add(subject, blocked, -1);
    }

    /// Sets, changes or clears one holder's alarm.
    pub fn refile(&mut self, old: Option<Entry>, new: Option<Entry>) {
        self.census.follow(old.as_ref(), new.as_ref());
        let new_key = new.as_ref().and_then(Entry::key);
        if let Some(old) = old {
            if let Some(key) = old.key().filter(|key| new_key.as_ref() != Some(key)) {
                self.set(key, None);
            }
            let kept = new.as_ref().map(|new| &new.alarm.message);
            self.drop_part(Kind::Message, &old.subject, &old.alarm.message, kept);
            self.movements.leave(old.alarm);
        }
        if let Some((new, key)) = new.zip(new_key) {
            self.movements.enter(new.alarm, &key);
            self.set(key, Some(new.value()));
        }
    }

    pub async fn write(self, tables: &mut impl Tables) -> Result<()> {
        tables.set_records(&self.writes).await?;
        self.census.write(tables).await?;
        self.movements.write(tables).await
    }
}
