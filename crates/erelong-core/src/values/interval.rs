//! Durations.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::quote;
use crate::{Error, Result, json};

/// A duration, in whole microseconds. Finer ones are rounded up, longer ones stop at [`MAX`](Self::MAX), and a day is
/// 24 hours.
///
/// ```
/// use erelong_core::Interval;
///
/// assert_eq!("1.5h".parse::<Interval>()?.to_string(), "1h30m");
/// assert!("30".parse::<Interval>().is_err());
/// # Ok::<(), erelong_core::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval(u64);

impl Interval {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// 100 million hours: longer than from any instant to any other, yet short enough that its text can be read back.
    pub const MAX: Self = Self(100_000_000 * 3600 * 1_000_000);

    /// This many microseconds.
    pub const fn from_micros(micros: u64) -> Self {
        if micros < Self::MAX.0 { Self(micros) } else { Self::MAX }
    }

    /// This many milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self::from_micros(millis.saturating_mul(1000))
    }

    /// This many seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self::from_micros(seconds.saturating_mul(1_000_000))
    }

    /// The length in microseconds.
    pub const fn as_micros(self) -> u64 {
        self.0
    }
}

impl From<Duration> for Interval {
    fn from(duration: Duration) -> Self {
        Self::from_micros(
            duration.as_secs().saturating_mul(1_000_000).saturating_add(duration.subsec_nanos().div_ceil(1000).into()),
        )
    }
}

impl From<Interval> for Duration {
    fn from(interval: Interval) -> Self {
        Self::from_micros(interval.0)
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason: &str| Error::invalid(format!("{} {reason}", quote(text)));
        let span: Span = text.parse().map_err(|_| {
            if text.parse::<f64>().is_ok_and(f64::is_finite) {
                refuse("has no unit; add one, as in \"30s\" or \"30m\"")
            } else {
                refuse("is not a duration; write one such as \"90s\", \"1h30m\", \"2 days\" or \"PT10M\"")
            }
        })?;
        if span.is_negative() {
            return Err(refuse("is negative; give zero or more, such as \"0s\""));
        }
        if span.get_years() != 0 || span.get_months() != 0 {
            return Err(refuse("counts months or years, whose length varies; use days, such as \"30 days\""));
        }
        let duration = span.to_duration(SpanRelativeTo::days_are_24_hours());
        duration.map(|duration| duration.unsigned_abs().into()).map_err(|_| refuse("is too long; give a shorter one"))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const PRINTER: SpanPrinter = SpanPrinter::new().designator(Designator::Compact).spacing(Spacing::None);
        formatter.pad(&PRINTER.unsigned_duration_to_string(&Duration::from(*self)))
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            json::parsed(deserializer, "a duration with a unit, such as \"90s\" or \"1h30m\"")
        } else {
            u64::deserialize(deserializer).map(Self::from_micros)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        text.parse::<Interval>().map_or_else(|error| error.detail, |interval| interval.to_string())
    }

    #[test]
    fn each_accepted_spelling_is_read_and_printed_in_a_form_that_reads_back() {
        let cases = [
            ("90s", "1m30s"),
            ("250ms", "250ms"),
            ("1h30m", "1h30m"),
            ("1.5h", "1h30m"),
            ("2 days", "48h"),
            ("PT10M", "10m"),
            ("P1DT2H", "26h"),
            ("00:10:00", "10m"),
            ("0s", "0s"),
            ("1ns", "1µs"),
        ];
        for (text, printed) in cases {
            assert_eq!(read(text), printed);
            assert_eq!(read(printed), printed);
        }
    }

    #[test]
    fn the_longest_reads_back_and_outlasts_every_instant() {
        assert_eq!(read("1000000w 7000000d 700000000h"), "100000000h");
        for longest in [Duration::MAX.into(), Interval::from_millis(u64::MAX), Interval::from_secs(u64::MAX)] {
            assert_eq!(longest.to_string().parse(), Ok(Interval::MAX));
        }
        assert!(crate::Time::MIN.checked_add(Interval::MAX).is_err());
    }

    #[test]
    fn each_refusal_names_its_cause() {
        let cases = [
            ("30", "has no unit"),
            ("-5s", "is negative"),
            ("5s ago", "is negative"),
            ("1 month", "months or years"),
            ("P1Y", "months or years"),
            ("soon", "is not a duration"),
            ("", "is not a duration"),
        ];
        for (text, cause) in cases {
            assert!(read(text).contains(cause), "{text}: {}", read(text));
        }
    }
}
