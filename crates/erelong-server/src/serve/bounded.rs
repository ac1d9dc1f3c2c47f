//! Settings that are refused outside a range.

use std::time::Duration;

use erelong_core::Interval;
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Within<const MIN: usize, const MAX: usize>(pub usize);

impl<'de, const MIN: usize, const MAX: usize> Deserialize<'de> for Within<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_i64(Self(MIN))
    }
}

impl<const MIN: usize, const MAX: usize> Visitor<'_> for Within<MIN, MAX> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "a whole number from {MIN} to {MAX}")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self, E> {
        let within = usize::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
        within.map(Self).ok_or_else(|| E::invalid_value(Unexpected::Signed(number), &self))
    }
}

/// A duration above zero, and at most a day.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Interval")]
pub struct Timeout(pub(super) Interval);

impl TryFrom<Interval> for Timeout {
    type Error = String;

    fn try_from(interval: Interval) -> Result<Self, String> {
        if !(Interval::from_millis(1)..=Interval::from_secs(24 * 3600)).contains(&interval) {
            return Err(format!("{interval} is out of range; give 1ms to 24h"));
        }
        Ok(Self(interval))
    }
}

impl From<Timeout> for Duration {
    fn from(timeout: Timeout) -> Self {
        timeout.0.into()
    }
}
