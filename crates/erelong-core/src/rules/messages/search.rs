//! Finding the messages that a selector matches, a bounded stretch at a time.

use std::ops::Range;

use super::present;
use crate::rules::queues;
use crate::tables::{GroupId, LastError, Queue, ReadTables, Row, State, Weight};
use crate::{Message, MessageId, MessagePage, Name, Paging, Result, Selector, Seq, Status, Time};

/// The most messages that one step looks at.
const STEP: usize = 2048;
/// The most steps that one page of a list takes, so that a search with few matches still answers promptly.
const PAGE_STEPS: usize = 16;

pub(super) struct Search<'a> {
    queue: &'a Queue,
    selector: &'a Selector,
    statuses: Vec<Status>,
    ids: Option<Vec<Seq>>,
    group: Option<GroupId>,
    now: Time,
}

/// The matches in one stretch, with their states as of now, and where the next stretch starts.
pub(super) struct Matches {
    pub rows: Vec<Row>,
    pub next: Option<Seq>,
}

impl Matches {
    /// Leaves all but the first `count` for the next stretch.
    pub fn keep(&mut self, count: usize) {
        if let Some(row) = self.rows.get(count) {
            self.next = Some(row.seq);
            self.rows.truncate(count);
        }
    }
}

impl<'a> Search<'a> {
    /// Searches among the messages whose status is `allowed`.
    pub fn new(queue: &'a Queue, selector: &'a Selector, allowed: impl Fn(Status) -> bool, now: Time) -> Self {
        let needs_finish = selector.finished_from.or(selector.finished_before).is_some();
        let mut statuses = Status::ALL.to_vec();
        statuses.retain(|&status| allowed(status) && selector.status.is_none_or(|filter| filter.matches(status)));
        statuses.retain(|&status| !needs_finish || !(status.is_pending() || status == Status::Leased));
        let ids = selector.ids.as_ref().map(|ids| {
            let mut seqs: Vec<_> = ids.iter().filter_map(|id| queue.seq_of(id.parse().ok()?)).collect();
            seqs.sort_unstable();
            seqs.dedup();
            seqs
        });
        Self { queue, selector, statuses, ids, group: selector.group.as_ref().map(GroupId::of), now }
    }

    pub async fn step(&self, tables: &mut impl ReadTables, seqs: Range<Seq>) -> Result<Matches> {
        self.look(tables, seqs, STEP).await
    }

    async fn look(&self, tables: &mut impl ReadTables, seqs: Range<Seq>, limit: usize) -> Result<Matches> {
        let rows = match &self.ids {
            Some(ids) => {
                let wanted: Vec<_> = ids.iter().copied().filter(|seq| seqs.contains(seq)).collect();
                tables.rows(self.queue.id, &wanted).await?
            }
            None => tables.scan(self.queue.id, &self.statuses, seqs, limit + 1).await?,
        };
        let mut found = Matches { rows, next: None };
        found.keep(limit);
        found.rows.retain_mut(|Row { state, .. }| {
            *state = state.at(self.now, &self.queue.settings);
            self.matches_state(state)
        });
        if self.selector.header.is_some() || self.selector.error.is_some() {
            let states = || found.rows.iter().map(|row| &row.state);
            found.keep(Weight::fitting(states()).min(Weight::in_one_step(states())));
            let mut contents = tables.contents(self.queue.id, &found.rows).await?.into_iter();
            found.rows.retain(|row| {
                contents.next().is_some_and(|content| self.matches_content(&present::message(self.queue, row, content)))
            });
        }
        Ok(found)
    }

    fn matches_state(&self, state: &State) -> bool {
        fn within(time: Option<Time>, from: Option<Time>, before: Option<Time>) -> bool {
            from.is_none_or(|from| time >= Some(from))
                && before.is_none_or(|before| time.is_some_and(|time| time < before))
        }

        let selector = self.selector;
        self.statuses.contains(&state.status())
            && self.group.is_none_or(|id| state.group.is_some_and(|membership| membership.id == id))
            && within(state.visible_after.or(Some(state.created_at)), selector.due_from, selector.due_before)
            && within(state.finished_at(), selector.finished_from, selector.finished_before)
            && (selector.error.is_none() || state.error != LastError::None)
    }

    fn matches_content(&self, message: &Message) -> bool {
        // Trying each header, instead of splitting at a colon, also finds names that hold one.
        let has_header = |wanted: &String| {
            let is_wanted = |(name, value): (&String, &String)| {
                wanted.strip_prefix(name.as_str()).and_then(|rest| rest.strip_prefix(':')) == Some(value)
            };
            message.headers.iter().any(is_wanted)
        };
        let has_error = |wanted: &String| message.last_error.as_ref().is_some_and(|error| error.contains(wanted));
        self.selector.header.as_ref().is_none_or(has_header) && self.selector.error.as_ref().is_none_or(has_error)
    }
}

pub(in crate::rules) async fn list(
    tables: &mut impl ReadTables,
    now: Time,
    name: &Name,
    selector: &Selector,
    paging: &Paging,
) -> Result<MessagePage> {
    selector.check()?;
    let (first, limit) = paging.open::<MessageId>()?;
    let queue = queues::find(tables, name).await?;
    let from = first.map_or(Some(0), |id| queue.seq_of(id)).ok_or_else(Paging::foreign_cursor)?;

    let search = Search::new(&queue, selector, |_| true, now);
    let mut found = search.look(tables, from..Seq::MAX, limit).await?;
    for _ in 1..PAGE_STEPS {
        let Some(from) = found.next.filter(|_| found.rows.len() < limit) else { break };
        let more = search.step(tables, from..Seq::MAX).await?;
        found.rows.extend(more.rows);
        found.next = more.next;
    }
    found.keep(limit.min(Weight::fitting(found.rows.iter().map(|row| &row.state))));

    let contents = tables.contents(queue.id, &found.rows).await?;
    Ok(MessagePage {
        messages: present::messages(tables, &queue, &found.rows, contents, now).await?,
        next: found.next.map(|seq| Paging::cursor_at(&queue.message_id(seq))),
    })
}
