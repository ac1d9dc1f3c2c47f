//! Starting, stepping and erasing sagas.

use super::head::{Armed, Head, Stage};
use super::keys;
use super::ledger::store;
use super::read::{self, not_found};
use super::retention::retain;
use crate::access::Identity;
use crate::rules::Stamp;
use crate::rules::alarms::parts::{Kind, Part};
use crate::rules::alarms::{Alarm, Ledger, Place};
use crate::tables::Tables;
use crate::{
    Code, Error, NewMessage, Result, Saga, SagaId, SagaPhase, SagaWrite, Subject, Time, Timeout, Visibility, quote,
};

pub(in crate::rules) async fn write(
    tables: &mut impl Tables,
    stamp: Stamp,
    who: &Identity,
    id: &SagaId,
    write: &SagaWrite,
) -> Result<Saga> {
    let mut steps = Steps::start(tables, &[id]).await?;
    steps.take(stamp.now, who, id, write)?;
    Ok(steps.finish(tables, stamp).await?.remove(0))
}

pub(in crate::rules) async fn delete(tables: &mut impl Tables, id: &SagaId) -> Result<Saga> {
    let (shelf, bytes) = keys::locate(tables, &[id]).await?.pop().flatten().ok_or_else(|| not_found(id))?;
    let record = (shelf, Head::decode(&bytes));
    let saga = read::salvage(tables, &[(id, &record)]).await?.remove(0);
    let mut ledger = Ledger::default();
    match record {
        (_, Some(head)) => store(&mut ledger, id, Some(&head), None),
        (_, None) => ledger.erase_unreadable(shelf.key(id), &Subject::Saga(id.clone()), shelf.blocked()),
    }
    ledger.write(tables).await?;
    Ok(saga)
}

/// One step each for several different sagas, which are loaded together and stored together.
pub(in crate::rules) struct Steps<'a> {
    old: std::vec::IntoIter<Option<Head>>,
    new: Vec<(&'a SagaId, Head)>,
    ledger: Ledger,
}

impl<'a> Steps<'a> {
    pub async fn start(tables: &mut impl Tables, ids: &[&SagaId]) -> Result<Self> {
        let old = keys::find(tables, ids).await?.into_iter();
        Ok(Self { old, new: Vec::with_capacity(ids.len()), ledger: Ledger::default() })
    }

    /// Steps the next of the sagas that it started with, and returns the most bytes that takes in a reply.
    pub fn take(&mut self, now: Time, who: &Identity, id: &'a SagaId, write: &SagaWrite) -> Result<usize> {
        let old = self.old.next().expect("each step's saga was loaded");
        compare(id, old.as_ref(), write)?;
        let state = match (&write.state, &old) {
            (Some(state), _) => self.ledger.part(Kind::State, &Subject::Saga(id.clone()), state.as_bytes()),
            (None, Some(old)) => old.state.clone(),
            (None, None) => Part::of(b"null"),
        };
        let stage = match (write.phase, &write.timeout) {
            (SagaPhase::Waiting, None) => {
                let armed = old.as_ref().and_then(Head::armed);
                Stage::Waiting(armed.map(|armed| armed.kept(now).ok_or_else(|| timing_out(id))).transpose()?)
            }
            (SagaPhase::Waiting, Some(None)) => Stage::Waiting(None),
            (SagaPhase::Waiting, Some(Some(timeout))) => Stage::Waiting(Some(self.arm(now, id, timeout)?)),
            (SagaPhase::Completed, _) => Stage::Completed { at: now },
            (SagaPhase::Cancelled, _) => Stage::Cancelled { at: now },
            (SagaPhase::TimedOut, _) => unreachable!("a request is checked when it is made"),
        };
        let (creator, creator_name) = match &old {
            Some(old) if write.new_timeout().is_none() => (old.creator, old.creator_name.clone()),
            _ => (who.actor, who.name().to_owned()),
        };
        let new = Head { revision: write.revision + 1, creator, creator_name, state, stage };
        store(&mut self.ledger, id, old.as_ref(), Some(&new));
        let bytes = Head::wire_bytes_max(Some(&new), id);
        self.new.push((id, new));
        Ok(bytes)
    }

    fn arm(&mut self, now: Time, id: &SagaId, timeout: &Timeout) -> Result<Armed> {
        let deadline = timeout.message.visibility.resolve(now).map_err(|error| error.inside("timeout"))?;
        let Some(deadline) = deadline.filter(|&deadline| deadline > now) else {
            let field = if matches!(timeout.message.visibility, Visibility::At(_)) { "at" } else { "after" };
            return Err(Error::invalid(format!("timeout.{field}: the deadline is not after {now}; give a later one")));
        };
        let message = NewMessage { visibility: Visibility::Immediate, ..timeout.message.clone() };
        let json = serde_json::to_vec(&message).expect("a message has a JSON form");
        let message = self.ledger.part(Kind::Message, &Subject::Saga(id.clone()), &json);
        let alarm = Alarm { queue: timeout.queue.clone(), deadline, message, place: Place::Due };
        Ok(Armed { alarm, is_final: timeout.is_final, late_steps: 0 })
    }

    /// Stores the steps, and returns the sagas.
    pub async fn finish(mut self, tables: &mut impl Tables, stamp: Stamp) -> Result<Vec<Saga>> {
        let finished = self.new.iter().filter(|(_, head)| head.finished_at().is_some());
        let finished: Vec<_> = finished.map(|&(id, ref head)| (head.shelf(), id.clone())).collect();
        retain(&mut self.ledger, stamp, &finished);
        self.ledger.write(tables).await?;
        read::present(tables, &self.new.iter().map(|(id, head)| (*id, head)).collect::<Vec<_>>()).await
    }
}

fn timing_out(id: &SagaId) -> Error {
    let id = quote(id.as_str());
    Code::RevisionConflict.because(format!("saga {id} is past its deadline and timing out; read it and decide again"))
}

fn compare(id: &SagaId, old: Option<&Head>, write: &SagaWrite) -> Result<()> {
    let saga = || quote(id.as_str());
    match old {
        Some(old) if old.phase() != SagaPhase::Waiting => Err(Code::SagaFinished.because(format!(
            "saga {} is {}, and never changes again; start another",
            saga(),
            old.phase()
        ))),
        Some(old) if old.revision != write.revision => Err(Code::RevisionConflict.because(format!(
            "saga {} is at revision {}, not {}; read it and decide again",
            saga(),
            old.revision,
            write.revision
        ))),
        None if write.revision > 0 => Err(not_found(id)),
        None if write.phase != SagaPhase::Waiting => {
            Err(Error::invalid("phase: a saga starts as waiting; finish it with a second write"))
        }
        _ if write.phase != SagaPhase::Waiting && write.new_timeout().is_some() => {
            Err(Error::invalid(format!("timeout: a {} saga never times out; leave it out", write.phase)))
        }
        _ => Ok(()),
    }
}
