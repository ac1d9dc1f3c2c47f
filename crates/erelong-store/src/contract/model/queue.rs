//! One queue of the model: a list in creation order, searched from end to end.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use erelong_core::{
    Body, Code, Counts, Group, Interval, LeaseRequest, MessageId, Name, NewMessage, OnConflict, Outcome, Purge,
    Redrive, Selector, Settings, Settlement, Status, Target, Time, Token, Visibility,
};

use super::answer::{Answer, View};
use super::entry::{Entry, Phase};

#[derive(Clone)]
pub struct Queue {
    pub name: Name,
    pub settings: Settings,
    pub entries: Vec<Entry>,
    /// When each message was leased under a rate.
    pub leased_at: Vec<Time>,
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
        let mut counts = Counts::from(counts);
        counts.held = self.held_by(now).iter().flatten().count() as u64;
        counts
    }

    /// The holder that each entry waits behind.
    fn held_by(&self, now: Time) -> Vec<Option<MessageId>> {
        let holding = self.entries.iter().filter(|entry| entry.holds_group);
        let holders: HashMap<&Group, _> =
            holding.filter_map(|entry| Some((entry.body.group.as_ref()?, entry.id?))).collect();
        let holder = |entry: &Entry| {
            let is_waiting = entry.status(now) == Status::Ready && !entry.holds_group;
            holders.get(entry.body.group.as_ref().filter(|_| is_waiting)?).copied()
        };
        self.entries.iter().map(holder).collect()
    }

    pub fn list(&self, selector: &Selector, now: Time) -> Answer {
        let selected = self.entries.iter().zip(self.held_by(now)).filter(|(entry, _)| entry.is_selected(selector, now));
        Answer::Messages(selected.map(|(entry, held_by)| entry.view(&self.name, held_by, now)).collect())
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
        Answer::Messages(vec![self.entries[index].view(&self.name, self.held_by(now)[index], now)])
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
                    holder.body = Body { group: holder.body.group.take(), ..message.body.clone() };
                    (holder.expires_at, holder.attempts, holder.last_error) = (message.expires_at, 0, None);
                    holder.asked_for = visible_after;
                    holder.make_pending(visible_after, now);
                    return Ok((holder.id, Outcome::Replaced, visible_after));
                }
                (OnConflict::Replace, Phase::Leased { overtaken, .. }) => *overtaken = true,
                (OnConflict::Replace, Phase::Finished(..)) => {}
            }
            holder.holds_key = false;
        }
        let id = new_id();
        let entry = self.entries.push_mut(Entry {
            id,
            body: message.body.clone(),
            holds_key: message.body.key.is_some(),
            holds_group: false,
            phase: Phase::Pending,
            created_at: now,
            visible_after,
            asked_for: visible_after,
            expires_at: message.expires_at,
            attempts: 0,
            last_error: None,
            token: None,
        });
        entry.make_pending(visible_after, now);
        Ok((id, Outcome::Created, visible_after))
    }

    pub fn lease(&mut self, request: &LeaseRequest, mut new_token: impl FnMut() -> Option<Token>, now: Time) -> Answer {
        let mut room = u64::from(request.max).min(self.free_places(now));
        if let Some(rate) = self.settings.rate {
            self.leased_at.iter_mut().for_each(|time| *time = now.min(*time));
            let recent = self.leased_at.iter().filter(|&&time| time + rate.per > now).count();
            room = room.min(rate.limit.saturating_sub(recent as u64));
        }
        let (held_by, mut taken) = (self.held_by(now), HashSet::new());
        let free = self.entries.iter_mut().zip(held_by).filter_map(|(entry, holder)| holder.is_none().then_some(entry));
        let ready = free.filter(|entry| entry.status(now) == Status::Ready);
        let in_turn = ready.filter(|entry| entry.body.group.clone().is_none_or(|group| taken.insert(group)));
        let leased = in_turn.take(room as usize).map(|entry| {
            entry.hold(request.lease.unwrap_or(self.settings.lease), now);
            entry.attempts += 1;
            entry.token = new_token();
            View { token: entry.token.clone(), ..entry.view(&self.name, None, now) }
        });
        let leased: Vec<_> = leased.collect();
        if let Some(rate) = self.settings.rate.filter(|_| !leased.is_empty()) {
            self.leased_at.retain(|&time| time + rate.per > now);
            self.leased_at.extend(leased.iter().map(|_| now));
        }
        Answer::Messages(leased)
    }

    fn live_leases(&self, now: Time) -> u64 {
        self.entries.iter().filter(|entry| entry.status(now) == Status::Leased).count() as u64
    }

    fn free_places(&self, now: Time) -> u64 {
        self.settings.max_leased.map_or(u64::MAX, |max| max.saturating_sub(self.live_leases(now)))
    }

    pub fn settle(&mut self, request: &Settlement, now: Time) -> Answer {
        let holders = self.entries.iter().enumerate().filter_map(|(index, entry)| Some((entry.token.clone()?, index)));
        let holders: HashMap<_, _> = holders.collect();
        let mut stale = Vec::new();
        let (mut live, is_extending) = (self.live_leases(now), Cell::new(false));
        let mut settle = |token: &Token, completes: bool, change: &dyn Fn(&mut Entry)| match holders
            .get(token)
            .map(|index| &mut self.entries[*index])
            .filter(|entry| entry.token.is_some())
            .filter(|entry| {
                let needs_a_place = is_extending.get() && entry.phase == Phase::Pending;
                !needs_a_place || self.settings.max_leased.is_none_or(|max| live < max)
            }) {
            Some(entry) if entry.status(now) != Status::Completed => {
                live -= u64::from(entry.status(now) == Status::Leased);
                change(entry);
                live += u64::from(entry.status(now) == Status::Leased);
            }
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
        is_extending.set(true);
        for extend in &request.extend {
            settle(&extend.token, false, &|entry| entry.hold(extend.lease, now));
        }
        is_extending.set(false);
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
        self.entries[index].asked_for = time;
        self.entries[index].make_pending(time, now);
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
                (entry.attempts, entry.expires_at) = (0, None);
                entry.make_pending(Some(now + Interval::from_micros(place * spread / count)), now);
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
