//! The forms of ISO 8601 that RFC 3339 leaves out. One that was not understood would let its message go at once.

use jiff::civil::{Date, ISOWeekDate, Weekday, date};

use crate::Time;

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The calendar repeats after 400 years, which have this many days.
const ERA_DAYS: i64 = 146_097;

/// Microseconds since the Unix epoch, rounded up. With no offset the text is in UTC, and with no time of day or no day
/// it means the start of what it names.
pub(super) fn read(text: &str) -> Option<i128> {
    if let Ok(time) = text.parse::<Time>() {
        return Some(time.as_micros().into());
    }
    let text = text.to_ascii_uppercase().replace('\u{2212}', "-");
    let (day, rest) = text.split_once(['T', ' ']).unwrap_or((&text, "00"));
    let (clock, offset) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let offset = match offset.split_at_checked(1) {
        None | Some(("Z", "")) => 0,
        Some(("+", ahead)) => time_of_day(ahead)?,
        Some(("-", behind)) => -time_of_day(behind)?,
        _ => return None,
    };
    Some(days(day)? * i128::from(DAY) + i128::from(time_of_day(clock.trim_end())? - offset))
}

/// Since the Unix epoch, for a year alone or with a month, a month and a day, a day of the year, or a week.
fn days(text: &str) -> Option<i128> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text.strip_prefix('+')), |rest| (-1, Some(rest)));
    // After a sign a year has four digits or more. With no dash to end it, a month and a day are the last four.
    let year_digits =
        unsigned.map_or(4, |it| it.find(['-', 'W']).unwrap_or(it.len() - if it.len() > 7 { 4 } else { 0 }));
    let (year, rest) = unsigned.unwrap_or(text).split_at_checked(year_digits).filter(|_| year_digits >= 4)?;
    let year = sign * number(year)?;
    let (eras, year) = (year.div_euclid(400), year.rem_euclid(400) as i16);

    let rest = rest.replace('-', "");
    let part = |range| number(rest.get(range)?)?.try_into().ok();
    let day = match (rest.starts_with('W'), rest.len()) {
        (false, 0) => Date::new(year, 1, 1),
        (false, 2) => Date::new(year, part(0..2)?, 1),
        (false, 3) => date(year, 1, 1).with().day_of_year(number(&rest)? as i16).build(),
        (false, 4) => Date::new(year, part(0..2)?, part(2..4)?),
        (true, 3 | 4) => {
            let weekday = Weekday::from_monday_one_offset(if rest.len() == 4 { part(3..4)? } else { 1 }).ok()?;
            ISOWeekDate::new(year, part(1..3)?, weekday).map(ISOWeekDate::date)
        }
        _ => return None,
    };
    let within_era = day.ok()?.duration_since(date(1970, 1, 1)).as_hours() / 24;
    Some(i128::from(eras) * i128::from(ERA_DAYS) + i128::from(within_era))
}

/// Hours, then perhaps minutes and seconds, with any number of decimals on the last. 24:00 ends the day.
fn time_of_day(text: &str) -> Option<i64> {
    let (whole, decimals) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let digits = whole.replace(':', "");
    if !matches!(digits.len(), 2 | 4 | 6) || number(decimals).is_none() {
        return None;
    }
    let (mut micros, mut last_unit) = (0, HOUR);
    for (start, (unit, max)) in (0..digits.len()).step_by(2).zip([(HOUR, 24), (MINUTE, 59), (SECOND, 60)]) {
        micros += unit * number(digits.get(start..start + 2)?).filter(|&count| count <= max)?;
        last_unit = unit;
    }
    // Rounding up at each digit, from the last, comes to the same as rounding up once.
    let tenth = |below: u64, digit: u8| (below + u64::from(digit - b'0') * last_unit as u64).div_ceil(10);
    Some(micros + decimals.bytes().rev().fold(0, tenth) as i64).filter(|&micros| micros <= DAY + SECOND)
}

/// Digits alone. Too many count as the largest number.
fn number(text: &str) -> Option<i64> {
    super::timing::is_whole_number(text).then(|| text.parse().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_names_its_instant_or_the_microsecond_after() {
        for (text, plain) in [
            ("2030-06-11T24:00:00Z", "2030-06-12T00:00:00Z"),
            ("2030-12-31T24:00+01:00", "2030-12-31T23:00:00Z"),
            ("2030-06-12T11:00:00.0000000001Z", "2030-06-12T11:00:00.000001Z"),
            ("2030-06-12T11:00:00,250000000000000000000000", "2030-06-12T11:00:00.25Z"),
            ("2030-06-12T11.5Z", "2030-06-12T11:30:00Z"),
            ("2030-06-12t11:30.25\u{2212}0130", "2030-06-12T13:00:15Z"),
            ("2030-06-30T23:59:60", "2030-07-01T00:00:00Z"),
            ("+02030-06-12T11:00:00Z", "2030-06-12T11:00:00Z"),
            ("+00020300612T1100Z", "2030-06-12T11:00:00Z"),
            ("2030-163T11:00Z", "2030-06-12T11:00:00Z"),
            ("2028366", "2028-12-31T00:00:00Z"),
            ("2030-W24-3T11Z", "2030-06-12T11:00:00Z"),
            ("2030W01", "2029-12-31T00:00:00Z"),
            ("2030-06", "2030-06-01T00:00:00Z"),
            ("2030", "2030-01-01T00:00:00Z"),
        ] {
            assert_eq!(read(text), Some(plain.parse::<Time>().unwrap().as_micros().into()), "{text}");
        }
    }

    #[test]
    fn what_names_no_instant_is_not_read() {
        for text in [
            "",
            "+",
            "-5",
            "T",
            "2030-02-30",
            "2030-366",
            "2030-W54",
            "2030-W01-8",
            "2030-06-12T",
            "2030-06-12T24:30Z",
            "2030-06-12T11:60Z",
            "2030-06-12T11:00:00.Z",
            "2030-06-12T11:00ZZ",
            "203é-06",
            "2030-06-12T1é1",
            "+éééééé",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
