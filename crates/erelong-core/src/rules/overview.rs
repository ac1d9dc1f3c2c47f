//! Summing up a page of queues.

use super::messages::totals;
use super::queues;
use crate::access::{Action, Identity};
use crate::tables::ReadTables;
use crate::{Interval, Name, Overview, Paging, QueueHealth, QueueInfo, Result, Time, Trouble};

/// The most queues that a reply shows one by one.
const SHOWN_MAX: usize = 50;
/// How long a ready message waits before its queue is late.
const LATE: Interval = Interval::from_secs(60);

pub(super) async fn survey(
    tables: &mut impl ReadTables,
    now: Time,
    who: &Identity,
    prefix: Option<&Name>,
    paging: &Paging,
) -> Result<Overview> {
    let (from, limit) = paging.open::<Name>()?;
    let mut found =
        queues::visible(tables, &who.scope(Action::ON_QUEUES), from.max(prefix.cloned()), limit + 1).await?;
    found.retain(|queue| prefix.is_none_or(|prefix| queue.name.as_str().starts_with(prefix.as_str())));
    let next = found.get(limit).map(|queue| Paging::cursor_at(&queue.name));
    found.truncate(limit);

    let mut overview = Overview { covered: found.len() as u64, next, ..Overview::default() };
    for queue in found {
        let id = queue.id;
        let info = queues::describe(tables, queue).await?;
        let totals = totals::read(tables, id, &info.counts).await?;
        let troubles = troubles(&info, now);
        overview.troubled += u64::from(!troubles.is_empty());
        overview.counts += info.counts;
        overview.totals.sent += totals.sent;
        overview.totals.completed += totals.completed;
        overview.queues.push(QueueHealth { info, totals, troubles });
    }
    // The sort is stable, so equals stay in order of name.
    overview.queues.sort_by_key(|queue| (queue.troubles.is_empty(), queue.troubles.first().copied()));
    overview.queues.truncate(SHOWN_MAX);
    Ok(overview)
}

fn troubles(QueueInfo { settings, counts, ready_since, .. }: &QueueInfo, now: Time) -> Vec<Trouble> {
    let checks = [
        (Trouble::Full, settings.max_pending.is_some_and(|most| counts.pending >= most)),
        (Trouble::Late, ready_since.is_some_and(|since| now.since(since) >= LATE)),
        (Trouble::Dead, counts.dead > 0),
    ];
    checks.into_iter().filter_map(|(trouble, applies)| applies.then_some(trouble)).collect()
}
