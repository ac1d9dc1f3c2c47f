//! A cron line, and the local times that it names. It knows nothing of zones.

use croner::parser::CronParser;
use croner::{CronComponent, CronError, CronPattern, Weekday};
use jiff::civil::{self, Date, DateTime};

use crate::limits::CRON_BYTES_MAX;
use crate::{Error, Result, quote};

/// The rarest day that a line can name, such as the fifth Monday of February, comes at least every 40 years.
const SEARCH_YEARS_MAX: i16 = 40;

/// Each field's name, and what it takes.
const FIELDS: [(&str, &str); 6] = [
    ("second", "0 to 59, as in 30, 0,30 or */15"),
    ("minute", "0 to 59, as in 30, 0,30, 10-20 or */15"),
    ("hour", "0 to 23, as in 9, 9,17, 9-17 or */2"),
    ("day of month", "1 to 31, as in 1, 1,15, 1-7, L for the last or 15W for the nearest weekday"),
    ("month", "1 to 12 or JAN to DEC, as in 6, JAN,JUL, 4-9 or */3"),
    ("day of week", "0 to 7 or SUN to SAT, as in 1, SAT,SUN, MON-FRI, FRI#2 for the second or 5L for the last"),
];

/// How many values each field has.
const SPANS: [u32; 6] = [60, 60, 24, 31, 12, 7];

pub(crate) struct Line {
    pattern: CronPattern,
    /// A bit for each hour, minute and second that it names.
    hours: u64,
    minutes: u64,
    seconds: u64,
}

fn pattern_of(text: &str) -> Result<CronPattern, CronError> {
    // Sloppy ranges are those such as `5/15`, which many other schedulers take.
    Ok(CronParser::builder().sloppy_ranges(true).build().parse(text)?.pattern)
}

impl Line {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > CRON_BYTES_MAX {
            return Err(Error::invalid(format!("it is over {CRON_BYTES_MAX} bytes; use ranges and steps, as in 9-17")));
        }
        let fields: Vec<_> = text.split_ascii_whitespace().collect();
        let has_shape = text.is_ascii() && !text.contains('\x0b') && matches!(fields.len(), 1 | 5 | 6);
        let pattern = pattern_of(text).ok().filter(|_| has_shape).ok_or_else(|| explain(text, &fields))?;
        let bits = |field: &CronComponent| field.values().into_iter().fold(0, |bits, value| bits | 1_u64 << value);
        let (hours, minutes, seconds) = (bits(&pattern.hours), bits(&pattern.minutes), bits(&pattern.seconds));
        Ok(Self { pattern, hours, minutes, seconds })
    }

    /// Also refuses a line that never runs, or that cannot run as it reads.
    pub fn check(text: &str) -> Result<()> {
        let line = Self::parse(text)?;
        check_steps(text)?;
        line.first_from(civil::date(2000, 1, 1).into()).map(drop).ok_or_else(|| {
            let text = quote(text);
            Error::invalid(format!("{text} never runs, since its months have no such day; L is a month's last day"))
        })
    }

    pub fn in_words(&self) -> String {
        self.pattern.describe().trim_end_matches('.').to_owned()
    }

    pub(super) fn runs_every_hour(&self) -> bool {
        self.hours.count_ones() == 24
    }

    /// The first local time that it names, from `from` on.
    pub(super) fn first_from(&self, from: DateTime) -> Option<DateTime> {
        let (mut date, mut earliest) = (from.date(), from.time());
        while date.year() <= from.year() + SEARCH_YEARS_MAX {
            if self.pattern.month_match(date.month() as u32) != Ok(true) {
                date = date.last_of_month();
            } else if self.names_day(date)
                && let Some(time) = self.time_from(earliest)
            {
                return Some(date.to_datetime(time));
            }
            (date, earliest) = (date.tomorrow().ok()?, civil::Time::MIN);
        }
        None
    }

    fn names_day(&self, date: Date) -> bool {
        let weekday = Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
        self.pattern.day_match(date.year().into(), date.month() as u32, date.day() as u32, weekday) == Ok(true)
    }

    fn time_from(&self, from: civil::Time) -> Option<civil::Time> {
        let named = |bits: u64, first: i8| (first..60).filter(move |&value| bits >> value & 1 == 1);
        named(self.hours, from.hour()).find_map(|hour| {
            named(self.minutes, if hour == from.hour() { from.minute() } else { 0 }).find_map(|minute| {
                let first = if (hour, minute) == (from.hour(), from.minute()) { from.second() } else { 0 };
                named(self.seconds, first).next().map(|second| civil::time(hour, minute, second, 0))
            })
        })
    }
}

