//! What falls due when.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::{BATCH_MAX, check_page_size};
use crate::{Error, Interval, Result, Time};

/// Equal steps of time, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(default)]
pub struct Horizon {
    /// When the first starts; now by default.
    pub from: Option<Time>,
    /// The length of each; an hour by default.
    pub step: Interval,
    /// How many there are; 24 by default.
    #[schemars(range(min = 1, max = BATCH_MAX))]
    pub steps: u32,
}

impl Default for Horizon {
    fn default() -> Self {
        Self { from: None, step: Interval::from_secs(3600), steps: 24 }
    }
}

impl Horizon {
    pub(crate) fn check(&self) -> Result<()> {
        if self.step == Interval::ZERO {
            return Err(Error::invalid("step: it is zero; give a length such as \"1h\""));
        }
        check_page_size("steps", self.steps)
    }
}

/// When a queue's scheduled messages fall due. `earlier`, `due` and `later` add up to their count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    /// When the first step starts.
    pub from: Time,
    /// How many fall due before that.
    pub earlier: u64,
    /// How many fall due in each step.
    pub due: Vec<u64>,
    /// How many fall due after the last step.
    pub later: u64,
    /// If the numbers are estimates, how many messages they were made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled: Option<u64>,
}
