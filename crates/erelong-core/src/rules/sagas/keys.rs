//! Where a saga's head is.

use super::head::Head;
use crate::tables::{self, Family, ReadTables, RecordKey};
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

/// The head of each of `ids`, on whichever shelf it is.
pub(super) async fn find(tables: &mut impl ReadTables, ids: &[&SagaId]) -> Result<Vec<Option<Head>>> {
    let keys: Vec<_> = ids.iter().map(|id| Shelf::Waiting.key(id)).collect();
    let mut found = tables.records_at(&keys).await?;

    let others = &Shelf::ALL[1..];
    let missing = ids.iter().zip(&found).filter(|(_, bytes)| bytes.is_none());
    let keys: Vec<_> = missing.flat_map(|(id, _)| others.iter().map(move |shelf| shelf.key(id))).collect();
    let elsewhere = tables.records_at(&keys).await?;
    for (bytes, places) in found.iter_mut().filter(|bytes| bytes.is_none()).zip(elsewhere.chunks(others.len())) {
        *bytes = places.iter().flatten().next().cloned();
    }
    found.into_iter().map(|bytes| bytes.map(|bytes| tables::decode(Family::Saga, &bytes)).transpose()).collect()
}
