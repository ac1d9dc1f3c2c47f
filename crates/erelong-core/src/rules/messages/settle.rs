//! Settling: completing, failing, extending, releasing and giving up on leased messages.

use super::{flow, groups};
use crate::limits::ERROR_BYTES_MAX;
use crate::rules::Stamp;
use crate::rules::stamp::Draw;
use crate::tables::{LastError, Queue, ReadTables, Row, State, Tables, Weight};
use crate::{Interval, Name, QueueId, Result, Seq, Settled, Settlement, Status, Time, Token};

#[derive(Clone, Copy)]
enum Verdict<'a> {
    Complete,
    Fail { after: Option<Interval>, error: Option<&'a str> },
    Extend(Interval),
    Release { after: Option<Interval> },
    DeadLetter { error: Option<&'a str> },
}

impl<'a> Verdict<'a> {
    fn error(self) -> Option<&'a str> {
        match self {
            Self::Fail { error, .. } | Self::DeadLetter { error } => error,
            Self::Complete | Self::Extend(_) | Self::Release { .. } => None,
        }
    }
}

fn verdicts(settlement: &Settlement) -> impl Iterator<Item = (&Token, Verdict<'_>)> {
    fn cut(error: Option<&String>) -> Option<&str> {
        error.map(|text| &text[..text.floor_char_boundary(ERROR_BYTES_MAX)]).filter(|text| !text.is_empty())
    }

    let Settlement { complete, fail, extend, release, dead_letter } = settlement;
    (complete.iter().map(|token| (token, Verdict::Complete)))
        .chain(fail.iter().map(|it| (&it.token, Verdict::Fail { after: it.after, error: cut(it.error.as_ref()) })))
        .chain(extend.iter().map(|it| (&it.token, Verdict::Extend(it.lease))))
        .chain(release.iter().map(|it| (&it.token, Verdict::Release { after: it.after })))
        .chain(dead_letter.iter().map(|it| (&it.token, Verdict::DeadLetter { error: cut(it.error.as_ref()) })))
}

pub(in crate::rules) async fn settle(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    settlement: &Settlement,
) -> Result<Settled> {
    let Some(queue) = tables.queue_named(name).await? else {
        return Ok(Settled { stale: verdicts(settlement).map(|(token, _)| token.clone()).collect() });
    };
    // Extending a lease that has run out takes a place again, so then the places must be counted.
    let max_leased = queue.settings.max_leased.filter(|_| !settlement.extend.is_empty());
    let mut live = if max_leased.is_some() { flow::live_leases(tables, &queue, stamp.now).await?.0 } else { 0 };
    let mut rows = claimed_rows(tables, &queue, verdicts(settlement).map(|(token, _)| token)).await?;

    let (mut stale, mut errors, mut next) = (Vec::new(), Vec::new(), 0);
    for (token, verdict) in verdicts(settlement) {
        let Some(row) = token.seq().and_then(|seq| find(&mut rows, seq, &mut next)) else {
            stale.push(token.clone());
            continue;
        };
        let state = row.state.at(stamp.now, &queue.settings);
        match (holds(token, &queue, row.seq, &state), state.status(), verdict) {
            (true, Status::Completed, Verdict::Complete) => {}
            (false, ..) | (true, Status::Completed, _) => stale.push(token.clone()),
            (_, status, Verdict::Extend(_)) if status.is_pending() && max_leased.is_some_and(|max| live >= max) => {
                stale.push(token.clone());
            }
            (_, status, _) => {
                // A message that expires now says so, whatever its worker said.
                let text = verdict.error();
                let error = text.map_or(state.error, |text| LastError::Text(Weight::of_error(text)));
                row.state = judge(&queue, stamp, Row { seq: row.seq, state: State { error, ..state } }, verdict)?;
                live = (live + u64::from(row.state.status() == Status::Leased))
                    .saturating_sub((status == Status::Leased).into());
                if let (Some(text), LastError::Text(_)) = (text, row.state.error) {
                    errors.push((row.seq, text));
                }
            }
        }
    }
    groups::save(tables, queue.id, &mut rows).await?;
    tables.set_errors(queue.id, &errors).await?;
    Ok(Settled { stale })
}

