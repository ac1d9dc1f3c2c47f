//! When a schedule runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::EVERY_MIN;
use crate::rules::{Line, Zones};
use crate::{Error, Interval, Result, Time};

/// When a schedule runs. It is checked when the schedule is put, and displayed in words.
///
/// ```
/// use erelong_core::Timing;
///
/// assert_eq!(Timing::cron_in("30 9 * * *", "Europe/Paris").to_string(), "At 09:30 (Europe/Paris)");
/// assert_eq!(Timing::every(std::time::Duration::from_secs(90)).to_string(), "Every 1m30s");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timing {
    /// At the local times that a cron line names.
    Cron {
        /// Five fields, or six with seconds first.
        line: String,
        /// A name from the IANA database, such as `Europe/Berlin`.
        time_zone: String,
    },
    /// At a fixed interval, whatever local clocks do.
    Every {
        /// At least 100 ms.
        interval: Interval,
        /// The first occurrence. Without it a schedule keeps the beat that it has, or starts one interval from now.
        start: Option<Time>,
    },
}

impl Timing {
    pub(super) const DEFAULT_ZONE: &str = "UTC";

    /// A cron line in UTC.
    pub fn cron(line: impl Into<String>) -> Self {
        Self::cron_in(line, Self::DEFAULT_ZONE)
    }

    /// A cron line in a time zone.
    pub fn cron_in(line: impl Into<String>, time_zone: impl Into<String>) -> Self {
        Self::Cron { line: line.into(), time_zone: time_zone.into() }
    }

    /// A fixed interval.
    pub fn every(interval: impl Into<Interval>) -> Self {
        Self::Every { interval: interval.into(), start: None }
    }

    /// A fixed interval, counted from `start`.
    pub fn every_from(interval: impl Into<Interval>, start: impl Into<Time>) -> Self {
        Self::Every { interval: interval.into(), start: Some(start.into()) }
    }

    /// The zone of a cron line.
    pub fn time_zone(&self) -> Option<&str> {
        if let Self::Cron { time_zone, .. } = self { Some(time_zone) } else { None }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Cron { line, time_zone } => {
                Line::check(line).map_err(|error| error.in_field("cron"))?;
                Zones::check(time_zone).map_err(|error| error.in_field("time_zone"))
            }
            Self::Every { interval, .. } if *interval < EVERY_MIN => {
                Err(Error::invalid(format!("every: {interval} is too short; give at least {EVERY_MIN}")))
            }
            Self::Every { .. } => Ok(()),
        }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cron { line, time_zone } => {
                let words = Line::parse(line).map_or_else(|_| line.clone(), |line| line.in_words());
                write!(formatter, "{words} ({time_zone})")
            }
            Self::Every { interval, .. } => write!(formatter, "Every {interval}"),
        }
    }
}