/// A step starts again in each hour, day or month, so `*/90` would run every 60 minutes.
fn check_steps(text: &str) -> Result<()> {
    for (field, index) in text.split_ascii_whitespace().rev().zip((0..FIELDS.len()).rev()) {
        let (name, span) = (FIELDS[index].0, SPANS[index]);
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u32>().ok());
        if let Some(step) = steps.find(|&step| step > span) {
            return Err(Error::invalid(format!(
                "the {name} field cannot step by {step}, since it has only {span} values; give a smaller step, or \
                 `every` for a fixed interval"
            )));
        }
    }
    Ok(())
}

/// The parser does not say which field is wrong, so each is tried alone.
fn explain(text: &str, fields: &[&str]) -> Error {
    let is_wrong = |&index: &usize| {
        let mut alone = vec!["*"; fields.len()];
        alone[index] = fields[index];
        !fields[index].bytes().all(|byte| byte.is_ascii_graphic()) || pattern_of(&alone.join(" ")).is_err()
    };
    Error::invalid(match fields {
        ["@every", ..] => format!(r#"{} is an interval; give `every` instead, as in "5m""#, quote(text)),
        [first, ..] if first.contains("TZ=") => format!("{} names a zone; give it as `time_zone`", quote(first)),
        [first] if first.starts_with('@') => {
            format!("{} is not a shorthand; give @hourly, @daily, @weekly, @monthly or @yearly", quote(first))
        }
        _ if matches!(fields.len(), 5 | 6)
            && let Some(index) = (0..fields.len()).find(is_wrong) =>
        {
            let (name, takes) = FIELDS[index + FIELDS.len() - fields.len()];
            format!("the {name} field cannot be {}; give * or {takes}", quote(fields[index]))
        }
        _ => format!(
            "{} needs five fields (minute, hour, day of month, month, day of week), or six with seconds first; \
             \"30 9 * * MON-FRI\" is 09:30 on weekdays",
            quote(text)
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_is_told_its_field_and_its_fix() {
        for (text, fix) in [
            ("60 * * * *", r#"the minute field cannot be "60"; give * or 0 to 59"#),
            ("60 * * * * *", r#"the second field cannot be "60""#),
            ("0 24 * * *", r#"the hour field cannot be "24"; give * or 0 to 23"#),
            ("0 17-9 * * *", r#"the hour field cannot be "17-9""#),
            ("*/0 * * * *", r#"the minute field cannot be "*/0""#),
            ("*/90 * * * *", "the minute field cannot step by 90"),
            ("0 0 1,2/36 * * *", "the hour field cannot step by 36"),
            ("0 0 */45 * *", "the day of month field cannot step by 45"),
            ("0 0 0 * *", r#"the day of month field cannot be "0""#),
            ("0 0 1 JUNE *", r#"the month field cannot be "JUNE"; give * or 1 to 12 or JAN to DEC"#),
            ("0 0 * * 8", r#"the day of week field cannot be "8""#),
            ("0 0 * * ſun", "the day of week field cannot be"),
            ("0 9 * *", "needs five fields"),
            ("0 0 9 * * * 2030", "needs five fields"),
            ("", "needs five fields"),
            ("@reboot", "give @hourly"),
            ("@every 5m", "give `every` instead"),
            ("CRON_TZ=Asia/Tokyo 0 9 * * *", "give it as `time_zone`"),
            ("0 0 30 2 *", "never runs"),
            ("0 0 31 4,6 *", "never runs"),
            (&format!("{}0 * * * *", "0,".repeat(600)), "use ranges and steps"),
        ] {
            let detail = Line::check(text).unwrap_err().detail;
            assert!(detail.contains(fix), "{text}: {detail}");
        }
    }

    #[test]
    fn each_way_to_name_a_day_finds_it() {
        for (text, from, found) in [
            ("@weekly", "2027-01-05", "2027-01-10T00:00"),
            ("10 5/20 3 * * *", "2027-01-05T03:05:11", "2027-01-05T03:25:10"),
            ("*/60 */24 * * *", "2027-01-05T00:01", "2027-01-06T00:00"),
            ("0 0 L 2 *", "2028-01-01", "2028-02-29T00:00"),
            ("0 0 15W 5 *", "2027-01-01", "2027-05-14T00:00"),
            ("0 0 * * 5L", "2027-01-01", "2027-01-29T00:00"),
            ("0 0 * * 7", "2027-01-04", "2027-01-10T00:00"),
            ("0 0 13 * FRI", "2027-01-09", "2027-01-13T00:00"),
            ("0 0 13 * +FRI", "2027-01-09", "2027-08-13T00:00"),
            ("0 0 * FEB MON#5", "2072-03-01", "2112-02-29T00:00"),
        ] {
            Line::check(text).unwrap();
            assert_eq!(Line::parse(text).unwrap().first_from(from.parse().unwrap()), found.parse().ok(), "{text}");
        }
    }
}
