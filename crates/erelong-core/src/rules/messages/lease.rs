//! Leasing.

use std::num::NonZeroU64;

use super::{Progress, catch_up, present};
use crate::rules::stamp::Draw;
use crate::rules::{Applied, Stamp};
use crate::tables::{Phase, Queue, ReadTables, Row, Tables, Weight};
use crate::{Command, LeaseRequest, Leased, Message, Name, Release, Result, Settlement, Status, Token};

/// Messages that a lease took, before their bodies are read.
#[derive(Debug, Default)]
pub struct Leases {
    /// Absent when nothing was taken.
    source: Option<(Queue, NonZeroU64)>,
    rows: Vec<Row>,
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
    let Some(mut rows) = tables.visible(queue.id, progress.started.min(now), request.max as usize).await? else {
        catch_up(tables, &queue, now).await?;
        return Ok(Applied::Again(progress));
    };
    rows.truncate(Weight::fitting(rows.iter().map(|row| &row.state)));
    if rows.is_empty() {
        return Ok(Applied::Leased(Leases::default()));
    }
    let nonce = NonZeroU64::new(stamp.random(Draw::LeaseNonce, 0)).unwrap_or(NonZeroU64::MIN);
    let length = request.lease.unwrap_or(queue.settings.lease);
    for Row { state, .. } in &mut rows {
        // A lease that ran out may have been the last, and if the clock went back a ready message may be future again.
        *state = state.at(now, &queue.settings);
        if state.phase == Phase::Ready {
            *state = state.leased(nonce, length, now);
        }
    }
    tables.update(queue.id, &rows).await?;
    rows.retain(|row| row.state.status() == Status::Leased);
    if rows.is_empty() {
        return Ok(Applied::Again(progress));
    }
    Ok(Applied::Leased(Leases { source: Some((queue, nonce)), rows }))
}

impl Leases {
    /// The messages that were taken.
    pub fn rows(&self) -> &[Row] {
        &self.rows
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