/// Completes every token's message, or else none and returns the index of the first that does not hold its own.
/// Unlike in a settlement, a repeated completion is stale, since what goes with it must not happen twice.
pub(in crate::rules) async fn complete_held(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    tokens: &[&Token],
) -> Result<Option<usize>> {
    let Some(queue) = tables.queue_named(name).await? else { return Ok(Some(0)) };
    let mut rows = claimed_rows(tables, &queue, tokens.iter().copied()).await?;
    let mut next = 0;
    for (index, token) in tokens.iter().enumerate() {
        let Some(row) = token.seq().and_then(|seq| find(&mut rows, seq, &mut next)) else { return Ok(Some(index)) };
        let state = row.state.at(now, &queue.settings);
        if !may_complete(token, &queue, row.seq, &state) {
            return Ok(Some(index));
        }
        row.state = state.completed(now);
    }
    groups::save(tables, queue.id, &mut rows).await?;
    Ok(None)
}

/// The message that a commit could complete with `token`, and its queue.
pub async fn held_by(
    tables: &mut impl ReadTables,
    now: Time,
    name: &Name,
    token: &Token,
) -> Result<Option<(QueueId, Row)>> {
    let Some(queue) = tables.queue_named(name).await? else { return Ok(None) };
    let row = tables.rows(queue.id, token.seq().as_slice()).await?.pop();
    Ok(row
        .filter(|row| may_complete(token, &queue, row.seq, &row.state.at(now, &queue.settings)))
        .map(|row| (queue.id, row)))
}

fn may_complete(token: &Token, queue: &Queue, seq: Seq, state: &State) -> bool {
    holds(token, queue, seq, state) && state.status() != Status::Completed
}

async fn claimed_rows(
    tables: &mut impl Tables,
    queue: &Queue,
    tokens: impl Iterator<Item = &Token>,
) -> Result<Vec<Row>> {
    let mut seqs: Vec<_> = tokens.filter_map(Token::seq).collect();
    seqs.sort_unstable();
    seqs.dedup();
    tables.rows(queue.id, &seqs).await
}

fn holds(token: &Token, queue: &Queue, seq: Seq, state: &State) -> bool {
    state.holder.is_some_and(|nonce| Token::issue(queue.secret, nonce, seq) == *token)
}

/// Tokens mostly come in the order they were leased, so the row after the last one is tried first.
fn find<'a>(rows: &'a mut [Row], seq: Seq, next: &mut usize) -> Option<&'a mut Row> {
    if rows.get(*next).is_none_or(|row| row.seq != seq) {
        *next = rows.binary_search_by_key(&seq, |row| row.seq).ok()?;
    }
    *next += 1;
    Some(&mut rows[*next - 1])
}

fn judge(queue: &Queue, stamp: Stamp, Row { seq, state }: Row, verdict: Verdict) -> Result<State> {
    let (now, settings) = (stamp.now, &queue.settings);
    let later = |after: Interval| -> Result<Time> { now.checked_add(after).map_err(|error| error.in_field("after")) };
    Ok(match verdict {
        Verdict::Complete => state.completed(now),
        Verdict::Fail { after: Some(after), .. } => state.failed(later(after)?, now, settings),
        Verdict::Fail { after: None, .. } => {
            let wait = settings.backoff.wait(state.attempts, stamp.random(Draw::Jitter, seq));
            state.failed(now + wait, now, settings)
        }
        Verdict::Extend(length) => state.extended(length, now),
        Verdict::Release { after } => state.released(after.map(later).transpose()?, now),
        Verdict::DeadLetter { .. } => state.dead(now),
    })
}
