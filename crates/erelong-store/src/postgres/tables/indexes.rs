//! Finding pages by their marks.

use std::ops::Range;

use erelong_core::tables::{Phase, Row, Timer};
use erelong_core::{QueueId, Result, Seq, Status, Time};

use super::SqlTables;
use super::front::{KEPT, Mark};
use super::stock::Index;
use crate::postgres::call::Call;
use crate::rows::page::{PageNumber, SLOTS, page_of};
use crate::rows::shelf::shelves_of;

/// Timers are in order of time, so a lease must see all that are due. Past this many, upkeep comes first.
const OVERDUE_PAGES_MAX: usize = 2 * KEPT;

impl SqlTables<'_> {
    /// Up to `count` marks from `from` on as the table has them, and where any others start. The pages that are due
    /// by `until` come along.
    async fn read_marks(
        &mut self,
        queue: QueueId,
        index: Index,
        from: Mark,
        until: i64,
        count: usize,
    ) -> Result<(Vec<Mark>, Option<Mark>)> {
        let call = Call::function("read_marks").with(queue as i32).with(index.kind());
        let rows = self.ask(call.with(from.0).with(from.1 as i64).with(until).with(count as i64)).await?;
        let mut marks = Vec::with_capacity(rows.len());
        for row in &rows {
            let number = row.get::<_, i64>(1) as PageNumber;
            marks.push((row.get(0), number));
            if let states @ Some(_) = row.get(2) {
                let taken = self.draft.stock(queue).take_in(number, states);
                self.check(taken)?;
            }
        }
        let rest = marks.get(count - 1).map(|&(time, page)| (time, page + 1));
        Ok((marks, rest))
    }

    /// The first `limit` marks up to `until` of an index that has a front. With `wants_pages`, those are read too if
    /// that costs no round trip.
    pub(super) async fn first_marks(
        &mut self,
        queue: QueueId,
        index: Index,
        until: i64,
        limit: usize,
        wants_pages: bool,
    ) -> Result<Vec<Mark>> {
        const HAS_FRONT: &str = "only indexes with a front are taken from";
        loop {
            let rest = match self.draft.stock(queue).tally.front(index).expect(HAS_FRONT).first(until, limit) {
                Ok(marks) => return Ok(marks),
                Err(rest) => rest,
            };
            let pages_until = if wants_pages { until } else { i64::MIN };
            let (marks, rest) = self.read_marks(queue, index, rest, pages_until, limit + KEPT).await?;
            let stock = self.draft.stock(queue);
            // The front has the marks of changed pages already, and the table has their old ones.
            let unchanged = marks.into_iter().filter(|(_, page)| !stock.originals.contains_key(page));
            stock.tally.front(index).expect(HAS_FRONT).extend(unchanged, rest);
        }
    }

    /// The first `limit` matching messages of `pages`, which are in rising order.
    pub(super) async fn matching(
        &mut self,
        queue: QueueId,
        pages: &[PageNumber],
        limit: usize,
        is_match: &impl Fn(&Row) -> bool,
    ) -> Result<Vec<Row>> {
        self.need_pages(queue, pages.iter().copied()).await?;
        let stock = self.draft.stock(queue);
        Ok(pages.iter().flat_map(|number| stock.pages[number].rows(*number)).filter(is_match).take(limit).collect())
    }

    pub(super) async fn find_visible(&mut self, queue: QueueId, until: Time, limit: usize) -> Result<Option<Vec<Row>>> {
        let mut overdue = Vec::new();
        for timer in [Timer::Visible, Timer::Lapse] {
            let due = self.first_marks(queue, Index::Timer(timer), until.as_micros(), OVERDUE_PAGES_MAX + 1, false);
            match due.await? {
                due if due.len() > OVERDUE_PAGES_MAX => return Ok(None),
                due => overdue.extend(due),
            }
        }
        let is_visible = |row: &Row| match row.state.timer() {
            Some((Timer::Visible | Timer::Lapse, time)) => time <= until,
            _ => row.state.phase == Phase::Ready,
        };
        self.find_first(queue, &overdue, limit, &is_visible).await.map(Some)
    }

    /// The first `limit` matching messages on the pages that have a ready one and on the `others`.
    pub(super) async fn find_first(
        &mut self,
        queue: QueueId,
        others: &[Mark],
        limit: usize,
        is_match: &impl Fn(&Row) -> bool,
    ) -> Result<Vec<Row>> {
        // Full pages are the usual case, and `limit` pages are always enough.
        let mut count = (limit / SLOTS + 2).min(limit);
        loop {
            let ready = self.first_marks(queue, Index::READY, 0, count, true).await?;
            let mut pages: Vec<_> = ready.iter().chain(others).map(|&(_, page)| page).collect();
            pages.sort_unstable();
            pages.dedup();
            pages.truncate(count);
            let rows = self.matching(queue, &pages, limit, is_match).await?;
            if rows.len() == limit || pages.len() < count || count == limit {
                return Ok(rows);
            }
            count = (count * 8).min(limit);
        }
    }

    pub(super) async fn find_by_status(
        &mut self,
        queue: QueueId,
        statuses: &[Status],
        seqs: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<Row>> {
        let is_match = |row: &Row| statuses.contains(&row.state.status()) && seqs.contains(&row.seq);
        let (mut rows, mut from, mut count) = (Vec::new(), Some(page_of(seqs.start)), limit / SLOTS + 2);
        while let Some(first) = from.take().filter(|&first| first <= page_of(seqs.end) && rows.len() < limit) {
            let mut pages: Vec<_> = self.draft.stock(queue).originals.range(first..).map(|(&page, _)| page).collect();
            for shelf in shelves_of(statuses) {
                let (tally, index) = (&mut self.draft.stock(queue).tally, Index::Shelf(shelf));
                if tally.counts[shelf] > 0 {
                    let start = tally.front(index).and_then(|front| front.bound()).unwrap_or_default().max((0, first));
                    let (marks, rest) = self.read_marks(queue, index, start, 0, count).await?;
                    pages.extend(marks.into_iter().map(|(_, page)| page));
                    from = from.into_iter().chain(rest.map(|(_, page)| page)).min();
                }
            }
            pages.retain(|&page| from.is_none_or(|next| page < next));
            pages.sort_unstable();
            pages.dedup();
            rows.extend(self.matching(queue, &pages, limit - rows.len(), &is_match).await?);
            count = (count * 8).min(limit - rows.len() + 1);
        }
        Ok(rows)
    }
}
