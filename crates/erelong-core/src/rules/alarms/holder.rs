//! The kinds of record that hold an alarm.

use super::{Entry, Ledger, Place};
use crate::rules::{sagas, schedules};
use crate::tables::ReadTables;
use crate::{Blocked, Name, Result, SagaId, Subject};

type Undecodable = postcard::DeserializerError<postcard::UnexpectedEnd, std::convert::Infallible>;

pub(in crate::rules) enum Holder {
    Saga(SagaId, sagas::Head),
    Schedule(Name, schedules::Head),
}

impl Holder {
    /// The record of each subject that is there, or why it cannot be decoded. A saga is found only if `blocked` is
    /// true of it.
    pub(super) async fn load(
        tables: &mut impl ReadTables,
        subjects: &[&Subject],
        blocked: Option<Blocked>,
    ) -> Result<Vec<Option<Result<Self, Undecodable>>>> {
        let key = |subject: &&Subject| match subject {
            Subject::Saga(id) => sagas::Shelf::waiting(blocked).key(id),
            Subject::Schedule(name) => schedules::key(name),
        };
        let stored = tables.records_at(&subjects.iter().map(key).collect::<Vec<_>>()).await?;
        let decode = |subject: &Subject, bytes: &[u8]| match subject {
            Subject::Saga(id) => Ok(Self::Saga(id.clone(), postcard::from_bytes_exact(bytes)?)),
            Subject::Schedule(name) => Ok(Self::Schedule(name.clone(), postcard::from_bytes_exact(bytes)?)),
        };
        Ok(subjects.iter().zip(stored).map(|(subject, bytes)| bytes.map(|bytes| decode(subject, &bytes))).collect())
    }

    pub(super) fn entry(&self) -> Option<Entry<'_>> {
        match self {
            Self::Saga(id, head) => head.entry(id),
            Self::Schedule(name, head) => Some(head.entry(name)),
        }
    }

    /// Puts its alarm in another index.
    pub(super) fn move_to(&self, ledger: &mut Ledger, place: Place) {
        match self {
            Self::Saga(id, head) => sagas::store(ledger, id, Some(head), Some(&head.moved(place))),
            Self::Schedule(name, head) => schedules::store(ledger, name, Some(head), Some(&head.moved(place))),
        }
    }
}
