//! The stored clock.

use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{ClockKind, ClockMove, ClockReading, Error, Result, Time};

/// Holds the manual time, or `None` in a store on the real clock.
fn key() -> RecordKey {
    RecordKey::new(Family::Store, &[b"clock"])
}

/// The time of a store that is on the manual clock.
pub async fn manual_time(tables: &mut impl ReadTables) -> Result<Option<Time>> {
    Ok(tables::load::<Option<Time>>(tables, &key()).await?.flatten())
}

/// Records a new store's kind of clock, or holds an old one to it.
pub(super) async fn adopt(tables: &mut impl Tables, now: Time, kind: ClockKind) -> Result<ClockReading> {
    match (tables::load::<Option<Time>>(tables, &key()).await?, kind) {
        (None, _) => {
            tables::save(tables, &key(), &(kind == ClockKind::Manual).then_some(now)).await?;
            Ok(ClockReading { now })
        }
        (Some(None), ClockKind::Real) => Ok(ClockReading { now }),
        (Some(Some(now)), ClockKind::Manual) => Ok(ClockReading { now }),
        (Some(None), ClockKind::Manual) => Err(Error::invalid(
            "this store was created with the real clock and keeps it; use a new store for the manual clock",
        )),
        (Some(Some(_)), ClockKind::Real) => Err(Error::invalid(
            "this store was created with the manual clock and keeps it; ask for that (--clock manual), or use a new store",
        )),
    }
}

pub(super) async fn move_manual(tables: &mut impl Tables, change: ClockMove) -> Result<ClockReading> {
    let Some(before) = manual_time(tables).await? else {
        return Err(Error::invalid(
            "this store follows the real clock; only one created with --clock manual can be moved",
        ));
    };
    let now = match change {
        ClockMove::Advance(interval) => before.checked_add(interval).map_err(|error| error.in_field("advance"))?,
        ClockMove::Set(time) => time,
    };
    tables::save(tables, &key(), &Some(now)).await?;
    Ok(ClockReading { now })
}
