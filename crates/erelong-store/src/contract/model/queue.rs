//! One queue of the model: a list in creation order, searched from end to end.

use std::collections::HashMap;

use erelong_core::{
    Code, Counts, Interval, LeaseRequest, MessageId, Name, NewMessage, OnConflict, Outcome, Purge, Redrive, Settings,
    Settlement, Status, Target, Time, Token, Visibility,
};

use super::answer::{Answer, View};
use super::entry::{Entry, Phase};

#[derive(Clone)]
pub struct Queue {
    pub name: Name,
    pub settings: Settings,
    pub entries: Vec<Entry>,
}

fn time_of(visibility: Visibility, now: Time) -> Option<Time> {
    match visibility {
        Visibility::Immediate => None,
        Visibility::At(time) => Some(time),
        Visibility::After(delay) => Some(now + delay),
    }
}

impl Queue {
    pub fn counts(&self, now: Time) -> Counts {
        let mut counts = [0; 6];
        self.entries.iter().for_each(|entry| counts[entry.status(now)] += 1);
        counts.into()
    }

    pub fn position(&self, target: &Target) -> Result<usize, Code> {
        let index = self.last_position(target)?;
        let is_cancelled = matches!(self.entries[index].phase, Phase::Finished(Status::Cancelled, _));
        if is_cancelled && matches!(target, Target::Key(_)) { Err(Code::NotFound) } else { Ok(index) }
    }

    /// Also finds the message whose cancelling freed a key that nobody has taken since.
    fn last_position(&self, target: &Target) -> Result<usize, Code> {
        let is_target = |entry: &Entry| match target {
            Target::Id(id) => entry.id == Some(*id),
            Target::Key(key) => entry.holds_key && entry.body.key.as_ref() == Some(key),
        };
        self.entries.iter().position(is_target).ok_or(Code::NotFound)
    }

    pub fn show(&self, index: usize, now: Time) -> Answer {
        Answer::Messages(vec![self.entries[index].view(&self.name, now)])
    }

    /// Stores one message of a send. `new_id` is called if that creates one.
    pub fn send(
        &mut self,
        message: &NewMessage,
        new_id: impl FnOnce() -> Option<MessageId>,
        now: Time,
    ) -> Result<(Option<MessageId>, Outcome, Option<Time>), Code> {
        let visible_after = time_of(message.visibility, now);
        if let Some(index) = message.body.key.clone().and_then(|key| self.last_position(&key.into()).ok()) {
            let holder = &mut self.entries[index];
            let differs = holder.body.payload.as_bytes() != message.body.payload.as_bytes();
            match (message.on_conflict, &mut holder.phase) {
                (_, Phase::Finished(Status::Cancelled, _)) => {}
                (OnConflict::Error, _) if differs => return Err(Code::KeyConflict),
                (OnConflict::Error | OnConflict::Keep, _) => {
                    return Ok((holder.id, Outcome::Duplicate, holder.visible_after));
                }
                (OnConflict::Replace, Phase::Pending) => {
                    (holder.body, holder.attempts, holder.last_error) = (message.body.clone(), 0, None);
                    holder.make_pending(visible_after);
                    return Ok((holder.id, Outcome::Replaced, visible_after));
                }
                (OnConflict::Replace, Phase::Leased { overtaken, .. }) => *overtaken = true,
                (OnConflict::Replace, Phase::Finished(..)) => {}
            }
            holder.holds_key = false;
        }
        let id = new_id();
        self.entries.push(Entry {
            id,
            body: message.body.clone(),
            holds_key: message.body.key.is_some(),
            phase: Phase::Pending,
            created_at: now,
            visible_after,
            attempts: 0,
            last_error: None,
            token: None,
        });
        Ok((id, Outcome::Created, visible_after))
    }

    pub fn lease(&mut self, request: &LeaseRequest, mut new_token: impl FnMut() -> Option<Token>, now: Time) -> Answer {
        let ready = self.entries.iter_mut().filter(|entry| entry.status(now) == Status::Ready);
        let leased = ready.take(request.max as usize).map(|entry| {
            entry.hold(request.lease.unwrap_or(self.settings.lease), now);
            entry.attempts += 1;
            entry.token = new_token();
            View { token: entry.token.clone(), ..entry.view(&self.name, now) }
        });
        Answer::Messages(leased.collect())
    }

    pub fn settle(&mut self, request: &Settlement, now: Time) -> Answer {
        let holders = self.entries.iter().enumerate().filter_map(|(index, entry)| Some((entry.token.clone()?, index)));
        let holders: HashMap<_, _> = holders.collect();
        let mut stale = Vec::new();
        let mut settle = |token: &Token, completes: bool, change: &dyn Fn(&mut Entry)| match holders
            .get(token)
            .map(|index| &mut self.entries[*index])
            .filter(|entry| entry.token.is_some())
        {
            Some(entry) if entry.status(now) != Status::Completed => change(entry),
            Some(_) if completes => {}
            _ => stale.push(token.clone()),
        };

        for token in &request.complete {
            settle(token, true, &|entry| entry.finish(Status::Completed, now));
        }
        for fail in &request.fail {
            settle(&fail.token, false, &|entry| {
                entry.note_error(fail.error.as_deref());
                entry.fail(fail.after, &self.settings, now);
            });
        }
        for extend in &request.extend {
            settle(&extend.token, false, &|entry| entry.hold(extend.lease, now));
        }
        for release in &request.release {
            settle(&release.token, false, &|entry| entry.release(release.after, now));
        }
        for dead_letter in &request.dead_letter {
            settle(&dead_letter.token, false, &|entry| {
                entry.note_error(dead_letter.error.as_deref());
                entry.finish(Status::Dead, now);
            });
        }
        Answer::Stale(stale)
    }

    pub fn reschedule(&mut self, target: &Target, time: Option<Time>, now: Time) -> Result<Answer, Code> {
        let index = self.position(target)?;
        if self.entries[index].phase != Phase::Pending {
            return Err(Code::WrongStatus);
        }
        self.entries[index].make_pending(time);
        Ok(self.show(index, now))
    }

    pub fn cancel(&mut self, target: &Target, force: bool, now: Time) -> Result<Answer, Code> {
        let index = self.last_position(target)?;
        match (self.entries[index].status(now), force) {
            (Status::Cancelled, _) => {}
            (Status::Scheduled | Status::Ready, _) | (Status::Leased, true) => {
                self.entries[index].finish(Status::Cancelled, now);
            }
            _ => return Err(Code::WrongStatus),
        }
        Ok(self.show(index, now))
    }

    pub fn redrive(&mut self, request: &Redrive, now: Time) -> Answer {
        let is_chosen = |entry: &Entry| entry.status(now) == Status::Dead && entry.is_selected(&request.selector, now);
        let chosen: Vec<_> = self.entries.iter_mut().filter(|entry| is_chosen(entry)).collect();
        let (count, spread) = (chosen.len() as u64, request.spread.unwrap_or_default().as_micros());
        if !request.dry_run {
            for (entry, place) in chosen.into_iter().zip(0..) {
                entry.attempts = 0;
                entry.make_pending(Some(now + Interval::from_micros(place * spread / count)));
            }
        }
        Answer::Count(count)
    }

    pub fn purge(&mut self, request: &Purge, now: Time) -> Answer {
        let is_chosen =
            |entry: &Entry| entry.status(now) != Status::Leased && entry.is_selected(&request.selector, now);
        let count = self.entries.iter().filter(|entry| is_chosen(entry)).count();
        if !request.dry_run {
            self.entries.retain(|entry| !is_chosen(entry));
        }
        Answer::Count(count as u64)
    }
}
