//! Showing and listing schedules.

use super::calendar::{Calendar, Calendars};
use super::{Head, Zones, key};
use crate::access::{Action, Identity};
use crate::rules::alarms::parts::{self, Kind};
use crate::rules::listing;
use crate::tables::ReadTables;
use crate::{
    Code, Error, Interval, Name, NewMessage, NewSchedule, Paging, Result, Schedule, SchedulePage, Subject, Time,
};

const NEXT_COUNT: usize = 5;

pub(super) const TICK: Interval = Interval::from_micros(1);

fn damaged(name: &Name) -> Error {
    Code::Unavailable.because(format!("schedule {name} cannot be read; put it again, or restore a backup"))
}

pub(super) fn decode(name: &Name, bytes: &[u8]) -> Result<Head> {
    postcard::from_bytes_exact(bytes).map_err(|_| damaged(name))
}

pub(super) async fn find(tables: &mut impl ReadTables, name: &Name) -> Result<Head> {
    let missing = || Code::NotFound.because(format!("there is no schedule named {name}; list them to see the names"));
    decode(name, &tables.record(&key(name)).await?.ok_or_else(missing)?)
}

pub(in crate::rules) async fn show(tables: &mut impl ReadTables, now: Time, name: &Name) -> Result<Schedule> {
    let head = find(tables, name).await?;
    let zones = Zones::built_in(head.timing.time_zone());
    Ok(present(tables, &[(name, &head)], Some((&zones, now))).await?.remove(0))
}

pub(in crate::rules) async fn list(
    tables: &mut impl ReadTables,
    now: Time,
    who: &Identity,
    paging: &Paging,
) -> Result<SchedulePage> {
    let (from, limit) = paging.open::<Name>()?;
    let (from, scope) = (from.as_ref().map_or("", Name::as_str), who.scope(&[Action::Schedule]));
    let records = listing::visible(tables, &key(""), &scope, from, limit + 1).await?.into_iter();
    let found: Vec<_> =
        records.map(|(name, bytes)| decode(&name, &bytes).map(|head| (name, head))).collect::<Result<_>>()?;
    let (page, next) = listing::page(&found, limit, |head, _| head.wire_bytes_max());
    let zones = Zones::built_in(page.iter().filter_map(|(_, head)| head.timing.time_zone()));
    Ok(SchedulePage { schedules: present(tables, &page, Some((&zones, now))).await?, next })
}

/// Turns what is stored into what callers see. With an `outlook`, that has the occurrences from its time on.
pub(super) async fn present(
    tables: &mut impl ReadTables,
    heads: &[(&Name, &Head)],
    outlook: Option<(&Zones, Time)>,
) -> Result<Vec<Schedule>> {
    let wanted =
        heads.iter().map(|&(name, head)| (Kind::Message, Subject::Schedule(name.clone()), &head.alarm.message));
    let wanted: Vec<_> = wanted.collect();
    let texts = parts::load(tables, &wanted).await?;
    let mut calendars = outlook.map(|(zones, now)| (Calendars::new(zones), now));
    let mut schedules = Vec::with_capacity(heads.len());
    for (&(name, head), text) in heads.iter().zip(texts) {
        let message = parts::message_of(text).ok_or_else(|| damaged(name))?;
        let next = calendars.as_mut().and_then(|(all, now)| Some(head.next(&all.of(&head.timing)?, *now)));
        schedules.push(head.shown(name, message, next.unwrap_or_default()));
    }
    Ok(schedules)
}

impl Head {
    pub(super) fn next(&self, calendar: &Calendar, now: Time) -> Vec<Time> {
        let count = if self.paused { 0 } else { NEXT_COUNT };
        calendar.following(self.since.max(now.saturating_sub(TICK))).take(count).collect()
    }

    pub(super) fn shown(&self, name: &Name, message: NewMessage, next: Vec<Time>) -> Schedule {
        let Self { missed, overlap, paused, .. } = *self;
        let (queue, timing) = (self.alarm.queue.clone(), self.timing.clone());
        let definition = NewSchedule { queue, message, timing, missed, overlap, paused };
        Schedule {
            name: name.clone(),
            definition,
            next,
            creator: self.creator_name.clone(),
            blocked: self.alarm.blocked(),
        }
    }
}
