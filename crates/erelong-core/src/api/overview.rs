//! How many queues are doing, at a glance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counts, QueueInfo};

/// A summary of one page of queues.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// How many queues the page covers.
    pub covered: u64,
    /// How many of those have a [`Trouble`].
    pub troubled: u64,
    /// The sum of their counts.
    pub counts: Counts,
    /// The sum of their totals.
    pub totals: Totals,
    /// Up to 50 of them, by their worst trouble and then by name.
    pub queues: Vec<QueueHealth>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// A queue, and how it is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueueHealth {
    /// Its name, settings and counts.
    #[serde(flatten)]
    pub info: QueueInfo,
    /// What has passed through it.
    pub totals: Totals,
    /// What is wrong with it, the worst first.
    pub troubles: Vec<Trouble>,
}

/// Counts since a queue was created. Retention and purges do not lower them, so two readings give a rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// Messages created.
    pub sent: u64,
    /// Messages completed.
    pub completed: u64,
}

/// Why a queue needs someone to look at it. The worst is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// It is at its `max_pending`, and refuses sends.
    Full,
    /// Its next message has been ready for a minute or more.
    Late,
    /// It has dead messages.
    Dead,
}
