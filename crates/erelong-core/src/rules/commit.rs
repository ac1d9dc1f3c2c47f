//! Several operations in one command. The store takes all of them back if one fails.
//!
//! Neighbours of one kind are applied as a batch, with the result they would have had one by one.

use std::slice;

use foldhash::HashSet;

use super::sagas::Steps;
use super::{Stamp, messages};
use crate::access::Identity;
use crate::limits::REQUEST_BYTES_MAX;
use crate::tables::Tables;
use crate::{Code, Committed, Error, Name, NewMessage, Operation, OperationResult, Result, SendReply, Settled, Target};

/// Covers the result of a completion or a send.
const SMALL_RESULT_BYTES: usize = 160;

pub(super) async fn commit(
    tables: &mut impl Tables,
    stamp: Stamp,
    who: &Identity,
    operations: &[Operation],
) -> Result<Committed> {
    let room = REQUEST_BYTES_MAX - (operations.len() + 1) * SMALL_RESULT_BYTES;
    let mut commit = Commit { stamp, results: Vec::with_capacity(operations.len()), room };
    while let rest @ [first, ..] = &operations[commit.results.len()..] {
        match first {
            Operation::Complete { queue, .. } => commit.complete(tables, queue, rest).await?,
            Operation::Send { queue, .. } => commit.send(tables, queue, rest).await?,
            Operation::Cancel { queue, target, force, if_pending } => {
                let blame = Operation::blame(commit.results.len());
                commit.cancel(tables, queue, target, *force, *if_pending).await.map_err(blame)?;
            }
            Operation::Saga { .. } => commit.step(tables, who, rest).await?,
        }
    }
    Ok(Committed { results: commit.results })
}

/// Each method applies the operations of its kind at the front of `rest`.
struct Commit {
    stamp: Stamp,
    results: Vec<OperationResult>,
    /// The bytes that are left in the reply.
    room: usize,
}

impl Commit {
    async fn complete(&mut self, tables: &mut impl Tables, name: &Name, rest: &[Operation]) -> Result<()> {
        let run = rest.iter().map_while(|operation| match operation {
            Operation::Complete { queue, token } if queue == name => Some(token),
            _ => None,
        });
        let tokens: Vec<_> = run.collect();
        if let Some(stale) = messages::complete_held(tables, self.stamp.now, name, &tokens).await? {
            let detail = "the token no longer holds its message, so nothing was applied; stop working on it";
            return Err(Operation::blame(self.results.len() + stale)(Code::StaleLease.because(detail)));
        }
        self.results.extend(tokens.iter().map(|_| OperationResult::Settled(Settled::default())));
        Ok(())
    }

    async fn send(&mut self, tables: &mut impl Tables, name: &Name, rest: &[Operation]) -> Result<()> {
        let run = rest.iter().map_while(|operation| match operation {
            Operation::Send { queue, message } if queue == name => Some(message.clone()),
            _ => None,
        });
        let run: Vec<NewMessage> = run.collect();
        match messages::send(tables, self.stamp, name, &run).await {
            Ok(reply) => self.add_sent(reply),
            Err(error) if error.code.is_transient() => return Err(error),
            // A refused send has stored nothing. One at a time, the messages show which of them is at fault.
            Err(_) => {
                for message in &run {
                    let reply = messages::send(tables, self.stamp, name, slice::from_ref(message)).await;
                    self.add_sent(reply.map_err(without_index).map_err(Operation::blame(self.results.len()))?);
                }
            }
        }
        Ok(())
    }

    fn add_sent(&mut self, reply: SendReply) {
        let each = reply.messages.into_iter().map(|sent| OperationResult::Sent(SendReply { messages: vec![sent] }));
        self.results.extend(each);
    }

    async fn cancel(
        &mut self,
        tables: &mut impl Tables,
        queue: &Name,
        target: &Target,
        force: bool,
        if_pending: bool,
    ) -> Result<()> {
        let now = self.stamp.now;
        let message = match messages::cancel(tables, now, queue, target, force).await {
            Err(Error { code: Code::NotFound, .. }) if if_pending => {
                self.results.push(OperationResult::Missing);
                return Ok(());
            }
            Err(Error { code: Code::WrongStatus, .. }) if if_pending => {
                messages::show(tables, now, queue, target).await?
            }
            other => other?,
        };
        self.spend(message.wire_bytes_max())?;
        self.results.push(OperationResult::Message(Box::new(message)));
        Ok(())
    }

    async fn step(&mut self, tables: &mut impl Tables, who: &Identity, rest: &[Operation]) -> Result<()> {
        let mut seen = HashSet::default();
        let run = rest.iter().map_while(|operation| match operation {
            Operation::Saga { id, write } if seen.insert(id) => Some((id, write)),
            _ => None,
        });
        let (ids, writes): (Vec<_>, Vec<_>) = run.unzip();
        let mut steps = Steps::start(tables, &ids).await?;
        for (index, (id, write)) in (self.results.len()..).zip(ids.into_iter().zip(writes)) {
            let bytes = steps.take(self.stamp.now, who, id, write);
            bytes.and_then(|bytes| self.spend(bytes)).map_err(Operation::blame(index))?;
        }
        let sagas = steps.finish(tables, self.stamp).await?;
        self.results.extend(sagas.into_iter().map(|saga| OperationResult::Saga(Box::new(saga))));
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            Code::TooLarge.because(format!("the results up to here pass {REQUEST_BYTES_MAX} bytes; use several calls"))
        })?;
        Ok(())
    }
}

fn without_index(error: Error) -> Error {
    error.code.because(error.detail.strip_prefix("messages[0].").unwrap_or(&error.detail))
}
