//! The instants at which a schedule runs.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{Line, Zones};
use crate::{Interval, Time, Timing};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

pub(super) enum Calendar {
    Cron(Arc<Line>, TimeZone),
    Every { interval: Interval, start: Time },
}

/// Makes calendars, and parses each line and zone once.
pub(super) struct Calendars<'a> {
    data: &'a Zones,
    lines: HashMap<&'a str, Option<Arc<Line>>>,
    zones: HashMap<&'a str, Option<TimeZone>>,
}

impl<'a> Calendars<'a> {
    pub fn new(data: &'a Zones) -> Self {
        Self { data, lines: HashMap::default(), zones: HashMap::default() }
    }

    /// That of a stored timing, unless its zone is not among the data.
    pub fn of(&mut self, timing: &'a Timing) -> Option<Calendar> {
        Some(match timing {
            Timing::Cron { line, time_zone } => Calendar::Cron(
                self.lines.entry(line).or_insert_with(|| Line::parse(line).ok().map(Arc::new)).clone()?,
                self.zones.entry(time_zone).or_insert_with(|| self.data.get(time_zone)).clone()?,
            ),
            &Timing::Every { interval, start } => Calendar::Every { interval, start: start? },
        })
    }
}

impl Calendar {
    /// The first occurrence after `time`, unless that is past the year 9998.
    pub fn after(&self, time: Time) -> Option<Time> {
        match self {
            &Self::Every { start, .. } if time < start => Some(start),
            &Self::Every { interval, start } => {
                let beats = time.since(start).as_micros() / interval.as_micros() + 1;
                start.checked_add(Interval::from_micros(beats * interval.as_micros())).ok()
            }
            Self::Cron(line, zone) => {
                let time = Timestamp::from_second(time.as_micros().div_euclid(1_000_000)).ok()?;
                let next =
                    if line.runs_every_hour() { next_shown(line, zone, time) } else { next_fixed(line, zone, time) };
                next.filter(|&next| next <= Timestamp::from(Time::MAX)).map(Time::from)
            }
        }
    }

    /// The occurrences after `time`, in order.
    pub fn following(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.after(time), |&last| self.after(last))
    }

    /// The last occurrence up to `now`, given an earlier one. It halves the span, since that may hold millions.
    pub fn latest(&self, mut known: Time, now: Time) -> Time {
        let mut bound = now;
        while let Some(next) = self.after(known).filter(|&next| next <= now) {
            let middle = next + Interval::from_micros(bound.since(next).as_micros() / 2);
            (known, bound) =
                self.after(middle).filter(|&late| late <= now).map_or((next, middle), |late| (late, bound));
        }
        known
    }
}

fn next_change(zone: &TimeZone, time: Timestamp) -> Option<Timestamp> {
    zone.following(time).next().map(|change| change.timestamp())
}

/// The next instant at which the clocks show a time of `line`, however often they have shown it.
fn next_shown(line: &Line, zone: &TimeZone, time: Timestamp) -> Option<Timestamp> {
    let mut from = time.checked_add(SECOND).ok()?;
    loop {
        let offset = zone.to_offset(from);
        let found = offset.to_timestamp(line.first_from(offset.to_datetime(from))?).ok()?;
        match next_change(zone, from) {
            Some(change) if change <= found => from = change,
            _ => return Some(found),
        }
    }
}

/// The next instant at which the clocks first reach or pass a time of `line`.
fn next_fixed(line: &Line, zone: &TimeZone, time: Timestamp) -> Option<Timestamp> {
    let mut from = zone.to_datetime(time).checked_add(SECOND).ok()?;
    loop {
        let local = line.first_from(from)?;
        match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => return offset.to_timestamp(local).ok(),
            AmbiguousOffset::Gap { after, .. } => return next_change(zone, after.to_timestamp(local).ok()?),
            AmbiguousOffset::Fold { before, .. } => {
                let first = before.to_timestamp(local).ok()?;
                if first > time {
                    return Some(first);
                }
                // The clocks are on their second way through, so go on from where they turned back.
                from = before.to_datetime(next_change(zone, first)?);
            }
        }
    }
}
