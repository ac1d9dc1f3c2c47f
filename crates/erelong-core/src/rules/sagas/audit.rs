//! Holds every other record of sagas against their heads.

use super::head::Head;
use super::keys::{self, Shelf};
use crate::limits::SAGA_LIFE;
use crate::rules::alarms::Demands;
use crate::rules::alarms::parts::Kind;
use crate::rules::audit::{Walk, require};
use crate::tables::{self, Family, ReadTables};
use crate::{Result, SagaId, Subject, quote};

pub(in crate::rules) async fn audit(tables: &mut impl ReadTables, demands: &mut Demands) -> Result<()> {
    let (mut heads, mut finished) = (Walk::over(Family::Saga), 0);
    while let Some((key, bytes)) = heads.next(tables).await? {
        let id: SagaId = String::from_utf8_lossy(key.parts().get(1..).unwrap_or_default()).parse()?;
        let head: Head = tables::decode(Family::Saga, &bytes)?;
        let is_first = keys::find(tables, &[&id]).await?.iter().flatten().all(|first| first.shelf() == head.shelf());
        let is_in_place = is_first && head.shelf().key(&id) == key;
        require(is_in_place, || format!("saga {} is filed twice, or under another phase", quote(id.as_str())))?;
        if let Some(entry) = head.entry(&id) {
            demands.alarm(tables, entry).await?;
        }
        demands.part(tables, Kind::State, &Subject::Saga(id), &head.state).await?;
        finished += usize::from(head.finished_at().is_some());
    }
    require(count_removals(tables).await? >= finished, || "a finished saga would never be removed".into())
}

/// How many sagas are listed for a time at which they can be removed. The lists also name some that were deleted.
async fn count_removals(tables: &mut impl ReadTables) -> Result<usize> {
    let (mut lists, mut count) = (Walk::over(Family::SagaRemoval), 0);
    while let Some((key, list)) = lists.next(tables).await? {
        for (shelf, id) in tables::decode::<Vec<(Shelf, SagaId)>>(Family::SagaRemoval, &list)? {
            let finished_at = tables::load::<Head>(tables, &shelf.key(&id)).await?.and_then(|head| head.finished_at());
            count += usize::from(finished_at.is_some_and(|at| at + SAGA_LIFE <= key.split_time().0));
        }
    }
    Ok(count)
}
