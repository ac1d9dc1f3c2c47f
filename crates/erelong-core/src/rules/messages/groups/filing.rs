//! Bringing the records of groups in line with their messages' new states.
//!
//! The work is one read and one write of records for all the groups together, and at most two reads of states.

use std::collections::BTreeMap;

use super::line::{GroupKey, Line, Writes};
use super::{decode_held, held_key};
use crate::tables::{GroupId, Phase, Row, State, Tables, Turn, encode};
use crate::{Code, Error, QueueId, Result, Seq};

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

/// A group in which something moves.
struct Moving<'a> {
    key: GroupKey,
    line: Line,
    /// Each names a changed row, and its next turn.
    moves: &'a [(GroupId, usize, Turn)],
    is_held: bool,
    /// A lease alone leaves the record as it is.
    is_changed: bool,
}

impl Moving<'_> {
    fn held(&self) -> u64 {
        if self.is_held { self.line.len() } else { 0 }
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

fn broken() -> Error {
    Code::Unavailable.because("a group's record names a message that is not stored; restore a backup")
}

/// Gives each of `rows` its turn, and returns the other messages whose turn that changed. It stores no state.
pub async fn file(tables: &mut impl Tables, queue: QueueId, rows: &mut [Row]) -> Result<Vec<Row>> {
    let moved = |(index, row): (usize, &Row)| Some((row.state.group?.id, index, next_turn(&row.state)?));
    let mut moves: Vec<_> = rows.iter().enumerate().filter_map(moved).collect();
    if moves.is_empty() {
        return Ok(Vec::new());
    }
    moves.sort_unstable_by_key(|&(id, index, _)| (id, index));
    let by_group =
        || moves.chunk_by(|one, next| one.0 == next.0).map(|moves| (GroupKey { queue, id: moves[0].0 }, moves));

    let mut keys: Vec<_> = by_group().map(|(key, _)| key.record()).chain([held_key(queue)]).collect();
    let mut records = tables.records_at(&keys).await?;
    let held_before = decode_held(records.pop().flatten().as_deref())?;
    let mut groups = Vec::with_capacity(records.len());
    for ((key, moves), record) in by_group().zip(records) {
        groups.push(Moving { key, line: Line::decode(record.as_deref())?, moves, is_held: false, is_changed: false });
    }
    let mut states = States { queue, changed: rows, others: BTreeMap::new() };
    states.read(tables, groups.iter().filter_map(|group| group.line.first)).await?;

    let (mut held, mut writes) = (held_before, Writes::with_capacity(keys.len()));
    for group in &mut groups {
        if let Some(first) = group.line.first {
            group.is_held = states.get(first)?.turn() == Turn::Holder;
        }
        held = held.checked_sub(group.held()).ok_or_else(broken)?;
        take_moves(group, states.changed, &mut writes);
    }
    if groups.iter().any(|group| group.line.needs_refill()) {
        tables.set_records(&writes).await?;
        writes.clear();
        for group in groups.iter_mut().filter(|group| group.line.needs_refill()) {
            group.line.refill(tables, group.key, &mut writes).await?;
        }
    }

    let mut turns = Vec::new();
    keys.pop();
    for (mut group, key) in groups.into_iter().zip(keys) {
        let first = group.line.first;
        if !group.is_held
            && let Some(next) = group.line.advance(group.key, &mut writes)
        {
            turns.push((next, Turn::First));
            turns.extend(first.map(|overtaken| (overtaken, Turn::Behind)));
        }
        held += group.held();
        if group.is_changed {
            writes.push((key, group.line.encode()));
        }
    }
    if held != held_before {
        writes.push((held_key(queue), (held > 0).then(|| encode(&held))));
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

fn take_moves(group: &mut Moving, rows: &mut [Row], writes: &mut Writes) {
    for &(_, index, next) in group.moves {
        let Row { seq, state } = &mut rows[index];
        match (state.turn(), next) {
            (_, Turn::Holder) => group.is_held = true,
            (Turn::Outside, _) => group.line.join(group.key, *seq, writes),
            (Turn::Behind, _) => group.line.leave(group.key, *seq, writes),
            (Turn::First | Turn::Holder, _) => (group.line.first, group.is_held) = (None, false),
        }
        group.is_changed |= next != Turn::Holder;
        *state = state.with_turn(next);
    }
}
