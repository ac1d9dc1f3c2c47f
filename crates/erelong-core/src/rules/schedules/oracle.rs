//! The calendar against a walk over every minute, which uses no cron parser, zone data or date library.

use super::Zones;
use super::calendar::Calendars;
use crate::{Time, Timing};

const DAY: i64 = 24 * 60;

/// A zone, an instant at which its clocks changed, and its offset in minutes before and after.
const CHANGES: [(&str, &str, i64, i64); 15] = [
    ("Europe/Berlin", "2024-03-31T01:00:00Z", 60, 120),
    ("Europe/Berlin", "2024-10-27T01:00:00Z", 120, 60),
    ("America/New_York", "2024-03-10T07:00:00Z", -300, -240),
    ("America/New_York", "2024-11-03T06:00:00Z", -240, -300),
    // By half an hour.
    ("Australia/Lord_Howe", "2024-04-06T15:00:00Z", 660, 630),
    ("Australia/Lord_Howe", "2024-10-05T15:30:00Z", 630, 660),
    // At a quarter to the hour.
    ("Pacific/Chatham", "2024-04-06T14:00:00Z", 825, 765),
    ("Pacific/Chatham", "2024-09-28T14:00:00Z", 765, 825),
    // At midnight.
    ("America/Sao_Paulo", "2018-02-18T02:00:00Z", -120, -180),
    ("America/Sao_Paulo", "2018-11-04T03:00:00Z", -180, -120),
    // From 23:00 into the next day, and back.
    ("America/Nuuk", "2024-03-31T01:00:00Z", -120, -60),
    ("America/Nuuk", "2024-10-27T01:00:00Z", -60, -120),
    // By two hours.
    ("Antarctica/Troll", "2024-03-31T01:00:00Z", 0, 120),
    ("Antarctica/Troll", "2024-10-27T01:00:00Z", 120, 0),
    // Over a whole Friday.
    ("Pacific/Apia", "2011-12-30T10:00:00Z", -600, 840),
];

/// Whether a line names a minute, hour and weekday.
type Names = fn(i64, i64, i64) -> bool;

const HOURLY: [(&str, Names); 5] = [
    ("0 * * * *", |minute, _, _| minute == 0),
    ("45 0-23 * * *", |minute, _, _| minute == 45),
    ("*/20 * * * *", |minute, _, _| minute % 20 == 0),
    ("15 * * * SUN", |minute, _, weekday| (minute, weekday) == (15, 0)),
    ("30 * * * SAT", |minute, _, weekday| (minute, weekday) == (30, 6)),
];

const FIXED: [(&str, Names); 11] = [
    ("0 0 * * *", |minute, hour, _| (hour, minute) == (0, 0)),
    ("45 1 * * *", |minute, hour, _| (hour, minute) == (1, 45)),
    ("0 2 * * *", |minute, hour, _| (hour, minute) == (2, 0)),
    ("15 2 * * *", |minute, hour, _| (hour, minute) == (2, 15)),
    ("30 2 * * *", |minute, hour, _| (hour, minute) == (2, 30)),
    ("0 3 * * *", |minute, hour, _| (hour, minute) == (3, 0)),
    ("30 2,14 * * *", |minute, hour, _| minute == 30 && hour % 12 == 2),
    ("0 */2 * * *", |minute, hour, _| minute == 0 && hour % 2 == 0),
    ("*/10 1-3 * * *", |minute, hour, _| minute % 10 == 0 && (1..=3).contains(&hour)),
    ("30 23 * * SAT", |minute, hour, weekday| (weekday, hour, minute) == (6, 23, 30)),
    ("0 9 * * FRI", |minute, hour, weekday| (weekday, hour, minute) == (5, 9, 0)),
];

fn time(minute: i64) -> Time {
    Time::from_micros(minute * 60_000_000)
}

/// The minutes from two days before `change` to nine after, at which a line runs.
fn walk(names: Names, is_hourly: bool, change: i64, before: i64, after: i64) -> Vec<Time> {
    // The first day of 1970 was a Thursday.
    let is_named = |local: i64| names(local % 60, local % DAY / 60, (local / DAY + 4) % 7);
    let mut highest = change - 2 * DAY + before - 1;
    let runs = |&minute: &i64| {
        let shown = minute + if minute < change { before } else { after };
        let mut newly_reached = highest + 1..=shown;
        highest = highest.max(shown);
        if is_hourly { is_named(shown) } else { newly_reached.any(is_named) }
    };
    (change - 2 * DAY..change + 9 * DAY).filter(runs).map(time).collect()
}

#[test]
fn occurrences_agree_with_a_walk_over_the_minutes_around_each_clock_change() {
    let lines = HOURLY.map(|line| (line, true)).into_iter().chain(FIXED.map(|line| (line, false)));
    for ((line, names), is_hourly) in lines {
        for (zone, change, before, after) in CHANGES {
            let change = change.parse::<Time>().unwrap().as_micros() / 60_000_000;
            let expected = walk(names, is_hourly, change, before, after);
            let (timing, zones) = (Timing::cron_in(line, zone), Zones::built_in([zone]));
            let calendar = Calendars::new(&zones).of(&timing).unwrap();

            let found: Vec<_> = calendar.following(time(change - 2 * DAY - 1)).take(expected.len()).collect();
            assert_eq!(found, expected, "{line} in {zone}");
            for minute in (change - 150..change + 150).step_by(5) {
                for asked in [-1, 0].map(|micros| Time::from_micros(time(minute).as_micros() + micros)) {
                    let (past, future) = expected.split_at(expected.partition_point(|&run| run <= asked));
                    assert_eq!(calendar.after(asked), Some(future[0]), "{line} in {zone}, after {asked}");
                    let latest = past.first().map(|&first| calendar.latest(first, asked));
                    assert_eq!(latest.as_ref(), past.last(), "{line} in {zone}, up to {asked}");
                }
            }
        }
    }
}

#[test]
fn the_latest_of_billions_is_found_and_none_comes_after_the_year_9998() {
    let zones = Zones::built_in(["Europe/Berlin"]);
    let (every, cron) =
        (Timing::every_from(crate::limits::EVERY_MIN, time(0)), Timing::cron_in("* * * * * *", "Europe/Berlin"));
    for (timing, last) in [(every, "9998-12-31T23:59:59.9Z"), (cron, "9998-12-31T23:59:59Z")] {
        let calendar = Calendars::new(&zones).of(&timing).unwrap();
        assert_eq!(calendar.latest(time(0), Time::MAX).to_string(), last);
        assert_eq!(calendar.after(last.parse().unwrap()), None);
    }
}
