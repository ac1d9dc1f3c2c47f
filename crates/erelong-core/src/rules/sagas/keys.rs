//! Where a saga's head is.

use bytes::Bytes;

use super::head::Head;
use super::read::damaged;
use crate::tables::{Family, ReadTables, RecordKey};
use crate::{Blocked, Result, SagaId, SagaPhase};

/// Heads are filed by what a list can ask for, so a list needs no index and reads no others.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(in crate::rules) enum Shelf {
    Waiting = 0,
    CreatorForbidden = 1,
    QueueFull = 2,
    Completed = 3,
    Cancelled = 4,
    TimedOut = 5,
}

impl Shelf {
    pub const ALL: [Self; 6] =
        [Self::Waiting, Self::CreatorForbidden, Self::QueueFull, Self::Completed, Self::Cancelled, Self::TimedOut];

    pub fn waiting(blocked: Option<Blocked>) -> Self {
        match blocked {
            None => Self::Waiting,
            Some(Blocked::CreatorForbidden) => Self::CreatorForbidden,
            Some(Blocked::QueueFull) => Self::QueueFull,
        }
    }

    pub fn phase(self) -> SagaPhase {
        match self {
            Self::Waiting | Self::CreatorForbidden | Self::QueueFull => SagaPhase::Waiting,
            Self::Completed => SagaPhase::Completed,
            Self::Cancelled => SagaPhase::Cancelled,
            Self::TimedOut => SagaPhase::TimedOut,
        }
    }

    pub fn blocked(self) -> Option<Blocked> {
        [Blocked::CreatorForbidden, Blocked::QueueFull].into_iter().find(|&reason| Self::waiting(Some(reason)) == self)
    }

    pub fn key(self, id: &(impl AsRef<str> + ?Sized)) -> RecordKey {
        RecordKey::new(Family::Saga, &[&[self as u8], id.as_ref().as_bytes()])
    }
}

/// The head of each of `ids`.
pub(super) async fn find(tables: &mut impl ReadTables, ids: &[&SagaId]) -> Result<Vec<Option<Head>>> {
    let found = locate(tables, ids).await?.into_iter().zip(ids);
    found.map(|(it, id)| it.map(|(_, bytes)| Head::decode(&bytes).ok_or_else(|| damaged(id))).transpose()).collect()
}

/// The record of each of `ids`, on whichever shelf it is.
pub(super) async fn locate(tables: &mut impl ReadTables, ids: &[&SagaId]) -> Result<Vec<Option<(Shelf, Bytes)>>> {
    let keys: Vec<_> = ids.iter().map(|id| Shelf::Waiting.key(id)).collect();
    let waiting = tables.records_at(&keys).await?.into_iter();
    let mut found: Vec<_> = waiting.map(|bytes| Some((Shelf::Waiting, bytes?))).collect();

    let others = &Shelf::ALL[1..];
    let missing = ids.iter().zip(&found).filter(|(_, record)| record.is_none());
    let keys: Vec<_> = missing.flat_map(|(id, _)| others.iter().map(move |shelf| shelf.key(id))).collect();
    let elsewhere = tables.records_at(&keys).await?;
    for (record, places) in found.iter_mut().filter(|record| record.is_none()).zip(elsewhere.chunks(others.len())) {
        *record = others.iter().zip(places).find_map(|(&shelf, bytes)| Some((shelf, bytes.clone()?)));
    }
    Ok(found)
}
