//! Putting, pausing and deleting schedules.

use super::calendar::Calendars;
use super::read::{self, TICK};
use super::{Head, Zones, key, store};
use crate::access::Identity;
use crate::rules::alarms::parts::Kind;
use crate::rules::alarms::{Alarm, Ledger, Place};
use crate::tables::Tables;
use crate::{Blocked, Error, Name, NewSchedule, Result, Schedule, Subject, Time, Timing};

pub(in crate::rules) async fn put(
    tables: &mut impl Tables,
    now: Time,
    zones: &Zones,
    who: &Identity,
    name: &Name,
    request: &NewSchedule,
) -> Result<Schedule> {
    let mut ledger = Ledger::default();
    let old =
        tables.record(&key(name)).await?.map(|bytes| read::decode(name, &bytes)).transpose().unwrap_or_else(|_| {
            ledger.erase_unreadable(key(name), &Subject::Schedule(name.clone()), None);
            None
        });
    let timing = with_start(&request.timing, old.as_ref(), now)?;
    let never = || Error::invalid("the schedule would never run, since time ends with the year 9998; start it sooner");
    let calendar = Calendars::new(zones).of(&timing).filter(|calendar| calendar.after(now).is_some());
    let calendar = calendar.ok_or_else(never)?;

    let running = old.as_ref().filter(|old| old.timing == timing && !old.paused && !request.paused);
    let since = match (running, &timing) {
        (Some(old), _) => old.since,
        (None, Timing::Every { start, .. }) if *start == Some(now) => now.saturating_sub(TICK),
        (None, _) => now,
    };
    let json = serde_json::to_vec(&request.message).expect("a message has a JSON form");
    let message = ledger.part(Kind::Message, &Subject::Schedule(name.clone()), &json);
    let NewSchedule { missed, overlap, paused, .. } = *request;
    let alarm = Alarm { queue: request.queue.clone(), deadline: now, message, place: Place::Off };
    let (creator, creator_name, previous) =
        (who.actor, who.name().to_owned(), old.as_ref().and_then(|old| old.previous));
    let unset = Head { creator, creator_name, timing, missed, overlap, paused, since, previous, alarm };
    let mut new = unset.settled(&calendar, since, now);

    // It keeps its place in line, so that no stream of changes can hold up what it owes.
    if let Some(old) = running.map(|old| &old.alarm)
        && (&old.queue, old.deadline) == (&new.alarm.queue, new.alarm.deadline)
        && old.blocked() != Some(Blocked::CreatorForbidden)
    {
        new.alarm.place = old.place;
    }
    store(&mut ledger, name, old.as_ref(), Some(&new));
    ledger.write(tables).await?;
    Ok(new.shown(name, request.message.clone(), new.next(&calendar, now)))
}

/// Gives an interval that has no start the beat that it had, or else a new one.
fn with_start(timing: &Timing, old: Option<&Head>, now: Time) -> Result<Timing> {
    let &Timing::Every { interval, start: None } = timing else { return Ok(timing.clone()) };
    match old.map(|old| &old.timing) {
        Some(kept @ Timing::Every { interval: before, .. }) if *before == interval => Ok(kept.clone()),
        _ => Ok(Timing::every_from(interval, now.checked_add(interval).map_err(|error| error.in_field("every"))?)),
    }
}

pub(in crate::rules) async fn pause(
    tables: &mut impl Tables,
    now: Time,
    name: &Name,
    paused: bool,
) -> Result<Schedule> {
    let old = read::find(tables, name).await?;
    if old.paused != paused {
        // The request carries no zone's rules, so a resumed schedule is due at once and its job sets its alarm.
        let mut new = old.moved(if paused { Place::Off } else { Place::Behind { at: now } });
        (new.paused, new.since, new.alarm.deadline) = (paused, now, now);
        let mut ledger = Ledger::default();
        store(&mut ledger, name, Some(&old), Some(&new));
        ledger.write(tables).await?;
    }
    // Its `next` follows this build's zones, which is harmless since no rule decides by a reply.
    read::show(tables, now, name).await
}

pub(in crate::rules) async fn delete(tables: &mut impl Tables, name: &Name) -> Result<Schedule> {
    let head = read::find(tables, name).await?;
    let schedule = read::present(tables, &[(name, &head)], None).await?.remove(0);
    let mut ledger = Ledger::default();
    store(&mut ledger, name, Some(&head), None);
    ledger.write(tables).await?;
    Ok(schedule)
}
