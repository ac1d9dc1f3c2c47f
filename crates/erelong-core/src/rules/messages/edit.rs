//! Showing, rescheduling and cancelling one message.

use std::collections::BTreeSet;
use std::slice;

use super::{groups, present};
use crate::error::quote;
use crate::rules::queues;
use crate::tables::{Content, Queue, ReadTables, Row, State, Tables};
use crate::{Code, Error, Message, MessageId, Name, Result, Status, Target, Time, Visibility};

struct Found {
    queue: Queue,
    row: Row,
    content: Content,
    now: Time,
}

impl Found {
    /// Cancelling frees a key, so it no longer finds that message.
    async fn load(tables: &mut impl ReadTables, now: Time, name: &Name, target: &Target) -> Result<Self> {
        let found = Self::load_even_if_cancelled(tables, now, name, target).await?;
        match (target, found.row.state.status()) {
            (Target::Key(key), Status::Cancelled) => Err(Code::NotFound.because(format!(
                "the key {} is free, since its message {} was cancelled",
                quote(key.as_str()),
                found.queue.message_id(found.row.seq)
            ))),
            _ => Ok(found),
        }
    }

    async fn load_even_if_cancelled(
        tables: &mut impl ReadTables,
        now: Time,
        name: &Name,
        target: &Target,
    ) -> Result<Self> {
        let queue = queues::find(tables, name).await?;
        let seq = match target {
            Target::Id(id) => queue.seq_of(*id),
            Target::Key(key) => tables.key_holders(queue.id, &[key]).await?.pop().flatten(),
        };
        let Some(mut row) = tables.rows(queue.id, seq.as_slice()).await?.pop() else {
            let what = match target {
                Target::Id(MessageId::UNISSUED) => {
                    return Err(Code::NotFound.because("no message has such an id; use one that a send returned"));
                }
                Target::Id(id) => format!("the id {id}"),
                Target::Key(key) => format!("the key {}", quote(key.as_str())),
            };
            let detail =
                format!("queue {name} has no message with {what}; it may have been purged or past its retention");
            return Err(Code::NotFound.because(detail));
        };
        row.state = row.state.at(now, &queue.settings);
        let content = tables.contents(queue.id, slice::from_ref(&row)).await?.remove(0);
        Ok(Self { queue, row, content, now })
    }

    async fn save(mut self, tables: &mut impl Tables, state: State) -> Result<Message> {
        self.row.state = state;
        groups::save(tables, self.queue.id, slice::from_mut(&mut self.row)).await?;
        self.into_message(tables).await
    }

    async fn into_message(self, tables: &mut impl ReadTables) -> Result<Message> {
        Ok(present::messages(tables, &self.queue, &[self.row], vec![self.content], self.now).await?.remove(0))
    }

    fn wrong_status(&self, advice: &str) -> Error {
        let id = self.queue.message_id(self.row.seq);
        Code::WrongStatus.because(format!("message {id} is {}; {advice}", self.row.state.status()))
    }
}

pub(in crate::rules) async fn show(
    tables: &mut impl ReadTables,
    now: Time,
    name: &Name,
    target: &Target,
) -> Result<Message> {
    Found::load(tables, now, name, target).await?.into_message(tables).await
}

pub(in crate::rules) async fn reschedule(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    target: &Target,
    visibility: Visibility,
) -> Result<Message> {
    let visible_after = visibility.resolve(now)?;
    let found = Found::load(tables, now, name, target).await?;
    let state = found.row.state;
    match state.status() {
        Status::Scheduled | Status::Ready => found.save(tables, state.rescheduled(visible_after, now)).await,
        Status::Dead => Err(found.wrong_status("redrive it to start it again")),
        _ => Err(found.wrong_status("only a pending message can be rescheduled")),
    }
}

pub(in crate::rules) async fn cancel(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    target: &Target,
    force: bool,
) -> Result<Message> {
    let found = Found::load_even_if_cancelled(tables, now, name, target).await?;
    let state = found.row.state;
    match state.status() {
        Status::Cancelled => found.into_message(tables).await,
        Status::Leased if !force => Err(found.wrong_status("a worker has it, so cancelling needs `force`")),
        Status::Completed | Status::Dead => Err(found.wrong_status("it is finished, and can only be purged")),
        Status::Scheduled | Status::Ready | Status::Leased => found.save(tables, state.cancelled(now)).await,
    }
}

/// Those of `ids` that are pending or leased.
pub(in crate::rules) async fn unfinished(
    tables: &mut impl Tables,
    now: Time,
    ids: BTreeSet<MessageId>,
) -> Result<BTreeSet<MessageId>> {
    let (ids, mut found) = (Vec::from_iter(ids), BTreeSet::new());
    for of_one_queue in ids.chunk_by(|one, other| one.queue == other.queue) {
        let Some(queue) = tables.queue(of_one_queue[0].queue).await? else { continue };
        let seqs: Vec<_> = of_one_queue.iter().map(|id| id.seq).collect();
        for Row { seq, state } in tables.rows(queue.id, &seqs).await? {
            if state.at(now, &queue.settings).finished_at().is_none() {
                found.insert(queue.message_id(seq));
            }
        }
    }
    Ok(found)
}
