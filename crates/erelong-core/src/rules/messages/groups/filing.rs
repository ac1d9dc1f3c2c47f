//! Bringing the records of groups in line with their messages' new states.
//!
//! Records and states are read and written for all the groups together. Only a long line needs a call of its own,
//! once in 32 messages, or when one joins or leaves its middle.

use std::collections::BTreeMap;

use super::line::{GroupKey, Line, Writes};
use super::{Totals, broken};
use crate::tables::{GroupId, Phase, Row, State, Tables, Turn, encode};
use crate::{QueueId, Result, Seq};

/// The turn that a state calls for, if it has another. Whether one that joins the line is first is decided later.
pub fn next_turn(state: &State) -> Option<Turn> {
    let turn = state.group?.turn;
    let next = match (state.phase, turn) {
        (Phase::Completed { .. } | Phase::Dead { .. } | Phase::Cancelled { .. }, _) => Turn::Outside,
        (Phase::Leased { .. }, _) | (_, Turn::Holder) => Turn::Holder,
        (Phase::Scheduled, _) => Turn::Outside,
        (Phase::Ready | Phase::Held, Turn::Outside) => Turn::Behind,
        (Phase::Ready | Phase::Held, Turn::Behind | Turn::First) => turn,
    };
    (next != turn).then_some(next)
}

/// A changed row's group, its index and its next turn.
type Move = (GroupId, usize, Turn);

/// A group in which something moves.
struct Moving<'a> {
    key: GroupKey,
    line: Line,
    moves: &'a [Move],
    is_held: bool,
    /// A lease alone leaves the record as it is.
    is_changed: bool,
}

impl Moving<'_> {
    fn needs_refill(&self) -> bool {
        self.is_changed && self.line.needs_refill()
    }
}

/// The states of the changed rows, and of those that were read beside them.
struct States<'a> {
    queue: QueueId,
    changed: &'a mut [Row],
    others: BTreeMap<Seq, State>,
}

impl States<'_> {
    async fn read(&mut self, tables: &mut impl Tables, seqs: impl Iterator<Item = Seq>) -> Result<()> {
        let mut missing: Vec<_> = seqs.filter(|&seq| self.find(seq).is_none()).collect();
        if !missing.is_empty() {
            missing.sort_unstable();
            self.others.extend(tables.rows(self.queue, &missing).await?.iter().map(|row| (row.seq, row.state)));
        }
        Ok(())
    }

    fn find(&mut self, seq: Seq) -> Option<&mut State> {
        match self.changed.binary_search_by_key(&seq, |row| row.seq) {
            Ok(index) => Some(&mut self.changed[index].state),
            Err(_) => self.others.get_mut(&seq),
        }
    }

    fn get(&mut self, seq: Seq) -> Result<&mut State> {
        self.find(seq).ok_or_else(broken)
    }
}

/// Gives each of `rows` its turn, and returns the other messages whose turn that changed. It stores no state.
pub async fn file(tables: &mut impl Tables, queue: QueueId, rows: &mut [Row]) -> Result<Vec<Row>> {
    let moved = |(index, row): (usize, &Row)| Some((row.state.group?.id, index, next_turn(&row.state)?));
    let mut moves: Vec<_> = rows.iter().enumerate().filter_map(moved).collect();
    if moves.is_empty() {
        return Ok(Vec::new());
    }
    moves.sort_unstable_by_key(|&(id, index, _)| (id, index));
    let totals_before = Totals::load(tables, queue).await?;
    let mut groups = load(tables, queue, rows, &moves, totals_before).await?;
    let mut states = States { queue, changed: rows, others: BTreeMap::new() };
    states.read(tables, groups.iter().filter_map(|group| group.line.first)).await?;

    let (mut totals, mut writes) = (totals_before, Writes::with_capacity(groups.len() + 1));
    for group in &mut groups {
        if let Some(first) = group.line.first {
            group.is_held = states.get(first)?.turn() == Turn::Holder;
        }
        totals = totals.minus(Totals::of(&group.line, group.is_held)).ok_or_else(broken)?;
        take_moves(group, states.changed);
        group.line.edit_middle(tables, group.key, &mut writes).await?;
    }
    if groups.iter().any(Moving::needs_refill) {
        tables.set_records(&writes).await?;
        writes.clear();
        for group in groups.iter_mut().filter(|group| group.needs_refill()) {
            group.line.refill(tables, group.key, &mut writes).await?;
        }
    }

    let mut turns = Vec::new();
    for mut group in groups {
        let first = group.line.first;
        if !group.is_held
            && let Some(next) = group.line.advance()
        {
            turns.push((next, Turn::First));
            turns.extend(first.map(|overtaken| (overtaken, Turn::Behind)));
        }
        totals = totals.plus(Totals::of(&group.line, group.is_held));
        if group.is_changed {
            group.line.spill(group.key, &mut writes);
            writes.push((group.key.record(), group.line.encode()));
        }
    }
    if totals != totals_before {
        writes.push((Totals::key(queue), (totals.behind > 0).then(|| encode(&totals))));
    }
    if !writes.is_empty() {
        tables.set_records(&writes).await?;
    }

    states.read(tables, turns.iter().map(|&(seq, _)| seq)).await?;
    let mut others = Vec::new();
    for (seq, turn) in turns {
        let state = states.get(seq)?;
        *state = state.with_turn(turn);
        others.extend(states.others.get(&seq).map(|&state| Row { seq, state }));
    }
    Ok(others)
}

/// The groups that `moves` name, as they are stored.
async fn load<'a>(
    tables: &mut impl Tables,
    queue: QueueId,
    rows: &[Row],
    moves: &'a [Move],
    totals: Totals,
) -> Result<Vec<Moving<'a>>> {
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    for moves in moves.chunk_by(|one, next| one.0 == next.0) {
        let (key, mut line) = (GroupKey { queue, id: moves[0].0 }, Line::default());
        match *moves {
            // While nothing waits in any line, a message that is filed is all that its group's record holds.
            [(_, index, next)] if totals.behind == 0 && next != Turn::Behind => line.first = Some(rows[index].seq),
            _ => unread.push(groups.len()),
        }
        groups.push(Moving { key, line, moves, is_held: false, is_changed: false });
    }
    if !unread.is_empty() {
        let keys: Vec<_> = unread.iter().map(|&index| groups[index].key.record()).collect();
        for (index, record) in unread.into_iter().zip(tables.records_at(&keys).await?) {
            groups[index].line = Line::decode(record.as_deref())?;
        }
    }
    Ok(groups)
}

fn take_moves(group: &mut Moving, rows: &mut [Row]) {
    for &(_, index, next) in group.moves {
        let Row { seq, state } = &mut rows[index];
        match (state.turn(), next) {
            (_, Turn::Holder) => group.is_held = true,
            (Turn::Outside, _) => group.line.join(*seq),
            (Turn::Behind, _) => group.line.leave(*seq),
            (Turn::First | Turn::Holder, _) => (group.line.first, group.is_held) = (None, false),
        }
        group.is_changed |= next != Turn::Holder;
        *state = state.with_turn(next);
    }
}
