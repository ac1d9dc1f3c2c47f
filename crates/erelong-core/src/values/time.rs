//! Instants.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::quote;
use crate::{Error, Interval, Result, json};

/// An instant, in whole microseconds. Finer ones are rounded up, so that nothing comes early.
///
/// ```
/// use erelong_core::Time;
///
/// let time: Time = "2027-01-04 11:00:00.0000001+01:00".parse()?;
/// assert_eq!(time.to_string(), "2027-01-04T10:00:00.000001Z");
/// assert!("2027-01-04T10:00:00".parse::<Time>().is_err());
/// # Ok::<(), erelong_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(
    /// The microseconds with their sign bit flipped. That is never zero, so an `Option<Time>` takes no more room.
    NonZeroU64,
);

impl Time {
    /// The start of the year 0.
    pub const MIN: Self = Self::within_range(-62_167_219_200_000_000);
    /// The end of the year 9998.
    pub const MAX: Self = Self::within_range(253_370_764_799_999_999);

    #[inline]
    const fn within_range(micros: i64) -> Self {
        Self(NonZeroU64::new((micros ^ i64::MIN).cast_unsigned()).expect("no instant is that early"))
    }

    /// The instant this many microseconds after the Unix epoch, kept within [`MIN`](Self::MIN) and [`MAX`](Self::MAX).
    #[inline]
    pub fn from_micros(micros: i64) -> Self {
        Self::within_range(micros.clamp(Self::MIN.as_micros(), Self::MAX.as_micros()))
    }

    /// Microseconds since the Unix epoch.
    #[inline]
    pub const fn as_micros(self) -> i64 {
        self.0.get().cast_signed() ^ i64::MIN
    }

    /// The instant `interval` later, or an error if that is past the year 9998.
    pub fn checked_add(self, interval: Interval) -> Result<Self> {
        if interval > Self::MAX.since(self) {
            return Err(Error::invalid(format!("{interval} from now is past the year 9998; give a shorter duration")));
        }
        Ok(self + interval)
    }

    /// The instant `interval` earlier.
    pub fn saturating_sub(self, interval: Interval) -> Self {
        Self::from_micros(self.as_micros().saturating_sub_unsigned(interval.as_micros()))
    }

    /// How long after `earlier` this is; zero if it is not.
    pub fn since(self, earlier: Self) -> Interval {
        Interval::from_micros((self.as_micros() - earlier.as_micros()).max(0).unsigned_abs())
    }

    /// Eight bytes that sort as instants do.
    pub fn to_sorted_bytes(self) -> [u8; 8] {
        self.0.get().to_be_bytes()
    }

    /// Reads what [`to_sorted_bytes`](Self::to_sorted_bytes) wrote.
    pub fn from_sorted_bytes(bytes: [u8; 8]) -> Self {
        Self::from_micros(i64::from_be_bytes(bytes) ^ i64::MIN)
    }
}

/// Stops at [`Time::MAX`].
impl Add<Interval> for Time {
    type Output = Self;

    fn add(self, interval: Interval) -> Self {
        Self::from_micros(self.as_micros().saturating_add_unsigned(interval.as_micros()))
    }
}

fn micros_rounded_up(timestamp: Timestamp) -> i64 {
    // `as_microsecond` cuts toward zero, which is already upward before the epoch.
    timestamp.as_microsecond() + i64::from(timestamp.subsec_nanosecond() % 1000 > 0)
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_micros(micros_rounded_up(timestamp))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self::from_micros(0) + after.into(),
            Err(before) => Timestamp::try_from(time)
                .map_or(Self::from_micros(0).saturating_sub(before.duration().into()), Self::from),
        }
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_microsecond(time.as_micros()).expect("every Time is within jiff's range")
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        let distance = Duration::from_micros(time.as_micros().unsigned_abs());
        if time.as_micros() < 0 { Self::UNIX_EPOCH - distance } else { Self::UNIX_EPOCH + distance }
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason: &str| Error::invalid(format!("{} {reason}", quote(text)));
        let out_of_range = || refuse("is out of range; give an instant up to the year 9998");
        let timestamp: Timestamp = text.parse().map_err(|_| {
            if text.starts_with("9999") {
                out_of_range()
            } else if text.parse::<jiff::civil::DateTime>().is_ok() {
                refuse("has no offset; give a date, a time and Z or an offset, such as \"2027-01-04T10:00:00Z\"")
            } else {
                refuse("is not an instant; write it as in RFC 3339, such as \"2027-01-04T10:00:00Z\"")
            }
        })?;
        // jiff reads a leap second as the second before it, which would be early.
        let seconds = text.bytes().filter(u8::is_ascii_digit).skip("YYYYMMDDhhmm".len()).take(2);
        let leap = if timestamp.as_second().rem_euclid(60) == 59 && seconds.eq(*b"60") { 1_000_000 } else { 0 };
        let micros = micros_rounded_up(timestamp) + leap;
        Some(Self::from_micros(micros)).filter(|time| time.as_micros() == micros).ok_or_else(out_of_range)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Timestamp::from(*self).fmt(formatter)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.as_micros())
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            json::parsed(deserializer, "an instant with an offset, such as \"2027-01-04T10:00:00Z\"")
        } else {
            i64::deserialize(deserializer).map(Self::from_micros)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        text.parse::<Time>().map_or_else(|error| error.detail, |time| time.to_string())
    }

    #[test]
    fn every_spelling_of_an_instant_is_returned_in_utc() {
        for text in ["2027-01-04T10:00:00Z", "2027-01-04t10:00:00z", "2027-01-04 05:30:00.000000000-04:30"] {
            assert_eq!(read(text), "2027-01-04T10:00:00Z");
        }
    }

    #[test]
    fn rounding_is_never_downward() {
        assert_eq!(read("2027-01-04T10:00:00.999999001Z"), "2027-01-04T10:00:01Z");
        assert_eq!(read("1969-12-31T23:59:59.0000001Z"), "1969-12-31T23:59:59.000001Z");
        assert_eq!(read("2016-12-31T23:59:60Z"), "2017-01-01T00:00:00Z");
        assert_eq!(read("20161231T235960Z"), "2017-01-01T00:00:00Z");
    }

    #[test]
    fn the_range_ends_with_the_year_9998() {
        assert_eq!(read("9998-12-31T23:59:59.999999Z"), Time::MAX.to_string());
        assert_eq!(Time::MIN.to_string(), "0000-01-01T00:00:00Z");
        for text in ["9999-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "9998-12-31T23:59:59.9999991Z"] {
            assert!(read(text).contains("up to the year 9998"), "{text}");
        }
    }

    #[test]
    fn a_local_time_is_refused_with_the_fix() {
        assert!(read("2027-01-04T10:00:00").contains("has no offset"));
        assert!(read("2027-01-04").contains("has no offset"));
        assert!(read("1799056800").contains("RFC 3339"));
    }
}
