//! The store's clock.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::present;
use crate::{Error, Interval, Result, Time};

/// Which clock a store keeps for life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClockKind {
    /// Time passes by itself.
    #[default]
    Real,
    /// Time is stored, and moves only when an admin moves it.
    Manual,
}

/// A move of the manual clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "Fields")]
#[schemars(!try_from)]
pub enum ClockMove {
    /// Forward by this much.
    Advance(Interval),
    /// To this instant, which may be in the past.
    Set(Time),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(deserialize_with = "present")]
    advance: Option<Interval>,
    #[serde(deserialize_with = "present")]
    set: Option<Time>,
}

impl TryFrom<Fields> for ClockMove {
    type Error = Error;

    fn try_from(fields: Fields) -> Result<Self> {
        match (fields.advance, fields.set) {
            (Some(interval), None) => Ok(Self::Advance(interval)),
            (None, Some(time)) => Ok(Self::Set(time)),
            _ => Err(Error::invalid("give exactly one of `advance` and `set`")),
        }
    }
}

/// The time by the store's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClockReading {
    /// The time.
    pub now: Time,
}
