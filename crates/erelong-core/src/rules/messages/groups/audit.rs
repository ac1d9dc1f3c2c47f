//! Holding the records of groups against their messages, in memory that does not grow with either.

use super::line::{GroupKey, Line, Run};
use super::{Totals, broken};
use crate::tables::{Family, GroupId, ReadTables, RecordKey, Turn};
use crate::{QueueId, Result, Seq};

const STRETCH: usize = 1024;

/// What the records of a queue's groups add up to.
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupCensus {
    /// The messages that they name, which should be all whose turn is not [`Turn::Outside`].
    pub members: u64,
    /// The records of [`Family::Group`], [`Family::GroupLine`] and [`Family::GroupTotals`] that belong to them.
    pub records: u64,
}

/// Fails unless each message that a group's records name is in that group, at that turn, and the totals are right.
pub async fn audit_groups(tables: &mut impl ReadTables, queue: QueueId) -> Result<GroupCensus> {
    let (mut census, mut totals) = (GroupCensus::default(), Totals::default());
    let mut from = RecordKey::new(Family::Group, &[&queue.to_be_bytes()]);
    let end = RecordKey::new(Family::Group, &[&(queue + 1).to_be_bytes()]);
    while let records = tables.records(&from..&end, STRETCH).await?
        && let Some((last, _)) = records.last()
    {
        from = RecordKey::new(Family::Group, &[last.parts(), &[0]]);
        for (key, record) in &records {
            let id = key.parts()[size_of::<QueueId>()..].try_into().map_err(|_| broken())?;
            let line = Line::decode(Some(record))?;
            let (is_held, runs) = audit_line(tables, GroupKey { queue, id: GroupId(id) }, &line).await?;
            totals = totals.plus(Totals::of(&line, is_held));
            census.members += 1 + line.len();
            census.records += 1 + runs;
        }
    }
    census.records += u64::from(totals.behind > 0);
    if Totals::load(tables, queue).await? == totals { Ok(census) } else { Err(broken()) }
}

/// Says whether the group is held, and how many runs it has.
async fn audit_line(tables: &mut impl ReadTables, key: GroupKey, line: &Line) -> Result<(bool, u64)> {
    let first = line.first.ok_or_else(broken)?;
    let is_held = are_all(tables, key, &[first], Turn::Holder).await?;
    let mut is_sound = is_held || are_all(tables, key, &[first], Turn::First).await?;
    is_sound &= are_all(tables, key, &line.ends, Turn::Behind).await?;
    is_sound &= !line.ends.iter().any(|&seq| line.is_in_middle(seq));
    let (mut from, mut middle, mut runs) = (line.middle_from, 0, 0);
    while is_sound
        && middle < line.middle
        && let Some(Run { bound, seqs }) = key.run_from(tables, from).await?
    {
        is_sound &= bound <= line.middle_to && !seqs.is_empty() && seqs.iter().all(|seq| (from..=bound).contains(seq));
        is_sound &= are_all(tables, key, &seqs, Turn::Behind).await?;
        (from, middle, runs) = (bound.saturating_add(1), middle + seqs.len() as u64, runs + 1);
    }
    if is_sound && middle == line.middle { Ok((is_held, runs)) } else { Err(broken()) }
}

async fn are_all(tables: &mut impl ReadTables, key: GroupKey, seqs: &[Seq], turn: Turn) -> Result<bool> {
    let rows = tables.rows(key.queue, seqs).await?;
    let at_turn = rows.iter().filter(|row| row.state.group.is_some_and(|it| (it.id, it.turn) == (key.id, turn)));
    Ok(at_turn.count() == seqs.len())
}
