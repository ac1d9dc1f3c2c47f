//! Leasing.

use std::num::NonZeroU64;

use super::flow::Allowance;
use super::{Progress, catch_up, groups, present};
use crate::rules::stamp::Draw;
use crate::rules::{Applied, Stamp};
use crate::tables::{Phase, Queue, ReadTables, Row, Tables, Turn, Weight};
use crate::{Command, LeaseRequest, Leased, Message, Name, QueueId, Release, Result, Settlement, Time, Token};

/// Messages that a lease took, before their bodies are read.
#[derive(Debug, Default)]
pub struct Leases {
    /// Absent when nothing was taken.
    source: Option<(Queue, NonZeroU64)>,
    rows: Vec<Row>,
    limit: Option<Limit>,
}

/// `max_leased` or `rate`, having let a lease take nothing. A lease that waits should try again after any write to
/// the queue, at `reopens_at`, and when the clock goes back.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The queue whose limit it is.
    pub queue: QueueId,
    /// The earliest that time alone can lift it. A paused queue has none.
    pub reopens_at: Option<Time>,
}

pub(in crate::rules) async fn lease(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    request: &LeaseRequest,
    progress: Option<Progress>,
) -> Result<Applied> {
    let now = stamp.now;
    let Some(queue) = tables.queue_named(name).await? else { return Ok(Applied::Leased(Leases::default())) };

    // A lease that must wait for upkeep waits for what was due when it arrived and no more, so that a steady flood
    // of due messages cannot starve it.
    let progress = progress.unwrap_or(Progress::start(&queue, now));
    let allowance = Allowance::find(tables, &queue, now).await?;
    match (allowance.room, allowance.reopens_at) {
        (0, Some(time)) if time <= now && now < Time::MAX => return Ok(Applied::Again(progress)),
        (0, time) => {
            let limit = Some(Limit { queue: queue.id, reopens_at: time.filter(|&time| time > now) });
            return Ok(Applied::Leased(Leases { limit, ..Leases::default() }));
        }
        _ => {}
    }
    let max = allowance.room.min(request.max.into()) as usize;
    let mut found = leasable(tables, &queue, progress.started.min(now), now, max).await?;
    // A group's order comes before that: an earlier message of it may have fallen due since.
    if progress.started < now && found.iter().flatten().any(|row| row.state.turn() == Turn::First) {
        found = leasable(tables, &queue, now, now, max).await?;
    }
    let Some(mut rows) = found else { return Ok(Applied::Again(progress)) };
    rows.truncate(Weight::fitting(rows.iter().map(|row| &row.state)));
    if rows.is_empty() {
        return Ok(Applied::Leased(Leases::default()));
    }
    let nonce = NonZeroU64::new(stamp.random(Draw::LeaseNonce, 0)).unwrap_or(NonZeroU64::MIN);
    let length = request.lease.unwrap_or(queue.settings.lease);
    for Row { state, .. } in &mut rows {
        *state = state.leased(nonce, length, now);
    }
    groups::save(tables, queue.id, &mut rows).await?;
    allowance.spend(tables, queue.id, rows.len(), now).await?;
    Ok(Applied::Leased(Leases { source: Some((queue, nonce)), rows, limit: None }))
}

/// The first `max` messages that can be leased, among those that were due by `until`. `None` if more upkeep is needed
/// to tell than one step should do.
async fn leasable(
    tables: &mut impl Tables,
    queue: &Queue,
    until: Time,
    now: Time,
    max: usize,
) -> Result<Option<Vec<Row>>> {
    for is_second_look in [false, true] {
        let Some(mut rows) = tables.visible(queue.id, until, max).await? else { break };
        // A lease that ran out may have been the last, a message may have expired or be yet to take its turn, and if
        // the clock went back a ready one may be future again.
        let mut all_are_ready = true;
        for Row { state, .. } in &mut rows {
            *state = state.at(now, &queue.settings);
            all_are_ready &= state.phase == Phase::Ready && groups::next_turn(state).is_none();
        }
        if all_are_ready {
            return Ok(Some(rows));
        }
        groups::save(tables, queue.id, &mut rows).await?;
        if is_second_look {
            return Ok(None);
        }
        catch_up(tables, queue, now).await?;
    }
    catch_up(tables, queue, now).await?;
    Ok(None)
}

impl Leases {
    /// The messages that were taken.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// What kept the lease from taking any, if a limit did. The queue may then still have ready messages.
    pub fn limit(&self) -> Option<Limit> {
        self.limit
    }

    /// Reads the messages from `tables`, which must be as the lease left them or little later.
    pub async fn deliver(&self, tables: &mut impl ReadTables) -> Result<Leased> {
        let Some((queue, nonce)) = &self.source else { return Ok(Leased::default()) };
        let contents = tables.contents(queue.id, &self.rows).await?;
        let messages = self.rows.iter().zip(contents).map(|(row, content)| Message {
            token: Some(Token::issue(queue.secret, *nonce, row.seq)),
            ..present::message(queue, row, content)
        });
        Ok(Leased { messages: messages.collect() })
    }

    /// The command that gives the messages back, for when their caller has gone.
    pub fn release(&self) -> Option<Command> {
        let (queue, nonce) = self.source.as_ref()?;
        let release = |row: &Row| Release { token: Token::issue(queue.secret, *nonce, row.seq), after: None };
        let request = Settlement { release: self.rows.iter().map(release).collect(), ..Settlement::default() };
        Some(Command::Settle { queue: queue.name.clone(), request })
    }
}
